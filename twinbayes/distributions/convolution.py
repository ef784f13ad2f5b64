"""A sum of independent log-concave terms and normal noise, by its characteristic function."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inversion import invert

#: A term as points and masses, close enough together for waves up to the given frequency.
type Term = Callable[[float], tuple[Array, Array]]
type Points = list[tuple[Array, Array]]

#: A log-concave density has no mass to speak of past this many sds from its mean.
REACH = 32
#: The highest frequencies tried, in 1/sd. Noise of sd σ leaves nothing above NOISE_BAND/σ.
BANDS, NOISE_BAND = (8, 32, 128, 512, 2048), 7


def _waves(x: Array, masses: Array, count: int) -> Any:
    """Σ masses·exp(−2πi·k·x) for k < count: each point is a Taylor series about a grid point."""
    size = fft.next_fast_len(16 * count, real=True)
    nearest = np.rint(x * size)
    index, offset = nearest.astype(int) % size, x * size - nearest
    moments = []
    for order in range(1, 8):
        moments.append(np.bincount(index, masses, size))
        masses = masses * offset / order
    phase = -2j * np.pi * np.arange(count) / size
    return np.polynomial.polynomial.polyval(phase, fft.rfft(moments)[:, :count], tensor=False)


def _characteristic(points: Points, noise: float, mean: float, sd: float, band: float) -> Any:
    """E exp(−it(X − mean)), at the multiples of the frequency whose period is the whole reach."""
    period = 2 * REACH * sd
    t = 2 * np.pi / period * np.arange(math.ceil(band * period / (2 * np.pi)) + 1)
    waves = np.exp(1j * t * mean - (noise * t) ** 2 / 2)
    for x, masses in points:
        waves *= _waves(x / period, masses / masses.sum(), len(t))
    return waves


class Convolution(Distribution):
    """One distribution, whose mean and sd are known."""

    def __init__(self, terms: Sequence[Term], noise: float, mean: float, sd: float) -> None:
        self._mean, self._sd = mean, sd
        enough = NOISE_BAND / noise if noise else math.inf
        for band in [enough] if enough * sd < BANDS[1] else np.divide(BANDS, sd):
            band = min(band, enough)
            waves = _characteristic([term(band) for term in terms], noise, mean, sd, band)
            if band == enough or np.abs(waves[-len(waves) // 4 :]).max() < 1e-9:
                break
        size = fft.next_fast_len(max(8 * len(waves), 4096), real=True) // 2 * 2
        self._grid = mean + sd * np.linspace(-REACH, REACH, size, endpoint=False)
        density = fft.fftshift(fft.irfft(waves, size)) * size / (2 * REACH * sd)
        self._density = CubicSpline(self._grid, density)
        self._area = self._density.antiderivative()

    def mean(self) -> Array:
        return np.asarray(self._mean)

    def var(self) -> Array:
        return np.asarray(self._sd**2)

    def _cdf_and_pdf(self, x: Array) -> tuple[Array, Array]:
        x = np.clip(x, self._grid[0], self._grid[-1])
        return np.clip(self._area(x), 0, 1), np.maximum(self._density(x), 0)

    def cdf(self, x: Any) -> Array:
        return self._cdf_and_pdf(x)[0]

    def ppf(self, q: Any) -> Array:
        low, high = self._grid[[0, -1]]
        return invert(self._cdf_and_pdf, q, low, high, np.full(np.shape(q), self._mean))

    def logpdf(self, x: Any) -> Array:
        """Rounding error hides any density below about 1e-12/sd."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._cdf_and_pdf(x)[1]))
