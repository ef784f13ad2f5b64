"""A precision from the distribution of its sd, or an sd from that of its precision."""

from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class InversePower(Distribution):
    """1/Xᵏ for k = `power` > 0, given X's distribution and the result's own moments."""

    def __init__(self, base: Distribution, power: float, mean: float, variance: float) -> None:
        self.base, self.power, self._moments = base, power, np.array([mean, variance])

    def mean(self) -> Array:
        return np.asarray(self._moments[0])[()]

    def var(self) -> Array:
        return np.asarray(self._moments[1])[()]

    def cdf(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            return self.base.sf(np.maximum(x, 0.0) ** (-1 / self.power))

    def ppf(self, q: Any) -> Array:
        with np.errstate(divide="ignore"):
            return self.base.ppf(1 - np.asarray(q, float)) ** -self.power

    def logpdf(self, x: Any) -> Array:
        x = np.asarray(x, float)
        with np.errstate(all="ignore"):
            stretch = np.log(self.power) + (1 + 1 / self.power) * np.log(x)
            return np.where(x <= 0, -np.inf, self.base.logpdf(x ** (-1 / self.power)) - stretch)[()]
