"""How users' data become the columns of a regression. This base class serves plain arrays."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from twinbayes.common.arrays import Array, Indices, real_array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import ArrayRows, Rows, as_matrix


class Design:
    """The columns of a design matrix, never including an intercept."""

    target: str = "y"
    formula: str | None = None
    #: For each column, a number shared by the columns that share a scale. None: no two do.
    groups: Indices | None = None

    def __init__(self, width: int) -> None:
        self.width = width

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f"x{column}" for column in range(self.width))

    @cached_property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """The columns of each term: one for a number, several for a category or a basis."""
        return {name: (column,) for column, name in enumerate(self.names)}

    def mixing(self, means: Array) -> Array | None:
        """A square, invertible M, given the columns' means; None stands for the identity.

        A prior free of units is isotropic on the scaled columns of X·M. M is what frees it from
        the choice of a reference level, and from the origin of a number in an interaction.
        """
        return None

    def matrix(self, new: Any) -> Array:
        """The design matrix of new rows, with one row for each. Cells are not checked here."""
        values = real_array(new, "X")
        if values.ndim == 0 or (values.ndim == 1 and self.width > 1):
            values = values.reshape(1, -1)
        values = as_matrix(values)
        if values.shape[1] != self.width:
            raise InputError(f"X has {values.shape[1]} columns, but the fit had {self.width}")
        return values

    def rows(self, new: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        """More training rows. A formula's design reads y from the table."""
        if y is None:
            raise InputError("y is missing: pass the new rows as X and y")
        y = real_array(y, "y")
        return ArrayRows(self.matrix(new), y if y.ndim else y[None], sample_weight)
