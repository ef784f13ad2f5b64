"""The Beta and Dirichlet distributions, from concentrations of 1e-300 to 1e15 and beyond.

scipy.stats.beta loses its digits at those sizes.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.log_counts import log_multinomial, pair
from twinbayes.distributions.panels import Panels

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


def exceeds(a: float, b: float, other_a: float, other_b: float) -> float:
    """P(X > Y) for independent X ~ Beta(a, b) and Y ~ Beta(other_a, other_b).

    ∫ p_X(z) F_Y(z) dz over z = logit x, where both densities are smooth and log-concave. The
    panels follow each density: even near its peak, and growing along its exponential tails.
    """
    edges = np.unique(np.concatenate([_edges(a, b), _edges(other_a, other_b)]))
    panels = Panels(edges, 24)
    own, other = _logit_density(a, b, panels.nodes), _logit_density(other_a, other_b, panels.nodes)
    below = panels.running(other) / (other * panels.weights).sum()
    return float(np.clip(np.average(below, weights=own * panels.weights), 0, 1))


def _edges(a: float, b: float) -> Array:
    step = math.sqrt(1 / (a + 1) + 1 / (b + 1)) / 2
    reach = max(800 / max(min(a, b), 1e-300), 1600) / step
    far = 80 * 1.25 ** np.arange(math.ceil(math.log(reach / 80, 1.25)) + 1)
    offsets = step * np.concatenate([np.arange(80), far])
    return np.asarray(math.log((a + 1) / (b + 1)) + np.concatenate([-offsets, offsets]))


def _logit_density(a: float, b: float, z: Array) -> Array:
    """xᵃ(1 − x)ᵇ at x = expit z, over its value at the mode."""
    mode = math.log(a) - math.log(b)

    def fall(count: float, shift: Array, centre: float) -> Array:
        near = np.log1p(special.expit(centre) * np.expm1(np.clip(shift, -1, 1)))
        far = np.logaddexp(0, centre + shift) - np.logaddexp(0, centre)
        return np.asarray(count * np.where(np.abs(shift) < 1, near, far))

    with np.errstate(over="ignore"):
        return np.asarray(np.exp(-fall(a, mode - z, -mode) - fall(b, z - mode, mode)))
