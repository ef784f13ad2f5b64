"""The Gamma distribution, without the start-up cost of scipy.stats."""

from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class GammaDistribution(Distribution):
    """p(x) = rateᵃ xᵃ⁻¹ exp(−rate·x) / Γ(a)."""

    def __init__(self, a: Array | float, rate: Array | float) -> None:
        self.a, self.rate = a, rate
        self.shape = np.broadcast_shapes(np.shape(a), np.shape(rate))

    def mean(self) -> Array:
        return np.asarray(self.a / self.rate)[()]

    def var(self) -> Array:
        return self.mean() / self.rate

    def cdf(self, x: Any) -> Array:
        return np.asarray(special.gammainc(self.a, self.rate * np.maximum(x, 0)))[()]

    def sf(self, x: Any) -> Array:
        return np.asarray(special.gammaincc(self.a, self.rate * np.maximum(x, 0)))[()]

    def ppf(self, q: Any) -> Array:
        return np.asarray(special.gammaincinv(self.a, q) / self.rate)[()]

    def logpdf(self, x: Any) -> Array:
        z = self.rate * np.asarray(x, dtype=float)
        log = special.xlogy(self.a - 1, z) - z - special.gammaln(self.a) + np.log(self.rate)
        return np.where(z < 0, -np.inf, log)[()]
