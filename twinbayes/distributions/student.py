"""Student-t distributions that each have their own degrees of freedom."""

from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.standard import StudentT, t_variance


class StudentDistribution(Distribution):
    """loc + scale·z, where each element's z is Student-t with its own degrees of freedom."""

    def __init__(self, df: Array, loc: Array, scale: Array) -> None:
        self.df, self.loc, self.scale, self.shape = df, loc, scale, loc.shape
        self._standard = StudentT(df)

    def mean(self) -> Array:
        return self.loc

    def var(self) -> Array:
        return np.asarray(self.scale**2 * t_variance(self.df))

    def cdf(self, x: Any) -> Array:
        return self._standard.cdf((x - self.loc) / self.scale)

    def sf(self, x: Any) -> Array:
        return self._standard.cdf((self.loc - x) / self.scale)

    def ppf(self, q: Any) -> Array:
        return self.loc + self.scale * self._standard.quantile(q)

    def logpdf(self, x: Any) -> Array:
        return np.asarray(self._standard.logpdf((x - self.loc) / self.scale) - np.log(self.scale))
