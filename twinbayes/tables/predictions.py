"""The rows of a file, written back with their predictions."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from twinbayes.arrays import Array, tail_levels
from twinbayes.errors import InputError
from twinbayes.tables.batches import Batch, Tally
from twinbayes.tables.design import CHUNK_CELLS, TableDesign
from twinbayes.tables.frames import unused
from twinbayes.tables.reading import open_table
from twinbayes.tables.table import ReadOptions, log

_DEFAULTS = ReadOptions()
_FORMULA = r"^[\s\x00-\x1f]*[-=+@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^ *[-+]?[$€£¥]?([0-9.,][0-9.,' ]*([eE][-+]?[0-9]+)?%?)? *$"
#: Where a spreadsheet that expects another separator would start a new cell.
_FORMULA_INSIDE = r"([;\t\r\n] *)([=@]|[-+][^\s0-9.,])"


def predict_file(
    posterior: Any,
    path: str | os.PathLike[str],
    probability: float = 0.9,
    options: ReadOptions = _DEFAULTS,
) -> Iterator[pd.DataFrame]:
    """The file's rows as written, a piece at a time, with four more columns.

    Those are the predictive mean and sd, and the ends of the equal-tailed interval that holds
    `probability`. They are NaN in a row with a missing predictor.
    """
    tail_levels(probability)
    design = posterior.problem.design
    if not isinstance(design, TableDesign):
        raise InputError("this fit has no column names to match; fit a formula or a frame")
    table = open_table(path, options)
    if table.in_memory and not len(table.head):
        raise InputError(f"{path} has no rows to predict")
    try:
        reader = design.reader(table)
    except InputError as error:
        raise InputError(f"in {path}, {error}") from None
    interval = f"eti{100 * probability:.10g}"
    added = ("mean", "sd", f"{interval}_lower", f"{interval}_upper")
    names = [unused(f"{design.target}_{name}", table.names) for name in added]
    tally = Tally()
    for piece in table.pieces(table.names.all):
        batch = reader.read(piece).complete()
        tally = tally.merge(batch.tally)
        values = np.full((len(piece), len(names)), np.nan)
        rows = slice(None) if batch.positions is None else batch.positions
        values[rows] = _predicted(posterior, batch, probability)
        yield pd.concat([piece, pd.DataFrame(values, piece.index, names)], axis=1)
    if tally.dropped:
        count = f"{tally.dropped:,} of {tally.rows:,} rows"
        log.info("No prediction for %s, with missing values in %s.", count, tally.columns())


def _predicted(posterior: Any, batch: Batch, probability: float) -> Array:
    values = np.empty((len(batch), 4))
    step = max(1, CHUNK_CELLS // max(posterior.problem.design.width, 1))
    for rows in (slice(start, start + step) for start in range(0, len(batch), step)):
        predictive = posterior.predictive(batch.take(rows))
        values[rows].T[:] = predictive.mean(), predictive.std(), *predictive.interval(probability)
    return values


def write_csv(tables: Iterable[pd.DataFrame], stream: IO[str]) -> int:
    """Write tables one under another as CSV, and return the number of rows.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers do not.
    """
    rows = None
    for table in tables:
        if rows is None:
            header = _inert(pa.array(map(str, table.columns), pa.string()))
            stream.write(_lines([header[n : n + 1] for n in range(len(header))]))
        stream.write(_lines([_column(cells) for _, cells in table.items()]))
        rows = (rows or 0) + len(table)
    return rows or 0


def _column(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "fiub":
        return pa.array(cells, from_pandas=True)
    return _inert(pa.array(cells.astype("string"), pa.string()))


def _inert(texts: pa.Array) -> pa.Array:
    starts, harmless = (pc.match_substring_regex(texts, p) for p in (_FORMULA, _HARMLESS))
    texts = pc.if_else(pc.and_not(starts, harmless), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
    return pc.replace_substring_regex(texts, _FORMULA_INSIDE, r"\1'\2")


def _lines(columns: list[pa.Array]) -> str:
    table = pa.table(columns, names=[""] * len(columns))
    texts = (column for column in columns if pa.types.is_string(column.type))
    quote = any(pc.any(pc.match_substring_regex(text, '[,;"\t\r\n]')).as_py() for text in texts)
    style = "needed" if quote else "none"
    csv.write_csv(
        table, data := io.BytesIO(), csv.WriteOptions(include_header=False, quoting_style=style)
    )
    return data.getvalue().decode()
