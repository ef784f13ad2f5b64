"""The Cholesky factor of the penalised cross-products, at a batch of nodes.

A node is a value of every ratio of an sd to the noise sd, and of every correlation. Elimination
stops before the block whose sd is fixed in y's units: its ratio depends on the noise, so it is
diagonalised instead, and then the noise can vary at no further cost.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.blocks.batched import cholesky, forward, invert
from twinbayes.analytic.blocks.system import System
from twinbayes.common.arrays import EPSILON, Array, Indices

#: The least ratio of a scalar block, which stands in for zero.
LEAST_RATIO = 1e-100


class Scales(NamedTuple):
    """The priors at some nodes, over the noise sd.

    Attributes:
        ratios: Nodes by the scaled blocks of `Columns`.
        roots: For each group term, Λ with ΛΛᵀ the covariance of a level's working effects.
    """

    ratios: Array
    roots: list[Array]


class NoiseTerms(NamedTuple):
    """The evidence at each node as a function of the noise variance v:

    −2·log p(y) = log_det + freedom·log v + residual/v + Σⱼ [log(1 + dⱼ/v) + fitsⱼ/(dⱼ + v)].

    `d` holds the fixed block's eigenvalues, and `rounding` the error to expect in log p(y).
    """

    log_det: Array
    residual: Array
    d: Array
    fits: Array
    rounding: Array


class Corner(NamedTuple):
    """The end of the factor, which is all that functions of the last columns need.

    Attributes:
        upper: The Cholesky factor of those columns.
        vectors, d: The fixed block's eigenvectors and eigenvalues.
        pull, centre: Along them, δ has posterior mean (pull − v·centre)/(d + v).
    """

    upper: Array
    vectors: Array
    d: Array
    pull: Array
    centre: Array

    def fixed_means(self, noise_variance: Array) -> Array:
        """That mean, at nodes by values of v."""
        v = noise_variance[..., None]
        return np.asarray((self.pull[:, None] - v * self.centre[:, None]) / (self.d[:, None] + v))


class Tier(NamedTuple):
    """`gain` is T with TᵀT = W. `cross` is T·C, and is None for the first tier, whose C is fixed.

    Both have nodes and levels on their last axes; for the first tier, patterns in place of levels.
    """

    gain: Array
    cross: Array | None


@dataclass(frozen=True, eq=False)
class Factorisation:
    """`mixed` lists the border's columns that stand for Λ⁻¹·effects, with their Λ."""

    system: System
    scales: Scales
    later: list[Tier]
    mixed: list[tuple[slice, Array]]
    corner: Corner
    spectrum: NoiseTerms

    @property
    def nodes(self) -> int:
        return len(self.corner.upper)

    @cached_property
    def tiers(self) -> list[Tier]:
        """The evidence needs only W of the first tier, so its T waits until it is wanted."""
        if not self.system.tiers:
            return []
        root = self.system.tiers[0].joined(self.scales.roots)
        return [Tier(_gain(root, self.system.grams[:, :, None])[0], None), *self.later]


def factorise(system: System, scales: Scales) -> Factorisation:
    """Eliminate the tiers and the border. Where rounding defeats that, `log_det` is NaN."""
    with np.errstate(all="ignore"):
        tiers, border, log_det = _eliminate_tiers(system, scales)
        mixed, penalty = _penalise(system, scales, border)
        # A margin on the last block keeps its pivots positive. It is taken off again.
        size = len(system.columns.centre) + 1
        totals = system.columns.gram.diagonal()[-size:]
        margin = 1e-2 * totals + 1e-200
        margin[-1] += 1e6 * system.residual_floor
        np.einsum("nii->ni", border)[:, -size:] += margin
        upper = cholesky(border)
        log_det += penalty + 2 * np.log(np.einsum("nii->ni", upper)[:, :-size]).sum(axis=1)
        last = upper[:, -size:, -size:] * _upper_triangle(size)
        left = np.einsum("nki,nkj->nij", last, last) if size < 4 else last.mT @ last
        left -= np.diag(margin - 1e-16 * totals)
        if (failed := ~np.isfinite(log_det + left[:, -1, -1])).any():
            log_det[failed], left[failed] = np.nan, 0
        return Factorisation(
            system, scales, tiers, mixed, *_diagonalise(system, upper, left, log_det)
        )


@cache
def _upper_triangle(size: int) -> Array:
    return np.tri(size).T


def _inner(root: Array, grams: Array) -> tuple[Array, Array]:
    """I + ΛᵀGΛ, as nodes by its entries by levels; and Λ ⊗ Λ, which takes any M to ΛMΛᵀ."""
    q = root.shape[-1]
    both = (root[:, :, None, :, None] * root[:, None, :, None, :]).reshape(-1, q * q, q * q)
    grams = grams.reshape(q * q, *grams.shape[2:]).swapaxes(0, 1)
    inner = both * grams if q == 1 else both.mT @ grams
    inner[:, :: q + 1] += 1
    return inner, both


def _gain(root: Array, grams: Array) -> tuple[Array, Array]:
    """T = K⁻¹Λᵀ and log |KKᵀ|, where KKᵀ = I + ΛᵀGΛ, for every node and level."""
    inner = _inner(root, grams)[0].reshape(*root.shape, -1).transpose(1, 2, 0, 3)
    return forward(inner, root.T[..., None])


def _eliminate_tiers(system: System, scales: Scales) -> tuple[list[Tier], Array, Array]:
    nodes = len(scales.ratios)
    if not system.tiers:
        return [], system.columns.gram[None].repeat(nodes, 0), np.zeros(nodes)
    inner, both = _inner(system.tiers[0].joined(scales.roots), system.grams[:, :, None])
    log_det = invert(inner) @ system.counts
    rest = system.after_first_tier(both * inner if both.shape[1] == 1 else both @ inner)
    tiers = []
    fronts, border = system.fronts(rest), system.border(rest)
    for t, grouping in enumerate(system.tiers[1:], 1):
        front, q = fronts[t - 1], grouping.effects
        for a in range(1, q):
            front[a, :a] = front[:a, a]
        gain, log_dets = _gain(grouping.joined(scales.roots), front[:, :q])
        cross = np.einsum("ab...,bj...->aj...", gain, front[:, q:])
        tiers.append(Tier(gain, cross))
        log_det += log_dets.sum(axis=1)
        for above, ancestor in zip(fronts[t:], system.ancestors[t], strict=True):
            update = np.einsum("ca...,cj...->aj...", cross[:, : len(above)], cross)
            above -= summed_by(update, ancestor, above.shape[-1])
            cross = cross[:, len(above) :]
        for part in cross.transpose(0, 2, 1, 3):
            border -= part @ part.mT
    return tiers, border, log_det


def summed_by(values: Array, codes: Indices, count: int) -> Array:
    """Sums along the last axis, for each of `count` codes."""
    lead = values.shape[:-1]
    places = np.arange(math.prod(lead))[:, None] * count + codes
    return np.bincount(places.ravel(), values.ravel(), len(places) * count).reshape(*lead, count)


def _penalise(
    system: System, scales: Scales, border: Array
) -> tuple[list[tuple[slice, Array]], Array]:
    """Add the priors' precisions to the border. Returns `mixed`, and the log of their variances."""
    start = system.crossed_width
    scalar = [
        (slice(start + place.start, start + place.stop), ratio)
        for (_, place), ratio in zip(system.columns.scaled, scales.ratios.T, strict=True)
    ]
    mixed = []
    for grouping in system.crossed:
        place, root = system.border_columns(grouping), grouping.joined(scales.roots)
        if grouping.effects == 1:
            scalar.append((place, root[:, 0, 0]))
        else:
            mixed.append((place, root))
    if mixed:
        border[...] = np.triu(border) + np.triu(border, 1).mT
        mix(border, mixed)
        mix(border.mT, mixed)
    diagonal, log_variances = np.einsum("nii->ni", border), np.zeros(len(border))
    for place, _ in mixed:
        diagonal[:, place] += 1
    for place, ratio in scalar:
        variance = np.maximum(ratio**2, LEAST_RATIO**2)
        diagonal[:, place] += 1 / variance[:, None]
        log_variances += (place.stop - place.start) * np.log(variance)
    return mixed, log_variances


def mix(rows: Array, mixed: list[tuple[slice, Array]]) -> None:
    """Multiply each level's columns by its Λ, in place. `rows` is nodes by rows by columns."""
    for place, root in mixed:
        part = rows[..., place]
        part[...] = (part.reshape(len(rows), -1, root.shape[-1]) @ root).reshape(part.shape)


def _diagonalise(
    system: System, upper: Array, left: Array, log_det: Array
) -> tuple[Corner, NoiseTerms]:
    columns, freedom = system.columns, max(system.freedom, 1)
    if not len(columns.centre):
        d = pull = centre = left[:, 0, :0]
        vectors = left[:, :0, :0]
    else:
        d, vectors = np.linalg.eigh(left[:, :-1, :-1])
        pull = np.einsum("ni,nij->nj", left[:, :-1, -1], vectors) * (d > 0)
        d, centre = np.maximum(d, 1e-200), np.einsum("i,nij->nj", columns.centre, vectors)
    residual = left[:, -1, -1] - (pull**2 / d).sum(axis=1)
    # Cross-products cannot resolve a smaller residual, so an exact fit is given this much.
    total = columns.gram[-1, -1]
    floor = total * min(max(1e-14 * freedom, 1e-12), 1e-9) + system.residual_floor
    residual = np.maximum(residual, 0) + floor if system.fits_exactly else np.hypot(residual, floor)
    fits = (pull + d * centre) ** 2 / d
    misfit = residual + (system.freedom <= len(d.T)) * fits.sum(axis=1)
    rounding = 4 * EPSILON * freedom * (total / misfit + 4)
    log_det = log_det + system.freedom * math.log(2 * math.pi) - 2 * columns.log_jacobian
    return Corner(upper, vectors, d, pull, centre), NoiseTerms(log_det, residual, d, fits, rounding)
