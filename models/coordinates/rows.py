"""The rows that a regression's model is given: its own, or a few with the same likelihood."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import helmert

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.design.groups import GroupRows
from twinbayes.design.rows import Chunk
from twinbayes.design.summary import triangular
from twinbayes.models import regression
from twinbayes.models.sampling.reparameterised import Reparameterised
from twinbayes.models.sampling.target import RowCheck
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression

#: A table of up to this many rows, or of two for each column, is sampled on its own rows.
SMALL = 200
BLOCK_CELLS = 2**21


def with_counts(chunk: Chunk) -> Chunk:
    """The same rows with a count for each, so that weighted rows need no other structure."""
    return chunk._replace(weights=np.ones(len(chunk.y))) if chunk.weights is None else chunk


def small_table(dataset: Dataset) -> Chunk | None:
    """The rows, if they are few and at hand."""
    most = max(SMALL, 2 * dataset.design.width)
    if dataset.rows.in_memory and dataset.summary.rows <= most and len(dataset.whole.y) <= most:
        return with_counts(dataset.whole)
    return None


def condensed(dataset: Dataset, added_error: float = 0.0) -> Chunk:
    """A few rows with the table's count, means and cross-products, and so with its likelihood.

    They are the rows of the R factor of [X y], turned so that they sum to zero and moved to the
    means; and the means themselves, which count for the rest. With groups, each set of rows that
    is alike in every group term is one such mean, and the factor is of the scatter about those.

    Args:
        added_error: A sum of squares to add to the residuals.
    """
    summary, groups = dataset.summary, tuple[GroupRows, ...]()
    means, counts = summary.means[None], np.array([summary.rows], float)
    factor = dataset.factor if dataset.intercept else summary.factor
    if dataset.design.group_terms:
        means, counts, factor, groups = _cell_means(with_counts(dataset.whole), summary.means)
    extra = np.append(np.zeros(dataset.design.width), math.sqrt(added_error))
    deviations = helmert(len(factor) + 2).T @ np.vstack([factor, extra])
    largest, added = counts.argmax(), len(deviations)
    each = min(1.0, counts[largest] / added)
    counts[largest] -= each * added
    rows = np.vstack([means, means[largest] + deviations / math.sqrt(each)])
    cells = np.append(np.arange(len(means)), np.full(added, largest))
    counts = np.append(counts, np.full(added, each))
    return Chunk(rows[:, :-1], rows[:, -1], counts, tuple(term.take(cells) for term in groups))


def _cell_means(rows: Chunk, origin: Array) -> tuple[Array, Array, Array, tuple[GroupRows, ...]]:
    """Each cell's means of [X y] and its count; the factor about those; and the cell's groups."""
    assert rows.weights is not None
    keys = np.column_stack([part for term in rows.groups for part in term])
    _, first, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    table, counts = np.column_stack(rows[:2]) - origin, np.bincount(cell, rows.weights)
    means = np.transpose([np.bincount(cell, rows.weights * x) for x in table.T]) / counts[:, None]
    factor = triangular((table - means[cell]) * np.sqrt(rows.weights)[:, None])
    return origin + means, counts, factor, tuple(term.take(first) for term in rows.groups)


def cell_size(dataset: Dataset, weights: Array) -> Array:
    """The size of the terms that add up to one residual, which sets its rounding error."""
    sizes = np.abs(dataset.summary.means) + np.sqrt(dataset.squares / dataset.summary.rows)
    return np.asarray(dataset.target_size + np.abs(weights) @ sizes[: weights.shape[-1]])


def check_rows(problem: Regression, target: Reparameterised, positions: Array) -> RowCheck:
    """The likelihood of the condensed rows against that of the table's own, a block at a time."""
    dataset = problem.dataset

    def logp(rows: Chunk) -> Array:
        data = regression.row_data(problem, with_counts(rows))
        return target.with_model_data(data).density.logp(positions)

    short = condensed(dataset)
    prior = logp(short._replace(weights=np.zeros(len(short.y))))
    likelihood = sum(logp(block) - prior for block in _blocks(dataset))

    values, count = target.values(positions), dataset.summary.rows
    noise_sd = problem.noise**-0.5 if isinstance(problem.noise, float) else values["noise_sd"]
    # Each residual is wrong by up to this many noise sds, and the summary holds ten digits.
    error = 32 * EPSILON * cell_size(dataset, values["weights"]) / noise_sd
    terms = np.abs(prior) + np.abs(likelihood) + count
    rounding = 1e-7 + 1e-9 * terms + count * error * (1 + error)
    return RowCheck(logp(short) - prior - likelihood, rounding)


def _blocks(dataset: Dataset) -> Iterator[Chunk]:
    size = max(BLOCK_CELLS // (dataset.design.width + 8), 1)
    for X, y, counts, groups in dataset.chunks():
        for start in range(0, len(y), size):
            part = slice(start, start + size)
            terms = tuple(term.take(part) for term in groups)
            yield Chunk(X[part], y[part], None if counts is None else counts[part], terms)
