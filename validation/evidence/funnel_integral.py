"""The integral over a funnel, whose neck NUTS does not enter.

A few coordinates, the scales s, set the spread of the rest x. Given s the rest are nearly normal
however narrow the neck, so

    Z = ∫ m(s) ds,    m(s) = ∫ p(s, x) dx,

where m(s) is estimated without bias by importance sampling from the Laplace approximation at s,
and the outer integral by adaptive importance sampling. The draws only say where to start.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.copula import Copula
from twinbayes.validation.evidence.importance import SampledIntegral, importance_sample, resample
from twinbayes.validation.evidence.laplace import Normals, conditional_normals
from twinbayes.validation.evidence.sample import Density, robust_scale

BLOCK_CELLS = 2**20
CHECKED_DRAWS = 500
#: The fewest pairs of points at each value of the scales.
PAIRS = 8
#: A conditional sd this small, against the posterior's, makes the Hessian all but singular.
NARROW = 1e-6


@dataclass(frozen=True)
class _Residuals:
    """Independent Student-t's for the rest, once the Laplace approximation has whitened them."""

    centres: Array
    sds: Array
    df: Array

    @classmethod
    def fit(cls, residuals: Array) -> Self:
        """Nearly standard normals, except where the draws' residuals clearly say otherwise."""
        count, size = residuals.shape
        df = np.array([1.5, 3, 6, 8 * math.sqrt(size) + 4])[:, None, None]
        centres, sds = np.median(residuals, axis=0), np.ones(size)
        for _ in range(10):
            weights = 1 / (df + np.square((residuals - centres) / sds))
            weights /= weights.sum(axis=1, keepdims=True)
            centres = (weights * residuals).sum(axis=1, keepdims=True)
            sds = np.sqrt((weights * np.square(residuals - centres)).sum(axis=1, keepdims=True))
        df, centres, sds = (
            np.concatenate([np.full((1, 1, size), plain), np.broadcast_to(x, sds.shape)])
            for plain, x in ((df.max(), df), (0.0, centres), (1.0, sds))
        )
        fits = np.nan_to_num(stats.t.logpdf(residuals, df, centres, sds).sum(axis=1), nan=-np.inf)
        fits[0] += 4 + 0.005 * count
        best = fits.argmax(axis=0), 0, np.arange(size)
        return cls(centres[best], sds[best], df[best])

    def logp(self, residuals: Array) -> Array:
        constant = stats.t.logpdf(0, self.df, scale=self.sds).sum()
        squares = np.square((residuals - self.centres) / self.sds)
        return np.asarray(constant - np.log1p(squares / self.df) @ (self.df + 1) / 2)

    def draw_pairs(self, count: int, pairs: int, rng: np.random.Generator) -> Array:
        """Count × 2·pairs × size. Opposite points cancel the first effect of any skew."""
        offsets = self.sds * rng.standard_t(self.df, (count, pairs, len(self.df)))
        return np.asarray(self.centres + np.concatenate([offsets, -offsets], axis=1))


@dataclass(frozen=True)
class _Conditional:
    """The rest, given the scales."""

    density: Density
    scales: Indices
    rest: Indices
    centre: Array
    sds: Array

    def normals(self, values: Array) -> Iterator[Normals]:
        """The Laplace approximations at rows of values of the scales, a block at a time."""
        points = np.tile(self.centre, (len(values), 1))
        points[:, self.scales] = values
        blocks = 1 + points.size * max(len(self.rest), 32) // BLOCK_CELLS
        for block in np.array_split(points, min(blocks, len(points))):
            yield conditional_normals(self.density, block, self.rest, self.sds)

    def whiten(self, draws: Array) -> tuple[Array, Array]:
        """The draws' residuals, and the log density in those coordinates."""
        parts = zip(*self.normals(draws[:, self.scales]), strict=True)
        centres, roots, log_dets = map(np.concatenate, parts)
        residuals = np.linalg.solve(roots, (draws - centres)[:, self.rest, None])[..., 0]
        return residuals, self.density.logp(draws) + log_dets

    def log_marginal(self, law: _Residuals, rng: np.random.Generator, values: Array) -> Array:
        """log m(s), estimated at rows of values of the scales."""
        found, pairs = [], max(PAIRS, len(self.rest) // 2)
        for centres, roots, log_dets in self.normals(values):
            residuals = law.draw_pairs(len(centres), pairs, rng)
            points = np.repeat(centres[:, None], 2 * pairs, axis=1)
            points[..., self.rest] += residuals @ roots.mT
            logp = self.density.logp(points.reshape(-1, len(self.centre)))
            ratios = logp.reshape(len(centres), -1) - law.logp(residuals)
            ratios = np.where(ratios < np.inf, ratios, -np.inf)
            found.append(logsumexp(ratios, axis=1) - math.log(2 * pairs) + log_dets)
        return np.concatenate(found)


def integrate_funnel(
    draws: Array, density: Density, scales: Indices, rng: np.random.Generator, tolerance: float
) -> tuple[SampledIntegral[Copula], float]:
    """The log of the integral of `density`, starting from draws[N, dim] that may miss a neck.

    Also the share of it that lies where the neck is so narrow that rounding error takes over.
    """
    rest = np.setdiff1d(np.arange(draws.shape[1]), scales)
    # The most values of the scales that a few seconds' work allows, as a power of two.
    work = 1e8 * max(1, len(scales) / 6)
    most = 2 ** int(np.clip(math.log2(work / (600 + 200 * len(rest) + 8 * len(rest) ** 2)), 8, 15))
    size = min(2 ** math.ceil(math.log2(256 * len(scales))), max(most // 8, 128))
    checked = draws[:: 1 + len(draws) // min(CHECKED_DRAWS, most // 4)]
    conditional = _Conditional(density, scales, rest, *robust_scale(draws))
    residuals, at_draws = conditional.whiten(checked)
    law = _Residuals.fit(residuals)
    marginal = partial(conditional.log_marginal, law, rng)
    start = Copula.fit(draws[:, scales], np.ones(len(draws)))
    found = importance_sample(marginal, start, rng, size=size, most=most, tolerance=tolerance)
    ratios = at_draws - law.logp(residuals) - found.proposal.logp(checked[:, scales])
    typical = resample(found.points, np.exp(found.log_weights), min(100, size // 4))
    widths = [np.diagonal(each.roots, axis1=1, axis2=2) for each in conditional.normals(typical)]
    too_narrow = (np.concatenate(widths) < NARROW * conditional.sds[rest]).any(axis=1).mean()
    return found.checked(ratios - math.log(max(2 * PAIRS, len(rest)))), float(too_narrow)
