"""The minimum of ½‖y − Ax‖² + Σ|xⱼ|^q, for any q ≥ 1 and any shape of A.

Every penalty and noise level has this form once x and y are rescaled. scikit-learn's solvers take
only q = 1, and stop short of the minimum under a weak prior.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, cho_solve

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.common.errors import InputError
from twinbayes.design.summary import triangular

MAX_STEPS = 500


def minimise(A: Array, y: Array, q: float, signs: Array | None = None) -> Array:
    """At q = 1, `signs` may give a guess at those of x, such as a nearby penalty's."""
    x, kept = np.zeros(A.shape[1]), A.any(axis=0)
    if (y @ A).any():
        with np.errstate(all="ignore"):
            A = A[:, kept]
            x[kept] = _descend(A, y, q) if signs is None else _lasso(A, y, signs[kept])
    return x


def _descend(A: Array, y: Array, q: float) -> Array:
    """Near q = 1, start from the lasso; for large q, from the answer at half of it."""
    if q <= 3:
        start = np.zeros(A.shape[1])
        start = _lasso(A, y, start) if q < 1.2 else start
        return start if q == 1 else _newton(A, y, q, start)
    start = _descend(A, y, max(q / 2, 2))
    if (size := np.abs(start).max()) >= 1:
        return _newton(A, y, q, start / np.sqrt(size))
    # Below 1, the penalty may sink into the misfit's rounding error, yet it still has to choose
    # among equally good fits. So it is kept at 1e-16 of ‖y‖² or more.
    factor = min(size ** (-q / 2), 1e8 / np.linalg.norm(y))
    return np.asarray(size * _newton(A * (size * factor), y * factor, q, start / size))


def _lasso(A: Array, y: Array, signs: Array) -> Array:
    """Exact, with exact zeros: once the signs are right, the rest is a linear system."""
    for _ in range(30):
        x, better = _with_signs(A, y, signs)
        if (better == signs).all():
            return x
        if np.count_nonzero(signs := better) > len(y):
            break
    # Guessing did not settle. The fit is the shortest vector whose residual r has |Aᵀr| ≤ 1,
    # which is a problem in non-negative least squares (Lawson and Hanson, chapter 23).
    from scipy.optimize import nnls  # It is slow to import.

    size, norms = np.linalg.norm(y), np.linalg.norm(A, axis=0)
    unit = A / norms
    pull, limit = y @ unit / size, 1 / (norms * size)
    limit *= max(1, 1e-11 / limit.max())  # Any smaller, and it would be lost beside `pull`.
    matrix = np.block([[unit, -unit], [pull - limit, -pull - limit]])
    dual = nnls(matrix, np.append(np.zeros(len(y)), 1), maxiter=100 * matrix.shape[1])[0]
    found = np.subtract(*np.split(dual, 2)) * size / (norms * (1 - matrix[-1] @ dual))
    polished = _with_signs(A, y, np.sign(found))[0]
    return np.asarray(polished if (np.sign(polished) == np.sign(found)).all() else found)


def _with_signs(A: Array, y: Array, signs: Array) -> tuple[Array, Array]:
    """The stationary point with these signs, and the signs that it suggests."""
    x, active = np.zeros(len(signs)), np.flatnonzero(signs)
    if size := len(active):
        # Two rows of zeros keep the matrix tall, so that it is always made triangular.
        stacked = np.zeros((len(y) + 2, size + 1), order="F")
        stacked[:-2, :-1], stacked[:-2, -1] = A[:, active], y
        factor = triangular(stacked)[:size]
        upper = factor[:, :-1]
        if (np.abs(upper.diagonal()) <= 1e-13 * np.linalg.norm(upper, axis=0)).any():
            return x, np.zeros(len(signs))
        shrunk = factor[:, -1] - blas.dtrsv(upper, signs[active], trans=1)
        x[active] = blas.dtrsv(upper, shrunk)
    pull, better = (y - A @ x) @ A, signs * (x * signs > 0)
    strength = np.where(signs, 0, np.abs(pull))
    if strength.max() > 1:
        # The columns that pull hardest join, a few at a time: the set cannot outgrow the rows.
        joining = np.argsort(-strength)[: min(max(size, 8), (len(y) - size) // 4 + 1)]
        joining = joining[strength[joining] > 1]
        better[joining] = np.sign(pull[joining])
    return x, better


def _shrink(v: Array, step: Array, q: float) -> Array:
    """The x with x + step·q·x^(q−1) = v. In log x this is convex, so Newton's method is safe."""
    goal, offset = np.log(np.maximum(np.abs(v), 1e-300)), np.log(step * q)
    log = np.minimum(goal, (goal - offset) / (q - 1))
    for _ in range(100):
        total = np.logaddexp(log, offset + (q - 1) * log)
        share = np.exp(log - total)
        log -= (change := (total - goal) / (share + (1 - share) * (q - 1)))
        if np.abs(change[log > -700]).max(initial=0) < 1e-9:
            break
    return np.asarray(np.sign(v) * np.exp(log))


def _solver(A: Array, gram: Array, curvature: Array) -> Callable[[Array], Array]:
    """Multiplication by (AᵀA + diag curvature)⁻¹."""
    try:
        upper = np.linalg.cholesky(gram + np.diag(curvature), upper=True)
    except np.linalg.LinAlgError:
        upper = triangular(np.vstack([A, np.diag(np.sqrt(curvature))]))
    return partial(cho_solve, (upper, False), check_finite=False)


def _newton_step(A: Array, gram: Array | None, residual: Array, x: Array, q: float) -> Array:
    """Without a Gram matrix there are more columns than rows, and the step is found in the rows."""
    slope, curvature = q * np.sign(x) * np.abs(x) ** (q - 1), q * (q - 1) * np.abs(x) ** (q - 2)
    if q > 2:
        curvature += 1e-10 * curvature.max() + 1e-200
    if gram is not None:
        return _solver(A, gram, np.minimum(curvature, 1e200))(residual @ A - slope)
    scaled = A / np.sqrt(curvature)
    solve, step = _solver(scaled.T, scaled @ scaled.T, np.ones(len(A))), -slope / curvature
    # The second and third rounds remove the first one's rounding error.
    for _ in range(3):
        change = solve(residual - A @ step)
        step, residual = step + change @ A / curvature, residual - change
    return np.asarray(step)


def _newton(A: Array, y: Array, q: float, x: Array) -> Array:
    """Alternate a proximal step, which finds each weight's magnitude, and a Newton step.

    Below q = 2 the curvature is infinite at 0, so a Newton step stops a weight there.
    """
    gram = A.T @ A if A.shape[1] <= len(A) + 1 else None
    squares, length, stalls = np.square(A).sum(axis=0), 1.0, 0

    def gain(new: Array) -> tuple[float, float]:
        """The fall in the objective from x, and its rounding error."""
        moved, residual, before = A @ (new - x), y - A @ x, np.abs(x) ** q
        fall = moved @ (residual - moved / 2) + np.sum(before - np.abs(new) ** q)
        blur = 8 * EPSILON * (np.linalg.norm(y) + np.sqrt(squares) @ np.abs(x))
        return float(fall), 8 * EPSILON * q * before.sum() + blur * (np.linalg.norm(moved) + blur)

    for _ in range(MAX_STEPS):
        pull, length = (y - A @ x) @ A, min(2 * length, 1)
        while True:
            new = _shrink(x + length * pull / squares, length / squares, q)
            first, rounding = gain(new)
            if first >= -rounding or length < 1 / len(x):
                break
            length /= 2
        x = new

        step = _newton_step(A, gram, y - A @ x, x, q)
        for halvings in range(60):
            new = x + step / 2**halvings
            new[(new * x < 0) & (q < 1.7)] = 0
            second, rounding = gain(new)
            if second >= -rounding:
                x = new
                break
        stalls = (
            stalls + 1 if first + second <= 2 * rounding + 1e-11 * np.sum(np.abs(x) ** q) else 0
        )
        if stalls == 2:
            return x
    raise InputError(
        f"the MAP at q = {q:g} was not found in {MAX_STEPS} steps; "
        "the columns are too nearly dependent for so weak a prior"
    )
