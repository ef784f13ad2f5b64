"""Importance sampling from the bridge's own kind of proposal, refitted to its weighted points.

Each round reaches a little further past the draws. This needs no second derivatives, so it serves
where a kink or a hard edge defeats Laplace's approximation.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.importance import SampledIntegral, importance_sample, resample
from twinbayes.validation.evidence.proposal import Proposal, fit_proposal
from twinbayes.validation.evidence.sample import Density, Sample

RESAMPLED = 4000


@dataclass(frozen=True)
class _Refittable:
    density: Density
    proposal: Proposal
    rng: np.random.Generator

    @classmethod
    def fit(cls, points: Array, density: Density, rng: np.random.Generator) -> Self:
        logp, gradient = density.logp_and_gradient(points)
        proposal = fit_proposal(Sample(points, logp, np.nan_to_num(gradient)), 0.01)
        # Without a bridge, tails that are too light would go unnoticed.
        sphere = replace(proposal.sphere, df=min(proposal.sphere.df, 4 + points.shape[1]))
        return cls(density, replace(proposal, sphere=sphere), rng)

    @property
    def dim(self) -> int:
        return self.proposal.sphere.dim

    def logp(self, points: Array) -> Array:
        zeros = np.zeros_like(points)
        return -self.proposal.compare(Sample(points, zeros[:, 0], zeros))[1]

    def from_uniforms(self, uniforms: Array) -> Array:
        """Sobol points gain nothing on so rough an integrand, so only their number is used."""
        return self.proposal.draw(len(uniforms), self.rng)[1]

    def refitted(self, points: Array, weights: Array) -> Self:
        return self.fit(resample(points, weights, RESAMPLED), self.density, self.rng)


def integrate_by_refitting(
    draws: Array, density: Density, rng: np.random.Generator, tolerance: float
) -> SampledIntegral[_Refittable]:
    """The log of the integral of `density`, from draws[N, dim] that may miss some of it."""
    draws = draws[:: 1 + len(draws) // (RESAMPLED + 1)]
    start = _Refittable.fit(draws, density, rng)
    found = importance_sample(
        density.logp, start, rng, size=2**15, most=2**18, tolerance=tolerance, rounds=6
    )
    return found.checked(density.logp(draws) - found.proposal.logp(draws))
