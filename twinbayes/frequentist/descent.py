"""The lasso on many columns, by scikit-learn's coordinate descent on a rough Gram matrix.

Each round takes the exact pulls g = Xᵀ(y − Xw), and minimises the lasso's objective with the
misfit replaced by −gᵀd + ½·dᵀGd for a step d. G only has to be near XᵀX, so it is formed in single
precision, and only for the columns that have pulled harder than the penalty. The exact minimum is
the one point at which the rounds stand still.

Descent stalls on nearly dependent columns or a tiny penalty. So its answer is kept only if it
meets the conditions for the minimum.
"""

import warnings

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.design.rows import Chunk
from twinbayes.design.summary import Summary

#: From this many columns, an exact triangular factor costs more than descent.
MANY_COLUMNS = 512
#: Descent needs a copy of the rows, so it is kept to this many cells.
MOST_CELLS = 2**25
MOST_ROUNDS, MOST_SWEEPS, MOST_CHOSEN = 30, 200, 8192
#: Each column's pull on the residual must be right to this share of the penalty.
TOLERANCE = 1e-9


def suits_descent(X: Array) -> bool:
    return X.shape[1] >= MANY_COLUMNS and X.size <= MOST_CELLS


class _RoughGram:
    """XᵀX in single precision, for a growing set of `chosen` columns."""

    def __init__(self, factor: Array) -> None:
        self.factor, self.chosen, self.matrix = factor, np.empty(0, np.intp), np.empty((0, 0))
        self._parts: list[np.ndarray] = []

    def add(self, new: Indices) -> None:
        added = np.empty((len(self.factor), len(new)), np.float32)
        step = max(2**15 // len(new), 1)  # So many rows stay in the processor's cache.
        for start in range(0, len(added), step):
            added[start : start + step] = self.factor[start : start + step].take(
                new, 1, mode="clip"
            )
        self._parts.append(added)
        old, self.chosen = len(self.chosen), np.append(self.chosen, new)
        matrix = np.empty((len(self.chosen),) * 2)
        matrix[:old, :old] = self.matrix
        np.concatenate([part.T @ added for part in self._parts], out=matrix[:, old:])
        matrix[old:, :old], self.matrix = matrix[:old, old:].T, matrix


@np.errstate(all="ignore")
def descend(factor: Array, penalty: float) -> Array | None:
    """The weights that minimise ½‖y − Xw‖² + λ‖w‖₁, where factor = [X y]; None if not found."""
    X, y = factor[:, :-1], factor[:, -1].copy()
    weights, pull, gram, last = np.zeros(X.shape[1]), y @ X, _RoughGram(factor), np.inf
    for _ in range(MOST_ROUNDS):
        signs = np.sign(weights)
        misses = np.where(signs, np.abs(pull / penalty - signs), np.abs(pull / penalty) - 1)
        if (worst := misses.max()) <= TOLERANCE:
            return weights
        misses[gram.chosen] = -np.inf
        if count := int(np.count_nonzero(misses > 0)):
            # A few that pull next hardest come too, which may save a round.
            count = min(count + count // 8 + 8, len(y) // 2 + 1, X.shape[1] - len(gram.chosen))
            gram.add(np.sort(np.argsort(-misses)[:count]))
        elif not worst < last / 2:
            return None
        if len(chosen := gram.chosen) > MOST_CHOSEN or not np.isfinite(gram.matrix.trace()):
            return None
        # The first round can gain no more digits than single precision has.
        tolerance = 1e-7 if last == np.inf else TOLERANCE / 100
        weights[chosen] = _step(gram.matrix, pull[chosen], weights[chosen], penalty, y, tolerance)
        pull, last = (y - X @ weights) @ X, worst
    return None


def _step(gram: Array, pull: Array, start: Array, penalty: float, y: Array, tol: float) -> Array:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path

    # Given a Gram matrix, scikit-learn reads only the shape of X.
    X = np.broadcast_to(0.0, (len(y), len(start)))
    given = {"precompute": gram, "Xy": pull + gram @ start, "coef_init": start}
    options = {"max_iter": MOST_SWEEPS, "tol": tol, "check_input": False}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(lasso_path(X, y, alphas=[penalty / len(y)], **given, **options)[1][:, 0])


def centred_rows(chunk: Chunk) -> Summary:
    """A summary whose factor is the centred rows themselves."""
    X, y = chunk.X, chunk.y
    counts = np.ones(len(y)) if chunk.weights is None else chunk.weights
    factor = np.empty((len(y), X.shape[1] + 1))
    with np.errstate(all="ignore"):
        means = np.append(counts @ X, counts @ y) / counts.sum()
        np.subtract(X, means[:-1], out=factor[:, :-1])
        factor[:, -1] = y - means[-1]
        if chunk.weights is not None:
            factor *= np.sqrt(counts)[:, None]
    return Summary(float(counts.sum()), means, factor)
