"""Repeated rows, where the columns can pass through every distinct row.

There a row that was entered twice is the only evidence about the noise, and it says that there
is none. So each distinct row is counted once.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes.design.rows import ArrayRows, Chunk, ForgottenRows, gather
from twinbayes.problems.priors import DataScale, Gamma, RegressionPrior
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.dataset import Dataset


def _distinct(chunk: Chunk) -> Chunk:
    """Each distinct row once, in the order of first appearance, with its total weight."""
    if len(np.unique(chunk.y)) == len(chunk.y):
        return chunk
    first: dict[bytes, int] = {}
    # Adding zero turns −0.0 into 0.0.
    rows = np.column_stack([chunk.X, chunk.y]) + 0.0
    places = [first.setdefault(row.tobytes(), index) for index, row in enumerate(rows)]
    kept = list(first.values())
    return Chunk(
        chunk.X[kept], chunk.y[kept], np.bincount(places, chunk.weights)[kept].astype(float)
    )


def few_distinct_rows(dataset: Dataset) -> Chunk | None:
    """The distinct rows, if there are no more of them than weights to fit; otherwise None."""
    factor, most = dataset.summary.factor, dataset.design.width + dataset.intercept
    # The last cell of a square, triangular factor is at most the norm of the residual.
    square = len(factor) == factor.shape[1] and not np.count_nonzero(factor[-1, :-1])
    if square and factor[-1, -1] ** 2 > 1e-18 * dataset.squares[-1]:
        return None
    if dataset.design.group_terms or not dataset.has_rows:
        return None
    found, step = list[Chunk](), 2 * most + 1024
    for X, y, weights, _ in dataset.rows.chunks():
        for start in range(0, len(y), step):
            part = slice(start, start + step)
            more = Chunk(X[part], y[part], None if weights is None else weights[part])
            found = [_distinct(gather([*found, more]) if found else more)]
            if len(found[0].y) > most:
                return None
    return found[0]


def _noise_may_vanish(prior: Any) -> bool:
    """Whether the prior lets the data drive the noise to zero."""
    if isinstance(prior, RegressionPrior):
        noise: object = prior.noise(DataScale(1, 1, 1))
    else:
        noise = prior.noise if isinstance(prior, Blocks) else (prior or {}).get("noise")
    return not isinstance(noise, float | Gamma)


def without_repeats(dataset: Dataset, prior: Any) -> Dataset:
    """The data with no row counted more than once, if the columns can pass through them all."""
    distinct = few_distinct_rows(dataset)
    if distinct is None or distinct.weights is None or distinct.weights.max() <= 1:
        return dataset
    if not _noise_may_vanish(prior):
        return dataset
    count = len(distinct.y)
    # Many copies of a few rows, on as few columns, do show that there is no noise.
    if dataset.design.width <= count and dataset.summary.rows >= 2 * count:
        return dataset
    once = dataset.with_rows(distinct._replace(weights=np.minimum(distinct.weights, 1)))
    norms = np.sqrt(once.squares[:-1])
    columns = once.factor[:, :-1] / np.where(norms, norms, 1)
    rank = np.linalg.matrix_rank(columns, once.rounding_level) if columns.size else 0
    return once if 0 < count - dataset.intercept <= rank else dataset


def without_rows(dataset: Dataset) -> Dataset:
    """The summary alone. With no more distinct rows than weights, a fit must hold those rows."""
    distinct = few_distinct_rows(dataset)
    if distinct is None:
        return replace(dataset, rows=ForgottenRows())
    return replace(dataset, rows=ArrayRows(distinct.X.copy(), distinct.y.copy(), distinct.weights))
