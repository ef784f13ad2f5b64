"""Adaptive importance sampling, for the parts of a posterior that the draws do not cover.

Z = E_q[p/q] whatever the draws missed, so long as q reaches there. The proposal q is refitted to
its own weighted points a few times. Those of the final q come in independently scrambled Sobol
sets, whose spread gives the standard error.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import logsumexp
from scipy.stats import qmc

from twinbayes.common.arrays import Array

SETS = 16
MAX_ROUNDS = 6
#: The fewest effective points on which an estimate may rest.
MIN_EFFECTIVE = 100
#: The standard error that importance sampling aims for, and the most that it may have.
TARGET_ERROR, MAX_ERROR = 0.002, 0.03


class Adaptive(Protocol):
    """A proposal that turns rows of dim + 2 uniform numbers into points."""

    @property
    def dim(self) -> int: ...

    def logp(self, points: Array) -> Array: ...

    def from_uniforms(self, uniforms: Array) -> Array: ...

    def refitted(self, points: Array, weights: Array) -> Self: ...


class SampledIntegral[P: Adaptive](NamedTuple):
    log_value: float
    #: One standard error of `log_value`.
    error: float
    #: Kish's effective number of the points.
    effective: float
    proposal: P
    points: Array
    #: log(p/q) at the points, less `log_value`.
    log_weights: Array

    @property
    def sound(self) -> bool:
        return self.effective >= MIN_EFFECTIVE and self.error <= MAX_ERROR

    def checked(self, at_draws: Array) -> Self:
        """With an error that allows for what log(p/q) at some posterior draws shows q to miss.

        A draw whose weight would outweigh all the points together stands for mass that none of
        them is likely to have seen.
        """
        unseen = np.minimum(np.exp(at_draws - self.log_value) / len(self.points), 1)
        return self._replace(error=math.hypot(self.error, np.nan_to_num(unseen, nan=1).mean()))


def importance_sample[P: Adaptive](
    logp: Callable[[Array], Array],
    proposal: P,
    rng: np.random.Generator,
    *,
    size: int,
    most: int,
    tolerance: float,
    rounds: int = 1,
) -> SampledIntegral[P]:
    """The log of the integral of exp(logp). `exp(logp)` may itself be an unbiased estimate.

    Args:
        logp: The log integrand, at points[N, dim].
        proposal: The first proposal.
        rng: For scrambling.
        size: The points in each round of adaptation: a power of two, and at least `SETS`.
        most: The most points for the final estimate.
        tolerance: A standard error that is small enough.
        rounds: The fewest rounds of adaptation.
    """

    def weighted(uniforms: Array) -> tuple[Array, Array]:
        points = proposal.from_uniforms(np.clip(uniforms, 1e-12, 1 - 1e-12))
        ratios = logp(points) - proposal.logp(points)
        # Far out in a tail a density overflows to NaN or infinity, where in truth it is zero.
        return points, np.where(ratios < np.inf, ratios, -np.inf)

    before = 0.0
    for done in range(1, MAX_ROUNDS + 1):
        points, ratios = weighted(qmc.Sobol(proposal.dim + 2, rng=rng).random(size))
        if ratios.max() == -np.inf:
            break
        # Cutting off the largest weights keeps one lucky point from deciding the next proposal.
        weights = np.exp(ratios - ratios.max())
        cap = np.sort(weights)[-1 - int(math.sqrt(size) / 4)]
        proposal = proposal.refitted(points, np.minimum(weights, cap) if cap > 0 else weights)
        effective = _effective(ratios)
        if done >= rounds and (effective > 0.7 * size or 0.2 * size < effective < 1.15 * before):
            break
        before = effective

    engines = [qmc.Sobol(proposal.dim + 2, rng=rng) for _ in range(SETS)]
    all_points, sets, count = [], np.empty((SETS, 0)), size // SETS
    while True:
        points, ratios = weighted(np.concatenate([engine.random(count) for engine in engines]))
        all_points.append(points.reshape(SETS, count, -1))
        sets = np.hstack([sets, ratios.reshape(SETS, count)])
        count = sets.shape[1]
        log_value = float(logsumexp(sets) - math.log(sets.size))
        error = float(np.exp(sets - log_value).mean(axis=1).std(ddof=1) / math.sqrt(SETS))
        # The last doubling costs the most, and is made only for a larger error.
        if not error > tolerance * max(1, 4 * sets.size / most) or 2 * sets.size > most:
            break
    return SampledIntegral(
        log_value,
        math.hypot(error, 1e-6) if math.isfinite(error) else math.inf,
        _effective(sets.ravel()),
        proposal,
        np.concatenate(all_points, axis=1).reshape(sets.size, -1),
        sets.ravel() - log_value,
    )


def resample(points: Array, weights: Array, count: int) -> Array:
    """Equally weighted points, by systematic resampling."""
    levels = (np.arange(count) + 0.5) / count * weights.sum()
    return points[np.searchsorted(np.cumsum(weights)[:-1], levels)]


def _effective(log_weights: Array) -> float:
    return float(np.nan_to_num(np.exp(2 * logsumexp(log_weights) - logsumexp(2 * log_weights))))
