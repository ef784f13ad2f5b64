"""A distribution that is fitted to weighted points, to sample from in their place.

Independent logistic variables w are correlated, z = L·w, and each coordinate is then bent by an
increasing function whose slope is linear between a few knots. So it can be skewed, as the log of
an sd that may be zero is, and its tails are heavier than a normal's.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from twinbayes.analytic.blocks.ascent import Peak
from twinbayes.common.arrays import Array

KNOTS = np.array([-6.0, -2.4, -1.2, 0.0, 1.2, 2.4, 6.0])
#: Takes the slopes at the knots to the changes in the second derivative there.
BENDS = np.diff(np.diff(np.eye(7), axis=0) / np.diff(KNOTS)[:, None], axis=0, prepend=0, append=0)
#: The scale of w, at which it is closest to a standard normal.
LOGISTIC = 0.59


class LatticeProposal(NamedTuple):
    """x = centre + ∫ slope dz. `slopes` is coordinates by knots, and `lower` is L."""

    centre: Array
    slopes: Array
    lower: Array

    @classmethod
    def around(cls, peaks: list[Peak]) -> "LatticeProposal":
        """A little wider than the normal approximations at the modes, taken together."""
        shares = np.exp([(peak.value - peaks[0].value) / 2 for peak in peaks])
        shares /= shares.sum()
        centre = shares @ [peak.x for peak in peaks]
        cov = np.zeros((len(centre),) * 2)
        for share, peak in zip(shares, peaks, strict=True):
            values, vectors = np.linalg.eigh(peak.curvature)
            variances = 1 / np.maximum(values, 0.25)
            cov += share * (vectors * variances * (1 + np.minimum(variances, 1))) @ vectors.T
            cov += share * np.outer(peak.x - centre, peak.x - centre)
        sds = np.sqrt(cov.diagonal())
        slopes = np.outer(sds, np.ones(len(KNOTS)))
        return cls(centre, slopes, np.linalg.cholesky(cov / np.outer(sds, sds)))

    @classmethod
    def fitted(cls, x: Array, weights: Array) -> "LatticeProposal":
        """Regress each coordinate on its normal scores. The weights sum to 1."""
        size, effective = x.shape[1], 1 / (weights @ weights)
        order = np.argsort(x.T, axis=1)
        scores = np.empty(order.shape)
        levels = np.cumsum(weights[order], axis=1) - weights[order] / 2
        np.put_along_axis(scores, order, ndtri(np.clip(levels, 1e-5, 1 - 1e-5)), axis=1)
        basis = _integrals(scores)
        means, middle = weights @ basis, weights @ x
        basis -= means[:, None]
        weighted = basis.mT * weights
        rough = np.diff(np.eye(len(KNOTS)), axis=0)
        gram = weighted @ basis + rough.T @ rough * (0.5 / effective)
        slopes = np.linalg.solve(gram, weighted @ (x - middle).T[..., None])[..., 0]
        slopes = np.maximum(slopes, 0.2 * np.sqrt(weights @ (x - middle) ** 2)[:, None])
        # Too light a tail does far more harm than too heavy a one. Few points reach the outer
        # knots, so there a rising slope is taken to go on rising, as in an exponential tail.
        slopes[:, [1, -2]] = inner = np.maximum(slopes[:, [1, -2]], 0.7 * slopes[:, [2, -3]])
        slopes[:, [0, -1]] = inner + 3 * np.maximum(inner - slopes[:, [2, -3]], 0)
        cov = (scores * weights) @ scores.T + np.eye(size) * (0.3 / effective)
        sds = np.sqrt(cov.diagonal())
        lower = np.linalg.cholesky(cov / np.outer(sds, sds))
        return cls(middle - np.vecdot(means, slopes), slopes, lower)

    def __call__(self, logits: Array, width: float) -> tuple[Array, Array]:
        """The points for rows of standard logistic values times `width`, and their log density."""
        scale, sizes = LOGISTIC * width, np.abs(logits)
        z = self.lower @ (scale * logits).T
        x = self.centre + (_integrals(z) @ self.slopes[..., None])[..., 0].T
        slopes = [np.interp(row, KNOTS, each) for row, each in zip(z, self.slopes, strict=True)]
        stretch = np.log(slopes).sum(axis=0) + np.log(scale * self.lower.diagonal()).sum()
        return x, -(sizes + 2 * np.log1p(np.exp(-sizes))).sum(axis=1) - stretch


def _integrals(z: Array) -> Array:
    """For each knot, the integral up to z of the slope that is 1 there and 0 at the others."""
    found = np.square(np.maximum(z[..., None] - KNOTS, 0)) @ (BENDS / 2)
    found[..., 0] += z
    return np.asarray(found)
