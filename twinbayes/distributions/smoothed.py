"""A smooth distribution, recovered from the weighted points of a quadrature rule.

A rule integrates slow waves accurately and fast ones badly. So the density is taken as the cosine
series of the points, cut off where its terms stop falling. Unlike a kernel estimate, that does
not widen the distribution.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class Smoothed(Distribution):
    """An sd or a correlation.

    Args:
        values, mass: The rule's points and weights, in arrays of one shape.
        scale: An sd is smoothed as v = asinh(value/scale), in which its density is even. With
            None the values are correlations, and v = atanh(value).
        noise: About the most that the rule errs by, on a wave of height 1 that it resolves.
        mean: The mean, if it is known better than the rule gives it.
    """

    #: How many of the mean and the variance exist, which no finite sum would show.
    finite_moments = 2

    def __init__(
        self,
        values: Array,
        mass: Array,
        scale: float | None,
        noise: float,
        mean: float | None = None,
    ) -> None:
        self._scale = scale
        values, mass = values.ravel(), mass.ravel() / mass.sum()
        self._mean = float(mass @ values) if mean is None else mean
        self._variance = float(mass @ ((values - self._mean) * (values + self._mean)))
        if mean is None or self._variance < 1e-3 * mean**2:
            self._variance = float(mass @ (values - self._mean) ** 2)
        matters = mass > min(noise / 1e4, 1e-6) / len(mass) ** 0.5
        v, mass = self._inward(values[matters]), mass[matters]
        spread = math.sqrt(mass @ (v - mass @ v) ** 2)
        low, high = float(v.min()) - spread, float(v.max()) + spread
        low = low if scale is None else max(low, 0.0)
        per_sd = 12 if noise > 1e-5 else 160
        cells = 2 ** min(max(math.ceil(math.log2((high - low) / spread * per_sd)), 9), 16)
        self._grid = np.linspace(low, high, cells + 1)
        terms = _cosine_terms((v - low) / (high - low), mass, cells)
        window = math.ceil(0.2 * (high - low) / spread)
        error = _cut_off(terms, window, noise)
        waves = np.pi * np.arange(1, cells)
        below = np.linspace(0, 1, cells + 1)
        below[1:-1] += fft.dst(terms[1:-1] / waves, 1)
        density = fft.dct(terms, 1)
        # The series ripples where the density is tiny. There the tails are exponential.
        sound = (density > 2 * error * window) & (below >= 0) & (below <= 1)
        sound[1:-1] &= np.minimum(below, 1 - below)[1:-1] > error / 20
        sound[: cells // 8] |= low == 0 and density[0] > 2 * error * window
        first, last = np.flatnonzero(sound)[[0, -1]]
        kept = slice(first, last + 1)
        self._grid, self._density = (
            self._grid[kept],
            np.maximum(density[kept], error) / (high - low),
        )
        self._below = np.maximum.accumulate(np.clip(below[kept], 0, 1))
        self._tails = np.maximum([self._below[0], 1 - self._below[-1]], 1e-300)
        self._lengths = self._tails / self._density[[0, -1]]

    def _inward(self, x: Any) -> Array:
        if self._scale is None:
            return np.asarray(np.arctanh(np.clip(x, -1 + 1e-16, 1 - 1e-16)))
        return np.asarray(np.arcsinh(np.asarray(x, float) / self._scale))

    def mean(self) -> Array:
        return np.asarray(self._mean if self.finite_moments > 0 else math.inf)[()]

    def var(self) -> Array:
        return np.asarray(self._variance if self.finite_moments > 1 else math.inf)[()]

    def _falls(self, v: Array) -> tuple[Array, Array]:
        """How far the log density has fallen along the lower tail, and along the upper one."""
        with np.errstate(over="ignore"):
            lower, upper = np.maximum(self._grid[0] - v, 0), np.maximum(v - self._grid[-1], 0)
            return lower / self._lengths[0], upper / self._lengths[1]

    def _bend(self, v: Array) -> Array:
        """How far the cdf is above its chord between two points of the grid."""
        step = self._grid[1] - self._grid[0]
        place = np.fmin(np.fmax((v - self._grid[0]) / step, 0), len(self._grid) - 1 - 1e-9)
        cell = place.astype(np.intp)
        fall = self._density[cell] - self._density[cell + 1]
        return np.asarray((place - cell) * (1 + cell - place) * fall * step / 2)

    def _inside(self, x: Array, values: Array, below: float, above: float) -> Array:
        """The values where x is in the support, and these constants below and above it."""
        low, high = (x <= -1, x >= 1) if self._scale is None else (x < 0, x == np.inf)
        return np.where(low, below, np.where(high, above, values))[()]

    def cdf(self, x: Any) -> Array:
        x = np.asarray(x, float)
        v = self._inward(x)
        lower, upper = self._falls(v)
        found = (np.interp(v, self._grid, self._below) + self._bend(v)) * np.exp(-lower)
        found = found - self._tails[1] * np.expm1(-upper)
        return self._inside(x, found, 0.0, 1.0)

    def logpdf(self, x: Any) -> Array:
        x = np.asarray(x, float)
        v = self._inward(x)
        found = np.log(np.interp(v, self._grid, self._density)) - sum(self._falls(v))
        with np.errstate(all="ignore"):
            found -= np.log(1 - x**2 if self._scale is None else np.hypot(x, self._scale))
        return self._inside(x, found, -np.inf, -np.inf)

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, float)
        with np.errstate(all="ignore"):
            v = np.interp(q, self._below, self._grid)
            v = np.interp(q - self._bend(v), self._below, self._grid)
            v = v + self._lengths[0] * np.minimum(np.log(q / self._tails[0]), 0)
            v = v - self._lengths[1] * np.minimum(np.log((1 - q) / self._tails[1]), 0)
            found = np.tanh(v) if self._scale is None else self._scale * np.sinh(np.maximum(v, 0))
        return np.asarray(found)[()]


def _cosine_terms(places: Array, mass: Array, cells: int) -> Array:
    """Σ mass·cos(πk·place) for k up to `cells`, with each mass shared between two cells."""
    cell = np.minimum((places * cells).astype(np.intp), cells - 1)
    upper = mass * (places * cells - cell)
    binned = np.bincount(cell, mass - upper, cells + 1) + np.bincount(cell + 1, upper, cells + 1)
    binned[1:-1] /= 2
    terms, blur = fft.dct(binned, 1), np.square(np.arange(cells + 1) * (np.pi / cells))
    return np.asarray(terms * (1 + blur * (1 / 12 + blur / 240)))  # Undo the sharing's blur.


def _running(extreme: np.ufunc, values: Array, size: int) -> Array:
    """The extreme of each `size` values in a row."""
    return np.asarray(
        extreme.reduce(values[np.arange(size)[:, None] + np.arange(len(values) - size + 1)])
    )


def _cut_off(terms: Array, window: int, noise: float) -> float:
    """Zero the terms from where they stop falling. Returns their size there."""
    sizes = np.abs(terms[: min(len(terms) // 2, 60 * window)])
    sizes = _running(np.maximum, np.append(np.ones(window), sizes), 2 * window + 1)
    ahead = _running(np.minimum, sizes, 3 * window)
    sizes = sizes[: len(ahead)]
    stalled = (sizes < 1e-8) | ((sizes <= ahead) & (sizes < max(2 * noise, 1e-5)))
    # Further on, the terms rise again, as the spacing of the points shows through.
    stalled |= sizes > 30 * np.minimum.accumulate(sizes)
    cut = int(sizes[: stalled.argmax() + 1 if stalled.any() else None].argmin())
    terms[max(cut, 2) :] = 0
    return max(float(sizes[cut]), 1e-12)


class Stacked(Distribution):
    """Scalar distributions, as one array."""

    def __init__(self, parts: Sequence[Distribution]) -> None:
        self.parts, self.shape = parts, (len(parts),)

    def _each(self, verb: str, x: Any) -> Array:
        columns = np.moveaxis(np.asarray(x, float) + np.zeros(self.shape), -1, 0)
        found = [getattr(part, verb)(each) for part, each in zip(self.parts, columns, strict=True)]
        return np.stack(found, axis=-1)

    def mean(self) -> Array:
        return np.array([part.mean() for part in self.parts])

    def var(self) -> Array:
        return np.array([part.var() for part in self.parts])

    def cdf(self, x: Any) -> Array:
        return self._each("cdf", x)

    def logpdf(self, x: Any) -> Array:
        return self._each("logpdf", x)

    def ppf(self, q: Any) -> Array:
        return self._each("ppf", q)
