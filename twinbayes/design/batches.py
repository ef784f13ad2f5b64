"""The columns that a model uses, read from a table a batch of rows at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.io.frames import listed, place
from twinbayes.io.spellings import Kind, Spelling, Values
from twinbayes.io.table import Table, Use


@dataclass(frozen=True)
class RowCount:
    """How many rows were read, how many of them dropped, and the missing cells of each column."""

    rows: int = 0
    dropped: int = 0
    missing: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "RowCount") -> "RowCount":
        return RowCount(
            self.rows + other.rows, self.dropped + other.dropped, self.missing + other.missing
        )

    def columns(self) -> str:
        return listed(f"{name!r} ({count:,})" for name, count in self.missing.most_common())

    def notes(self) -> tuple[str, ...]:
        count = f"{self.dropped:,} of {self.rows:,} rows"
        return (f"Dropped {count} with missing values in {self.columns()}.",) * bool(self.dropped)

    def no_rows(self) -> InputError:
        if not self.rows:
            return InputError("there are no rows to fit")
        if self.dropped < self.rows:
            return InputError("every sample_weight is zero, so there are no rows to fit")
        return InputError(f"no rows are left to fit: each has a missing value, in {self.columns()}")


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of the columns that a model uses, read as numbers, dates or labels."""

    values: Mapping[Use, Values]
    spellings: Mapping[Use, Spelling]
    #: What a message calls each row.
    index: pd.Index
    #: Where the design matrix is just the first columns of `spellings`, all finite: that matrix.
    matrix: Array | None = None
    weights: Array | None = None
    #: Which rows of the piece these are, unless they are all of them.
    positions: Indices | None = None
    tally: RowCount = field(default_factory=RowCount)

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: slice | Indices) -> "Batch":
        values = {use: column[rows] for use, column in self.values.items()}
        matrix, weights = (None if a is None else a[rows] for a in (self.matrix, self.weights))
        return replace(self, values=values, index=self.index[rows], matrix=matrix, weights=weights)

    def detached(
        self, matrix: Array | None = None, places: Mapping[Use, int] | None = None
    ) -> "Batch":
        """A copy that refers to nothing else of its table.

        Args:
            matrix: Its design matrix, which replaces any that it has.
            places: Columns that are in that matrix as they stand, and so need no other copy.
        """
        values: dict[Use, Values] = {}
        for use, column in self.values.items():
            if matrix is not None and places and use in places and isinstance(column, np.ndarray):
                values[use] = matrix[:, places[use]]
            else:
                values[use] = column.copy()
        matrix = None if self.matrix is None else matrix
        return replace(self, values=values, index=pd.RangeIndex(len(self)), matrix=matrix)

    def frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Some columns as a frame. One that is read both as labels and as numbers is numbers."""
        columns: dict[str, Values] = {}
        together = () if self.matrix is None else self.matrix.T
        for number, (use, spelling) in enumerate(self.spellings.items()):
            if use.name not in columns or spelling.kind is not Kind.TEXT:
                values = together[number] if number < len(together) else self.values[use]
                columns[use.name] = values != 0 if spelling.kind is Kind.BOOLEAN else values
        return pd.DataFrame({name: columns[name] for name in names}, pd.RangeIndex(len(self)))

    def require_complete(self) -> "Batch":
        for name, absent in self.missing().items():
            at = place(self.index, absent)
            raise InputError(f"column {name!r} has a missing value (NaN) at {at}")
        return self

    def missing(self) -> dict[str, Any]:
        """The missing cells of each column that has any. An infinite cell is an error."""
        found = {}
        for use, column in self.values.items():
            if not isinstance(column, np.ndarray):
                absent = column.isna()
            elif (finite := np.isfinite(column)).all():
                continue
            elif (infinite := np.isinf(column)).any():
                at = place(self.index, infinite)
                raise InputError(f"column {use.name!r} has an infinite value at {at}")
            else:
                absent = ~finite
            if absent.any():
                found[use.name] = absent
        return found

    def complete(self, weight_column: Use | None = None) -> "Batch":
        """The rows with no missing cell, and whose weight is not 0."""
        missing = self.missing()
        kept = np.ones(len(self), bool)
        for absent in missing.values():
            kept &= ~absent
        cells = Counter({name: int(absent.sum()) for name, absent in missing.items()})
        batch = replace(self, tally=RowCount(len(self), int(len(self) - kept.sum()), cells))
        if weight_column:
            weights = self.values[weight_column]
            if (weights < 0).any():
                raise InputError(f"sample_weight is negative at {place(self.index, weights < 0)}")
            batch, kept = replace(batch, weights=weights), kept & (weights > 0)
        if kept.all():
            return batch
        positions = np.flatnonzero(kept)
        return replace(batch.take(positions), positions=positions)


class BatchReader:
    """Reads the pieces of one table. It is small, and is what travels to a cluster's workers.

    Args:
        uses: The columns to read.
        plain: Further columns, which are the design matrix as they stand if they are numbers.
        like: How each column was spelled in training, and so what kind it must be.
        once: Whether one pass will do, unless a column turns out to be text.
    """

    def __init__(
        self,
        table: Table,
        uses: Iterable[Use],
        plain: Sequence[Use] = (),
        like: Mapping[Use, Spelling] | None = None,
        once: bool = False,
    ) -> None:
        self.others, self.plain = tuple(dict.fromkeys(uses)), tuple(plain)
        self.sources = {use: table.names.find(use.name) for use in (*self.plain, *self.others)}
        self.spellings = table.spellings(self.sources, like, once)
        for use, known in (like or {}).items():
            if known.numbered and use in self.spellings:
                self.spellings[use] = replace(self.spellings[use], numbered=True)
        if not all(self.spellings[use].is_plain for use in self.plain):
            self.plain = ()
        self.names = list(dict.fromkeys(self.sources.values()))

    def only(self, uses: Iterable[Use]) -> "BatchReader":
        """A reader of some of these columns."""
        reader = copy(self)
        reader.sources = {use: self.sources[use] for use in uses}
        reader.others, reader.plain = tuple(reader.sources), ()
        reader.names = list(dict.fromkeys(reader.sources.values()))
        return reader

    def read(self, piece: pd.DataFrame) -> Batch:
        matrix = None
        # pandas takes longer to select a few short columns together than one by one.
        if len(self.plain) > 8 or len(self.plain) * len(piece) > 100_000:
            block = piece[[self.sources[use] for use in self.plain]]
            matrix = finite_matrix(block, block.dtypes.tolist())
        uses = self.sources if matrix is None else self.others
        values = {use: self.spellings[use].read(piece[self.sources[use]]) for use in uses}
        return Batch(values, self.spellings, piece.index, matrix)


def finite_matrix(frame: pd.DataFrame, dtypes: Sequence[Any]) -> Array | None:
    """A frame's cells, with no copy if they are stored together; or None unless all are finite."""
    distinct = set(dtypes)
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in distinct):
        return None
    matrix: Array = frame.to_numpy(np.float32 if distinct == {np.dtype("f4")} else float)
    with np.errstate(all="ignore"):
        finite = np.isfinite((matrix @ np.ones(len(dtypes), matrix.dtype)).sum())
    return matrix if finite else None


class TrainingBatches:
    """The training rows of a table: those that are complete, and have a positive weight."""

    def __init__(self, table: Table, reader: BatchReader, weight_column: Use | None) -> None:
        self.table, self.reader, self.weight_column = table, reader, weight_column
        self._tally: RowCount | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "first"}

    def _read(self) -> Iterator[Batch]:
        for piece in self.table.pieces(self.reader.names):
            yield self.reader.read(piece).complete(self.weight_column)

    def __iter__(self) -> Iterator[Batch]:
        return iter([self.first]) if self.table.in_memory else filter(len, self._read())

    @cached_property
    def first(self) -> Batch:
        """The first batch that is not empty."""
        tally = RowCount()
        for batch in self._read():
            if len(batch):
                return batch
            tally = tally.merge(batch.tally)
        raise tally.no_rows()

    def scan[T](
        self,
        function: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        uses: Iterable[Use] | None = None,
    ) -> tuple[T, RowCount]:
        """`function` of each batch that is not empty, merged; and the count of rows.

        If it needs only some `uses`, a later pass reads just those and the columns that drop rows.
        """
        if self.table.in_memory:
            return function(self.first), self.first.tally
        reader = self.reader
        if uses is not None and self._tally:
            dropping = [use for use in reader.sources if use.name in self._tally.missing]
            reader = reader.only([*uses, *dropping, *filter(None, [self.weight_column])])
        apply = partial(_apply, reader, self.weight_column, function)
        result, tally = self.table.scan(reader.names, apply, partial(_merge, merge))
        self._tally = tally
        if result is None:
            raise tally.no_rows()
        return result, tally


def _apply[T](
    reader: BatchReader,
    weight_column: Use | None,
    function: Callable[[Batch], T],
    piece: pd.DataFrame,
) -> tuple[T | None, RowCount]:
    batch = reader.read(piece).complete(weight_column)
    return function(batch) if len(batch) else None, batch.tally


def _merge(
    merge: Callable[..., Any], a: tuple[Any, RowCount], b: tuple[Any, RowCount]
) -> tuple[Any, RowCount]:
    result = b[0] if a[0] is None else a[0] if b[0] is None else merge(a[0], b[0])
    return result, a[1].merge(b[1])
