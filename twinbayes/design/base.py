"""How users' data become the columns of a regression. This base class serves plain arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from twinbayes.common.arrays import Array, Indices, real_array
from twinbayes.common.errors import InputError
from twinbayes.design.groups import GroupRows, GroupTerm, join_groups
from twinbayes.design.rows import ArrayRows, Rows, as_matrix

#: The version of the format that `Design.to_state` writes.
STATE_VERSION = 1


@dataclass(frozen=True)
class Smooth:
    """The wiggles of one curve. Their weights are independent N(0, sd²), with sd in y's units.

    Attributes:
        name: "s(x)", or with by=g, "s(x):g[a]" for the level a.
        columns: Where the wiggles are among the dense columns.
        inputs: The table's columns that x is made from.
        term: "s(x)", which the levels of a `by` share.
        line: The ordinary term that holds the curve's straight line: "x", or "x:g".
        by: The category that gives each level its own curve, if there is one.
        level: This curve's level of `by`.
    """

    name: str
    columns: slice
    inputs: tuple[str, ...]
    term: str
    line: str
    by: str | None = None
    level: str | None = None


class NewRows(NamedTuple):
    """Rows coded for prediction. Their mean is intercept + X·w + the groups' effects + offset.

    `groups` has an entry for each group term, or is empty to predict for the population.
    """

    X: Array
    groups: tuple[GroupRows, ...] = ()
    offset: Array | float = 0.0

    def take(self, rows: Indices | slice) -> "NewRows":
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return NewRows(self.X[rows], tuple(term.take(rows) for term in self.groups), offset)


def join_new_rows(parts: Sequence[NewRows]) -> NewRows:
    """Several sets of coded rows, one under another."""
    if len(parts) == 1:
        return parts[0]
    offsets = [np.broadcast_to(part.offset, len(part.X)) for part in parts]
    X, groups = np.concatenate([part.X for part in parts]), join_groups([p.groups for p in parts])
    return NewRows(X, groups, np.concatenate(offsets))


@lru_cache(maxsize=8)
def _numbered_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(width))


class Design:
    """The dense columns of a design matrix, never including an intercept, and its group terms.

    The ordinary columns come first, and then the wiggles of each smooth.
    """

    target: str = "y"
    formula: str | None = None
    #: For each ordinary column, a number common to those that share a scale. None: no two do.
    shared_scales: Indices | None = None
    group_terms: tuple[GroupTerm, ...] = ()
    smooths: tuple[Smooth, ...] = ()
    #: Whether a smooth or a basis may have taken its range from the training rows.
    has_knots = False
    #: "log", "log2", "log10", "log1p" or "sqrt", if the response is that function of a value.
    response_transform: str | None = None
    #: False if the response is computed, as log(y) and I(1 / y) are.
    response_is_column = True
    has_offset = False

    def __init__(self, width: int) -> None:
        self.width = width

    @property
    def ordinary_width(self) -> int:
        """How many of the dense columns are not wiggles."""
        return self.smooths[0].columns.start if self.smooths else self.width

    @cached_property
    def names(self) -> tuple[str, ...]:
        return _numbered_names(self.width)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The table's columns that the predictors use. An array's are named x0, x1, ..."""
        return self.names

    @cached_property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """Each ordinary term's columns: one for a number, several for a category or a basis."""
        return {name: (column,) for column, name in enumerate(self.names)}

    @cached_property
    def term_factors(self) -> Mapping[str, tuple[str, ...]]:
        """The names of the factors that each ordinary term multiplies: ("a", "b") for "a:b"."""
        return {name: (name,) for name in self.names}

    def inputs_for(self, groups: bool) -> tuple[str, ...]:
        """The inputs that `code` needs, with the group terms or without them."""
        return self.inputs

    def levels(self, column: str) -> tuple[Any, ...] | None:
        """The levels of an input that is a category, in order; None for a number or a date.

        The tuple is empty for text that is read only inside code, or only in a grouping a:b.
        """
        self._require_input(column)
        return None

    def partners(self, column: str, groups: bool = True) -> tuple[str, ...]:
        """The other inputs that share a term with an input. `groups` counts the group terms."""
        self._require_input(column)
        return ()

    def is_linear_in(self, column: str) -> bool:
        """Whether the formula shows that the fit's slope in an input is the same at any value."""
        self._require_input(column)
        return True

    def _require_input(self, column: str) -> None:
        if column not in self.inputs:
            known = ", ".join(map(repr, self.inputs[:12])) + ", ..." * (len(self.inputs) > 12)
            raise InputError(f"the model uses no column {column!r}; it uses {known or 'none'}")

    def mixing(self, means: Array) -> Array | None:
        """A square, invertible M, given the ordinary columns' means; None is the identity.

        A prior free of units is isotropic on the scaled columns of X·M. M is what frees it from
        the choice of a reference level, and from the origin of a number in an interaction.
        """
        return None

    def code(self, new: Any, groups: bool = True, only: str | None = None) -> NewRows:
        """New rows, coded as the training rows were. An array's cells are not checked here.

        Args:
            new: The rows, in any form that the training rows could take.
            groups: False leaves the group terms out, so their columns are not needed.
            only: Code only the terms that use this input, and leave the others 0. A table then
                needs only that column and its `partners`.
        """
        if isinstance(new, NewRows):
            return new if groups else new._replace(groups=())
        if only is not None:
            self._require_input(only)
            column = self.inputs.index(only)
            cells = (
                real_array(new[only], only) if hasattr(new, "keys") else self.matrix(new)[:, column]
            )
            return NewRows(np.outer(cells, np.arange(self.width) == column))
        values = real_array(new, "X")
        if values.ndim == 0 or (values.ndim == 1 and self.width > 1):
            values = values.reshape(1, -1)
        values = as_matrix(values)
        if values.shape[1] != self.width:
            raise InputError(f"X has {values.shape[1]} columns, but the fit had {self.width}")
        return NewRows(values)

    def matrix(self, new: Any) -> Array:
        """The dense columns of new rows."""
        return self.code(new, groups=False).X

    def frames(self, new: Any, names: Sequence[str]) -> Iterator[Any]:
        """Some columns of new rows, as DataFrames like those of `Rows.frames`."""
        import pandas as pd

        for name in names:
            self._require_input(name)
        yield pd.DataFrame(self.matrix(new), columns=self.inputs)[list(names)]

    def extended(self, new: Any, y: Any = None, sample_weight: Any = None) -> tuple[Self, Rows]:
        """More training rows, and this design with any new levels of its groups appended.

        A formula's design reads y from the table.
        """
        if y is None:
            raise InputError("y is missing: pass the new rows as X and y")
        y = real_array(y, "y")
        return self, ArrayRows(self.matrix(new), y if y.ndim else y[None], sample_weight)

    def to_state(self) -> dict[str, Any]:
        """The design as JSON's values and NumPy arrays, for `design_from_state`."""
        return {"version": STATE_VERSION, "width": self.width}
