"""Least squares on every subset of terms, down a binary tree of triangular factors.

A node holds the R factor of the undecided columns and y, net of the columns taken so far. Taking
the next term drops its rows and columns. Leaving it out drops its columns, and a few reflections
make the rest triangular again. No cross-products are formed, so no digits are lost, and a subset
costs a few operations. A subset's number has one bit a term, with the first term the highest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices

#: Nodes are taken in batches of at most about this many numbers, which bounds the memory.
BATCH_CELLS = 2**19


def operations(widths: Sequence[int]) -> float:
    """About how many multiplications one descent takes."""
    left = np.cumsum(widths[::-1])[::-1] + 1.0
    return float(np.sum(2.0 ** np.arange(len(widths)) * left**2 * widths))


def _children(upper: Array, width: int) -> Array:
    """For each node, the one without its first term and then the one with it."""
    size = upper.shape[1] - width
    without = upper[:, :, width:].copy()
    for j in range(size):
        band = without[:, j : j + width + 1, j:]
        mirror = band[:, :, 0].copy()
        norm = np.copysign(np.sqrt(np.einsum("ni,ni->n", mirror, mirror)), mirror[:, 0])
        mirror[:, 0] += norm
        along = np.einsum("ni,nij->nj", mirror, band) / (norm * mirror[:, 0] + 1e-300)[:, None]
        band -= mirror[:, :, None] * along[:, None, :]
        band[:, 1:, 0] = 0
    return _paired(without[:, :size], upper[:, width:, width:])


def _paired(without: np.ndarray, within: np.ndarray) -> np.ndarray:
    return np.stack([without, within], axis=1).reshape(2 * len(within), *within.shape[1:])


def _inverse(upper: Array, width: int) -> Array:
    corner = upper[:, :width, :width]
    return 1 / corner if width == 1 else np.asarray(np.linalg.inv(corner))


def _batches(count: int, cells: int) -> list[slice]:
    step = max(BATCH_CELLS // cells, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def residuals(upper: Array, widths: Sequence[int]) -> Array:
    """The residual sum of squares of every subset below the nodes upper[nodes, size, size]."""
    if not widths:
        return np.square(upper[:, 0, 0])
    batches = _batches(len(upper), upper[0].size)
    return np.concatenate([residuals(_children(upper[b], widths[0]), widths[1:]) for b in batches])


def fits(upper: Array, widths: Sequence[int], wanted: Indices, X: Array) -> tuple[Array, Array]:
    """The fit xᵀŵ and the leverage xᵀ(ΦᵀΦ)⁻¹x of new rows, under the sorted subsets `wanted`."""

    def descend(level: int, nodes: Indices, upper: Array, rows: Array, leverage: Array) -> Array:
        if level == len(widths):
            return np.stack([-rows[:, :, 0], leverage])
        width, below, found = widths[level], len(widths) - level - 1, []
        for b in _batches(len(nodes), upper[0].size + rows[0].size):
            along = rows[b, :, :width] @ _inverse(upper[b], width)
            rest = rows[b, :, width:]
            children = _paired(2 * nodes[b], 2 * nodes[b] + 1)
            kept = wanted.searchsorted(children << below) < wanted.searchsorted(
                (children + 1) << below
            )
            state = (
                children,
                _children(upper[b], width),
                _paired(rest, rest - along @ upper[b, :width, width:]),
                _paired(leverage[b], leverage[b] + np.vecdot(along, along)),
            )
            found.append(descend(level + 1, *(part[kept] for part in state)))
        return np.concatenate(found, axis=1)

    rows = np.hstack([X, np.zeros((len(X), 1))])[None]
    fit, leverage = descend(0, np.zeros(1, np.intp), upper, rows, np.zeros((1, len(X))))
    return fit, leverage


class SubsetMoments(NamedTuple):
    """Of the subsets below each node: their probability, and moments given that one is true.

    In a subset, w ~ N(s·ŵ, s·σ²·(ΦᵀΦ)⁻¹) with s = g/(1 + g). `mean` and `covariance` are those
    of the vector of the undecided weights and −s; `spread` is the mean of s·σ².
    """

    probability: Array
    mean: Array
    covariance: Array
    spread: Array


def moments(
    upper: Array, widths: Sequence[int], leaves: Callable[[slice], SubsetMoments], first: int = 0
) -> SubsetMoments:
    """Back-substitution is linear, so it carries the moments of whole subtrees up at once."""
    if not widths:
        return leaves(slice(first, first + len(upper)))
    width, found = widths[0], []
    for b in _batches(len(upper), upper[0].size):
        below = moments(_children(upper[b], width), widths[1:], leaves, 2 * (first + b.start))
        out, within = (SubsetMoments(*(part[side::2] for part in below)) for side in (0, 1))
        inverse = _inverse(upper[b], width)
        solve = -inverse @ upper[b, :width, width:]
        mean = np.hstack([(solve @ within.mean[:, :, None])[:, :, 0], within.mean])
        cross = solve @ within.covariance
        own = cross @ solve.mT + within.spread[:, None, None] * (inverse @ inverse.mT)
        covariance = np.block([[own, cross], [cross.mT, within.covariance]])

        total = out.probability + within.probability
        taken, left = (
            np.divide(side.probability, total, out=np.zeros_like(total), where=total > 0)
            for side in (within, out)
        )
        gap = mean.copy()
        gap[:, width:] -= out.mean
        mean *= taken[:, None]
        mean[:, width:] += left[:, None] * out.mean
        covariance += left[:, None, None] * gap[:, :, None] * gap[:, None, :]
        covariance *= taken[:, None, None]
        covariance[:, width:, width:] += left[:, None, None] * out.covariance
        found.append((total, mean, covariance, taken * within.spread + left * out.spread))
    return SubsetMoments(*map(np.concatenate, zip(*found, strict=True)))
