"""The Beta and Dirichlet distributions, from concentrations of 1e-300 to 1e15 and beyond.

scipy.stats.beta loses its digits at those sizes.
"""

from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.log_counts import log_multinomial, pair

#: Above this, SciPy's quantiles lose digits, and a skewed normal has them all.
_NEARLY_NORMAL = 1e10


class BetaDistribution(Distribution):
    """p(x) = x^(a−1) (1−x)^(b−1) / B(a, b)."""

    def __init__(self, a: Any, b: Any) -> None:
        self.a: Array
        self.b: Array
        self.a, self.b = np.broadcast_arrays(np.asarray(a, float), np.asarray(b, float))
        self.shape = self.a.shape

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def var(self) -> Array:
        total = self.a + self.b
        return self.a / total * (self.b / total) / (total + 1)

    def cdf(self, x: Any) -> Array:
        return np.asarray(special.betainc(self.a, self.b, np.clip(x, 0, 1)))[()]

    def sf(self, x: Any) -> Array:
        return np.asarray(special.betaincc(self.a, self.b, np.clip(x, 0, 1)))[()]

    def ppf(self, q: Any) -> Array:
        z, total = special.ndtri(q), self.a + self.b
        with np.errstate(invalid="ignore"):
            skewed = self.mean() + self.std() * z + (self.b - self.a) / total**2 * (z**2 - 1) / 3
        large = (np.minimum(self.a, self.b) > _NEARLY_NORMAL) & np.isfinite(z)
        return np.asarray(np.where(large, skewed, special.betaincinv(self.a, self.b, q)))[()]

    def logpdf(self, x: Any) -> Array:
        a, b, x = self.a, self.b, np.asarray(x, float)
        with np.errstate(all="ignore"):
            binomial = log_multinomial(pair(a, b), pair(x, 1 - x))
            inside = binomial + np.log(b * self.mean()) - np.log(x) - np.log1p(-x)
            edge = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        return np.select([(x < 0) | (x > 1), (x == 0) | (x == 1)], [-np.inf, edge], inside)[()]

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, size)[()]


def dirichlet_marginal(concentration: Array) -> BetaDistribution:
    """Each probability of a Dirichlet, whose categories run along the last axis."""
    # Adding up the others keeps a small remainder that `total − own` would round away.
    padded = np.pad(concentration, [(0, 0)] * (concentration.ndim - 1) + [(1, 1)])
    before = np.cumsum(padded, axis=-1)[..., :-2]
    after = np.cumsum(padded[..., ::-1], axis=-1)[..., -3::-1]
    return BetaDistribution(concentration, before + after)


def dirichlet_draws(concentration: Array, n: int, rng: np.random.Generator) -> Array:
    """n draws from each Dirichlet."""
    rows = concentration.reshape(-1, concentration.shape[-1])
    draws = np.stack([rng.dirichlet(row, n) for row in rows], axis=1)
    return draws.reshape(n, *concentration.shape)
