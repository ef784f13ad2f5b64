"""A sheet of a workbook, read by calamine."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from twinbayes.common.errors import InputError
from twinbayes.io.delimited import DelimitedTable
from twinbayes.io.dialect import usual_decimal
from twinbayes.io.frames import listed
from twinbayes.io.headers import TOP_ROWS, value_kind
from twinbayes.io.labels import label
from twinbayes.io.options import ReadOptions

#: A sheet is always read whole, so its size is limited.
MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 10**9
_DECLARED = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!\s*</)')


def open_workbook(path: Path, options: ReadOptions) -> DelimitedTable:
    """A sheet, turned into delimited text with one line for each row."""
    try:
        _require_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheet = _choose_sheet(book, options.sheet)
            rows = _cells(book, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it is not a workbook that can be opened: {error}") from None
    # Numbers are written with the decimal mark of those that were typed as text.
    typed = [[cell if isinstance(cell, str) else "" for cell in row] for row in rows[:TOP_ROWS]]
    decimal = options.decimal or usual_decimal(typed)
    lines = ([_text(cell, decimal or ".") for cell in row] for row in rows)
    csv.writer(text := io.StringIO(), delimiter="\t").writerows(lines)
    options = replace(options, separator="\t", encoding="utf-8", sheet=sheet)
    table = DelimitedTable(path, options, text.getvalue().encode())
    table.conventions = replace(table.conventions, usual_decimal=decimal)
    if len(book.sheet_names) > 1:
        table.note(f"Read the sheet {sheet!r}; for another, give --sheet.")
    return table


def _choose_sheet(book: CalamineWorkbook, wanted: str | int | None) -> str:
    """The sheet that is asked for, or the first that looks like a table."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is None and visible:
        merits = {name: len(visible) == 1 or _merit(book, name) for name in visible}
        return next(name for name in visible if 4 * merits[name] >= max(merits.values()))
    known = {str(number): name for number, name in enumerate(names, 1)} | {n: n for n in names}
    if str(wanted) not in known:
        raise InputError(f"it has no sheet {wanted!r}, only {listed(map(repr, names), 12)}")
    return (
        names[wanted - 1]
        if isinstance(wanted, int) and wanted <= len(names)
        else known[str(wanted)]
    )


def _cells(book: CalamineWorkbook, sheet: str, rows: int | None = None) -> list[list[Any]]:
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return cells.to_python(skip_empty_area=False, nrows=rows)


def _text(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return " ".join(cell.splitlines()) if isinstance(cell, str) else label(cell)


def _merit(book: CalamineWorkbook, sheet: str) -> int:
    """How many rows, up to a dozen, hold a number or a date beside something else."""
    rows = (list(filter(None, map(_text, row))) for row in _cells(book, sheet, TOP_ROWS))
    return min(12, sum(len(cells) > 1 and any(map(value_kind, cells)) for cells in rows))


def _require_size(path: Path) -> None:
    """calamine allocates the rectangle around a sheet's values, and aborts if that fails."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        large = sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES
        for name in archive.namelist():
            if not large and "worksheets/" in name:
                with archive.open(name) as sheet:
                    declared = _DECLARED.findall(start := sheet.read(4096))
                    if not declared or _extent(declared) > MAX_CELLS:
                        # Formatting alone stretches the declared size, so look for the values.
                        large = _extent(_FILLED.findall(start + sheet.read())) > MAX_CELLS
    if large:
        raise InputError(
            f"it is past the size limit for a workbook: {MAX_CELLS:,} cells a sheet, and 1 GB "
            "unpacked. Save the table as CSV or Parquet, which have no such limit"
        )


def _extent(cells: list[tuple[bytes, bytes]]) -> int:
    """The size of the rectangle from A1 that holds cells given as (letters, row number)."""
    letters = max((cell[0] for cell in cells), key=lambda name: (len(name), name), default=b"")
    columns = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
    return int(columns * max((int(cell[1]) for cell in cells), default=0))
