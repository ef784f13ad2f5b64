"""Triangular algebra on many matrices at once.

NumPy has no batched triangular solve, and its batched Cholesky gives up on a whole batch when one
matrix fails. On matrices of a few rows, LAPACK's cost per call would also dwarf the work.
"""

import math
from contextlib import suppress
from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array

#: From this width on, it is quicker to call LAPACK for each matrix.
WIDE = 24


def forward(matrices: Array, right: Array) -> tuple[Array, Array]:
    """K⁻¹·right and log |KKᵀ|, where KKᵀ = `matrices`, which are overwritten.

    The matrices' rows and columns are the first two axes.
    """
    solved = np.empty((*right.shape[:2], *matrices.shape[2:]))
    solved[...] = right
    determinant = np.ones(matrices.shape[2:])
    for a in range(len(matrices)):
        determinant *= matrices[a, a]
        pivot = np.sqrt(matrices[a, a])
        solved[a] /= pivot
        if a + 1 < len(matrices):
            column = matrices[a, a + 1 :] / pivot
            matrices[a + 1 :, a + 1 :] -= column[:, None] * column
            solved[a + 1 :] -= column[:, None] * solved[a]
    return solved, np.log(determinant)


def invert(matrices: Array) -> Array:
    """Invert positive definite matrices in place, by sweeping. Returns their log determinants.

    The matrices are flattened along the second of three axes.
    """
    size = math.isqrt(matrices.shape[1])
    entry = {(a, b): matrices[:, a * size + b] for a in range(size) for b in range(a, size)}
    entry |= {(b, a): view for (a, b), view in entry.items()}
    determinant = entry[0, 0].copy()
    for k in range(size):
        if k:
            determinant *= entry[k, k]
        np.divide(-1, entry[k, k], out=entry[k, k])
        others = [a for a in range(size) if a != k]
        for index, a in enumerate(others):
            ratio = entry[a, k] * entry[k, k]
            for b in others[index:]:
                entry[a, b] += ratio * entry[k, b]
            np.negative(ratio, out=entry[a, k])
    for a, b in combinations(range(size), 2):
        matrices[:, b * size + a] = entry[a, b]
    np.negative(matrices, out=matrices)
    return np.log(determinant, out=determinant)


def cholesky(matrices: Array) -> Array:
    """U with UᵀU = each matrix, from its upper triangle; NaN where there is none.

    The matrices may be overwritten, and what is left below U's diagonal means nothing.
    """
    if matrices.shape[-1] < WIDE:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(matrices, upper=True)
    for matrix in matrices:
        lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            matrix[...] = np.nan
        elif lower.base is None:
            matrix[...] = lower.T
    return matrices


def solve_upper(upper: Array, rows: Array, transposed: bool) -> Array:
    """U⁻¹r or U⁻ᵀr, for each node's U and each of its rows r, given as nodes by rows by columns."""
    size = upper.shape[-1]
    found = np.empty((len(upper), *rows.shape[1:]))
    found[...] = rows
    if size and (size >= WIDE or len(upper) < size or rows.shape[1] * size > 1000):
        for matrix, part in zip(upper, found, strict=True):
            part[...] = lapack.dtrtrs(matrix.T, part.T, lower=True, trans=not transposed)[0].T
        return found
    if transposed:
        upper, solving = upper.mT[:, ::-1, ::-1], found[..., ::-1]
    else:
        solving = found
    for i in reversed(range(size)):
        known = np.einsum("nmj,nj->nm", solving[..., i + 1 :], upper[:, i, i + 1 :])
        solving[..., i] = (solving[..., i] - known) / upper[:, i, i, None]
    return found
