"""The singular value decomposition that turns a block of weights to independent directions."""

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array


def svd(X: Array, rounding: float, square: bool = True) -> tuple[Array, Array, Array]:
    """U, s and V, where X = U·diag(s)·Vᵀ.

    Args:
        rounding: On columns of unit norm, a singular value below this is made 0.
        square: Whether V includes the directions that a wide X does not see.
    """
    rows, columns = X.shape
    if square and rows < columns:
        X = np.pad(X, ((0, columns - rows), (0, 0)))
    norms = np.linalg.norm(X, axis=0)
    if len(X) >= columns > 1 and norms.max() > 1e3 * norms.min() > 0:
        # Jacobi's method keeps the small singular values of badly scaled columns.
        singular, left, right, work, _, _ = lapack.dgejsv(X, joba=0, jobr=0)
        singular = singular * (work[0] / work[1])
    else:
        left, singular, right = np.linalg.svd(X, full_matrices=False)
        right = right.T
    singular[singular <= rounding * np.linalg.norm(right * norms[:, None], axis=0)] = 0
    return left[:rows], singular, right
