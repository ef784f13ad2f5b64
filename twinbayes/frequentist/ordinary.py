"""Least squares, w = (XᵀX)⁻¹Xᵀy, to all the digits that the given numbers determine."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import blas, lapack, qr

from twinbayes.common.arrays import EPSILON, Array, finite_array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import MAX_RANK, as_vector
from twinbayes.frequentist.fit import Fit
from twinbayes.problems.regression.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

#: Up to 2¹⁴ products of two 19-bit numbers add up with no rounding at all.
BITS, BLOCK_CELLS = 19, 2**14
#: Refinement adds only the last digit or two below these condition numbers, which are for tables of
#: up to LARGE cells and for larger ones.
LARGE, WELL_CONDITIONED = 2**20, (10, 100)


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
        return self.data.summary.rows / rss if rss else math.inf

    @property
    def residual_sd(self) -> float:
        """√(RSS/(rows − columns)), whose square is unbiased. NaN with no rows to spare."""
        spare = self.data.summary.rows - len(self.weights)
        return math.sqrt(self.residual_sum_of_squares / spare) if spare else math.nan

    @property
    def standard_errors(self) -> Array:
        return np.asarray(self.residual_sd * np.sqrt(np.vecdot(self._root, self._root)))

    @property
    def covariance(self) -> Array:
        return self.residual_sd**2 * self._root @ self._root.T

    @cached_property
    def _basis(self) -> Array:
        return np.linalg.qr(self.data.whole.X)[0]

    @property
    def leverage(self) -> Array:
        """The diagonal of `projection`."""
        return np.asarray(np.vecdot(self._basis, self._basis))

    @property
    def projection(self) -> Array:
        """X(XᵀX)⁻¹Xᵀ, which takes y to its fit."""
        if self.data.summary.rows > MAX_RANK:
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

    Args:
        X, y: An array or a frame with independent columns, and one target a row.

    Returns:
        A fit with `weights`, `standard_errors`, `covariance`, `predict` and `summary`.
    """
    data = Dataset.from_arrays(X, y, intercept=False)
    rows, width = data.summary.rows, data.design.width
    if not width:
        raise InputError("X has no columns")
    if rows < width:
        raise _deficient(f"there are {width} columns and only {rows:g} rows")
    # Powers of two scale the columns without rounding them.
    scale = np.ldexp(1.0, np.frexp(np.sqrt(data.squares[:-1]))[1])
    # LAPACK is called directly, since on a small table SciPy's checks cost more than the algebra.
    factor = lapack.dgeqrf(data.factor, lwork=64 * (width + 1))[0][: width + 1]
    upper = np.triu(factor[:width, :-1]) / scale
    inverse_condition, large = lapack.dtrcon(upper)[0], rows * width > LARGE
    easy = inverse_condition * WELL_CONDITIONED[large] > 1
    if not easy:
        _require_independent(data, upper)
    weights = blas.dtrsv(upper, factor[:width, -1])
    rss = factor[width, -1] ** 2 if len(factor) > width else 0.0
    # The residuals of a nearly exact fit are small differences, which need the extra digits too.
    if not easy or (not large and rss < 1e-4 * data.squares[-1]):
        weights, rss = _refined(data, scale, upper, weights)
    root = lapack.dtrtri(upper)[0] / scale[:, None]
    return LeastSquares(
        "Least squares", data, weights / scale, 0.0, float(rss * (rows > width)), root
    )


def _refined(data: Dataset, scale: Array, upper: Array, weights: Array) -> tuple[Array, float]:
    """The weights and the residual sum of squares, corrected until the steps stop shrinking."""
    previous = math.inf
    for _ in range(30):
        gradient, rss = _gradient(data, scale, weights)
        half = blas.dtrsv(upper, gradient, trans=1)
        step = blas.dtrsv(upper, half)
        weights, rss = weights + step, max(rss - half @ half, 0)
        if not 1e-10 * np.abs(weights).max() < (size := np.abs(step).max()) < previous:
            break
        previous = size
    return weights, rss


def _require_independent(data: Dataset, upper: Array) -> None:
    pivoted, order = qr(upper, mode="r", pivoting=True)
    dependent = order[np.abs(pivoted.diagonal()) <= max(data.rounding_level, 64 * EPSILON)]
    if len(dependent):
        name = data.design.names[dependent[0]]
        raise _deficient(f"{name!r} is zero, or a combination of other columns")


def _deficient(cause: str) -> InputError:
    return InputError(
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


def _gradient(data: Dataset, scale: Array, weights: Array) -> tuple[Array, float]:
    """Xᵀr and rᵀr, where r = y − Xw. Products of heads are exact, which adds 19 bits."""
    coarse, fine = _split(weights)
    total, lost, rss = np.zeros(len(scale)), np.zeros(len(scale)), 0.0
    size = max(BLOCK_CELLS // len(scale), 64)
    for chunk in data.rows.chunks():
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
