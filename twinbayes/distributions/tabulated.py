"""The distribution of a positive quantity, from the log density of its logarithm on a grid."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.interpolant import EvenInterpolant
from twinbayes.distributions.inversion import invert

#: The Gauss–Legendre rule by which each cell of the grid is integrated.
POINTS, WEIGHTS = np.polynomial.legendre.leggauss(5)
#: Those points as shares of an interval, and then its end.
SHARES = np.append((1 + POINTS) / 2, 1)


class Tabulated(Distribution):
    """X = eˣ, given log p(x) up to a constant on an even grid that holds all the mass.

    `finite_moments` is how many of the mean and the variance exist.
    """

    def __init__(self, grid: Array, log_density: Array, finite_moments: int = 2) -> None:
        self._finite_moments = finite_moments
        self._grid, logs = grid, log_density - log_density.max()
        self._log = EvenInterpolant(grid, logs)
        points, areas, _ = self._areas(grid[:-1], grid[1:])
        self._total = float(areas.sum())
        self._values, self._mass = np.exp(points.ravel()), areas.ravel() / self._total
        self._below = np.append(0.0, np.cumsum(areas.sum(axis=1))) / self._total

    def _areas(self, start: Array, stop: Array) -> tuple[Array, Array, Array]:
        """On each interval: a Gauss rule's points, their parts of the integral, the last height."""
        width = (stop - start)[..., None]
        points = start[..., None] + width * SHARES
        heights = np.exp(self._log(points))
        return points[..., :-1], heights[..., :-1] * (width * WEIGHTS / 2), heights[..., -1]

    def mean(self) -> Array:
        return np.asarray(self._mass @ self._values if self._finite_moments >= 1 else math.inf)[()]

    def var(self) -> Array:
        if self._finite_moments < 2:
            return np.asarray(math.inf)[()]
        return np.asarray(self._mass @ (self._values - self.mean()) ** 2)[()]

    def _on_grid(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.clip(np.log(np.maximum(x, 0)), self._grid[0], self._grid[-1]))

    def _cdf_and_pdf(self, log: Array) -> tuple[Array, Array]:
        cell = np.searchsorted(self._grid, log, "right") - 1
        _, areas, height = self._areas(self._grid[cell], log)
        rest = np.add.reduce(areas, axis=-1) / self._total
        return np.minimum(self._below[cell] + rest, 1), height / self._total

    def cdf(self, x: Any) -> Array:
        return self._cdf_and_pdf(self._on_grid(x))[0][()]

    def logpdf(self, x: Any) -> Array:
        log = self._on_grid(x)
        outside = (log == self._grid[0]) | (log == self._grid[-1])
        return np.where(outside, -np.inf, self._log(log) - log - math.log(self._total))[()]

    @cached_property
    def _scores(self) -> Array:
        return np.asarray(ndtri(np.minimum(np.maximum(self._below, 1e-300), 1 - 1e-16)))

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, dtype=float)
        inside = (q > 0) & (q < 1)
        level = np.where(inside, q, 0.5)
        start = np.interp(ndtri(level), self._scores, self._grid)
        log = invert(self._cdf_and_pdf, level, self._grid[0], self._grid[-1], start)
        ends = np.where(q == 0, 0, np.where(q == 1, np.inf, np.nan))
        return np.where(inside, np.exp(log), ends)[()]
