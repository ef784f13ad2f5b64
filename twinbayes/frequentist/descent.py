"""The lasso on many columns, by scikit-learn's coordinate descent.

Descent is quick where it converges, but stalls on correlated columns or a tiny penalty. So its
answer is kept only if it meets the conditions for the minimum.
"""

import warnings

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.design.rows import Chunk
from twinbayes.design.summary import Summary

#: From this many columns, forming XᵀX costs more than descent on the rows themselves.
MANY_COLUMNS = 512
#: Descent needs a copy of the rows, so it is kept to this many cells.
MOST_CELLS = 2**25
MOST_SWEEPS = 60
#: Each column's pull on the residual must be right to this share of the penalty.
TOLERANCE = 1e-9


def suits_descent(X: Array) -> bool:
    return X.shape[1] >= MANY_COLUMNS and X.size <= MOST_CELLS


def descend(factor: Array, penalty: float) -> Array | None:
    """The weights that minimise ½‖y − Xw‖² + λ‖w‖₁, where factor = [X y]; None if not found."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path

    factor = np.asfortranarray(factor)
    X, y = factor[:, :-1], factor[:, -1]
    options = {"precompute": False, "copy_X": False, "check_input": False, "tol": TOLERANCE / 100}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        path = lasso_path(X, y, alphas=[penalty / len(y)], max_iter=MOST_SWEEPS, **options)
    weights: Array = path[1][:, 0]
    pull = (y - X @ weights) @ X / penalty
    misses = np.where(weights, np.abs(pull - np.sign(weights)), np.abs(pull) - 1)
    return weights if misses.max() <= TOLERANCE else None


def centred_rows(chunk: Chunk) -> Summary:
    """A summary whose factor is the centred rows themselves, stored by columns for descent."""
    X, y = chunk.X, chunk.y
    counts = np.ones(len(y)) if chunk.weights is None else chunk.weights
    factor = np.empty((len(y), X.shape[1] + 1), order="F")
    with np.errstate(all="ignore"):
        means = np.append(counts @ X, counts @ y) / counts.sum()
        # Transposing a few rows at a time keeps them in the processor's cache.
        for start in range(0, len(y), 128):
            np.subtract(X[start : start + 128], means[:-1], out=factor[start : start + 128, :-1])
        factor[:, -1] = y - means[-1]
        if chunk.weights is not None:
            factor *= np.sqrt(counts)[:, None]
    return Summary(float(counts.sum()), means, factor)
