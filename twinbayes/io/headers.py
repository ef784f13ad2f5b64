"""Finding the row of column names among the titles, notes and units that people put around it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from twinbayes.common.errors import InputError
from twinbayes.io.dates import date_formats
from twinbayes.io.numerals import numeral
from twinbayes.io.spellings import NOT_A_VALUE, tidy

#: How many rows, and how many columns, are looked at.
TOP_ROWS = 100
TOP_COLUMNS = 50
_UNIT = re.compile(r"[(\[（].*[)\]）]|\D.{0,5}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    #: One for each column; "" where the file gives none.
    names: list[str]
    line: int
    #: The last line before the data.
    end: int
    #: How many lines that are not blank lie above it.
    skipped: int


def is_value(text: str) -> bool:
    return bool(numeral(text) or date_formats(text))


def find_header(top: Sequence[Row], line: int | None) -> Header:
    """The header among a table's first rows, or on the given line."""
    whole = {row.line: row.cells for row in top if any(map(str.strip, row.cells))}
    rows = [Row(n, [tidy(cell) for cell in cells[:TOP_COLUMNS]]) for n, cells in whole.items()]
    if not rows:
        raise InputError("it is empty")
    if line is not None and line not in whole:
        raise InputError(f"line {line} is empty, so it cannot hold the column names")
    shape = _Shape(rows)
    at = shape.header() if line is None else list(whole).index(line)
    if line is None and at and all(map(is_value, rows[at].cells)):
        at -= 1
    header, below = rows[at], rows[at + 1 : at + 2]
    if line is None and shape.is_data(header) and any(map(_is_fraction, header.cells)):
        raise InputError(
            f"line {header.line} holds values, not column names. Add a line of names above it, or "
            f"if these are the names say so: --header-line {header.line}"
        )
    names = [tidy(cell) for cell in whole[header.line]]
    names[0] = names[0].removeprefix("# ")
    end = below[0].line if below and shape.is_units(below[0]) else header.line
    return Header(names, header.line, end, at)


def _is_fraction(text: str) -> bool:
    return bool((found := numeral(text)) and all(value % 1 for value in found.values.values()))


class _Shape:
    """Which columns the lower rows fill, and which of those hold numbers or dates."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        columns: dict[int, list[str]] = {}
        for row in rows[len(rows) // 2 :][:20]:
            for column, cell in enumerate(row.cells):
                if cell not in NOT_A_VALUE:
                    columns.setdefault(column, []).append(cell)
        self.filled = sorted(columns)
        self.numeric = [n for n, c in columns.items() if 2 * sum(map(is_value, c)) >= len(c)]

    def _names(self, row: Row) -> int:
        """How many different names a row gives. A column of row labels needs none."""
        cells = [row.cells[column] for column in self.filled if column < len(row.cells)]
        return len(set(cells) - {""}) + (len(cells) > 1 and not cells[0] and all(cells[1:]))

    def _covers(self, row: Row) -> bool:
        return 2 * sum(map(bool, row.cells)) > len(self.filled) or (
            self._names(row) == len(self.filled)
        )

    def _values(self, row: Row) -> list[bool]:
        cells = (row.cells[column] for column in self.numeric if column < len(row.cells))
        return [is_value(cell) for cell in cells if cell not in NOT_A_VALUE]

    def is_data(self, row: Row) -> bool:
        values = self._values(row)
        return bool(self.numeric) and self._covers(row) and 2 * sum(values) >= len(values)

    def is_units(self, row: Row) -> bool:
        values = self._values(row)
        short = all(_UNIT.fullmatch(cell) for cell in row.cells if cell)
        return len(values) > 1 and not any(values) and short

    def header(self) -> int:
        """The row with the most names above the data; of equals, the first that is no remark."""
        rows = self.rows
        first = next((n for n, row in enumerate(rows) if self._covers(row)), 0)
        starts = (n for n in range(first + 1, len(rows)) if all(map(self.is_data, rows[n : n + 2])))
        stop = next(starts, first + 1)

        def merit(n: int) -> tuple[bool, int, bool, int]:
            row = rows[n]
            apart = n + 1 < len(rows) and rows[n + 1].line > row.line + 1
            remark = apart or row.cells[0].startswith(("# ", "`")) or row.cells[0].endswith(":")
            return n == first or not self.is_data(row), self._names(row), not remark, -n

        return max(range(first, stop), key=merit)
