"""The values in a formula: a column, code such as log(x), or a basis of another value.

Only what the user typed is compiled. Columns reach it as variables, whatever their names.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.bases import Basis
from twinbayes.design.bases.ranks import Brackets
from twinbayes.design.batches import Batch
from twinbayes.io.dates import in_days
from twinbayes.io.frames import place
from twinbayes.io.spellings import Kind, Spelling, Values, stored_kind
from twinbayes.io.table import Use

_BORROWED = "np log log2 log10 exp exp2 I contr Treatment Sum Helmert Diff Poly"
_NUMPY = "sqrt abs round log1p expm1 sin cos tan tanh floor ceil sign minimum maximum where"
#: What code in a formula can call, besides the bases and `C`.
FUNCTIONS: dict[str, Any] = (
    {name: TRANSFORMS[name] for name in _BORROWED.split()}
    | {name: getattr(np, name) for name in _NUMPY.split()}
    | {builtin.__name__: builtin for builtin in (int, float, str, bool, range, list)}
)
compiled = lru_cache(maxsize=256)(lambda source: compile(source, "<formula>", "eval"))


class Expression(ABC):
    #: As the formula writes it.
    name: str
    parts: tuple["Expression", ...] = ()

    @abstractmethod
    def evaluate(self, batch: Batch) -> Values: ...

    def walk(self) -> Iterator["Expression"]:
        """The parts, from the inside out, and then this."""
        for part in self.parts:
            yield from part.walk()
        yield self

    def uses(self) -> list[Use]:
        return [part.use for part in self.walk() if isinstance(part, Column)]

    def numbers(self, batch: Batch) -> Array:
        values = self.evaluate(batch)
        if isinstance(values, pd.Categorical):
            raise InputError(f"{self.name} must be numbers, but it is text such as {values[0]!r}")
        return in_days(values) if isinstance(values, pd.DatetimeIndex) else np.asarray(values)

    def _require_finite(self, batch: Batch, finite: Any) -> None:
        if not finite.all():
            row = np.argmin(finite)
            cells = (f"{use.name} = {batch.values[use][row]}" for use in dict.fromkeys(self.uses()))
            raise InputError(
                f"{self.name} is not a finite number at {place(batch.index, ~finite)}, "
                f"where {', '.join(cells)}"
            )


class Column(Expression):
    #: Known once the table has been seen.
    spelling: Spelling

    def __init__(self, name: str, use: Use) -> None:
        self.name, self.use = name, use

    def evaluate(self, batch: Batch) -> Values:
        return batch.values[self.use]

    def uses(self) -> list[Use]:
        return [self.use]


class Code(Expression):
    def __init__(self, name: str, source: str, variables: Mapping[str, Expression]) -> None:
        self.name, self.source, self.variables = name, source, variables
        self.parts = tuple(variables.values())

    def cells(self, batch: Batch) -> pd.Series:
        scope = {alias: _series(part, batch) for alias, part in self.variables.items()}
        result = run(self.source, self.name, scope)
        if np.shape(result) != (len(batch),):
            raise InputError(f"{self.name} must give one value for each row")
        return pd.Series(result, name=self.name, copy=False)

    def evaluate(self, batch: Batch) -> Values:
        cells = self.cells(batch)
        kind = Kind.TEXT if cells.dtype == "category" else stored_kind(cells)
        values = Spelling(kind, missing=frozenset()).read(cells)
        numeric = isinstance(values, np.ndarray)
        self._require_finite(batch, np.isfinite(values) if numeric else ~values.isna())
        return values

    def require_rowwise(self, batch: Batch) -> None:
        """Code that looks at other rows would mean something else for each table predicted."""
        values = self.evaluate(batch)
        text = isinstance(values, pd.Categorical)
        keys = values.codes if text else self.numbers(batch)
        for row in {0, int(keys.argmin()), int(keys.argmax()), len(batch) - 1}:
            alone = batch.take(slice(row, row + 1))
            try:
                if text:
                    same = self.evaluate(alone)[0] == values[row]
                else:
                    same = abs(self.numbers(alone)[0] - keys[row]) <= 1e-12 * np.abs(keys).max()
            except InputError:
                same = False
            if not same:
                raise InputError(
                    f"{self.name} depends on other rows, so it would change at prediction. Use "
                    "center(x) or scale(x), which remember the training rows, or add it as a column"
                )


def run(source: str, name: str, scope: dict[str, Any]) -> Any:
    code: CodeType = compiled(source)
    try:
        with np.errstate(all="ignore"):
            return eval(code, FUNCTIONS | scope)
    except Exception as error:
        raise InputError(f"cannot work out {name}: {error}") from None


def _series(part: Expression, batch: Batch) -> pd.Series:
    values = part.evaluate(batch)
    if isinstance(part, Column) and part.spelling.kind is Kind.TEXT:
        cells = pd.Series(np.asarray(values))
        return pd.to_numeric(cells, "coerce") if part.spelling.numbered else cells
    if isinstance(part, Column) and part.spelling.kind is Kind.BOOLEAN:
        return pd.Series(values != 0)
    if values.ndim > 1:
        raise InputError(f"{part.name} has several columns, so it must be a term of its own")
    return pd.Series(values, copy=False)


class Expansion(Expression):
    """A basis of another value. It has a state once it has learnt from the training rows."""

    state: Any = None

    def __init__(self, name: str, basis: Basis, argument: Expression) -> None:
        self.name, self.basis, self.argument, self.parts = name, basis, argument, (argument,)
        self.labels = self._named(basis.labels)

    @property
    def learnt(self) -> bool:
        return self.state is not None and not isinstance(self.state, Brackets)

    def observe(self, batch: Batch) -> Any:
        values = self.argument.numbers(batch)
        if values.ndim > 1:
            raise InputError(f"{self.name} needs one number a row, not several columns")
        return self.basis.observe(values, batch.weights, self.state)

    def learn(self, spread: Any) -> None:
        self.state = self._named(self.basis.learn, spread)

    def evaluate(self, batch: Batch) -> Values:
        with np.errstate(all="ignore"):
            values = self._named(self.basis.expand, self.argument.numbers(batch), self.state)
            if not np.isfinite(values.sum()):
                self._require_finite(batch, np.isfinite(values).all(axis=1))
        return values[:, 0] if self.labels == [""] else values

    def _named(self, step: Any, *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except (TypeError, ValueError) as error:
            raise InputError(f"in {self.name}, {error}") from None
