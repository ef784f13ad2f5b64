"""Least squares, w = (XᵀX)⁻¹Xᵀy, to all the digits that the given numbers determine."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from twinbayes.common.arrays import EPSILON, Array, finite_array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import MAX_RANK, as_vector
from twinbayes.frequentist.fit import Fit, read
from twinbayes.problems.regression.problem import Regression

if TYPE_CHECKING:
    import pandas as pd

#: Up to 2¹⁴ products of two 19-bit numbers add up with no rounding at all.
BITS, BLOCK_CELLS = 19, 2**14
#: A table with more cells than this, and a condition number below that, is not refined.
LARGE, WELL_CONDITIONED = 2**20, 100


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares(Fit):
    """The maximum-likelihood fit under Gaussian noise."""

    residual_sum_of_squares: float
    #: R⁻¹, where RᵀR = XᵀX.
    _root: Array

    @property
    def noise_precision(self) -> float:
        """The maximum-likelihood β = rows/RSS."""
        rss = self.residual_sum_of_squares
        return self.data.dataset.summary.rows / rss if rss else math.inf

    @property
    def residual_sd(self) -> float:
        """√(RSS/(rows − columns)), whose square is unbiased. NaN with no rows to spare."""
        spare = self.data.dataset.summary.rows - len(self.weights)
        return math.sqrt(self.residual_sum_of_squares / spare) if spare else math.nan

    @property
    def standard_errors(self) -> Array:
        return np.asarray(self.residual_sd * np.linalg.norm(self._root, axis=1))

    @property
    def covariance(self) -> Array:
        return self.residual_sd**2 * self._root @ self._root.T

    @cached_property
    def _basis(self) -> Array:
        return np.linalg.qr(self.data.X)[0]

    @property
    def leverage(self) -> Array:
        """The diagonal of `projection`."""
        return np.asarray(np.vecdot(self._basis, self._basis))

    @property
    def projection(self) -> Array:
        """X(XᵀX)⁻¹Xᵀ, which takes y to its fit."""
        if self.data.dataset.summary.rows > MAX_RANK:
            raise InputError(f"the matrix is formed for at most {MAX_RANK:,} rows; use project")
        return self._basis @ self._basis.T

    def project(self, vector: Any) -> Array:
        """The nearest vector in the span of X's columns, with no matrix formed."""
        vector = as_vector(finite_array(vector, "vector"), "vector", len(self._basis))
        return np.asarray(self._basis @ (vector @ self._basis))

    def summary(self) -> "pd.DataFrame":
        return super().summary().assign(standard_error=self.standard_errors)

    def _title(self) -> str:
        return f"{self.method} with residual sd {self.residual_sd:.6g}"


def least_squares(X: Any, y: Any) -> LeastSquares:
    """Minimise ‖y − Xw‖², with the columns as given: for an intercept, include a column of ones.

    A QR solution is corrected by R⁻¹R⁻ᵀXᵀ(y − Xw), with that gradient in extended precision.
    """
    data = read(X, y, intercept=False)
    width = data.design.width
    # Powers of two scale the columns without rounding them.
    scale = np.ldexp(1.0, np.frexp(np.sqrt(data.dataset.squares[:-1]))[1])
    factor = np.linalg.qr(data.dataset.factor / np.append(scale, 1), mode="r")
    upper = factor[:width, :-1]
    _require_independent(data, upper)
    weights, rss = solve_triangular(upper, factor[:width, -1]), np.square(factor[width:, -1]).sum()

    if data.dataset.summary.rows * width <= LARGE or lapack.dtrcon(upper)[0] * WELL_CONDITIONED < 1:
        previous = math.inf
        for _ in range(30):
            gradient, rss = _gradient(data, scale, weights)
            half = solve_triangular(upper, gradient, trans="T")
            step = solve_triangular(upper, half)
            weights, rss = weights + step, max(rss - half @ half, 0)
            if not 1e-10 * np.abs(weights).max() < (size := np.abs(step).max()) < previous:
                break
            previous = size
    root = solve_triangular(upper, np.eye(width)) / scale[:, None]
    rss = float(rss) if data.dataset.summary.rows > width else 0.0
    return LeastSquares("Least squares", data, weights / scale, 0.0, rss, root)


def _require_independent(data: Regression, upper: Array) -> None:
    if data.dataset.summary.rows < data.design.width:
        cause = f"there are {data.design.width} columns and only {data.dataset.summary.rows:g} rows"
    else:
        pivoted, order = qr(upper, mode="r", pivoting=True)
        dependent = order[
            np.abs(pivoted.diagonal()) <= max(data.dataset.rounding_level, 64 * EPSILON)
        ]
        if not len(dependent):
            return
        cause = f"{data.names[dependent[0]]!r} is zero, or a combination of other columns"
    raise InputError(
        f"X is rank-deficient, so least squares has no single answer: {cause}. "
        "Drop columns, or use ridge(X, y, 0) for the shortest of the best weights"
    )


def _split(values: Array) -> tuple[Array, Array]:
    """values = head + tail exactly, where the heads are small multiples of one power of two."""
    shift = 1.5 * 2.0 ** (math.frexp(np.abs(values).max())[1] + 52 - BITS)
    head = values + shift
    head -= shift
    return head, values - head


def _difference(a: Array, b: Array) -> tuple[Array, Array]:
    """a − b, and its rounding error."""
    result = a - b
    taken = a - result
    return result, (a - (result + taken)) + (taken - b)


def _gradient(data: Regression, scale: Array, weights: Array) -> tuple[Array, float]:
    """Xᵀr and rᵀr, where r = y − Xw. Products of heads are exact, which adds 19 bits."""
    coarse, fine = _split(weights)
    total, lost, rss = np.zeros(len(scale)), np.zeros(len(scale)), 0.0
    size = max(BLOCK_CELLS // len(scale), 64)
    for chunk in data.dataset.rows.chunks():
        for start in range(0, len(chunk.y), size):
            X = chunk.X[start : start + size] / scale
            head, tail = _split(X)
            residual, first = _difference(
                chunk.y[start : start + size].astype(float), head @ coarse
            )
            residual, second = _difference(residual, head @ fine + tail @ weights)
            large, small = _split(residual)
            total, error = _difference(total, -large @ head)
            lost += error + large @ tail + (small + first + second) @ X
            rss += np.square(residual + first + second).sum()
    return total + lost, rss
