"""The distribution of the noise sd, from that of the noise precision."""

from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class NoiseSd(Distribution):
    """σ = 1/√β, given β's distribution and σ's own mean and variance."""

    def __init__(self, precision: Distribution, mean: float, variance: float) -> None:
        self.precision, self._mean, self._variance = precision, mean, variance

    def mean(self) -> Array:
        return np.asarray(self._mean)[()]

    def var(self) -> Array:
        return np.asarray(self._variance)[()]

    def cdf(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            return self.precision.sf(np.maximum(x, 0.0) ** -2)

    def ppf(self, q: Any) -> Array:
        with np.errstate(divide="ignore"):
            return self.precision.ppf(1 - np.asarray(q, dtype=float)) ** -0.5

    def logpdf(self, x: Any) -> Array:
        sd = np.where(np.asarray(x) > 0, x, 1.0)
        log = self.precision.logpdf(sd**-2) + np.log(2) - 3 * np.log(sd)
        return np.where(np.asarray(x) > 0, log, -np.inf)[()]
