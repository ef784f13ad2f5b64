"""Choosing the rows to leave out, and predicting each of them from all the others."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twinbayes.analytic.blocks import leave_one_out as of_blocks
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.one_block import leave_one_out as of_one_block
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.threads import block_rows
from twinbayes.design.base import NewRows
from twinbayes.design.groups import GroupRows, join_groups
from twinbayes.design.rows import Chunk
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.workflow.selection.comparable import flat_columns

#: Tables with more rows are scored on a random sample of this many.
MAX_SCORED = 400


class TrainingRows(NamedTuple):
    """Some rows as the design codes them, and their places among all the rows that were used."""

    X: Array
    y: Array
    counts: Array
    groups: tuple[GroupRows, ...]
    places: Indices

    @property
    def chunk(self) -> Chunk:
        return Chunk(self.X, self.y, self.counts, self.groups)

    @property
    def coded(self) -> NewRows:
        """The rows to predict. Like `y`, the predictions leave out any offset."""
        return NewRows(self.X, self.groups)

    def take(self, index: Indices | slice) -> "TrainingRows":
        groups = tuple(term.take(index) for term in self.groups)
        return TrainingRows(
            self.X[index], self.y[index], self.counts[index], groups, self.places[index]
        )

    def join(self, other: "TrainingRows") -> "TrainingRows":
        X, y, counts = (np.concatenate(pair) for pair in zip(self[:3], other[:3], strict=True))
        groups = join_groups([self.groups, other.groups])
        return TrainingRows(X, y, counts, groups, np.append(self.places, other.places))


def all_rows(dataset: Dataset) -> Iterator[TrainingRows]:
    """One pass over the rows, in pieces of bounded size."""
    seen, size = 0, 8 * block_rows(dataset.design.width)
    for X, y, weights, groups in dataset.chunks():
        counts = np.ones(len(y)) if weights is None else weights
        rows = TrainingRows(X, y, counts, groups, np.arange(seen, seen := seen + len(y)))
        yield from (rows.take(slice(start, start + size)) for start in range(0, len(y), size))


class Shortlist:
    """Of all the rows offered, those with the highest scores, the highest first."""

    def __init__(self, length: int) -> None:
        self.length, self.scores = length, np.empty(0)
        self._rows: TrainingRows | None = None

    def offer(self, rows: TrainingRows, scores: Array) -> None:
        least = self.scores[-1] if len(self.scores) == self.length else -np.inf
        better = np.flatnonzero(scores > least)
        rows = rows.take(better) if self._rows is None else self._rows.join(rows.take(better))
        scores = np.append(self.scores, scores[better])
        order = np.argsort(-scores, kind="stable")[: self.length]
        self._rows, self.scores = rows.take(order), scores[order]

    @property
    def rows(self) -> TrainingRows:
        assert self._rows is not None
        return self._rows


def predictable_rows(posterior: RegressionPosterior) -> TrainingRows:
    """All the rows of a small table, or the same random sample of a large one each time.

    A row that alone fixes a weight with a flat prior cannot be predicted, and is passed over.
    """
    chosen, rng = Shortlist(MAX_SCORED), np.random.default_rng(0)
    for rows in all_rows(posterior.problem.dataset):
        chosen.offer(rows, -rng.random(len(rows.y)))
    rows = chosen.rows.take(np.argsort(chosen.rows.places))
    if not flat_columns(posterior.problem):
        return rows
    return rows.take(np.flatnonzero(residuals(posterior, rows)[1] > 1e-9))


def inputs_at(dataset: Dataset, places: Indices) -> pd.DataFrame:
    """The table's own predictors at these places, which are in rising order."""
    parts, seen = [], 0
    for frame in dataset.rows.frames():
        low, high = np.searchsorted(places, [seen, seen + len(frame)])
        parts.append(frame.iloc[places[low:high] - seen])
        seen += len(frame)
    return pd.concat(parts, ignore_index=True)


def offsets_at(dataset: Dataset, places: Indices) -> Array | float:
    """The offset of the rows at these places."""
    if not np.ndim(next(dataset.rows.offsets())):
        return 0.0
    return np.concatenate(list(dataset.rows.offsets()))[places]


def _closed_form(posterior: RegressionPosterior) -> Any:
    return of_blocks if posterior.problem.blocks else of_one_block


def residuals(posterior: RegressionPosterior, rows: TrainingRows) -> tuple[Array, Array]:
    """Each row's residual in noise sds, and 1 − its leverage, at the most probable precisions."""
    errors, slack = _closed_form(posterior).residuals(posterior, rows.chunk)
    return errors, slack


class LeftOutErrors:
    """For each row, the distribution of prediction − observed, learnt from the other rows."""

    def __init__(self, posterior: RegressionPosterior, rows: TrainingRows) -> None:
        self._rows = _closed_form(posterior).left_out_errors(posterior, rows.chunk)
        self._laws = [row.error for row in self._rows]

    def mean(self) -> Array:
        return np.array([law.mean() for law in self._laws])

    def log_densities(self) -> Array:
        """The log predictive density of each observed value."""
        return np.array([row.log_density for row in self._rows])

    def tails(self) -> Array:
        """The predictive probabilities below and above each observed value."""
        return np.array([(row.below, row.above) for row in self._rows]).T

    def interval(self, probability: float) -> Array:
        return np.array([law.interval(probability) for law in self._laws]).T

    def cdf(self, values: Array) -> Array:
        """At values whose last axis runs over the rows."""
        return np.array([law.cdf(x) for law, x in zip(self._laws, values.T, strict=True)]).T
