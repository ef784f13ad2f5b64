"""The values in a formula: a column, code such as log(x), or a basis of another value.

Only what the user typed is parsed. Columns reach code as variables, whatever their names.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.bases import Basis, Polynomial
from twinbayes.design.bases.ranks import Brackets
from twinbayes.design.batches import Batch
from twinbayes.design.terms.interpreter import checked_tree, is_elementwise, other_rows_error, run
from twinbayes.io.dates import in_days
from twinbayes.io.frames import place
from twinbayes.io.labels import as_labels
from twinbayes.io.spellings import Kind, Spelling, Values, stored_kind
from twinbayes.io.table import Use

#: The labels of a value that is a single column.
SINGLE = ("",)


class Expression(ABC):
    #: As the formula writes it.
    name: str
    parts: tuple["Expression", ...] = ()
    #: A label for each of its columns.
    labels: Sequence[str] = SINGLE

    @abstractmethod
    def evaluate(self, batch: Batch) -> Values:
        """One value a row, or rows by columns."""

    def walk(self) -> Iterator["Expression"]:
        """The parts, from the inside out, and then this."""
        for part in self.parts:
            yield from part.walk()
        yield self

    def uses(self) -> list[Use]:
        """The columns of the table that it reads."""
        return [use for part in self.parts for use in part.uses()]

    def numbers(self, batch: Batch) -> Array:
        values = self.evaluate(batch)
        if isinstance(values, pd.Categorical):
            raise InputError(f"{self.name} must be numbers, but it is text such as {values[0]!r}")
        return in_days(values) if isinstance(values, pd.DatetimeIndex) else np.asarray(values)

    def vector(self, batch: Batch) -> Array:
        """One number a row."""
        if (values := self.numbers(batch)).ndim > 1:
            raise InputError(f"{self.name} must be one number for each row, not several columns")
        return values

    def categories(self, batch: Batch) -> pd.Categorical:
        values = self.evaluate(batch)
        if not isinstance(values, pd.Categorical):
            raise InputError(f"{self.name} cannot be a category")
        return values

    def _require_finite(self, batch: Batch, values: Values) -> None:
        finite = np.isfinite(values) if isinstance(values, np.ndarray) else ~values.isna()
        if not finite.all():
            wrong = ~finite.reshape(len(batch), -1).all(axis=1)
            row = np.argmax(wrong)
            cells = (f"{use.name} = {batch.values[use][row]}" for use in dict.fromkeys(self.uses()))
            raise InputError(
                f"{self.name} is not a finite number at {place(batch.index, wrong)}, "
                f"where {', '.join(cells)}"
            )


class Column(Expression):
    def __init__(self, name: str, use: Use) -> None:
        self.name, self.use = name, use

    def evaluate(self, batch: Batch) -> Values:
        return batch.values[self.use]

    def uses(self) -> list[Use]:
        return [self.use]


class Code(Expression):
    """Python source in which each name in `variables` stands for another value."""

    def __init__(self, name: str, source: str, variables: Mapping[str, Expression]) -> None:
        self.name, self.source, self.variables = name, source, variables
        self.parts = tuple(variables.values())
        self._elementwise = is_elementwise(checked_tree(source, tuple(variables), name))

    def _cells(self, batch: Batch) -> Any:
        scope = {alias: _variable(part, batch) for alias, part in self.variables.items()}
        result = run(self.source, self.name, scope)
        several = any(variable.ndim > 1 for variable in scope.values())
        shape = getattr(result, "shape", ())
        if shape[:1] != (len(batch),) or len(shape) > 1 + several or 0 in shape:
            raise InputError(f"{self.name} must give one value for each row")
        if len(shape) == 1:
            return pd.Series(result, name=self.name, copy=False)
        if (result := np.asarray(result)).dtype.kind not in "fiub":
            raise InputError(f"{self.name} has several columns, so it must give numbers")
        return result.astype(float)

    def evaluate(self, batch: Batch) -> Values:
        return self._read(self._cells(batch), batch)

    def _read(self, cells: Any, batch: Batch) -> Values:
        values = cells
        if cells.ndim == 1:
            kind = Kind.TEXT if cells.dtype == "category" else stored_kind(cells)
            values = Spelling(kind, missing=frozenset()).read(cells)
        self._require_finite(batch, values)
        return values

    def categories(self, batch: Batch) -> pd.Categorical:
        values = self._read(cells := self._cells(batch), batch)
        if values.ndim > 1:
            raise InputError(f"{self.name} has several columns, so it cannot be a category")
        return values if isinstance(values, pd.Categorical) else as_labels(cells, frozenset())

    def inspect(self, batch: Batch) -> bool:
        """Count the columns and refuse code that looks at other rows. True if it gives text."""
        values = self.evaluate(batch)
        text = isinstance(values, pd.Categorical)
        if values.ndim > 1:
            self.labels = [str(column) for column in range(values.shape[1])]
        if not self._elementwise:
            keys = values.codes if text else self.numbers(batch)
            first = keys.reshape(len(batch), -1)[:, 0]
            for row in {0, int(first.argmin()), int(first.argmax()), len(batch) - 1}:
                if not self._same_alone(batch, row, values if text else keys):
                    raise other_rows_error(self.name)
        return text

    def _same_alone(self, batch: Batch, row: int, values: Values) -> bool:
        alone = batch.take(slice(row, row + 1))
        try:
            if isinstance(values, pd.Categorical):
                return bool(self.categories(alone)[0] == values[row])
            found = self.numbers(alone)[0]
        except InputError:
            return False
        if found.shape != values[row].shape:
            return False
        return bool(np.abs(found - values[row]).max() <= 1e-12 * np.abs(values).max())


def _variable(part: Expression, batch: Batch) -> Any:
    """A value as code sees it. It is a copy, since a function may write into its argument."""
    if not isinstance(part, Column):
        values = part.evaluate(batch)
        return values if values.ndim > 1 else pd.Series(values)
    values, spelling = batch.values[part.use], batch.spellings[part.use]
    if spelling.kind is Kind.TEXT:
        cells = pd.Series(np.asarray(values))
        return pd.to_numeric(cells, "coerce") if spelling.numbered else cells
    return pd.Series(values != 0 if spelling.kind is Kind.BOOLEAN else values, copy=True)


class Expansion(Expression):
    """A basis of each column of another value. It has `states` once it has seen the rows."""

    def __init__(self, name: str, basis: Basis, argument: Expression) -> None:
        self.name, self.basis, self.argument, self.parts = name, basis, argument, (argument,)
        self.states: list[Any] = []
        self._explained(basis.labels)

    @property
    def learnt(self) -> bool:
        return bool(self.states) and not any(isinstance(s, Brackets) for s in self.states)

    @property
    def sums_to_one(self) -> bool:
        return self.basis.sums_to_one and len(self.states) == 1

    def _columns(self, batch: Batch) -> Array:
        return self.argument.numbers(batch).reshape(len(batch), -1).T

    def observe(self, batch: Batch) -> list[Any]:
        columns = self._columns(batch)
        states = self.states or [None] * len(columns)
        return [
            self._explained(self.basis.observe, x, batch.weights, state)
            for x, state in zip(columns, states, strict=True)
        ]

    def learn(self, observed: list[Any]) -> None:
        self.adopt([self._explained(self.basis.learn, spread) for spread in observed])

    def forget(self) -> None:
        self.states = []

    def adopt(self, states: list[Any]) -> None:
        """Take the state of each column's basis, and label the functions."""
        self.states, inner = states, self.argument.labels
        if len(inner) > 1 and isinstance(getattr(self.argument, "basis", None), Polynomial):
            inner = [str(column) for column in range(len(inner))]  # As formulaic numbers them.
        inner, outer = inner if len(inner) > 1 else SINGLE, self.basis.labels()
        self.labels = [".".join(filter(None, (a, b))) for a in inner for b in outer]

    def evaluate(self, batch: Batch) -> Values:
        with np.errstate(all="ignore"):
            parts = [
                self._explained(self.basis.expand, x, state)
                for x, state in zip(self._columns(batch), self.states, strict=True)
            ]
            values = parts[0] if len(parts) == 1 else np.hstack(parts)
            if not np.isfinite(values.sum()):
                self._require_finite(batch, values)
        return values[:, 0] if self.labels == [""] else values

    def _explained(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """A step of the basis, whose errors then name the term."""
        try:
            return step(*arguments)
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            raise InputError(f"in {self.name}, {error}") from None
