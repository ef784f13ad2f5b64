"""The data of a regression: a design, its rows, and their summary. There is no prior here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design, NewRows
from twinbayes.design.inputs import design_and_rows, read_rows
from twinbayes.design.rows import (
    ArrayRows,
    Chunk,
    ForgottenRows,
    JoinedRows,
    Rows,
    gather,
    require_size,
)
from twinbayes.design.summary import Summary

if TYPE_CHECKING:
    from twinbayes.design.table_design import TableDesign

#: The most cells of streamed rows that are ever put in memory together.
MAX_GATHERED_CELLS = 200_000_000
#: A column whose sd is below this share of its mean is constant, but for rounding error.
CONSTANT = 8 * EPSILON
CONSTANT_IN_FLOAT32 = 2 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows as a design codes them, read once.

    Attributes:
        float32_columns: Nearly constant columns that were found to be in single precision.
        factor: F with FᵀF the cross-products of [X y], about the means if there is an intercept.
        squares: The sums of squares of the factor's columns.
    """

    design: Design
    rows: Rows
    summary: Summary
    intercept: bool
    float32_columns: tuple[int, ...] = ()
    factor: Array = field(init=False)
    squares: Array = field(init=False)

    def __post_init__(self) -> None:
        summary = self.summary
        factor = summary.scatter_factor(self.intercept)
        require_size(len(factor) or 1, self.design.width)
        squares = np.einsum("ij,ij->j", factor, factor)
        sds, sizes = np.sqrt(squares / summary.rows), np.abs(summary.means)
        margins = sds - CONSTANT_IN_FLOAT32 * sizes
        if not 1e-70 < np.minimum.reduce(margins) <= np.maximum.reduce(margins) < 1e69:
            varies = ~self._constant(sds[:-1], sizes[:-1])
            factor, squares = factor * np.append(varies, 1), squares * np.append(varies, 1)
            self._require_range(factor, sds)
        vars(self).update(factor=factor, squares=squares)

    def _constant(self, sds: Array, sizes: Array) -> NDArray[np.bool_]:
        """Which columns vary by no more than the rounding error of their values."""
        constant = (sds <= CONSTANT * sizes) & (sizes > 1e-50)
        doubtful = np.flatnonzero((sds <= CONSTANT_IN_FLOAT32 * sizes) & (sds > CONSTANT * sizes))
        if len(doubtful) and self.has_rows:
            X = next(self.rows.chunks()).X[:, doubtful]
            with np.errstate(over="ignore"):
                single = (X.astype(np.float32) == X).all(axis=0) & (X % 1).any(axis=0)
            vars(self).update(float32_columns=tuple(doubtful[single].tolist()))
        constant[[column for column in self.float32_columns if column in doubtful]] = True
        return constant

    def _require_range(self, factor: Array, sds: Array) -> None:
        """Squares of the data, and their ratios, must fit in double precision."""
        wrong = ~(sds < 1e70) | ((sds <= 1e-70) & factor.any(axis=0))
        if wrong.any():
            name = (*self.design.names, self.design.target)[wrong.argmax()]
            raise InputError(f"the spread of {name!r} is outside 1e-70 to 1e70; rescale it")

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, *, intercept: bool = True, sample_weight: Any = None, basis: Any = None
    ) -> Self:
        """The data of `Regression(X, y)`."""
        design, rows = design_and_rows(X, y, sample_weight, basis, intercept)
        return cls(design, rows, read_rows(rows), bool(intercept))

    @classmethod
    def from_formula(cls, formula: str, data: Any, sample_weight: Any = None) -> Self:
        """The data of `Regression.from_formula(formula, data)`."""
        from twinbayes.design.sources import from_formula

        design, rows, intercept = from_formula(formula, data, sample_weight)
        return cls(design, rows, read_rows(rows), intercept)

    def extended(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """These rows and more. A formula's data take one table."""
        design, rows = self.design.extended(X, y, sample_weight)
        summary = self.summary.merge(read_rows(rows))
        return replace(self, design=design, rows=JoinedRows(self.rows, rows), summary=summary)

    def with_knots_covering(self) -> Self:
        """After `extended`: the same data, with the knots laid again if the rows outgrew them."""
        if not (self.design.has_knots and isinstance(self.rows, JoinedRows)):
            return self
        from twinbayes.design.ranges import covering

        design, rows = covering(cast("TableDesign", self.design), self.rows)
        if design is self.design:
            return self
        return replace(self, design=design, rows=rows, summary=rows.summarise())

    def with_rows(self, chunk: Chunk) -> Self:
        """The same design on other rows of the design matrix."""
        rows = ArrayRows(*chunk)
        return replace(self, rows=rows, summary=rows.summarise())

    @property
    def has_rows(self) -> bool:
        """False where only the summary was kept of some of the rows."""
        parts = self.rows.parts if isinstance(self.rows, JoinedRows) else (self.rows,)
        return not any(isinstance(part, ForgottenRows) for part in parts)

    @property
    def freedom(self) -> float:
        """The rows, less one for an intercept."""
        return self.summary.rows - self.intercept

    @property
    def origin(self) -> Array:
        """The point [x y] about which the factor is taken: the means, or zero."""
        return self.summary.means * self.intercept

    @property
    def target_size(self) -> float:
        """The root mean square of y, or 1 if y is all zero."""
        variance = self.squares[-1] / self.summary.rows
        return math.sqrt(variance + self.intercept * self.summary.means[-1] ** 2) or 1.0

    @property
    def target_sd(self) -> float:
        """The sd of y, about zero if there is no intercept; its size if y is constant."""
        variance = self.squares[-1] / self.freedom if self.freedom > 0 else 0.0
        return math.sqrt(variance) or self.target_size

    @property
    def residual_floor(self) -> float:
        """The residual sum of squares that rounding alone would leave.

        Exactly noiseless data are given this much; with none, β would have no posterior.
        """
        return self.summary.rows * (32 * EPSILON * self.target_size) ** 2

    @property
    def rounding_level(self) -> float:
        """Below this, a singular value of the columns scaled to unit norm is rounding error."""
        squares = self.squares[:-1]
        offset = self.summary.rows * self.origin[:-1] ** 2
        ratios = np.divide(offset, squares, out=np.zeros_like(squares), where=squares > 0)
        level = 8 * np.sqrt(len(squares) * max(self.factor.shape)) + np.sqrt(ratios.sum())
        return min(EPSILON * float(level), 1e-6)

    def chunks(self) -> Iterator[Chunk]:
        """The rows again. Large arrays and files are not copied, so they may have changed.

        An error follows the last chunk unless the sums of [X y], and its products with y, are
        still those of the summary.
        """
        rows, means, factor = self.summary.rows, self.summary.means, self.summary.factor
        found = np.zeros((2, len(means)))
        for chunk in self.rows.chunks():
            sides = np.stack([np.ones(len(chunk.y)), chunk.y - means[-1:]])
            sides *= 1 if chunk.weights is None else chunk.weights
            found += np.column_stack([sides @ chunk.X, sides @ chunk.y])
            yield chunk
        sds = np.sqrt(np.einsum("ij,ij->j", factor, factor) / rows)
        expected = np.stack([means, factor[:, -1] @ factor / rows])
        slack = [[1e-9], [1e-9 * sds[-1] + 1e-13 * abs(means[-1])]] * (np.abs(means) + sds)
        if not (np.abs(found / rows - expected) <= slack).all():
            raise InputError("the data have changed since this problem was made; make it again")

    @cached_property
    def whole(self) -> Chunk:
        """Every row, in memory."""
        chunks, cells = [], 0
        for chunk in self.chunks():
            cells += chunk.X.size + chunk.y.size
            if cells > MAX_GATHERED_CELLS and not self.rows.in_memory:
                raise InputError(
                    f"this needs every row in memory, and the limit is {MAX_GATHERED_CELLS:,} cells"
                )
            chunks.append(chunk)
        return gather(chunks)

    def coded(self, groups: bool = True) -> NewRows:
        """The training rows, as rows to predict."""
        offset = np.hstack(list(self.rows.offsets())) if self.design.has_offset else 0.0
        return NewRows(self.whole.X, self.whole.groups if groups else (), offset)
