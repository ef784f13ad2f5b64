"""Student-t distributions that each have their own degrees of freedom."""

from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class StudentT(Distribution):
    """p(x) ∝ (1 + z²/df)^(−(df + 1)/2), where z = (x − loc)/scale."""

    def __init__(self, df: Array, loc: Array, scale: Array) -> None:
        self.df, self.loc, self.scale, self.shape = df, loc, scale, loc.shape

    def mean(self) -> Array:
        return self.loc

    def var(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(self.scale**2 * self.df / np.maximum(self.df - 2, 0))

    def cdf(self, x: Any) -> Array:
        return np.asarray(special.stdtr(self.df, (x - self.loc) / self.scale))

    def ppf(self, q: Any) -> Array:
        unit = np.where(np.equal(q, 0), -np.inf, special.stdtrit(self.df, q))
        return np.asarray(self.loc + self.scale * unit)

    def logpdf(self, x: Any) -> Array:
        width = self.scale * np.sqrt(self.df)
        peak = np.log(special.poch(self.df / 2, 0.5) / (np.sqrt(np.pi) * width))
        return np.asarray(peak - (self.df + 1) / 2 * np.log1p(((x - self.loc) / width) ** 2))
