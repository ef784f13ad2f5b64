"""Exact quantiles of more values than fit in memory, in two passes.

The first pass thins the distinct values, and tracks how far that can move a rank. That brackets
each quantile. The second pass keeps only the values inside the brackets.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array

#: About how many values the first pass holds.
POINTS = 2**15


class Brackets(NamedTuple):
    """Intervals that hold the wanted quantiles, in order."""

    starts: Array
    stops: Array

    def snap(self, x: Array) -> Array:
        """Values between brackets moved up to the next, which changes no rank inside one."""
        return np.maximum(x, self.starts[np.searchsorted(self.stops, x)])


@dataclass(frozen=True, eq=False)
class Ranks:
    """Distinct values and their weights, which merging thins to about `limit`, if there is one.

    The weight up to any value is understated by at most `slack`.
    """

    points: Array
    weights: Array
    limit: int | None
    slack: float

    @classmethod
    def of(cls, x: Array, weights: Array | None, limit: int | None) -> "Ranks":
        if weights is None:
            points, counts = np.unique(x, return_counts=True)
            return cls(points, counts.astype(float), limit, 0)
        points, which = np.unique(x, return_inverse=True)
        return cls(points, np.bincount(which, weights).astype(float), limit, 0)

    def merge(self, other: "Ranks") -> "Ranks":
        points, weights = np.r_[self.points, other.points], np.r_[self.weights, other.weights]
        order = np.argsort(points, kind="stable")  # Quick, on two sorted runs.
        points, ends = points[order], np.cumsum(weights[order])
        kept, slack = np.flatnonzero(np.diff(points, append=np.inf)), self.slack + other.slack
        if self.limit is not None and len(kept) > 2 * self.limit:
            marks = np.searchsorted(ends[kept], np.linspace(0, ends[-1], self.limit + 1))
            kept, slack = kept[marks[np.diff(marks, prepend=-1) > 0]], slack + ends[-1] / self.limit
        return Ranks(points[kept], np.diff(ends[kept], prepend=0), self.limit, slack)

    def at(self, ranks: Array) -> Array:
        """The values of these ranks, counted from 0."""
        places = np.searchsorted(np.cumsum(self.weights), ranks, "right")
        return np.asarray(self.points.take(places, mode="clip"))

    def _ranks(self, levels: Array) -> Array:
        return levels * max(float(self.weights.sum()) - 1, 0)

    def quantiles(self, levels: Array) -> Array:
        """NumPy's default quantiles of the values, each repeated as often as its weight says."""
        ranks = self._ranks(levels)
        below, above = self.at(np.floor(ranks)), self.at(np.floor(ranks) + 1)
        return np.asarray(below + (above - below) * (ranks % 1))

    def brackets(self, levels: Array) -> Brackets:
        """Around the quantiles at `levels`, which run from 0 to 1."""
        ranks, margin = self._ranks(levels), 2 + 2 * self.slack
        return Brackets(self.at(ranks - margin), self.at(ranks + margin))


def observe_ranks(x: Array, weights: Array | None, brackets: Brackets | None) -> Ranks:
    """Some values, for the first pass; or given that pass's brackets, for the second."""
    return Ranks.of(brackets.snap(x), weights, None) if brackets else Ranks.of(x, weights, POINTS)
