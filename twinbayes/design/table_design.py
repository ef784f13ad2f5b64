"""The design of a regression on a table, and the rows that it codes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, real_array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design, NewRows
from twinbayes.design.batches import Batch, Batches, Reader
from twinbayes.design.blocks import build, lay_out
from twinbayes.design.expressions import Column
from twinbayes.design.factors import Factor
from twinbayes.design.formulas import Terms
from twinbayes.design.mixing import Mixer
from twinbayes.design.one_pass import summarise
from twinbayes.design.rows import ArrayRows, Chunk, Rows, as_matrix, as_weights, require_size
from twinbayes.design.summary import Summary
from twinbayes.design.survey import find_centres, level_notes, survey
from twinbayes.io.frames import listed, place, unused
from twinbayes.io.spellings import Kind, Spelling
from twinbayes.io.table import FrameTable, Table, Use, as_table, is_dask

#: A design matrix is kept whole up to the first size; past it, it is made in chunks of the second.
KEPT_CELLS = 2**24
CHUNK_CELLS = 2**21
#: The most cells in the summary of a design matrix that has more columns than its table.
MAX_SUMMARY_CELLS = 200_000_000


class TableDesign(Design):
    """Terms with their levels and the state of their bases. It holds none of the rows."""

    #: Whether it was fitted on an array, whose columns have no names to match.
    by_position = False
    #: The column that gave the training rows' weights, if one did.
    weight_column: str | None = None

    def __init__(self, terms: Terms, formula: str | None, target: str) -> None:
        self.response, self._terms, self.intercept = terms
        self.formula, self.target = formula, target
        self.factors = list(dict.fromkeys(factor for term in self._terms for factor in term))
        self.uses = list(dict.fromkeys(u for f in self.factors for u in f.expression.uses()))
        #: The table's columns that the predictors use.
        self.inputs = tuple(dict.fromkeys(use.name for use in self.uses))
        self.spellings: Mapping[Use, Spelling] = {}
        #: Whether each column of the design matrix is just a column of the table.
        self._plain = all(
            len(term) == 1 and isinstance(term[0].expression, Column) and not term[0].insisted
            for term in self._terms
        )

    def learn(self, table: Table, sample_weight: Any) -> Rows:
        """Settle the columns from the training table, and give its rows."""
        if isinstance(sample_weight, str):
            self.weight_column = table.names.find(sample_weight)
        batches = self._batches(table, sample_weight)
        self.spellings = batches.reader.spellings
        self._plain = self._plain and self._numeric
        survey([self.response] if self._plain else [self.response, *self.factors], batches)
        if self.response.levels is not None or self.response.size(False) != 1:
            raise InputError(f"the response {self.target} must be one number for each row")
        self.blocks = lay_out(self._terms, self.intercept)
        self._sizes = [block.size for block in self.blocks]
        self.width = sum(self._sizes)
        self._require_size(len(batches.first) if table.in_memory else 1)
        self.mixer = None if self._plain else Mixer(self.blocks, self.intercept)
        if self.mixer:
            find_centres(self.mixer.orphans(), batches)
        if max(self._sizes, default=0) > 1:
            self.groups = np.repeat(np.arange(len(self._sizes)), self._sizes)
        rows = self._rows(batches)
        rows.notes += tuple(note for f in self.factors if f.levels for note in level_notes(f))
        return rows

    @property
    def _numeric(self) -> bool:
        return all(self.spellings[use].kind in (Kind.NUMBER, Kind.BOOLEAN) for use in self.uses)

    def _require_size(self, rows: int) -> None:
        require_size(rows, self.width)
        cells = min(rows, self.width) * self.width
        if cells > MAX_SUMMARY_CELLS and self.width > len(self.inputs):
            raise InputError(
                f"{rows:,} rows by {self.width:,} columns is past the size limit of "
                f"{MAX_SUMMARY_CELLS:,} cells for a table with more columns than rows"
            )

    @cached_property
    def names(self) -> tuple[str, ...]:
        if self._plain:
            return tuple(factor.name for factor in self.factors)
        names: dict[str, None] = {}
        for block in self.blocks:
            for name in block.names():
                names[unused(name, names)] = None
        return tuple(names)

    @cached_property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        terms: dict[str, tuple[int, ...]] = {}
        start = 0
        for block, size in zip(self.blocks, self._sizes, strict=True):
            terms[block.term] = (*terms.get(block.term, ()), *range(start, start + size))
            start += size
        return {term: columns for term, columns in terms.items() if columns}

    def mixing(self, means: Array) -> Array | None:
        return self.mixer.matrix(means) if self.mixer else None

    def reader(self, table: Table, *more: Use) -> Reader:
        """What reads the predictors of a table, as the kinds that they were in training."""
        if self._plain:
            return Reader(table, more, self.uses, self.spellings)
        return Reader(table, [*self.uses, *more], (), self.spellings)

    def coded(self, batch: Batch) -> Array:
        if not len(batch):
            return np.empty((0, self.width))
        return build(self.blocks, self.width, batch) if batch.matrix is None else batch.matrix

    def code(self, new: Any, groups: bool = True) -> NewRows:
        if isinstance(new, NewRows):
            return super().code(new, groups)
        if isinstance(new, Batch):
            return NewRows(self.coded(new))
        table = self._table(new)
        reader, parts = self.reader(table), []
        for batch in map(reader.read, table.pieces(reader.names)):
            for name, absent in batch.missing().items():
                at = place(batch.index, absent)
                raise InputError(f"column {name!r} has a missing value (NaN) at {at}")
            parts.append(self.coded(batch))
        return NewRows(parts[0] if len(parts) == 1 else np.concatenate(parts))

    def rows(self, new: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        table = self._table(new)
        if self.formula is None:
            table = with_target(table, self.response, y)
        elif y is not None:
            raise InputError(f"a formula reads {self.target} from the table; do not pass y")
        if sample_weight is None and self.weight_column and table.names.like(self.weight_column):
            sample_weight = self.weight_column
        return self._rows(self._batches(table, sample_weight))

    def _table(self, new: Any) -> Table:
        if isinstance(new, pd.Series) and set(self.inputs) <= set(map(str, new.index)):
            new = new.to_frame().T
        if is_dask(new) and not hasattr(new, "columns"):
            from twinbayes.io.cluster import DaskTable

            return DaskTable(new, self.inputs)
        named = isinstance(new, str | Mapping | Table) or hasattr(new, "__fspath__")
        records = isinstance(new, list) and new and isinstance(new[0], Mapping)
        columns = hasattr(new, "collect_schema") or hasattr(new, "columns")
        if named or records or (columns and not self.by_position):
            return as_table(new)
        return FrameTable(self._named(new))

    def _named(self, new: Any) -> pd.DataFrame:
        """An array as a table, where the order of its columns is beyond doubt."""
        count, numeric = len(self.inputs), self._numeric
        if count > 1 and not (numeric and (self._plain or self.formula is None)):
            raise InputError(
                f"new rows must be a table with the columns {listed(map(repr, self.inputs))}"
            )
        values = real_array(new, "X") if numeric else np.asarray(new)
        values = values.reshape(-1, 1) if values.ndim < 2 and count == 1 else values
        values = values if values.ndim == 2 else as_matrix(np.atleast_2d(values))
        if values.shape[1] != count:
            raise InputError(f"X has {values.shape[1]} columns, but the fit had {count}")
        return pd.DataFrame(values, columns=self.inputs, copy=False)

    def _batches(self, table: Table, sample_weight: Any) -> Batches:
        counts = None
        if sample_weight is not None:
            name = sample_weight
            if not isinstance(sample_weight, str):
                name = unused("sample_weight", {*table.names.all, *self.inputs})
                table = table.assign(name, _weights(sample_weight, table), "sample_weight")
            counts = Use(name, Kind.NUMBER)
        more = [*self.response.expression.uses(), *table.required, *filter(None, [counts])]
        return Batches(table, self.reader(table, *more), counts)

    def _rows(self, batches: Batches) -> Rows:
        rows: Rows
        first = batches.first if batches.table.in_memory else None
        if first and (first.matrix is not None or len(first) * self.width <= KEPT_CELLS):
            self._require_size(len(first))
            rows = ArrayRows(*self._chunk(first)[:3])
            tally = first.tally
        else:
            summary, tally = batches.scan(self._summarise, self._merge)
            rows = StreamedRows(self, batches, summary)
        rows.dropped, rows.notes = tally.dropped, batches.table.row_notes + tally.notes()
        rows.positions = first.positions if first else None
        return rows

    def _chunk(self, batch: Batch) -> Chunk:
        return Chunk(self.coded(batch), self.response.columns(batch, False)[0], batch.weights)

    def chunks(self, batch: Batch) -> Iterator[Chunk]:
        self._require_size(len(batch))
        step = max(CHUNK_CELLS // max(self.width, 1), 2 * self.width)
        for start in range(0, len(batch), step):
            yield self._chunk(batch.take(slice(start, start + step)))

    def _summarise(self, batch: Batch) -> Summary:
        return reduce(self._merge, (summarise(*chunk[:3]) for chunk in self.chunks(batch)))

    def _merge(self, first: Summary, second: Summary) -> Summary:
        self._require_size(len(first.factor) + len(second.factor) or 1)
        return first.merge(second)


class StreamedRows(Rows):
    """Rows that are coded again each time they are read."""

    def __init__(self, design: TableDesign, batches: Batches, summary: Summary) -> None:
        self.design, self.batches, self.summary = design, batches, summary

    def chunks(self) -> Iterator[Chunk]:
        for batch in self.batches:
            yield from self.design.chunks(batch)

    def summarise(self) -> Summary:
        return self.summary


def with_target(table: Table, response: Factor, y: Any) -> Table:
    if y is None:
        raise InputError("y is missing: pass the rows as X and y")
    return table.assign(response.expression.uses()[0].name, y, "y")


def _weights(sample_weight: Any, table: Table) -> Any:
    """Weights as given, once checked. A missing one is a mistake, not a row to drop."""
    if is_dask(sample_weight):
        return sample_weight
    shape: Sequence[int] = np.shape(sample_weight)
    if not shape and not table.in_memory:
        raise InputError("for a large table, sample_weight must be a column's name or one per row")
    checked = as_weights(sample_weight, shape[0] if shape else len(table.head))
    return sample_weight if isinstance(sample_weight, pd.Series) else checked
