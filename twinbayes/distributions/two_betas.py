"""Two independent Beta variables X and Y: which is greater, and by how much.

Every integral is over z = logit x, where a Beta's density is smooth and log-concave at any size.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.distributions.log_counts import log_dirichlet_multinomial, pair
from twinbayes.distributions.panels import Panels


def exceeds(a: float, b: float, other_a: float, other_b: float) -> float:
    """P(X > Y) for independent X ~ Beta(a, b) and Y ~ Beta(other_a, other_b).

    It is ∫ p_X(z) F_Y(z) dz, on panels that follow each density.
    """
    edges = np.unique(np.concatenate([_edges(a, b), _edges(other_a, other_b)]))
    panels = Panels(edges, 24)
    own, other = _logit_density(a, b, panels.nodes), _logit_density(other_a, other_b, panels.nodes)
    below = panels.running(other) / (other * panels.weights).sum()
    return float(np.clip(np.average(below, weights=own * panels.weights), 0, 1))


def log_overlap(a: float, b: float, other_a: float, other_b: float) -> float:
    """The log density of logit X − logit Y at 0: B(a + a′, b + b′)/(B(a, b)·B(a′, b′))."""
    chance = log_dirichlet_multinomial(pair(a, b), pair(other_a, other_b))
    return float(chance) + math.log(a / (a + b) * b)


def log_exceeds(a: float, b: float, other_a: float, other_b: float) -> float:
    """log P(X > Y), however small.

    Given that logit X = logit Y, both follow the pooled Beta. Far in the tail, the density of
    s = logit X − logit Y is its value at 0 times the pooled mean of p_X(z + s)/p_X(z).
    """
    if (chance := exceeds(a, b, other_a, other_b)) > 1e-200:
        return math.log(chance)
    z, masses = _masses(a + other_a, b + other_b, np.empty(0))
    s = np.exp(np.arange(-70, 6, 0.25))[:, None]
    logs = a * s - (a + b) * np.log1p(special.expit(z) * np.expm1(s))
    ratio = special.logsumexp(logs, b=0.25 * s * masses)
    return log_overlap(a, b, other_a, other_b) + float(ratio)


def _masses(a: float, b: float, cuts: Array) -> tuple[Array, Array]:
    """Beta(a, b) as values of z and their masses, on panels that also end at `cuts`."""
    edges = _edges(a, b)
    panels = Panels(np.unique(np.append(edges, np.clip(cuts, edges.min(), edges.max()))), 10)
    masses = _logit_density(a, b, panels.nodes) * panels.weights
    kept = masses > 1e-30 * masses.sum()
    return panels.nodes[kept], masses[kept] / masses.sum()


def _edges(a: float, b: float) -> Array:
    """Even near the density's peak, and growing along its exponential tails."""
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


class _Contrast(Distribution):
    """A function of X and Y that rises with Y: P(value ≤ v) is the mean of F_Y(threshold(X, v))."""

    #: The greatest value. The least is −1.
    _highest: float

    def __init__(self, x: BetaDistribution, y: BetaDistribution) -> None:
        self.x, self.y = x, y
        self._y_edges = special.expit(_edges(float(y.a), float(y.b)))

    @abstractmethod
    def _value(self, x: Any, y: Any) -> Any: ...

    @abstractmethod
    def _threshold(self, x: Array, value: float) -> tuple[Array, Any]:
        """The y that gives this value, and its derivative with respect to the value."""

    @abstractmethod
    def _x_at(self, y: Array, value: float) -> Array:
        """The x that gives this value."""

    def _average(self, verb: str, value: float) -> float:
        if math.isnan(value):
            return math.nan
        if not -1 < value < self._highest:
            return float(verb == ("sf" if value <= -1 else "cdf"))
        cuts = special.logit(np.clip(self._x_at(self._y_edges, value), 0, 1))
        z, masses = _masses(float(self.x.a), float(self.x.b), cuts[np.isfinite(cuts)])
        y, slope = self._threshold(special.expit(z), value)
        found = getattr(self.y, verb)(y)
        if verb == "pdf":
            return float(masses @ (np.where(np.isfinite(found), found, 0) * slope))
        return min(float(masses @ found), 1.0)

    def _each(self, verb: str, values: Any) -> Array:
        return np.asarray(np.vectorize(self._average, [float])(verb, values))[()]

    def cdf(self, x: Any) -> Array:
        return self._each("cdf", x)

    def sf(self, x: Any) -> Array:
        return self._each("sf", x)

    def logpdf(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._each("pdf", x))

    def ppf(self, q: Any) -> Array:
        return np.asarray(np.vectorize(self._quantile, [float])(q))[()]

    def _quantile(self, q: float) -> float:
        from scipy.optimize import brentq  # It is slow to import.

        if not 0 < q < 1:
            return {0.0: -1.0, 1.0: self._highest}.get(q, math.nan)

        def miss(value: float) -> float:
            below = q <= 0.99  # The cdf is much the quicker, but lacks digits near 1.
            return self._average("cdf", value) - q if below else 1 - q - self._average("sf", value)

        # To pass either end, X or Y must be in a tail that has less than half the mass allowed.
        levels = np.array([q / 3, 1 - (1 - q) / 3])
        x = np.maximum(self.x.ppf(1 - levels), 1e-100)
        low, high = self._value(x, self.y.ppf(levels))
        if miss(low) >= 0 or miss(high) <= 0:
            return float(low if miss(low) >= 0 else high)
        return float(brentq(miss, low, high, xtol=1e-300, rtol=1e-12, maxiter=2000))

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(self._value(self.x.rvs(size, rng), self.y.rvs(size, rng)))[()]


class Difference(_Contrast):
    """Y − X."""

    _highest = 1.0

    def _value(self, x: Any, y: Any) -> Any:
        return y - x

    def _threshold(self, x: Array, value: float) -> tuple[Array, Any]:
        return x + value, 1.0

    def _x_at(self, y: Array, value: float) -> Array:
        return y - value

    def mean(self) -> Array:
        return self.y.mean() - self.x.mean()

    def var(self) -> Array:
        return self.y.var() + self.x.var()


class Lift(_Contrast):
    """Y/X − 1. For X ~ Beta(a, b), the mean is infinite unless a > 1, and the sd unless a > 2."""

    _highest = math.inf

    def _value(self, x: Any, y: Any) -> Any:
        return y / x - 1

    def _threshold(self, x: Array, value: float) -> tuple[Array, Any]:
        return x * (1 + value), x

    def _x_at(self, y: Array, value: float) -> Array:
        return y / (1 + value)

    def mean(self) -> Array:
        a, b = self.x.a, self.x.b
        return np.asarray(self.y.mean() * (a + b - 1) / (a - 1) - 1 if a > 1 else math.inf)[()]

    def var(self) -> Array:
        a, b = self.x.a, self.x.b
        if a <= 2:
            return np.asarray(math.inf)[()]
        inverse = (a + b - 1) / (a - 1)
        inverse_variance = inverse * b / ((a - 1) * (a - 2))
        square = self.y.var() + self.y.mean() ** 2
        return inverse_variance * square + inverse**2 * self.y.var()
