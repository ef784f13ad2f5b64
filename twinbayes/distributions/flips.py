"""Future flips of a coin whose bias is a Beta distribution, or a known number.

scipy.stats.betabinom and betanbinom lose digits at large counts, and sum every term of a cdf.
"""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.distributions.inversion import ROUNDED_DOWN, invert_count
from twinbayes.distributions.log_counts import log_dirichlet_multinomial, log_multinomial, pair
from twinbayes.distributions.two_betas import exceeds

type Bias = BetaDistribution | Array

#: A cdf adds up at most this many terms; past that, it is one integral.
_MOST_TERMS = 20_000


class _Count(Distribution):
    """A distribution on the whole numbers from `low` to `high`."""

    low: float
    high: float

    def __init__(self, bias: Bias) -> None:
        self.bias, self.shape = bias, bias.shape

    @abstractmethod
    def _logpmf(self, k: Array) -> Array: ...

    def logpmf(self, k: Any) -> Array:
        k = np.asarray(k, float)
        possible = (k >= self.low) & (k <= self.high) & (k == np.floor(k)) & np.isfinite(k)
        elsewhere = np.where(np.isnan(k), np.nan, -np.inf)
        return np.where(possible, self._logpmf(np.where(possible, k, self.low)), elsewhere)[()]

    def pmf(self, k: Any) -> Array:
        return np.exp(self.logpmf(k))

    def logpdf(self, x: Any) -> Array:
        return self.logpmf(x)

    def ppf(self, q: Any) -> Array:
        """The least k with cdf(k) ≥ q, by doubling and then bisection."""
        q = np.asarray(q, float) + np.zeros(self.shape)
        level = np.where((q > 0) & (q < 1), q, 0)
        low, high = np.full(q.shape, self.low - 1.0), np.full(q.shape, float(self.low))
        while (short := (self.cdf(high) < level * ROUNDED_DOWN) & np.isfinite(high)).any():
            with np.errstate(over="ignore"):
                grown = np.minimum(high * np.maximum(2, high / 1e3) + 1, self.high)
            low, high = np.where(short, high, low), np.where(short, grown, high)
        high = invert_count(self.cdf, level, low, high)
        return np.select([q == 1, (q >= 0) & (q < 1)], [self.high, high], np.nan)[()]

    def _biases(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        if isinstance(self.bias, BetaDistribution):
            return self.bias.rvs(size, rng)
        return np.broadcast_to(self.bias, size)


class Successes(_Count):
    """The successes in `trials` flips: beta-binomial, or binomial at a known bias."""

    def __init__(self, trials: int, bias: Bias) -> None:
        super().__init__(bias)
        self.trials, self.low, self.high = trials, 0.0, float(trials)

    def mean(self) -> Array:
        bias = self.bias
        return self.high * (bias.mean() if isinstance(bias, BetaDistribution) else bias)

    def var(self) -> Array:
        n, bias = self.high, self.bias
        if isinstance(bias, BetaDistribution):
            return n * (bias.a + bias.b + n) * bias.var()
        return n * bias * (1 - bias)

    def _logpmf(self, k: Array) -> Array:
        return _log_chance(k, self.high - k, self.bias)

    def cdf(self, x: Any) -> Array:
        return _at_most(np.floor(x), self.high, self.bias)

    def sf(self, x: Any) -> Array:
        bias = self.bias
        other = BetaDistribution(bias.b, bias.a) if isinstance(bias, BetaDistribution) else 1 - bias
        return _at_most(self.high - np.floor(x) - 1, self.high, other)

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Any:
        return np.asarray(rng.binomial(self.trials, self._biases(size, rng)))[()]


class Wait(_Count):
    """The flips up to and including success number `successes`; one success takes 1, 2, ..."""

    def __init__(self, successes: int, bias: Bias) -> None:
        super().__init__(bias)
        self.low, self.high = float(successes), np.inf

    def mean(self) -> Array:
        bias = self.bias
        with np.errstate(divide="ignore"):
            if isinstance(bias, BetaDistribution):
                return self.low * (1 + bias.b / np.maximum(bias.a - 1, 0))
            return self.low / bias

    def var(self) -> Array:
        r, bias = self.low, self.bias
        with np.errstate(all="ignore"):
            if not isinstance(bias, BetaDistribution):
                return r * (1 - bias) / bias**2
            a, b = bias.a, bias.b
            finite = r * b / (a - 2) * (r + a - 1) / (a - 1) * (a + b - 1) / (a - 1)
        return np.where(a > 2, finite, np.inf)[()]

    def _logpmf(self, k: Array) -> Array:
        return np.asarray(np.log(self.low / k) + _log_chance(self.low, k - self.low, self.bias))

    def sf(self, x: Any) -> Array:
        flips = np.floor(x)
        waiting = _at_most(self.low - 1, np.clip(flips, 0, 1e300), self.bias)
        return np.where(flips == np.inf, 0.0, waiting)[()]

    def cdf(self, x: Any) -> Array:
        return 1 - self.sf(x)

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        # A Gamma mixture of Poissons. Past 1e18, the Poisson's own noise is below 1e-9.
        bias = self._biases(size, rng)
        with np.errstate(divide="ignore", over="ignore"):
            rate = rng.gamma(self.low, size=size) * (1 - bias) / bias
        return self.low + np.where(rate < 1e18, rng.poisson(np.minimum(rate, 1e18)), rate)


def _log_chance(successes: Any, failures: Any, bias: Bias) -> Array:
    if isinstance(bias, BetaDistribution):
        return log_dirichlet_multinomial(pair(successes, failures), pair(bias.a, bias.b))
    return log_multinomial(pair(successes, failures), pair(bias, 1 - bias))


def _at_most(k: Any, trials: Any, bias: Bias) -> Array:
    """P(at most k successes), which is P(Beta(k + 1, trials − k) > bias)."""
    shape = np.broadcast_shapes(np.shape(k), np.shape(trials), bias.shape)
    k, trials = np.broadcast_to(k, shape), np.broadcast_to(trials, shape)
    chance = np.select([k < 0, k >= trials], [0.0, 1.0], np.nan)
    inside = (k >= 0) & (k < trials)
    k, trials = k[inside], trials[inside]
    if not isinstance(bias, BetaDistribution):
        chance[inside] = special.betaincc(k + 1, trials - k, np.broadcast_to(bias, shape)[inside])
    elif len(k):
        a, b = (np.broadcast_to(value, shape)[inside] for value in (bias.a, bias.b))
        chance[inside] = _beta_binomial_cdf(k, np.column_stack([trials, a, b]))
    return chance[()]


def _beta_binomial_cdf(k: Array, laws: Array) -> Array:
    """Each row of `laws` is (trials, a, b). Equal rows share one running sum."""
    distinct, which = np.unique(laws, axis=0, return_inverse=True)
    groups = np.split(np.argsort(which), np.cumsum(np.bincount(which))[:-1])
    chance = np.empty(len(k))
    for (trials, a, b), members in zip(distinct, groups, strict=True):
        counts = k[members]
        if counts.max() < _MOST_TERMS * len(counts):
            terms = np.arange(counts.max() + 1)
            masses = np.exp(log_dirichlet_multinomial(pair(terms, trials - terms), pair(a, b)))
            chance[members] = np.minimum(np.cumsum(masses), 1)[counts.astype(int)]
        else:
            chance[members] = [exceeds(count + 1, trials - count, a, b) for count in counts]
    return chance
