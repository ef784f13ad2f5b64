"""A source of rows that can be read again and again: a frame, a file or a Dask collection."""

import logging
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from twinbayes.common.arrays import whole
from twinbayes.common.errors import InputError
from twinbayes.io.dates import swaps_day_and_month
from twinbayes.io.frames import Names, as_pandas
from twinbayes.io.guessing import Habits, Undecided, guess
from twinbayes.io.spellings import MISSING, Kind, Spelling, dtype_kind

log = logging.getLogger("twinbayes")
_STORED = {kind: Spelling(kind) for kind in Kind}


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file can leave ambiguous. None means: work it out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    #: A workbook's sheet, by name or by number from 1.
    sheet: str | int | None = None
    #: The line of the column names, from 1.
    header_line: int | None = None

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        separator = self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"the separator must be one character, not {separator!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.header_line is not None:
            whole(self.header_line, "header_line")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a known text encoding") from None


class Use(NamedTuple):
    """A column, and the kind that a formula needs of it, if any."""

    name: str
    kind: Kind | None = None
    #: Whether times keep the hour as written, and are not moved to UTC.
    local: bool = False


class Table(ABC):
    """Pieces are frames of cells as stored, whose index names their rows in messages."""

    names: Names
    habits = Habits()
    #: Whether there is just one piece, which is kept in memory.
    in_memory = False
    #: Columns whose missing cells drop a row, even from a formula that does not use them.
    required: tuple[Use, ...] = ()
    #: Columns that a file gives no name, such as saved row numbers. "." leaves them out.
    unnamed: tuple[str, ...] = ()

    @abstractmethod
    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Every row once, in order, with at least these columns. There is at least one piece."""

    @cached_property
    def head(self) -> pd.DataFrame:
        """The first piece, with every column."""
        return next(self.pieces(self.names.all))

    @cached_property
    def dtypes(self) -> dict[str, Any]:
        return dict(zip(self.names.all, self.head.dtypes.tolist(), strict=True))

    @cached_property
    def _said(self) -> dict[str, bool]:
        return {}

    @property
    def row_notes(self) -> tuple[str, ...]:
        """Sentences about rows of a file that were skipped, or that look as if they should be."""
        return tuple(sentence for sentence, of_rows in self._said.items() if of_rows)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "head"}

    def scan[T](
        self,
        names: Sequence[str],
        function: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        """`function` of each piece, merged in a balanced tree as the pieces arrive."""
        stack: list[T] = []
        for count, piece in enumerate(self.pieces(names), 1):
            stack.append(function(piece))
            for _ in range((count & -count).bit_length() - 1):
                stack[-2:] = [merge(*stack[-2:])]
        return reduce(merge, stack)

    def assign(self, name: str, values: Any, what: str) -> "Table":
        """The table with one more column. A file is brought into memory for this."""
        table = FrameTable(pd.concat(self.pieces(self.names.all)))
        table.habits, table.habits_of = self.habits, self.habits_of  # type: ignore[method-assign]
        table._said, table.required, table.unnamed = self._said, self.required, self.unnamed
        return table.assign(name, values, what)

    def requiring(self, uses: Sequence[Use]) -> Self:
        table = copy(self)
        table.required = (*self.required, *uses)
        return table

    def note(self, sentence: str, of_rows: bool = False) -> None:
        """Log a sentence about reading, once. One about rows goes with the result too."""
        if sentence not in self._said:
            self._said[sentence] = of_rows
            log.info("%s", sentence)

    def habits_of(self, name: str) -> Habits:
        return self.habits

    def spellings(
        self, uses: Iterable[Use], like: Mapping[Use, Spelling] | None = None
    ) -> dict[Use, Spelling]:
        """How each of these columns is written. `like` holds their spellings in training."""
        found = {}
        for use in uses:
            known = like.get(use) if like else None
            kind = known.kind if known else use.kind
            found[use] = self.spelling(self.names.find(use.name), kind, known)
        return found

    def spelling(
        self, name: str, kind: Kind | None = None, like: Spelling | None = None
    ) -> Spelling:
        """How a column is written, judged from as few pieces as settle it."""
        stored = dtype_kind(self.dtypes[name])
        if kind is not Kind.TEXT and stored:
            return _STORED[like.kind if like else stored]
        found = Spelling(kind) if kind is Kind.TEXT else self._guess(name, kind, like)
        if found.unit:
            how = "as fractions" if found.unit == "%" else f"without the unit {found.unit!r}"
            self.note(f"Read the numbers in {name!r} {how}.")
        if found.decimal == ",":
            self.note("Read numbers with a decimal comma.")
        if swaps_day_and_month(found.date_format):
            first = "day" if found.date_format.startswith("%d") else "month"
            self.note(f"Read the dates in {name!r} with the {first} first.")
        return replace(found, missing=MISSING) if self.habits.all_text else found

    def _guess(self, name: str, kind: Kind | None, like: Spelling | None) -> Spelling:
        try:
            return guess(self.head[name], self.habits_of(name), kind, like)
        except Undecided as error:
            if self.in_memory:
                raise
            undecided, seen = error, self.head[name].iloc[:0]
        for piece in self.pieces([name]):
            seen = pd.concat([seen, piece[name]]).drop_duplicates()
            try:
                return guess(seen, self.habits_of(name), kind, like)
            except Undecided as error:
                undecided = error
        raise undecided


class FrameTable(Table):
    in_memory = True

    def __init__(self, frame: pd.DataFrame, labelled: bool = False) -> None:
        #: Whether the index is the user's own, and so should agree with that of y.
        self.labelled = labelled
        self.names = Names(frame.columns)
        self.frame = frame.copy(deep=False)
        if frame.columns.inferred_type != "string":
            self.frame.columns = list(self.names.all)

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        yield self.frame

    def assign(self, name: str, values: Any, what: str) -> Table:
        table = copy(self)
        table.frame = with_column(self.frame, name, values, what, self.labelled)
        table.names = Names(table.frame.columns)
        vars(table).pop("dtypes", None)
        return table


def with_column(
    frame: pd.DataFrame, name: str, values: Any, what: str, labelled: bool = True
) -> pd.DataFrame:
    """A frame with a column that the user passed apart from it, as the argument `what`."""
    cells = values if isinstance(values, pd.Series) else as_column(values, what)
    if len(cells) != len(frame):
        raise InputError(f"X has {len(frame)} rows, but {what} has {len(cells)}")
    labelled = labelled and isinstance(values, pd.Series | pd.DataFrame)
    if labelled and not values.index.equals(frame.index):
        raise InputError(
            f"the index of {what} differs from the table's, so their rows may not match. "
            f"Use {what}.loc[X.index] to match by label, or {what}.to_numpy() by position"
        )
    frame = frame.copy(deep=False)
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame[name] = cells.array if isinstance(cells, pd.Series) else cells
    return frame


def as_column(values: Any, what: str) -> Any:
    try:
        cells = np.atleast_1d(values.filled(np.nan) if np.ma.is_masked(values) else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold one number a row: {error}") from None
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} must hold one number a row, not be of shape {cells.shape}")
    return cells.reshape(-1)


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from twinbayes.io.reading import open_table

        return open_table(data)
    if is_dask(data):
        from twinbayes.io.cluster import DaskTable

        return DaskTable(data)
    return FrameTable(as_pandas(data), isinstance(data, pd.DataFrame))


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask")
