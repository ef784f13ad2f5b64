"""Tables in files, whose formats are told apart by their first bytes."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.errors import InputError
from twinbayes.io.columns import NoValues, Use
from twinbayes.io.failures import reading
from twinbayes.io.frames import unused
from twinbayes.io.labels import as_labels
from twinbayes.io.options import ReadOptions
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Table

_DEFAULTS = ReadOptions()
_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")


def open_table(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> Table:
    """A file as data for a formula. A large CSV or Parquet file is streamed.

    Args:
        path: A CSV or other delimited file, which may be gzipped; a Parquet file; a workbook; or
            a file from Stata or SPSS.
        options: Answers to what the file leaves ambiguous.

    Returns:
        A table to pass as the `data` of `Regression.from_formula`.
    """
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    try:
        with reading(file):
            return _open(file, options)
    except InputError as error:
        cause = str(error).removeprefix(f"cannot read {file.name}: ")
        raise InputError(f"cannot read {path}: {cause}") from None


def _open(file: Path, options: ReadOptions) -> Table:
    """Each format's library is loaded only for a file of that format."""
    if not file.is_file():
        raise InputError("it is a folder or a pipe" if file.exists() else "there is no such file")
    with file.open("rb") as stream:
        start = stream.read(11)
    if start.startswith(b"PAR1"):
        from twinbayes.io.parquet import ParquetTable

        return ParquetTable(file, options)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from twinbayes.io.workbook import open_workbook

        return open_workbook(file, options)
    if (spss := start.startswith((b"$FL2", b"$FL3"))) or _STATA.match(start):
        from twinbayes.io.statistical import open_statistical

        return open_statistical(file, options, spss)
    from twinbayes.io.delimited import DelimitedTable

    return DelimitedTable(file, options)


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """A file, as people save them, as a frame.

    What was skipped or assumed is logged to the "twinbayes" logger. A column with a stray word
    among its numbers stays text, and a formula that uses it says where the word is.

    Args:
        path: A file of any format that `open_table` takes.
        **options: Those of `ReadOptions`, such as `decimal`, `header_line` and `missing`. They
            are needed only where a file is ambiguous, and then an error asks for them.

    Returns:
        The table, with numbers, booleans and dates in columns of those types.
    """
    source = open_table(path, ReadOptions(**options))
    names: dict[str, None] = {}
    for name in source.names.all:
        names[unused(name, names)] = None
    table = source.holding(source.whole().set_axis(list(names), axis=1))
    if len(names) == 1 and table.conventions.all_text:
        source.note(f"The file has a single column. {source.names.how_read}.")
    columns = {name: _typed(table, cells) for name, cells in table.head.items()}
    frame = pd.DataFrame(columns, copy=False).set_axis(source.names.all, axis=1)
    return frame.set_index(index) if (index := getattr(source, "index", None)) else frame


def _typed(table: Table, cells: pd.Series) -> Any:
    """A text file's column in its proper type; any other as stored, less the missing codes."""
    name, codes = str(cells.name), table.conventions.missing
    if not table.conventions.all_text:
        absent = len(codes) > 1 and pd.isna(as_labels(cells, codes - {""}))
        return (cells.mask(absent) if np.any(absent) else cells).array
    use = Use(name, local=True)
    try:
        spelling = table.spellings([use])[use]
    except NoValues:
        return np.full(len(cells), np.nan)
    try:
        values = spelling.read(cells)
    except InputError as error:
        table.note(f"Kept as text: {error}.")
        spelling = table.spelling(name, Kind.TEXT)
        values = spelling.read(cells)
    if spelling.kind is Kind.TEXT:
        return np.asarray(values, object)
    if spelling.kind is Kind.DATE:
        return values
    absent = np.isnan(values)
    if spelling.kind is Kind.BOOLEAN:
        return pd.array(values, "boolean") if absent.any() else values.astype(bool)
    if (values > np.floor(values)).any() or not cells[~absent].str.fullmatch(r"\s*-?\d+\s*").all():
        return values
    if np.abs(values[~absent]).max(initial=0) < 2**53:
        return values if absent.any() else values.astype(int)
    # A float has lost digits, so the whole numbers come from the text.
    exact = [None if gap else int(cell) for cell, gap in zip(cells, absent, strict=True)]
    fits = np.abs(values[~absent]).max() < 2**63
    return pd.array(exact, "Int64") if fits else pd.array(exact, object).astype("string")
