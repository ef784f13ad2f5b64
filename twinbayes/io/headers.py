"""Finding the row of column names among the titles, notes and units that people put around it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from statistics import multimode
from typing import NamedTuple

from twinbayes.common.errors import InputError
from twinbayes.io.dates import date_formats
from twinbayes.io.labels import MISSING, NOT_A_VALUE, tidy
from twinbayes.io.numerals import numeral
from twinbayes.io.spellings import Kind

#: How many rows, and how many columns, are looked at.
TOP_ROWS = 100
TOP_COLUMNS = 50
_YEAR = re.compile(r"(?:1[89]|20)\d\d")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    #: One for each column; "" where the file gives none.
    names: list[str]
    #: The line of the names, or 0 if there is none.
    line: int
    #: The first line after the names and their units.
    data_line: int
    #: The lines of units below the names.
    units: list[int]


def value_kind(text: str) -> Kind | None:
    """Whether a cell is a number, a date or neither."""
    return Kind.NUMBER if numeral(text) else Kind.DATE if date_formats(text.strip()) else None


def find_header(top: Sequence[Row], line: int | None) -> Header:
    """The header among a table's first rows, or on the given line. Line 0 means there is none."""
    full = {n: cells for n, cells in top if n >= (line or 0) and any(map(str.strip, cells))}
    if line and line not in full:
        raise InputError(f"line {line} is empty, so it cannot hold the column names")
    if not full:
        raise InputError("it is empty")
    rows = [Row(n, [tidy(cell) for cell in cells[:TOP_COLUMNS]]) for n, cells in full.items()]
    body = _Body(rows)
    if line == 0:
        width = max(_length(full[row.line]) for row in body.sample)
        first = next(n for n, cells in full.items() if len(cells) >= min(2, width))
        return Header([f"V{column + 1}" for column in range(width)], 0, first, [])
    at = 0 if line else body.header_row()
    names = [tidy(cell) for cell in full[rows[at].line]]
    names[0] = names[0].removeprefix("# ")
    units = [row.line for row in takewhile(body.is_units, rows[at + 1 : -1][:5])]
    end = max([rows[at].line, *units])
    below = [cells for n, cells in full.items() if n > end]
    # R's write.table gives the row names no name, so its header is one cell short.
    longer = [cells[0] for cells in below if _length(cells) == len(names) + 1]
    if 2 * len(longer) > len(below) and len(set(longer)) == len(longer):
        names = ["", *names]
    return Header(names, rows[at].line, next((n for n, _ in top if n > end), end + 1), units)


def _length(cells: list[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


class _Body:
    """What the lower rows hold: which columns they fill, and which have numbers or dates."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        uncommented = [row for row in rows if not row.cells[0].startswith("#")] or rows
        self.sample = uncommented[len(uncommented) // 2 :][:20]
        self.width = max(multimode(len(row.cells) for row in self.sample))
        self.columns: dict[int, list[str]] = {}
        for row in self.sample:
            for column, cell in enumerate(row.cells):
                if cell not in NOT_A_VALUE:
                    self.columns.setdefault(column, []).append(cell)
        self.kinds = {}
        for column, cells in self.columns.items():
            kinds = Counter(filter(None, map(value_kind, cells)))
            if 2 * kinds.total() >= len(cells):
                self.kinds[column] = kinds.most_common(1)[0][0]

    def _values(self, row: Row) -> list[bool]:
        """For each cell that is filled in a column of numbers or dates, whether it is one."""
        cells = ((n, cell) for n, cell in enumerate(row.cells) if cell not in NOT_A_VALUE)
        return [value_kind(cell) is self.kinds[n] for n, cell in cells if n in self.kinds]

    def _names(self, row: Row) -> int:
        """How many different names a row gives. A column of row labels needs none."""
        cells = [cell for column, cell in enumerate(row.cells) if column in self.columns]
        return len(set(cells) - {""}) + (len(cells) > 1 and not cells[0] and all(cells[1:]))

    def _spans(self, row: Row) -> bool:
        columns = len(self.columns)
        return 2 * sum(map(bool, row.cells)) > columns or self._names(row) == columns

    def _is_data(self, row: Row) -> bool:
        values = self._values(row)
        return bool(self.kinds) and self._spans(row) and 2 * sum(values) >= len(values)

    def _recurring(self, row: Row, among: list[Row]) -> list[bool]:
        """For each cell that is filled, whether its column has it in a different row too."""
        others = [other.cells for other in among if other.cells != row.cells]
        cells = ((n, cell) for n, cell in enumerate(row.cells) if cell not in NOT_A_VALUE)
        return [any(other[n : n + 1] == [cell] for other in others) for n, cell in cells]

    def is_units(self, row: Row) -> bool:
        """Whether it has words over the numbers, and no cell in common with the data."""
        values = self._values(row)
        words, alone = values.count(False), len(row.cells) > 1 == sum(map(bool, row.cells))
        data = [other for other in self.sample if self._is_data(other)]
        return words >= max(2 - alone, 2 * sum(values)) and not any(self._recurring(row, data))

    def _looks_like_the_rest(self, row: Row) -> bool:
        if not self.kinds:
            return len(self.columns) > 1 and all(self._recurring(row, self.rows))
        values = self._values(row)
        if not values:
            return any(cell and cell in MISSING for cell in row.cells)
        # Years, and pandas' 0, 1, 2, do serve as names over columns that are unlike them.
        numbered = len(row.cells) > 1 and row.cells == list(map(str, range(len(row.cells))))
        years = [n for n, cell in enumerate(row.cells) if _YEAR.fullmatch(cell)]
        if numbered or len(years) >= sum(values):
            alike = str.isdecimal if numbered else _YEAR.fullmatch
            below = [self.columns.get(n, [""]) for n in (self.kinds if numbered else years)]
            if not all(all(map(alike, cells)) for cells in below):
                return False
        return all(values) or 2 * sum(values) > len(values) + 1

    def header_row(self) -> int:
        """The row with the most names above the data; of equals, the first that is no remark.

        Of comments, it is the last.
        """
        rows = self.rows
        first = next((n for n, row in enumerate(rows) if self._spans(row)), 0)
        data = (n for n in range(first + 1, len(rows)) if all(map(self._is_data, rows[n : n + 2])))

        def merit(n: int) -> tuple[bool, bool, int, bool, int]:
            row = rows[n]
            apart = n + 1 < len(rows) and rows[n + 1].line > row.line + 1
            comment = row.cells[0].startswith("#")
            remark = apart or comment or row.cells[0][:1] == "`" or row.cells[0].endswith(":")
            words, fits = n == first or not self._is_data(row), _length(row.cells) <= self.width
            return words, fits, self._names(row), not remark, n if comment else -n

        at = max(range(first, next(data, first + 1)), key=merit)
        if len(rows) == 1 or not self._looks_like_the_rest(rows[at]):
            return at
        above = rows[at - 1].cells if at else []
        if above and above[0][:1] != "#" and (_length(above) > 1 or len(above) == self.width - 1):
            return at - 1
        raise InputError(
            f"line {rows[at].line} holds values like the lines below it, and no column names. If "
            "the file has no names, give --header-line 0 (header_line=0 in Python) to call the "
            f"columns V1, V2 and so on. If these are the names, give --header-line {rows[at].line}"
        )
