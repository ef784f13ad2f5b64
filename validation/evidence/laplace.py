"""Laplace approximations at many points at once, from differences of the gradient."""

from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.sample import Density

MAX_NEWTON_STEPS = 12
#: The step of a finite difference, in posterior sds.
DIFFERENCE = 1e-4


class Normals(NamedTuple):
    """Normals over some coordinates of `centres`, each with covariance root · rootᵀ."""

    centres: Array
    roots: Array
    log_dets: Array


def conditional_normals(density: Density, starts: Array, free: Indices, sds: Array) -> Normals:
    """For each start, the Laplace approximation over the `free` coordinates, given the others.

    Newton's method finds each conditional mode. `sds` are rough posterior sds of all coordinates.
    Where it fails the normal is merely a poor proposal.
    """
    points = starts.copy()
    roots, log_dets = np.empty((len(points), len(free), len(free))), np.empty(len(points))
    logp, gradient = density.logp_and_gradient(points)
    todo = np.arange(len(points))
    for _ in range(MAX_NEWTON_STEPS):
        curvature = curvatures(density, points[todo], gradient[todo], free, DIFFERENCE * sds[free])
        roots[todo], log_dets[todo] = inverse_roots(curvature)
        pull = np.einsum("nij,ni->nj", roots[todo], gradient[todo][:, free])
        step, distance = np.einsum("nij,nj->ni", roots[todo], pull), np.linalg.norm(pull, axis=1)
        moved = np.zeros(len(todo), dtype=bool)
        for length in 0.3 ** np.arange(8):
            rows = np.flatnonzero(~moved)
            trial = points[todo[rows]]
            trial[:, free] += length * step[rows]
            value, slope = density.logp_and_gradient(trial)
            up = np.isfinite(value + slope.sum(axis=1)) & (value >= logp[todo[rows]])
            kept = todo[rows[up]]
            points[kept], logp[kept], gradient[kept] = trial[up], value[up], slope[up]
            moved[rows[up]] = True
            if (moved | ~(distance > 0.01)).all():
                break
        # A short step leaves the curvature as it was. So does any step that lands on the mode,
        # since then the density is quadratic.
        left = np.linalg.norm(np.einsum("nij,ni->nj", roots[todo], gradient[todo][:, free]), axis=1)
        todo = todo[moved & (distance > 0.3) & (left > np.minimum(1e-4 * distance, 0.01))]
        if not len(todo):
            break
    return Normals(points, roots, log_dets)


def curvatures(
    density: Density, points: Array, gradient: Array, free: Indices, steps: Array
) -> Array:
    """Minus the Hessian over the `free` coordinates at each point, by forward differences."""
    count, size = len(points), len(free)
    shifted = np.repeat(points[:, None], size, axis=1)
    shifted[:, np.arange(size), free] += steps
    slopes = density.logp_and_gradient(shifted.reshape(count * size, -1))[1]
    falls = (gradient[:, None] - slopes.reshape(shifted.shape))[:, :, free] / steps[..., None]
    return np.asarray(np.nan_to_num((falls + falls.mT) / 2, nan=0, posinf=0, neginf=0))


def inverse_roots(curvature: Array) -> tuple[Array, Array]:
    """Roots of the matrices' inverses, and the roots' log determinants.

    A negative eigenvalue counts by its size, so that a Newton step always goes uphill.
    """
    diagonal = np.abs(np.diagonal(curvature, axis1=1, axis2=2))
    sds = np.where(diagonal > 0, diagonal, 1) ** -0.5
    scaled = np.clip(curvature * sds[:, :, None] * sds[:, None, :], -1e6, 1e6)
    try:
        lower = np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(scaled)
        values = np.abs(values) + 1e-13 * np.abs(values).max(axis=1, keepdims=True) + 1e-100
        lower = np.linalg.cholesky(vectors * values[:, None, :] @ vectors.mT)
    roots = np.linalg.inv(lower).mT * sds[:, :, None]
    return roots, np.log(sds / np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1)
