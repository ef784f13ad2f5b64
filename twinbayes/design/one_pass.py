"""One pass over arrays in memory, to their `Summary`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array, require_finite
from twinbayes.common.errors import InputError
from twinbayes.common.threads import map_shares
from twinbayes.design.group_sums import GroupSums
from twinbayes.design.groups import GroupRows
from twinbayes.design.summary import Summary, triangular

#: A Gram matrix is used only below this condition number, where it keeps ten digits.
SAFE_CONDITION = 1e6
FEW_ROWS, FEW_CELLS = 64, 8000
BLOCK_CELLS = 2**16
#: The least work, in multiplications, that is worth a thread.
SHARE_WORK = 10**8


def summarise(
    X: Array, y: Array, weights: Array | None = None, groups: Sequence[GroupRows] = ()
) -> Summary:
    """Summarise rows whose weights are positive, and refuse any cell that is not finite."""
    with np.errstate(all="ignore"):
        if len(y) <= max(FEW_ROWS, X.shape[1] + 1) or len(y) * (X.shape[1] + 1) <= FEW_CELLS:
            summary = _by_rows(X, y, weights)
            summary = Summary(summary.rows, summary.means, triangular(summary.factor))
        else:
            summary = _by_blocks(X, y, weights)
        finite = math.isfinite(np.add.reduce(summary.means))
    if not finite:
        require_finite(y, "y")
        require_finite(X, "X")
        raise InputError("the values are too large to add up; rescale them")
    return replace(summary, groups=GroupSums.of(X, y, weights, groups)) if groups else summary


def _by_rows(X: Array, y: Array, weights: Array | None) -> Summary:
    """Centre by the Householder reflection that leaves one row fewer."""
    table = np.concatenate([X, y[:, None]], axis=1, dtype=float)
    # Subtracting a row first leaves a constant column exactly zero.
    first, factor = table[0], table[1:]
    factor -= first
    if weights is None:
        rows, lead, total = float(len(y)), 1.0, np.add.reduce(factor)
    else:
        rows, lead, total = float(weights.sum()), weights[0], weights[1:] @ factor
    factor -= total / (rows + math.sqrt(rows * lead))
    if weights is not None:
        factor *= np.sqrt(weights[1:, None])
    return Summary(rows, first + total / rows, factor)


def _blocks(X: Array, y: Array, weights: Array | None, shift: Array) -> Iterator[Array]:
    """√weights · [1, X − shift, y − shift], in blocks that share one buffer."""
    width = X.shape[1] + 2
    size = min(len(y), max(BLOCK_CELLS // width, 4 * width))
    buffer = np.empty((size, width), order="F" if X.strides[0] < X.strides[1] else "C")
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        block = buffer[: len(y[rows])]
        block[:, 0] = 1
        np.subtract(X[rows], shift[:-1], out=block[:, 1:-1])
        np.subtract(y[rows], shift[-1:], out=block[:, -1])
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        yield block


def _shifted_gram(X: Array, y: Array, weights: Array | None, shift: Array) -> Array:
    gram = np.zeros((len(shift) + 1,) * 2)
    for block in _blocks(X, y, weights, shift):
        gram += block.T @ block
    return gram


def _unshifted_gram(X: Array, y: Array, weights: None, shift: Array) -> Array:
    """The same where X's shift is zero, straight from X with no copy."""
    width = X.shape[1]
    size = min(len(y), max(BLOCK_CELLS // (width + 2), 16 * width))
    inner, cross, ends = np.zeros((width, width)), np.zeros((2, width)), np.zeros((2, 2))
    buffer = np.ones((2, size))
    for start in range(0, len(y), size):
        block = X[start : start + size]
        sides = buffer[:, : len(block)]
        np.subtract(y[start : start + size], shift[-1:], out=sides[1])
        inner += block.T @ block
        cross += sides @ block
        ends += np.vecdot(sides[:, None], sides)
    gram, outer = np.empty((width + 2,) * 2), slice(None, None, width + 1)
    gram[1:-1, 1:-1], gram[outer, 1:-1], gram[1:-1, outer] = inner, cross, cross.T
    gram[outer, outer] = ends
    return gram


def _blocked_qr(X: Array, y: Array, weights: Array | None, shift: Array) -> Array:
    factor = np.empty((0, len(shift) + 1))
    for block in _blocks(X, y, weights, shift):
        factor = triangular(np.concatenate([factor.T, block.T], axis=1).T)
    return factor


def _in_shares(
    work: Callable[..., Array], X: Array, y: Array, weights: Array | None, shift: Array
) -> list[Array]:
    """On narrow matrices, threads that take rows of their own are quicker than BLAS's threads."""

    def share(rows: slice) -> Array:
        with np.errstate(all="ignore"):
            return work(X[rows], y[rows], None if weights is None else weights[rows], shift)

    return map_shares(share, len(y), max(SHARE_WORK // (len(shift) + 16) ** 2, 2 * len(shift)))


def _by_blocks(X: Array, y: Array, weights: Array | None) -> Summary:
    step = max(1, len(y) // FEW_ROWS)
    sample = _by_rows(X[::step], y[::step], None)
    shift = sample.means
    # Columns that already lie about zero lose no digits without their shift.
    centred = sample.rows * shift**2 <= 4 * np.square(sample.factor).sum(axis=0)
    direct = weights is None and X.dtype == float and X.flags.forc and centred[:-1].all()
    origin = np.append(np.zeros(X.shape[1]), shift[-1]) if direct else shift
    gram = np.add.reduce(
        _in_shares(_unshifted_gram if direct else _shifted_gram, X, y, weights, origin)
    )
    factor = _safe_cholesky(gram)
    if factor is None:
        factors = _in_shares(_blocked_qr, X, y, weights, shift)
        factor, origin = np.linalg.qr(np.vstack(factors), "r"), shift
    rows = float(len(y) if weights is None else weights.sum())
    return Summary(rows, origin + factor[0, 1:] / factor[0, 0], factor[1:, 1:])


def _safe_cholesky(gram: Array) -> Array | None:
    """The R factor, with no row for a constant column; None where it would lose digits."""
    varying = (gram.diagonal() != 0) | (gram[0] != 0)
    kept = gram if varying.all() else gram[varying][:, varying]
    norms = np.sqrt(kept.diagonal())
    correlation = kept / norms / norms[:, None]
    try:
        upper = np.linalg.cholesky(correlation).T
    except np.linalg.LinAlgError:
        return None
    inverse_condition = lapack.dpocon(upper, np.abs(correlation).sum(axis=0).max())[0]
    if not inverse_condition * SAFE_CONDITION > 1:
        return None
    if kept is gram:
        return np.asarray(upper * norms)
    factor = np.zeros((len(norms), len(gram)))
    factor[:, varying] = upper * norms
    return factor
