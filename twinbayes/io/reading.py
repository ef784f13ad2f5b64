"""Tables in files: CSV, TSV, Parquet and workbooks, told apart by their contents."""

import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from twinbayes.common.errors import InputError
from twinbayes.io.guessing import NoValues, Undecided
from twinbayes.io.spellings import Kind
from twinbayes.io.table import FrameTable, ReadOptions, Table

_DEFAULTS = ReadOptions()


def open_table(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> Table:
    """A file as data for a formula. Only the columns used are parsed, and a large file streams."""
    file = Path(path).expanduser().absolute()
    try:
        if not file.is_file():
            cause = "it is a folder or a pipe, not a file"
            raise InputError(cause if file.exists() else "there is no such file")
        with file.open("rb") as stream:
            start = stream.read(4)
        if start == b"PAR1":
            from twinbayes.io.parquet import ParquetTable

            return ParquetTable(file, options)
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from twinbayes.io.workbook import SheetTable

            return SheetTable(file, options)
        from twinbayes.io.delimited import DelimitedTable

        return DelimitedTable(file, options, zipped=start.startswith(b"\x1f\x8b"))
    except (InputError, OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    header_line: int | None = None,
) -> pd.DataFrame:
    """A CSV, TSV, Parquet or xlsx file, as people save them, as a frame.

    The options are needed only where a file is ambiguous, and then an error asks for them. What
    was skipped or assumed is logged to the "twinbayes" logger. A column with a stray word among
    its numbers stays text, and a formula that uses it says where the word is.
    """
    table = open_table(
        path, ReadOptions(separator, decimal, encoding, day_first, sheet, header_line)
    )
    cells = pd.concat(table.pieces(table.names.all))
    if not table.habits.all_text:
        return cells
    columns = {number: _typed(table, column) for number, (_, column) in enumerate(cells.items())}
    return pd.DataFrame(columns, copy=False).set_axis(table.names.all, axis=1)


def _typed(source: Table, cells: pd.Series) -> Any:
    name = str(cells.name)
    table = FrameTable(cells.to_frame())
    table.habits = source.habits_of(name)
    try:
        spelling = table.spelling(name)
        values = spelling.read(cells)
    except NoValues:
        return np.full(len(cells), np.nan)
    except Undecided:
        raise
    except InputError as error:
        source.note(f"Kept as text: {error}.")
        return pd.array(np.asarray(table.spelling(name, Kind.TEXT).read(cells)), "str")
    if spelling.kind is Kind.TEXT:
        return pd.array(np.asarray(values), "str")
    if spelling.kind is Kind.BOOLEAN:
        return pd.array(values, "boolean") if np.isnan(values).any() else values.astype(bool)
    whole = spelling.kind is Kind.NUMBER and (values == np.floor(values)).all()
    if whole and cells.str.fullmatch(r"\s*-?\d+\s*").all():
        # Past 2⁵³ a float has lost digits, and the cell is surely an identifier.
        return values.astype(int) if np.abs(values).max() < 2**53 else cells.astype("str").array
    return values
