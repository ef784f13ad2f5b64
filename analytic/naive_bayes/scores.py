"""log p(class, row) for new rows, with the parameters integrated out or plugged in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array
from twinbayes.common.threads import map_blocks
from twinbayes.distributions.log_counts import log_rising
from twinbayes.distributions.student import StudentDistribution
from twinbayes.problems.naive_bayes.inputs import as_table
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.words import Repeats, distinct

METHODS = ("predictive", "map", "ml")
BLOCK_CELLS = 2**16
#: Stands for the log of a pseudo-count that tends to 0. Where every class is impossible, those with
#: the fewest zeros then share the probability, which is the limit of ever lighter smoothing.
LOG_ZERO = -1e5
#: An estimated variance is at least this share of the prior's rate, for the same reason.
VARIANCE_FLOOR = 1e-12


class PointEstimate(NamedTuple):
    """A point estimate. `classes` and `tables` are counts, not yet divided by their totals."""

    classes: Array
    tables: dict[int, Array]
    means: Array
    variances: Array


class ScoringRule(NamedTuple):
    """Log probabilities by class. A number x scores peak − fall(((x − centre)/width)², column).

    `fall` may overwrite its first argument.
    """

    classes: Array
    tables: dict[int, Array]
    words: Callable[[Any], Array]
    centre: Array
    width: Array
    peak: Array
    fall: Callable[[Array, int], Array]


def shares(counts: Array) -> Array:
    """Counts over their total along the last axis; even, where there are none."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _log_shares(counts: Array) -> Array:
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    logs = np.log(counts, out=np.full(counts.shape, LOG_ZERO), where=counts > 0)
    return np.asarray(logs - np.log(counts.sum(axis=-1, keepdims=True)))


def integrated(
    classes: Array, concentrations: dict[int, Array], numbers: StudentDistribution
) -> ScoringRule:
    """Posterior mean probabilities, Dirichlet-multinomial documents and Student-t numbers."""
    power = (numbers.df[..., None] + 1) / 2
    return ScoringRule(
        _log_shares(classes),
        {place: _log_shares(table) for place, table in concentrations.items()},
        lambda documents: _documents(documents, concentrations[0]),
        numbers.loc,
        numbers.scale * np.sqrt(numbers.df),
        numbers.logpdf(numbers.loc),
        lambda squares, column: np.multiply(
            np.log1p(squares, out=squares), power[:, column], out=squares
        ),
    )


def plugged_in(estimate: PointEstimate, rate: Array) -> ScoringRule:
    """Estimated probabilities, multinomial documents and normal numbers."""
    tables = {place: _log_shares(table) for place, table in estimate.tables.items()}
    variances = np.maximum(estimate.variances, VARIANCE_FLOOR * rate)
    return ScoringRule(
        _log_shares(estimate.classes),
        tables,
        lambda documents: _multinomial(documents, tables[0]),
        estimate.means,
        np.sqrt(2 * variances),
        -np.log(2 * np.pi * variances) / 2,
        lambda squares, column: squares,
    )


def _multinomial(documents: Any, logs: Array) -> Array:
    Repeats.of(documents)  # This checks the counts.
    return np.asarray(documents @ logs.T)


def _documents(documents: Any, concentration: Array) -> Array:
    """Σ log Γ(aᵥ + xᵥ)/Γ(aᵥ) − log Γ(A + N)/Γ(A), for each document and class.

    A word seen once scores x·log a, as in the multinomial. Any other count adds a correction,
    which is worked out once for each pair of word and count.
    """
    size, logs = documents.shape[1], np.log(concentration)
    places, counts, starts, lengths = Repeats.of(documents)
    codes, counts = distinct(counts)
    codes, pairs = distinct(codes * size + documents.indices.take(places))
    words, counts = pairs % size, counts[pairs // size]
    has_pair = sparse.csr_array((np.ones(len(codes)), codes, starts), (len(starts) - 1, len(pairs)))
    which, lengths = distinct(lengths)

    scores: Array = documents @ logs.T
    step = max(2**20 // max(len(pairs), 1), 1)
    for own in (slice(start, start + step) for start in range(0, len(logs), step)):
        corrections = log_rising(concentration[own, words], counts) - counts * logs[own, words]
        scores[:, own] += has_pair @ corrections.T
    scores -= log_rising(concentration.sum(axis=1), lengths[:, None]).take(which, axis=0)
    return scores


def log_joint(problem: NaiveBayes, rule: ScoringRule, X: Any) -> Array:
    """Classes by rows, up to a constant for each row."""
    table = as_table(X)
    _, cells = problem.layout.read(table)
    total = np.repeat(rule.classes[:, None], table.shape[0], axis=1)
    if problem.has_words:
        return total + rule.words(cells[0]).T if rule.tables else total
    # A missing or unseen level, coded −1, finds a last column of zeros.
    tables = {place: np.pad(logs, [(0, 0), (0, 1)]) for place, logs in rule.tables.items()}
    inverse_width = 1 / rule.width

    def fill(block: slice) -> None:
        part = total[:, block]
        for place, logs in tables.items():
            if cells[place] is not None:
                part += logs.take(cells[place][block], axis=1)
        for column, place in enumerate(problem.numeric.columns):
            if cells[place] is not None:
                values = cells[place][block]
                squares = np.subtract(values, rule.centre[:, column, None])
                with np.errstate(over="ignore"):
                    squares *= inverse_width[:, column, None]
                    np.minimum(np.square(squares, out=squares), 1e300, out=squares)
                scores = rule.fall(squares, column)
                scores -= rule.peak[:, column, None]
                if (missing := np.isnan(values)).any():
                    scores[:, missing] = 0
                part -= scores

    map_blocks(fill, table.shape[0], max(BLOCK_CELLS // len(total), 16))
    return total
