"""A source of rows that can be read again and again: a frame, a file or a Dask collection."""

import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from twinbayes.common.threads import map_and_merge
from twinbayes.io.columns import Use, find_spellings
from twinbayes.io.frames import Names, as_pandas, saved_index, with_column
from twinbayes.io.guessing import Conventions
from twinbayes.io.spellings import Kind, Spelling

__all__ = ["FrameTable", "Table", "Use", "as_table", "is_dask", "log"]
log = logging.getLogger("twinbayes")


class Table(ABC):
    """Pieces are frames of cells as stored, whose index names their rows in messages."""

    names: Names
    conventions = Conventions()
    #: Whether there is just one piece, which is kept in memory.
    in_memory = False
    #: Columns whose missing cells drop a row, even from a formula that does not use them.
    required: tuple[Use, ...] = ()
    #: Columns that only label the rows, such as a saved index. "." leaves them out.
    unnamed: tuple[str, ...] = ()

    @abstractmethod
    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Every row once, in order, with at least these columns. There is at least one piece."""

    def as_written(self) -> Iterator[pd.DataFrame]:
        """The same pieces with every column, and with words such as NA left as they are."""
        return self.pieces(self.names.all)

    def whole(self) -> pd.DataFrame:
        """Every row and column, in memory."""
        return pd.concat(self.pieces(self.names.all))

    @cached_property
    def head(self) -> pd.DataFrame:
        """The first piece, with every column."""
        return next(self.pieces(self.names.all))

    @cached_property
    def dtypes(self) -> dict[str, Any]:
        return dict(zip(self.names.all, self.head.dtypes.tolist(), strict=True))

    @cached_property
    def _notes(self) -> dict[str, bool]:
        return {}

    @property
    def row_notes(self) -> tuple[str, ...]:
        """Sentences about rows that were skipped or changed, or that look as if they should be."""
        return tuple(sentence for sentence, of_rows in self._notes.items() if of_rows)

    def note(self, sentence: str, of_rows: bool = False) -> None:
        """Log a sentence about reading, once. One about rows goes with the result too."""
        if sentence not in self._notes:
            self._notes[sentence] = of_rows
            log.info("%s", sentence)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "head"}

    def scan[T](
        self,
        names: Sequence[str],
        function: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        """`function` of each piece, merged. It may be called on several threads at once."""
        return map_and_merge(function, self.pieces(names), merge)

    def assign(self, name: str, values: Any, what: str) -> "Table":
        """The table with one more column. A file is brought into memory for this."""
        return self.holding(self.whole()).assign(name, values, what)

    def holding(self, frame: pd.DataFrame) -> "FrameTable":
        """A table of these cells, with the conventions and the notes of this one."""
        table = FrameTable(frame)
        table.conventions, table._notes = self.conventions, self._notes
        table.required, table.unnamed = self.required, self.unnamed
        return table

    def requiring(self, uses: Sequence[Use]) -> Self:
        table = copy(self)
        table.required = (*self.required, *uses)
        return table

    def expect(self, numbers: Mapping[str, str], others: Sequence[str], once: bool) -> None:  # noqa: B027
        """Be told the columns that will be read, with the numbers' decimal marks, and how often."""

    def spellings(
        self, uses: Iterable[Use], like: Mapping[Use, Spelling] | None = None, once: bool = False
    ) -> dict[Use, Spelling]:
        """How each of these columns is written.

        Args:
            like: Their spellings in training.
            once: Whether the caller will make only one pass, so that no piece need be kept.
        """
        return find_spellings(self, uses, like or {}, once)

    def spelling(
        self, name: str, kind: Kind | None = None, like: Spelling | None = None
    ) -> Spelling:
        use = Use(name, kind, bool(like and like.local))
        return self.spellings([use], {use: like} if like else None)[use]


class FrameTable(Table):
    in_memory = True

    def __init__(self, frame: pd.DataFrame, labelled: bool = False) -> None:
        #: Whether the index is the user's own, and so should agree with that of y.
        self.labelled = labelled
        self.names = Names(frame.columns)
        self.unnamed = without_names(self.names.all)
        self.frame = frame.copy(deep=False)
        if frame.columns.inferred_type != "string":
            self.frame.columns = list(self.names.all)

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        yield self.frame

    def assign(self, name: str, values: Any, what: str) -> Table:
        table = copy(self)
        table.frame = with_column(self.frame, name, values, what, self.labelled)
        table.names = Names(table.frame.columns)
        for cached in ("head", "dtypes"):
            vars(table).pop(cached, None)
        return table


def without_names(names: Iterable[str]) -> tuple[str, ...]:
    """The names that pandas and Dask make up for a column or an index that has none."""
    return tuple(filter(re.compile(r"Unnamed: \d+$|__index_level_|__null_dask_index").match, names))


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from twinbayes.io.reading import open_table

        return open_table(data)
    if is_dask(data):
        from twinbayes.io.cluster import DaskTable

        return DaskTable(data)
    table = FrameTable(as_pandas(data), isinstance(data, pd.DataFrame))
    if isinstance(data, pa.Table):
        table.unnamed += saved_index(data.schema)
    return table


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask")
