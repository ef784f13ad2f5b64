"""A mixture of Student-t's that can be refitted to weighted points.

scikit-learn's mixtures take no weights, and have no heavy tails.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.ellipse import Sphere
from twinbayes.validation.evidence.sample import squared_norms

BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class StudentMixture:
    """Σ shares[k] · t(centres[k], scales[k], df)."""

    shares: Array
    centres: Array
    scales: Array
    df: float

    @property
    def dim(self) -> int:
        return int(self.centres.shape[1])

    @cached_property
    def _roots(self) -> Array:
        return np.asarray(np.linalg.cholesky(self.scales))

    @cached_property
    def _whiteners(self) -> Array:
        return np.asarray(np.linalg.inv(self._roots).mT)

    def squared_distances(self, points: Array) -> Array:
        """Mahalanobis' squared distance of each point from each centre, as components × points."""
        pairs = zip(self.centres, self._whiteners, strict=True)
        return np.array([squared_norms((points - centre) @ whiten) for centre, whiten in pairs])

    def log_terms(self, points: Array) -> Array:
        """The log of each component's share times its density, as components × points."""
        log_dets = np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)
        spheres = Sphere(self.dim, self.df).logp(self.squared_distances(points))
        return np.asarray(spheres + (np.log(self.shares) - log_dets)[:, None])

    def logp(self, points: Array) -> Array:
        if len(points) > 1 and len(points) * len(self.shares) > BLOCK_CELLS:
            return np.concatenate([self.logp(half) for half in np.array_split(points, 2)])
        terms = self.log_terms(points)
        top = terms.max(axis=0)
        return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))

    def from_uniforms(self, uniforms: Array) -> Array:
        """A point for each row of dim + 2 uniform numbers."""
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        radii = np.sqrt(self.df / special.chdtri(self.df, uniforms[:, -1:]))
        points = special.ndtri(uniforms[:, 1:-1]) * radii
        for k in np.unique(chosen):
            points[chosen == k] = self.centres[k] + points[chosen == k] @ self._roots[k].T
        return np.asarray(points)

    def with_background(self, share: float = 0.1) -> Self:
        """With one more component, which spans the others and the ground between them."""
        spread = np.atleast_2d(np.cov(self.centres.T, bias=True)) + 2 * self.scales.mean(axis=0)
        return type(self)(
            np.append((1 - share) * self.shares, share),
            np.vstack([self.centres, self.centres.mean(axis=0)]),
            np.vstack([self.scales, spread[None]]),
            self.df,
        )

    def refitted(self, points: Array, weights: Array, steps: int = 1) -> Self:
        """After some steps of weighted EM.

        Each component also counts its present shape as some points, so a few heavy weights
        cannot collapse it, and none loses its share altogether.
        """
        weights = weights / weights.sum()
        mixture, inertia = self, 2 + self.dim * (self.dim + 1) / 4
        for _ in range(steps):
            owned = special.softmax(mixture.log_terms(points), axis=0) * weights
            totals = owned.sum(axis=1) + 1e-300
            effective = totals**2 / (np.square(owned).sum(axis=1) + 1e-300)
            owned *= (self.df + self.dim) / (self.df + mixture.squared_distances(points))
            centres, scales = mixture.centres.copy(), mixture.scales.copy()
            for k in np.flatnonzero(effective > 2):
                near = np.flatnonzero(owned[k] > 1e-6 * owned[k].max())
                own = owned[k, near] / owned[k, near].sum()
                offsets = points[near] - centres[k]
                trust = effective[k] / (effective[k] + inertia)
                shift = trust * own @ offsets
                centres[k] += shift
                scales[k] += trust * ((offsets - shift).T * own @ (offsets - shift) - scales[k])
            shares = 0.8 * totals / totals.sum() + 0.2 * self.shares
            mixture = type(self)(shares, centres, scales, self.df)
        return mixture
