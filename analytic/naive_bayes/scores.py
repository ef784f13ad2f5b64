"""log p(class, row) for new rows, with the parameters integrated out or plugged in."""

from collections.abc import Callable
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array
from twinbayes.common.threads import map_blocks
from twinbayes.distributions.log_counts import log_rising
from twinbayes.distributions.student import StudentDistribution
from twinbayes.problems.naive_bayes.inputs import as_table
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.words import Repeats, distinct, map_documents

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
    """Log probabilities by class. A number x scores peak − fall(((x − centre)/width)², columns).

    `fall` may overwrite its first argument.
    """

    classes: Array
    tables: dict[int, Array]
    words: Callable[[Any], Array]
    centre: Array
    width: Array
    peak: Array
    fall: Callable[[Array, list[int]], Array]


def shares(counts: Array) -> Array:
    """Counts over their total along the last axis; even, where there are none."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _log_shares(counts: Array) -> Array:
    totals = np.einsum("...v->...", counts)
    if not totals.all():
        return _log_shares(np.where(totals[..., None], counts, 1))
    with np.errstate(divide="ignore"):
        logs = np.log(counts)
    np.maximum(logs, LOG_ZERO, out=logs)
    logs -= np.log(totals)[..., None]
    return np.asarray(logs)


def integrated(
    classes: Array, concentrations: dict[int, Array], numbers: StudentDistribution
) -> ScoringRule:
    """Posterior mean probabilities, Dirichlet-multinomial documents and Student-t numbers."""
    power = (numbers.df[..., None] + 1) / 2
    tables = {place: _log_shares(table) for place, table in concentrations.items()}
    return ScoringRule(
        _log_shares(classes),
        tables,
        lambda documents: _documents(documents, concentrations[0], tables[0]),
        numbers.loc,
        numbers.scale * np.sqrt(numbers.df),
        numbers.logpdf(numbers.loc),
        lambda squares, columns: np.multiply(
            np.log1p(squares, out=squares), power[:, columns], out=squares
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
        lambda squares, columns: squares,
    )


def _multinomial(documents: Any, logs: Array) -> Array:
    Repeats.of(documents)  # This checks the counts.
    return np.asarray(documents @ logs.T)


def _documents(documents: Any, concentration: Array, logs: Array) -> Array:
    """Σ log Γ(aᵥ + xᵥ)/Γ(aᵥ) − log Γ(A + N)/Γ(A), for each document and class.

    That is the multinomial's score under `logs` = log(a/A), with corrections for the length and
    for each count but 1. Those are worked out once for each pair of word and count.
    """
    size, total = documents.shape[1], np.einsum("kv->k", concentration)
    places, counts, starts, lengths = Repeats.of(documents)
    codes, counts = distinct(counts)
    codes, pairs = distinct(codes * size + documents.indices.take(places))
    words, counts = pairs % size, counts[pairs // size]
    has_pair = sparse.csr_array((np.ones(len(codes)), codes, starts), (len(starts) - 1, len(pairs)))
    which, lengths = distinct(lengths)

    scores: Array = documents @ logs.T
    step = max(2**20 // max(len(pairs), 1), 1)
    for own in (slice(start, start + step) for start in range(0, len(logs), step)):
        scores[:, own] += has_pair @ _correction(concentration[own, words], counts).T
    scores -= _correction(total, lengths[:, None]).take(which, axis=0)
    return scores


def _correction(a: Array, count: Array) -> Array:
    return log_rising(a, count) - count * np.log(a)


def log_joint(problem: NaiveBayes, rule: ScoringRule, X: Any) -> Array:
    """Classes by rows, up to a constant for each row."""
    table = as_table(X)
    _, cells = problem.layout.read(table)
    total = np.repeat(rule.classes[:, None], table.shape[0], axis=1)
    if problem.has_words:

        def add_words(some: Any, rows: slice) -> None:
            total[:, rows] += rule.words(some).T

        if rule.tables:
            map_documents(add_words, cells[0])
        return total
    # A missing or unseen level, coded −1, finds a last column of zeros.
    tables = {place: np.pad(logs, [(0, 0), (0, 1)]) for place, logs in rule.tables.items()}
    inverse_width = 1 / rule.width
    given = [j for j, place in enumerate(problem.numeric.columns) if cells[place] is not None]

    def fill(block: slice) -> None:
        part = total[:, block]
        for place, logs in tables.items():
            if cells[place] is not None:
                part += logs.take(cells[place][block], axis=1)
        # Short columns are taken several at a time: classes by columns by rows.
        for some in map(list, batched(given, max(BLOCK_CELLS // max(part.size, 1), 1))):
            values = np.array([cells[problem.numeric.columns[column]][block] for column in some])
            squares = np.subtract(values, rule.centre[:, some, None])
            with np.errstate(over="ignore"):
                squares *= inverse_width[:, some, None]
                np.minimum(np.square(squares, out=squares), 1e300, out=squares)
            scores = rule.fall(squares, some)
            scores -= rule.peak[:, some, None]
            if (missing := np.isnan(values)).any():
                scores[:, missing] = 0
            part -= scores.sum(axis=1) if len(some) > 1 else scores[:, 0]

    map_blocks(fill, table.shape[0], max(BLOCK_CELLS // len(total), 16))
    return total
