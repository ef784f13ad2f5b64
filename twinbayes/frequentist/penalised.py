"""Least squares with a penalty or a bound on the weights. An intercept is never penalised."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from twinbayes.analytic.one_block.spectrum import decompose
from twinbayes.analytic.power_exponential.map import minimise
from twinbayes.common.arrays import Array, finite_array, positive
from twinbayes.common.errors import InputError
from twinbayes.frequentist.fit import Fit, read
from twinbayes.problems.regression.problem import Regression

#: The weights as a function of the penalty.
type Path = Callable[[float], Array]


def ridge_path(data: Regression) -> Path:
    spectrum = decompose(data.dataset, data.scaling)
    return lambda penalty: spectrum.directions @ (spectrum.pull / (spectrum.squares + penalty))


def lasso_path(data: Regression) -> Path:
    X, y = data.dataset.factor[:, :-1], data.dataset.factor[:, -1]
    # Below this a penalty changes no digit, and dividing by it could overflow.
    least = 1e-60 * np.abs(y @ X).max(initial=0)

    def weights(penalty: float) -> Array:
        if not penalty:
            return ridge_path(data)(0)
        return np.asarray(minimise(X / max(penalty, least), y, 1) / max(penalty, least))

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
    """
    penalty, data = (
        as_penalty(penalty),
        read(X, y, intercept=intercept, sample_weight=sample_weight),
    )
    return Fit("Ridge", data, ridge_path(data)(penalty), penalty)


def lasso(
    X: Any, y: Any, penalty: float, *, intercept: bool = True, sample_weight: Any = None
) -> Fit:
    """Minimise ½‖y − Xw‖² + λ·‖w‖₁: the MAP under `PowerExponential(1, α, β)` at λ = α/(2β)."""
    penalty, data = (
        as_penalty(penalty),
        read(X, y, intercept=intercept, sample_weight=sample_weight),
    )
    return Fit("Lasso", data, lasso_path(data)(penalty), penalty)


def constrained_least_squares(
    X: Any, y: Any, bound: float, *, intercept: bool = True, sample_weight: Any = None
) -> Fit:
    """Minimise ½‖y − Xw‖² subject to ½‖w‖² ≤ bound.

    The result's `penalty` is the Lagrange multiplier: the λ at which `ridge` gives the same fit.
    """
    radius = math.sqrt(2 * positive(bound, "bound"))
    data = read(X, y, intercept=intercept, sample_weight=sample_weight)
    path, multiplier = ridge_path(data), 0.0
    if np.linalg.norm(path(0)) > radius:
        # ‖w‖ ≤ ‖Xᵀy‖/λ gives the upper end. At the lower one, λ is nothing beside any XᵀX.
        pull = np.linalg.norm(data.dataset.factor[:, -1] @ data.dataset.factor[:, :-1])
        ends = -700, math.log(2 * pull / radius)
        log = brentq(lambda t: np.linalg.norm(path(math.exp(t))) / radius - 1, *ends, maxiter=500)
        multiplier = math.exp(log)
    return Fit("Constrained least squares", data, path(multiplier), multiplier)
