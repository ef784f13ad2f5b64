"""One pass over arrays in memory, to their `Summary`."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from twinbayes.arrays import Array, require_finite
from twinbayes.errors import InputError
from twinbayes.problems.summary import Summary, triangular

#: A Gram matrix is used only below this condition number, where it keeps ten digits.
SAFE_CONDITION = 1e6
FEW_ROWS = 64
BLOCK_CELLS = 2**16


def summarise(X: Array, y: Array, weights: Array | None = None) -> Summary:
    """Summarise rows whose weights are positive, and refuse any cell that is not finite."""
    with np.errstate(all="ignore"):
        if len(y) <= max(FEW_ROWS, X.shape[1] + 1):
            summary = _by_rows(X, y, weights)
        else:
            summary = _by_gram(X, y, weights) or _by_qr(X, y, weights)
        finite = np.isfinite(summary.means.sum())
    if not finite:
        require_finite(y, "y")
        require_finite(X, "X")
        raise InputError("the values are too large to add up; rescale them")
    return summary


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
    size = min(len(y), max(BLOCK_CELLS // width, 2 * width))
    buffer = np.empty((size, width), order="F" if X.flags.f_contiguous else "C")
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        block = buffer[: len(y[rows])]
        block[:, 0] = 1
        np.subtract(X[rows], shift[:-1], out=block[:, 1:-1])
        np.subtract(y[rows], shift[-1:], out=block[:, -1])
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        yield block


def _shift(X: Array, y: Array) -> Array:
    """Roughly the means, from a sample of the rows."""
    step = max(1, len(y) // FEW_ROWS)
    return _by_rows(X[::step], y[::step], None).means


def _by_gram(X: Array, y: Array, weights: Array | None) -> Summary | None:
    """Cholesky of the shifted Gram matrix; None where that would lose digits."""
    shift = _shift(X, y)
    gram = np.zeros((len(shift) + 1,) * 2)
    for block in _blocks(X, y, weights, shift):
        gram += block.T @ block
    varying = np.flatnonzero((gram.diagonal() != 0) | (gram[0] != 0))
    norms = np.sqrt(gram.diagonal()[varying])
    correlation = gram[np.ix_(varying, varying)] / norms / norms[:, None]
    try:
        lower = np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        return None
    inverse_condition = lapack.dpocon(lower.T, np.abs(correlation).sum(axis=0).max())[0]
    if not inverse_condition * SAFE_CONDITION > 1:
        return None
    factor = np.zeros((len(varying), len(gram)))
    factor[:, varying] = lower.T * norms
    rows = float(gram[0, 0])
    return Summary(rows, shift + gram[0, 1:] / rows, factor[1:, 1:])


def _by_qr(X: Array, y: Array, weights: Array | None) -> Summary:
    shift = _shift(X, y)
    factor = np.empty((0, len(shift) + 1))
    for block in _blocks(X, y, weights, shift):
        factor = triangular(np.vstack([factor, block]))
    rows = float(len(y) if weights is None else weights.sum())
    return Summary(rows, shift + factor[0, 1:] / factor[0, 0], factor[1:, 1:])
