"""A sheet of a workbook, read by calamine."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from twinbayes.common.errors import InputError
from twinbayes.io.frames import listed
from twinbayes.io.grid import Cells, GridTable
from twinbayes.io.guessing import Habits
from twinbayes.io.headers import TOP_ROWS, Row, is_value
from twinbayes.io.spellings import label
from twinbayes.io.table import ReadOptions

#: A sheet is always read whole, so its size is limited.
MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 10**9


class SheetTable(GridTable):
    in_memory = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        try:
            _require_size(path)
            with path.open("rb") as file:
                stored = self._sheet(CalamineWorkbook.from_filelike(file), options.sheet)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(f"it is not a workbook that can be opened: {error}") from None
        self.rows = _as_text(stored)
        super().__init__(self.rows[: TOP_ROWS + (options.header_line or 0)], options, True)
        body = stored[self.header.end :]
        #: Columns with no number typed as text, whose points are therefore decimal points.
        self.native = {
            name
            for column, name in self.columns.items()
            if not any(isinstance(row[column], str) and is_value(row[column]) for row in body)
        }

    def _sheet(self, book: CalamineWorkbook, wanted: str | int | None) -> list[list[Any]]:
        """The cells of the sheet that is asked for, or of the first that looks like a table."""
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            chosen = names[0] if names else ""
            if len(names) > 1:
                merits = {name: _merit(_cells(book, name, TOP_ROWS)) for name in names}
                chosen = next(name for name in names if 4 * merits[name] >= max(merits.values()))
                self.note(f"Read the sheet {chosen!r}; for another, give --sheet.")
        else:
            names = [sheet.name for sheet in sheets]
            by_number = {str(number): name for number, name in enumerate(names, 1)}
            chosen = str(wanted) if wanted in names else by_number.get(str(wanted), "")
        if not chosen:
            raise InputError(f"it has no sheet {wanted!r}, only {listed(map(repr, names), 12)}")
        return _cells(book, chosen)

    def habits_of(self, name: str) -> Habits:
        return replace(self.habits, decimal=".") if name in self.native else self.habits

    def blocks(self) -> Iterator[Cells]:
        yield Cells.of(self.rows[self.header.end :], self.width)


def _cells(book: CalamineWorkbook, sheet: str, rows: int | None = None) -> list[list[Any]]:
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return cells.to_python(skip_empty_area=False, nrows=rows)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell if isinstance(cell, str) else label(cell)


def _as_text(stored: list[list[Any]]) -> list[Row]:
    return [Row(line, [_text(cell) for cell in cells]) for line, cells in enumerate(stored, 1)]


def _merit(stored: list[list[Any]]) -> int:
    """How many rows, up to a dozen, hold a number or a date beside something else."""
    rows = ([cell for cell in cells if cell] for _, cells in _as_text(stored))
    return min(12, sum(len(cells) > 1 and any(map(is_value, cells)) for cells in rows))


def _require_size(path: Path) -> None:
    """From the sizes that an xlsx file declares, before any sheet is unpacked."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        large = sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**n for n, letter in enumerate(extent[1][::-1]))
                large |= columns * int(extent[2]) > MAX_CELLS
    if large:
        raise InputError(
            f"it is past the size limit for a workbook: {MAX_CELLS:,} cells a sheet, and 1 GB "
            "unpacked. Save the table as CSV or Parquet, which have no such limit"
        )
