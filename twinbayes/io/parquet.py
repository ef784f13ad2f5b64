"""A Parquet file, read by Arrow."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from twinbayes.common.errors import InputError
from twinbayes.io.frames import Names, from_arrow
from twinbayes.io.guessing import Habits
from twinbayes.io.progress import progress
from twinbayes.io.table import ReadOptions, Table

#: A file up to this many cells is read whole; a larger one, a piece at a time.
WHOLE_CELLS = 2**22
PIECE_CELLS = 2**20


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.habits = Habits(decimal=options.decimal, day_first=options.day_first)
        with pq.ParquetFile(path) as file:
            names, self.length = file.schema_arrow.names, file.metadata.num_rows
        self.names = Names(name for name in names if not name.startswith("__index_level_"))
        self.in_memory = self.length * len(names) <= WHOLE_CELLS

    @cached_property
    def head(self) -> pd.DataFrame:
        return next(self._read(self.names.all))

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        return iter([self.head]) if self.in_memory else self._read(names)

    def _read(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        start, size = 0, max(min(PIECE_CELLS // max(len(names), 1), 2**17), 2**10)
        try:
            with (
                pq.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file,
                progress(
                    self.path.name, self.length, " rows", not self.in_memory and None
                ) as reached,
            ):
                columns = list(names)
                parts = (
                    [file.read(columns)]
                    if self.in_memory
                    else file.iter_batches(size, None, columns)
                )
                for part in parts:
                    frame = from_arrow(part)
                    yield frame.set_axis(pd.RangeIndex(start, start := start + part.num_rows))
                    reached(start)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"cannot read {self.path.name}: {error}") from None
