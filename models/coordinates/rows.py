"""The rows that a regression's model is given: its own, or a few with the same likelihood."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import helmert

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.design.rows import Chunk
from twinbayes.models.sampling.reparameterised import Reparameterised
from twinbayes.models.sampling.target import RowCheck
from twinbayes.problems.regression.dataset import Dataset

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
    means; and the means themselves, which count for the rest.

    Args:
        added_error: A sum of squares to add to the residuals.
    """
    count, means, factor = dataset.summary.rows, dataset.summary.means, dataset.summary.factor
    if dataset.intercept:
        factor = dataset.factor
    extra = np.append(np.zeros(len(means) - 1), math.sqrt(added_error))
    deviations = helmert(len(factor) + 2).T @ np.vstack([factor, extra])
    each = min(1.0, count / len(deviations))
    rows = np.vstack([means + deviations / math.sqrt(each), means])
    counts = np.append(np.full(len(deviations), each), count - each * len(deviations))
    return Chunk(rows[:, :-1], rows[:, -1], counts)


def cell_size(dataset: Dataset, weights: Array) -> Array:
    """The size of the terms that add up to one residual, which sets its rounding error."""
    sizes = np.abs(dataset.summary.means) + np.sqrt(dataset.squares / dataset.summary.rows)
    return np.asarray(dataset.target_size + np.abs(weights) @ sizes[:-1])


def check_rows(target: Reparameterised, dataset: Dataset, positions: Array) -> RowCheck:
    """The likelihood of the condensed rows against that of the table's own, a block at a time."""

    def logp(rows: Chunk) -> Array:
        data = {"X": rows.X, "target": rows.y, "sample_weight": with_counts(rows).weights}
        return target.replacing(**data).density.logp(positions)

    prior = logp(Chunk(np.empty((0, dataset.design.width)), np.empty(0)))
    likelihood = sum(logp(block) - prior for block in _blocks(dataset))
    gaps = target.density.logp(positions) - prior - likelihood

    values, count = target.values(positions), dataset.summary.rows
    noise_sd = values["noise_sd"] if "noise_sd" in values else _known_noise_sd(target)
    # Each residual is wrong by up to this many noise sds, and the summary holds ten digits.
    error = 32 * EPSILON * cell_size(dataset, values["weights"]) / noise_sd
    terms = np.abs(prior) + np.abs(likelihood) + count
    return RowCheck(gaps, 1e-7 + 1e-9 * terms + count * error * (1 + error))


def _known_noise_sd(target: Reparameterised) -> Array:
    return np.asarray(target.model["noise_precision"].get_value() ** -0.5)


def _blocks(dataset: Dataset) -> Iterator[Chunk]:
    size = max(BLOCK_CELLS // (dataset.design.width + 8), 1)
    for X, y, counts, _ in dataset.chunks():
        for start in range(0, len(y), size):
            part = slice(start, start + size)
            yield Chunk(X[part], y[part], None if counts is None else counts[part])
