"""The standard forms of a mixture's components, all symmetric about zero.

They call scipy.special, since scipy.stats takes half a second to import and is slower to call.
In a mixture, z is values × components × distributions. Levels are values × distributions, and at
most one half.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array


class StudentT:
    """p(z) ∝ (1 + z²/df)^(−(df + 1)/2), where df is a number or an array. Normal at df = ∞."""

    def __init__(self, df: Any) -> None:
        self.df, self._normal = df, np.ndim(df) == 0 and df == math.inf

    def cdf(self, z: Array) -> Array:
        return np.asarray(special.ndtr(z) if self._normal else special.stdtr(self.df, z))

    def logpdf(self, z: Array) -> Array:
        if self._normal:
            return -0.5 * z * z - 0.5 * math.log(2 * math.pi)
        constant = np.log(special.poch(self.df / 2, 0.5) / np.sqrt(self.df * math.pi))
        return np.asarray(constant - (self.df + 1) / 2 * np.log1p(z * z / self.df))

    def cdf_and_pdf(self, z: Array) -> tuple[Array, Array]:
        return self.cdf(z), np.exp(self.logpdf(z))

    def quantile(self, level: Any) -> Array:
        z = special.ndtri(level) if self._normal else special.stdtrit(self.df, level)
        return np.where(np.equal(level, 0), -np.inf, z)

    def ppf(self, level: Array) -> Array:
        """`quantile`, with an axis for the components."""
        return self.quantile(level)[:, None, :]

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape) if self._normal else rng.standard_t(self.df, shape)


def t_variance(df: Any) -> Any:
    """The variance of a standard Student-t."""
    with np.errstate(divide="ignore"):
        return 1 + 2 / np.maximum(df - 2.0, 0)


class ScaleMixtures:
    """For each component i, Σⱼ mass[i, j]·N(0, variances[j]), read from a table to about 1e-10.

    The table is of cubics in w = z/(4 + |z|). A look-up costs about one normal cdf, for all the j.
    """

    CELLS = 512

    def __init__(self, variances: Array, mass: Array) -> None:
        w = np.arange(-self.CELLS, self.CELLS + 2) / self.CELLS * (1 - 1e-12)
        slack = np.abs(1 - np.abs(w))
        self._z, sds = 4 * w / slack, np.sqrt(variances)[:, None]
        cdf, pdf = StudentT(math.inf).cdf_and_pdf(self._z / sds)
        mass = mass / mass.sum(axis=1, keepdims=True)
        values, slopes = mass @ cdf, mass @ (pdf / sds) * (4 / slack**2 / self.CELLS)
        rise, left, right = np.diff(values), slopes[:, :-1], slopes[:, 1:]
        cubics = values[:, :-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise
        self._cubics = [part.ravel() for part in cubics]
        self._scores = special.ndtri(np.maximum(values[:, : self.CELLS + 1], 1e-300))
        self._starts = (np.arange(len(mass)) * rise.shape[1] + float(self.CELLS))[:, None]

    def cdf_and_pdf(self, z: Array) -> tuple[Array, Array]:
        # All in place, since each new array of this size would push another out of the cache.
        place = np.clip(z, -1e12, 1e12)
        shrink = np.abs(place)
        shrink += 4
        place *= np.divide(self.CELLS, shrink, out=shrink)
        place += self._starts
        cell = place.astype(np.intp)
        place -= cell
        # Horner's rule, for the cubic and its slope together.
        cdf = self._cubics[3].take(cell, mode="clip")
        pdf, term = np.zeros(z.shape), np.empty(z.shape)
        for coefficients in self._cubics[2::-1]:
            pdf *= place
            pdf += cdf
            cdf *= place
            cdf += coefficients.take(cell, mode="clip", out=term)
        pdf *= np.square(shrink, out=shrink)
        pdf *= 4 / self.CELLS
        return cdf, pdf

    def cdf(self, z: Array) -> Array:
        return self.cdf_and_pdf(z)[0]

    def ppf(self, level: Array) -> Array:
        """To about five digits."""
        score, z = special.ndtri(level), self._z[: self.CELLS + 1]
        return np.stack([np.interp(score, scores, z) for scores in self._scores], axis=1)
