"""A table saved as a grid of text, in which not every row is data."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.arrays import Indices
from twinbayes.common.errors import InputError
from twinbayes.io.frames import LINE, Names
from twinbayes.io.guessing import Habits, sample
from twinbayes.io.headers import TOP_COLUMNS, Row, find_header, is_value
from twinbayes.io.numerals import decimal_marks, numeral
from twinbayes.io.spellings import tidy
from twinbayes.io.table import ReadOptions, Table

#: Totals and footnotes are looked for in this many last rows.
TAIL = 20
_SUBTOTAL = r"sub-? ?total|小计|小計|zwischensumme|sous-total"
_TOTALS = r"(?:\S+ )?total[es]?|totaal|sum|summe|gesamt|итого|[合总總][计計]"
_TOTAL = re.compile(rf"(?:{_SUBTOTAL}|{_TOTALS})[:：]?", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:average|avg|mean|mittelwert|moyenne|平均值?)[:：]?", re.IGNORECASE)
_FOOTNOTE = re.compile(r"[#*`]|[^:：]{1,20}[:：]|(?:\S+ ){3}")


class Cells(NamedTuple):
    """Some rows, cut or padded to the table's width, with their lines and their own widths."""

    table: pa.Table
    lines: Indices
    widths: Indices

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Cells":
        for line, cells in rows:
            if len(cells) > width and any(map(str.strip, cells[width:])):
                raise InputError(_ragged(line, len(cells), width))
        padded = [cells + [""] * (width - len(cells)) for _, cells in rows]
        columns = list(zip(*padded, strict=False))[:width] if rows else [()] * width
        table = pa.table([pa.array(c, pa.large_string()) for c in columns], numbered(width))
        return cls(table, *np.array([(n, len(cells)) for n, cells in rows], int).reshape(-1, 2).T)

    def take(self, kept: np.ndarray) -> "Cells":
        if kept.all():
            return self
        return Cells(self.table.filter(kept), self.lines[kept], self.widths[kept])

    def row(self, number: int) -> list[str]:
        return [tidy(column[number].as_py()) for column in self.table.columns]


def numbered(width: int) -> list[str]:
    return [str(column) for column in range(width)]


def _joined(parts: Sequence[Cells]) -> Cells:
    tables, lines, widths = zip(*parts, strict=True)
    return Cells(pa.concat_tables(tables), np.concatenate(lines), np.concatenate(widths))


def _ragged(line: int, cells: int, width: int) -> str:
    return (
        f"line {line} has {cells} cell{'' if cells == 1 else 's'}, but there are {width} column "
        "names. Give it one cell for each, and put a cell that holds the separator between quotes"
    )


def _rows_equal(cells: Cells, among: np.ndarray, row: list[str]) -> np.ndarray:
    """Which of the rows `among` are `row`, but for white space."""
    equal = among.copy()
    for column, cell in zip(cells.table.columns, row, strict=False):
        if not equal.any():
            break
        trimmed = pc.utf8_trim(column.filter(equal), " \t\r\n\xa0\ufeff\x1a")
        equal[equal] = pc.equal(trimmed, cell)
    return equal


def _matching(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(column, pattern, ignore_case=True), bool)


class GridTable(Table):
    _warned_of_totals = False

    def __init__(self, top: Sequence[Row], options: ReadOptions, trusts_points: bool) -> None:
        self.header = header = find_header(top, options.header_line)
        body = [cells for line, cells in top if line > header.end]
        #: The columns with a name or with cells, and their names.
        self.columns = {
            column: name or f"Unnamed: {column}"
            for column, name in enumerate(header.names)
            if name or any(cells[column].strip() for cells in body if column < len(cells))
        }
        self.width = max(self.columns) + 1
        self.names = Names(self.columns.values())
        self.unnamed = tuple(name for n, name in self.columns.items() if not header.names[n])
        self.habits = Habits(True, options.decimal, options.day_first, self._decimal, trusts_points)
        if header.skipped:
            self.note(f"Took line {header.line} as the column names, and skipped the lines above.")
        if header.end > header.line:
            self.note(f"Skipped line {header.end}, which holds units, not values.", of_rows=True)

    @abstractmethod
    def blocks(self) -> Iterator[Cells]:
        """The rows below the header, in one block at least."""

    def _decimal(self) -> str | None:
        """The decimal mark of the table's numbers, if those that show one agree."""
        return min(self._marks) if len(self._marks) == 1 else None

    @cached_property
    def _marks(self) -> set[str]:
        columns = list(self.head.iloc[:, :TOP_COLUMNS].items())
        texts = (
            sample(cells, 40) for name, cells in columns if self.habits_of(name) is self.habits
        )
        readings = ([numeral(text) for text in column] for column in texts)
        return {mark for column in readings if all(column) for mark in decimal_marks(column)}

    @cached_property
    def head(self) -> pd.DataFrame:
        if self.in_memory:
            return self._frame(self._data(_joined(list(self.blocks())), True, True), self.names.all)
        return next(self.pieces(self.names.all))

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        if self.in_memory:
            yield self.head
            return
        blocks = self.blocks()
        held = next(blocks)
        for block in blocks:
            if len(block.lines) < TAIL:
                held = _joined([held, block])
            else:
                yield self._frame(self._data(held), names)
                held = block
        yield self._frame(self._data(held, last=True), names)

    def _frame(self, cells: Cells, names: Sequence[str]) -> pd.DataFrame:
        wanted = set(names)
        chosen = {column: name for column, name in self.columns.items() if name in wanted}
        text = pd.StringDtype("pyarrow")
        frame = cells.table.select(list(chosen)).to_pandas(types_mapper=lambda _: text)
        frame = frame.set_axis(list(chosen.values()), axis=1)
        return frame.set_axis(pd.Index(cells.lines, name=LINE))

    def _data(self, cells: Cells, last: bool = False, whole: bool = False) -> Cells:
        """Without blank rows, repeated headers, comments, totals and footnotes."""
        first = min(self.columns)
        name = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", self.header.names[first])
        # One look at the first column clears most blocks.
        start = rf"^[\s\x{{feff}}\x{{a0}}]*(?:|{name}|{_TOTAL.pattern})\s*$"
        suspects = _matching(cells.table[first], start)
        if suspects.any() or (cells.widths < self.width).any():
            cells = self._without_strays(cells, suspects)
        if last:
            cells = self._without_tail(cells, whole)
        if (short := cells.widths < self.width).any():
            raise InputError(_ragged(cells.lines[short][0], cells.widths[short][0], self.width))
        if suspects.any() and not self._warned_of_totals:
            totals = _matching(cells.table[first], rf"^\s*{_TOTAL.pattern}\s*$")
            if totals.any():
                self._warned_of_totals = True
                line = cells.lines[totals][0]
                sentence = f"Line {line} looks like a total, but is among the data and was kept."
                self.note(sentence, of_rows=True)
        return cells

    def _without_strays(self, cells: Cells, suspects: np.ndarray) -> Cells:
        kept = ~_rows_equal(cells, np.ones(len(suspects), bool), [""] * self.width)
        if (repeats := _rows_equal(cells, suspects, self.header.names)).any():
            self.note("Skipped the repeats of the column names.", of_rows=True)
        column = cells.table[min(self.columns)]
        subtotals = _matching(column, rf"^\s*(?:{_SUBTOTAL})[:：]?\s*$")
        if subtotals.any():
            self.note("Skipped the rows of subtotals.", of_rows=True)
        if (comments := (cells.widths < self.width) & _matching(column, "^#")).any():
            self.note("Skipped the comments that begin with #.", of_rows=True)
        return cells.take(kept & ~(repeats | subtotals | comments))

    def _without_tail(self, cells: Cells, whole: bool) -> Cells:
        stop = len(cells.lines)
        while stop > max(1, len(cells.lines) - TAIL) and self.width > 1:
            row = cells.row(stop - 1)
            filled = [column for column, cell in enumerate(row) if cell]
            label, above = row[filled[0]] if filled else "", cells.table.slice(0, stop - 1)
            alone = filled == [min(self.columns)] and not is_value(label)
            if alone and (cells.widths[stop - 1] == 1 or _FOOTNOTE.match(label)):
                what = "a note"
            elif _is_total(row, filled, above, whole):
                what = "a row of totals"
            else:
                break
            stop -= 1
            sentence = f"Skipped line {cells.lines[stop]}, {what} below the data: {label[:40]!r}."
            self.note(sentence, of_rows=True)
        return cells.take(np.arange(len(cells.lines)) < stop)


def _is_total(row: list[str], filled: list[int], above: pa.Table, whole: bool) -> bool:
    """Whether a last row says that it is a total, or adds up like one."""
    words = [column for column in filled if not is_value(row[column])]
    numbers = [column for column in filled if column not in words][:TOP_COLUMNS]
    if words and pc.index(above[words[0]], row[words[0]]).as_py() >= 0:
        return False
    if words and _TOTAL.fullmatch(row[words[0]]):
        return True
    average = bool(words and _AVERAGE.fullmatch(row[words[0]]))
    if not whole or len(above) < 5 or len(numbers) < 2 - average:
        return False
    return all(_adds_up(row[column], above[column], average) for column in numbers)


def _adds_up(cell: str, column: pa.ChunkedArray, average: bool) -> bool:
    total = numeral(cell)
    for mark, value in total.values.items() if total else ():
        # Most last rows are ruled out by the first few cells, with no sum of the whole column.
        for cells in (column[:TAIL], column):
            readings = (numeral(text) for text in cells.to_pylist())
            values = np.array([found.values.get(mark, 0) for found in readings if found] or [0.0])
            if not average and values.min() >= 0 and values.sum() > 1.001 * value:
                break
        else:
            wanted, slack = (values.mean(), 5e-3) if average else (values.sum(), 1e-9)
            if np.count_nonzero(values) > 2 and abs(value - wanted) <= slack * abs(wanted):
                return True
    return False
