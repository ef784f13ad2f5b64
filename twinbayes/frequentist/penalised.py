"""Least squares with a penalty or a bound on the weights. An intercept is never penalised."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from twinbayes.analytic.one_block.spectrum import decompose
from twinbayes.analytic.power_exponential.map import minimise
from twinbayes.common.arrays import Array, finite_array, positive
from twinbayes.common.errors import InputError
from twinbayes.design.inputs import design_and_rows, read_rows
from twinbayes.design.one_pass import SAFE_CONDITION
from twinbayes.design.rows import ArrayRows
from twinbayes.frequentist.descent import centred_rows, descend, suits_descent
from twinbayes.frequentist.fit import Fit
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.scaling import Scaling

#: The weights as a function of the penalty.
type Path = Callable[[float], Array]


def ridge_path(data: Dataset) -> Path:
    """By one eigendecomposition, which serves every penalty and any dependent columns."""
    spectrum = decompose(data, Scaling(np.ones(data.design.width)))
    return lambda penalty: spectrum.directions @ (spectrum.pull / (spectrum.squares + penalty))


def _ridge_by_cholesky(data: Dataset, penalty: float) -> Array | None:
    """The weights at one penalty, from the smaller Gram matrix; None where it would lose digits."""
    X, y, width = data.factor[:, :-1], data.factor[:, -1], data.design.width
    if not X.size:
        return None
    wide = len(X) <= width
    gram = (X @ X.T if wide else X.T @ X).T
    gram[np.diag_indices(len(gram))] += penalty
    norm = lapack.dlange("1", gram)
    lower, failed = lapack.dpotrf(gram, lower=1, clean=0, overwrite_a=1)
    if failed or not lapack.dpocon(lower, norm, "L")[0] * SAFE_CONDITION > 1:
        return None
    solved: Array = lapack.dpotrs(lower, y if wide else y @ X, lower=1)[0]
    return solved @ X if wide else solved


def _read(X: Any, y: Any, intercept: bool, sample_weight: Any) -> tuple[Dataset, bool]:
    """The data; and whether its factor is the centred rows, which is quicker on many columns."""
    design, rows = design_and_rows(X, y, sample_weight, None, intercept)
    if isinstance(rows, ArrayRows) and suits_descent(rows.chunk.X):
        summary = centred_rows(rows.chunk)
        if summary.rows > 1 and np.isfinite(summary.means).all():
            return Dataset(design, rows, summary, intercept), True
    return Dataset(design, rows, read_rows(rows), intercept), False


def _summarised(data: Dataset, as_rows: bool) -> Dataset:
    """The data with the usual factor, which keeps the digits of nearly dependent columns."""
    return replace(data, summary=data.rows.summarise()) if as_rows else data


def lasso_path(data: Dataset) -> Path:
    """By an active set: scikit-learn's LARS and descent both stop short at a tiny penalty."""
    X, y = data.factor[:, :-1], data.factor[:, -1]
    # Below this a penalty changes no digit, and dividing by it could overflow.
    least = 1e-60 * np.abs(y @ X).max(initial=0)
    signs = np.zeros(X.shape[1])  # Each penalty starts from the signs of the last.

    def weights(penalty: float) -> Array:
        if not penalty:
            return ridge_path(data)(0)
        found: Array = minimise(X / max(penalty, least), y, 1, signs) / max(penalty, least)
        np.sign(found, out=signs)
        return found

    return weights


def as_penalty(value: Any, name: str = "penalty") -> float:
    penalty = finite_array(value, name)
    if penalty.ndim or penalty < 0:
        raise InputError(f"{name} must be zero or a positive number, not {value!r}")
    return float(penalty)


def ridge(
    X: Any, y: Any, penalty: float, *, intercept: bool = True, sample_weight: Any = None
) -> Fit:
    """Minimise ½‖y − Xw‖² + (λ/2)·‖w‖², so that w = (XᵀX + λI)⁻¹Xᵀy.

    This is the MAP under w ~ N(0, I/α) at λ = α/β. At λ = 0 it is the shortest least-squares fit.

    Args:
        X, y: An array or a frame, and one target a row. The columns are not rescaled.
        penalty: λ, which may be zero.
        intercept: Fit an intercept too.
        sample_weight: Row counts.

    Returns:
        A fit with `weights`, `intercept`, `predict` and `summary`.
    """
    penalty = as_penalty(penalty)
    data, as_rows = _read(X, y, bool(intercept), sample_weight)
    if (weights := _ridge_by_cholesky(data, penalty)) is None:
        data = _summarised(data, as_rows)
        weights = ridge_path(data)(penalty)
    return Fit("Ridge", data, weights, penalty)


def lasso(
    X: Any, y: Any, penalty: float, *, intercept: bool = True, sample_weight: Any = None
) -> Fit:
    """Minimise ½‖y − Xw‖² + λ·‖w‖₁: the MAP under `PowerExponential(1, α, β)` at λ = α/(2β).

    Args:
        X, y: An array or a frame, and one target a row. The columns are not rescaled.
        penalty: λ, which may be zero.
        intercept: Fit an intercept too.
        sample_weight: Row counts.

    Returns:
        A fit with `weights`, `intercept`, `predict` and `summary`.
    """
    penalty = as_penalty(penalty)
    data, as_rows = _read(X, y, bool(intercept), sample_weight)
    weights = descend(data.factor, penalty) if penalty and as_rows else None
    if weights is None:
        data = _summarised(data, as_rows)
        weights = lasso_path(data)(penalty)
    return Fit("Lasso", data, weights, penalty)


def constrained_least_squares(
    X: Any, y: Any, bound: float, *, intercept: bool = True, sample_weight: Any = None
) -> Fit:
    """Minimise ½‖y − Xw‖² subject to ½‖w‖² ≤ bound.

    Args:
        X, y: An array or a frame, and one target a row. The columns are not rescaled.
        bound: A positive number.
        intercept: Fit an intercept too.
        sample_weight: Row counts.

    Returns:
        A fit with `weights`, `intercept`, `predict` and `summary`. Its `penalty` is the Lagrange
        multiplier: the λ at which `ridge` gives the same fit.
    """
    from scipy.optimize import brentq  # It is slow to import.

    radius = math.sqrt(2 * positive(bound, "bound"))
    data = Dataset.from_arrays(X, y, intercept=intercept, sample_weight=sample_weight)
    path, multiplier = ridge_path(data), 0.0
    if np.linalg.norm(path(0)) > radius:
        # ‖w‖ ≤ ‖Xᵀy‖/λ gives the upper end. At the lower one, λ is nothing beside any XᵀX.
        pull = np.linalg.norm(data.factor[:, -1] @ data.factor[:, :-1])
        ends = -700, math.log(2 * pull / radius)
        log = brentq(lambda t: np.linalg.norm(path(math.exp(t))) / radius - 1, *ends, maxiter=500)
        multiplier = math.exp(log)
    return Fit("Constrained least squares", data, path(multiplier), multiplier)
