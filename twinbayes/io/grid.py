"""A table saved as a grid of text, in which not every row is data."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.arrays import Indices
from twinbayes.common.errors import InputError
from twinbayes.io.footers import SUBTOTAL, TOTAL, find_footer
from twinbayes.io.frames import LINE, Names
from twinbayes.io.headers import Row, find_header
from twinbayes.io.options import ReadOptions
from twinbayes.io.table import Table, without_names

_BLANK = " \t\r\n\xa0\u3000\ufeff\x1a"


class PaddedRows(NamedTuple):
    """Some rows, padded to the table's width, with their lines and their own widths."""

    table: pa.Table
    lines: Indices
    widths: Indices

    @classmethod
    def joined(cls, parts: Sequence["PaddedRows"]) -> "PaddedRows":
        tables, lines, widths = zip(*parts, strict=True)
        return cls(pa.concat_tables(tables), np.concatenate(lines), np.concatenate(widths))

    def take(self, kept: np.ndarray) -> "PaddedRows":
        if kept.all():
            return self
        return PaddedRows(self.table.filter(kept), self.lines[kept], self.widths[kept])


def matching(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells are, but for case and white space, what the pattern describes."""
    pattern = f"^[{_BLANK}]*(?:{pattern})[{_BLANK}]*$"
    return np.array(pc.match_substring_regex(column, pattern, ignore_case=True).fill_null(False))


class GridTable(Table):
    """The columns below a header, and the rows that are data."""

    def __init__(self, top: Sequence[Row], options: ReadOptions, read_as: str) -> None:
        self.options = options
        self.header = header = find_header(top, options.header_line)
        body = [cells for line, cells in top if line >= header.data_line]
        #: The names of the columns that have a name or cells, by their place in the grid.
        self.columns = {
            column: name or f"Unnamed: {column}"
            for column, name in enumerate(header.names)
            if name or any(cells[column].strip() for cells in body if column < len(cells))
        }
        self.first, self.width = min(self.columns, default=0), max(self.columns, default=0) + 1
        names = f"the names on line {header.line}" if header.line else "no line of names"
        #: How the file was read, for errors that a wrong guess may have caused.
        self.how = (
            f"The file was read with {names} (--header-line) and {read_as}; those options change it"
        )
        self.names = Names(self.columns.values(), self.how)
        self.unnamed = without_names(self.names.all)
        self.conventions = replace(options.conventions, all_text=True)
        self._end: float | None = None
        start = header.line or header.data_line
        if any(any(map(str.strip, cells)) for line, cells in top if line < start):
            what = "column names" if header.line else "first row"
            self.note(f"Took line {start} as the {what}, and skipped the lines above.")
        if not options.header_line and all(name.isdecimal() for name in self.names.all):
            self.note(f"Took the numbers on line {start} as the column names.", of_rows=True)
        for line in header.units:
            self.note(f"Skipped line {line}, which holds units, not values.", of_rows=True)

    @abstractmethod
    def rows_before_last(self) -> Iterator[PaddedRows]:
        """Every block of cells but the last, to check a total against."""

    def frame(self, cells: PaddedRows, names: Sequence[str]) -> pd.DataFrame:
        wanted = set(names)
        chosen = {str(column): name for column, name in self.columns.items() if name in wanted}
        text = {pa.large_string(): pd.StringDtype("pyarrow")}
        # Columns that stay apart are not copied.
        options = {"types_mapper": text.get, "use_threads": False, "split_blocks": True}
        frame = cells.table.select(list(chosen)).to_pandas(**options)
        frame.columns = list(chosen.values())
        frame.index = pd.Index(cells.lines, name=LINE, copy=False)
        return frame

    def suspects(self, first_column: pa.ChunkedArray) -> np.ndarray:
        """The rows that may not be data. One look at the first column clears most blocks."""
        name = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", self.header.names[self.first][:200])
        return matching(first_column, f"|{name}|{SUBTOTAL}|{TOTAL}")

    def data(self, cells: PaddedRows, last: bool) -> PaddedRows:
        """Without blank rows, repeated headers, comments, subtotals and, at the end, the footer."""
        for column in cells.table.columns[self.width :]:
            if (long := ~matching(column, "")).any():
                raise self.ragged(cells.lines[long][0], cells.widths[long][0])
        cells, totals = self._without_strays(cells)
        if last:
            self._end = self._find_end(cells) if self._end is None else self._end
            cells, totals = cells.take(cells.lines < self._end), totals[totals < self._end]
        if (short := cells.widths < self.width).any():
            raise self.ragged(cells.lines[short][0], cells.widths[short][0])
        if len(totals) and not any("like a total" in note for note in self.row_notes):
            self.note(f"Line {totals[0]} looks like a total, but was kept as data.", of_rows=True)
        return cells

    def ragged(self, line: int, count: int) -> InputError:
        return InputError(
            f"line {line} has {count} cell{'' if count == 1 else 's'}, but the table is "
            f"{self.width} wide. Give it one cell for each column, and put a cell that holds the "
            f"separator between quotes. {self.how}"
        )

    def _without_strays(self, cells: PaddedRows) -> tuple[PaddedRows, Indices]:
        """The other rows, and the lines of those whose first cell says that they are totals."""
        column, short = cells.table[self.first], cells.widths < self.width
        suspects = self.suspects(column)
        if not suspects.any() and not short.any():
            return cells, cells.lines[:0]
        kept = ~_rows_equal(cells, suspects, [""] * self.width)
        for what, rows in {
            "repeats of the column names": _rows_equal(cells, suspects, self.header.names),
            "rows of subtotals": matching(column, SUBTOTAL) & (self.width > 1),
            "comments that begin with #": short & matching(column, "#.*"),
        }.items():
            if rows.any():
                self.note(f"Skipped the {what}.", of_rows=True)
                kept &= ~rows
        return cells.take(kept), cells.lines[kept & matching(column, TOTAL)]

    def _find_end(self, cells: PaddedRows) -> float:
        """The line at which the footer begins."""
        if (count := self.options.footer_rows) is not None:
            if count > len(cells.lines) and any(self.rows_before_last()):
                raise InputError(
                    f"at most {len(cells.lines):,} rows can be skipped at the end of a file this "
                    f"large, not {count:,}; delete them from the file"
                )
            footer = ["as asked"] * min(count, len(cells.lines))
        else:
            columns = list(self.columns)
            blocks = (self._without_strays(block)[0] for block in self.rows_before_last())
            earlier = (block.table.select(columns) for block in blocks)
            footer = find_footer(cells.table.select(columns), cells.lines, cells.widths, earlier)
        lines = cells.lines[len(cells.lines) - len(footer) :]
        for line, what in zip(lines, footer, strict=True):
            self.note(f"Skipped line {line}, {what}.", of_rows=True)
        return lines[0] if footer else np.inf


def _rows_equal(cells: PaddedRows, among: np.ndarray, row: list[str]) -> np.ndarray:
    """Which of the rows `among` are `row`, but for white space."""
    equal = among.copy()
    for column, cell in zip(cells.table.columns, row, strict=False):
        if equal.any():
            trimmed = pc.utf8_trim(column.filter(equal), _BLANK)
            equal[equal] = pc.equal(trimmed, cell).fill_null(False)
    return equal
