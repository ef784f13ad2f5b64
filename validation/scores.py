"""Draws as normal scores under their exact marginals.

Each draw is put in a bin between exact quantiles, and scored by the bin's middle on the normal
scale. The scores are bounded, and their exact moments are known, whatever the marginal's tails.
For a normal marginal their mean and spread are the ordinary ones, in posterior sds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from twinbayes.common.arrays import Array

EDGES = np.array([-3.2, -2.8, -2.4, -2, -1.6448536269514729, -1.3, -1, -0.65, -0.3])
EDGES = np.r_[EDGES, 0, -EDGES[::-1]]
#: The edges at which the tails and the median are tested, and those at ∓1 sd.
QUANTILES = {0.05: 4, 0.5: 9, 0.95: 14}
BELOW, MEDIAN, ABOVE = 6, 9, 12
_MASS = np.diff(np.r_[0, ndtr(EDGES), 1])
#: The mean of a standard normal within each bin.
SCORES = -np.diff(np.r_[0, np.exp(-(EDGES**2) / 2), 0]) / np.sqrt(2 * np.pi) / _MASS


@dataclass(frozen=True)
class Bins:
    """For each element: its exact quantiles, and the exact probability up to each."""

    edges: Array
    levels: Array

    @classmethod
    def of(cls, laws: list[Any]) -> "Bins":
        edges, levels = [], []
        for law in laws:
            shape = np.shape(law.mean())
            points = law.ppf(ndtr(EDGES).reshape(-1, *(1,) * len(shape)))
            edges.append(points.reshape(len(EDGES), -1).T)
            levels.append(np.reshape(law.cdf(points), (len(EDGES), -1)).T)
        return cls(np.concatenate(edges), np.concatenate(levels))

    def __getitem__(self, index: Any) -> "Bins":
        return Bins(self.edges[index], self.levels[index])

    @property
    def mass(self) -> Array:
        return np.diff(self.levels, prepend=0, append=1)

    @property
    def width(self) -> Array:
        """Half the central 68%: the sd, for a normal."""
        return (self.edges[:, ABOVE] - self.edges[:, BELOW]) / 2

    def place(self, series: Array) -> np.ndarray:
        """The bin of each draw, for elements by draws."""
        placed = np.empty(series.shape, np.uint8)
        for row, edges, draws in zip(placed, self.edges, series, strict=True):
            row[:] = np.searchsorted(edges, draws)
        return placed

    def stretch_response(self) -> Array:
        """How much the scores' spread grows as the marginal is stretched: 1 for a normal.

        A positive marginal counts on the scale, plain or logarithmic, where it responds more.
        """

        def response(edges: Array) -> Array:
            middle = (edges[:, 1:] + edges[:, :-1]) / 2 - edges[:, [MEDIAN]]
            slope = np.diff(EDGES) / np.diff(edges)
            weight = (_MASS * SCORES)[1:-1]
            return np.asarray(middle * slope @ weight / (weight @ SCORES[1:-1]))

        with np.errstate(all="ignore"):
            best = np.fmax(response(self.edges), response(np.log(self.edges)))
        return np.clip(np.nan_to_num(best, nan=1), 0.25, 1)
