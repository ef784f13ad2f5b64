"""The distribution of a positive quantity, from the log density of its logarithm on a grid."""

import math
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inversion import invert

REFINEMENT = 8


class Tabulated(Distribution):
    """X = eˣ, given log p(x) up to a constant on an even grid that holds all the mass.

    `finite_moments` is how many of the mean and the variance exist.
    """

    def __init__(self, grid: Array, log_density: Array, finite_moments: int = 2) -> None:
        from scipy.interpolate import make_interp_spline  # It takes 0.3 s to import.

        self._finite_moments = finite_moments
        self._grid = np.linspace(grid[0], grid[-1], REFINEMENT * (len(grid) - 1) + 1)
        self._log = make_interp_spline(grid, log_density - log_density.max(), 7)
        density = np.exp(self._log(self._grid))
        self._area = make_interp_spline(self._grid, density, 5).antiderivative()
        self._total = float(self._area(grid[-1]))
        self._mass = density / density.sum()

    def mean(self) -> Array:
        finite = self._finite_moments >= 1
        return np.asarray(self._mass @ np.exp(self._grid) if finite else math.inf)[()]

    def var(self) -> Array:
        if self._finite_moments < 2:
            return np.asarray(math.inf)[()]
        return np.asarray(self._mass @ (np.exp(self._grid) - self.mean()) ** 2)[()]

    def _on_grid(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.clip(np.log(np.maximum(x, 0)), self._grid[0], self._grid[-1]))

    def _cdf_and_pdf(self, log: Array) -> tuple[Array, Array]:
        return np.clip(self._area(log) / self._total, 0, 1), np.exp(self._log(log)) / self._total

    def cdf(self, x: Any) -> Array:
        return self._cdf_and_pdf(self._on_grid(x))[0][()]

    def logpdf(self, x: Any) -> Array:
        log = self._on_grid(x)
        outside = (log == self._grid[0]) | (log == self._grid[-1])
        return np.where(outside, -np.inf, self._log(log) - log - math.log(self._total))[()]

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, dtype=float)
        start = np.interp(q, np.cumsum(self._mass) - self._mass / 2, self._grid)
        inside = (q > 0) & (q < 1)
        low, high = self._grid[[0, -1]]
        log = invert(self._cdf_and_pdf, np.where(inside, q, 0.5), low, high, start)
        return np.select([inside, q == 0, q == 1], [np.exp(log), 0, np.inf], np.nan)[()]
