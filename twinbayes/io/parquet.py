"""A Parquet file, read by Arrow."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from twinbayes.io.failures import reading
from twinbayes.io.frames import Names, from_arrow, saved_index
from twinbayes.io.options import ReadOptions
from twinbayes.io.progress import progress
from twinbayes.io.table import Table, without_names

#: A file up to this many cells is read whole; a larger one, a piece at a time.
WHOLE_CELLS = 2**22
PIECE_CELLS = 2**20


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.conventions = path, options.conventions
        with pq.ParquetFile(path) as file:
            schema, self.length = file.schema_arrow, file.metadata.num_rows
        made_up = set(without_names(saved_index(schema)))
        self.names = Names(name for name in schema.names if name not in made_up)
        self.index = [name for name in saved_index(schema) if name in self.names]
        self.unnamed = (*self.index, *without_names(self.names.all))
        self.in_memory = self.length * len(schema) <= WHOLE_CELLS

    @cached_property
    def head(self) -> pd.DataFrame:
        return next(self._read(self.names.all))

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        return iter([self.head]) if self.in_memory else self._read(names)

    def _read(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        start, size = 0, max(min(PIECE_CELLS // max(len(names), 1), 2**17), 2**10)
        shown, columns = False if self.in_memory else None, list(names)
        with (
            reading(self.path),
            pq.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file,
            progress(f"Reading {self.path.name}", self.length, " rows", shown) as reached,
        ):
            parts = (
                [file.read(columns)] if self.in_memory else file.iter_batches(size, None, columns)
            )
            for part in parts:
                yield from_arrow(part).set_axis(pd.RangeIndex(start, start := start + len(part)))
                reached(start)
