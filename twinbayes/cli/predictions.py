"""The rows of a file, written back with their predictions."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from twinbayes.common.arrays import Array, tail_levels
from twinbayes.common.errors import InputError
from twinbayes.design.batches import Batch, RowCount
from twinbayes.design.table_design import TableDesign
from twinbayes.design.table_rows import CHUNK_CELLS
from twinbayes.io.frames import unused
from twinbayes.io.options import ReadOptions
from twinbayes.io.reading import open_table
from twinbayes.io.table import log

_DEFAULTS = ReadOptions()
_TRANSFORMED = re.compile(r"^[\w.]+\(`?(.*?)`?(?: ?\+ ?1)?\)$")
_FORMULA = r"^[\s\x00-\x1f]*[-=+@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^ *[-+]?[$€£¥]?([0-9.,][0-9.,' ]*([eE][-+]?[0-9]+)?%?)? *$"
#: Where a spreadsheet that expects another separator would start a new cell.
_FORMULA_INSIDE = r"([;\t\r\n] *)([=@]|[-+][^\s0-9.,])"


def predict_file(
    posterior: Any,
    path: str | os.PathLike[str],
    probability: float = 0.9,
    options: ReadOptions = _DEFAULTS,
    groups: bool = True,
    original_scale: bool = False,
) -> Iterator[pd.DataFrame]:
    """The file's rows as written, a piece at a time, with four more columns.

    Those are the predictive mean and sd, and the ends of the equal-tailed interval that holds
    `probability`. They are NaN in a row with a missing predictor. `groups` and `original_scale`
    are as for `predictive`.
    """
    tail_levels(probability)
    design = getattr(getattr(posterior, "problem", None), "design", None)
    if not isinstance(design, TableDesign):
        raise InputError("only a regression on a formula or a frame can predict the rows of a file")
    table = open_table(path, options)
    if table.in_memory and not len(table.head):
        raise InputError(f"{path} has no rows to predict")
    try:
        reader = design.reader(table, groups)
    except InputError as error:
        raise InputError(f"in {path}, {error}") from None
    interval = f"eti{100 * probability:.10g}"
    added = ("mean", "sd", f"{interval}_lower", f"{interval}_upper")
    target = _TRANSFORMED.sub(r"\1", design.target) if original_scale else design.target
    names = [unused(f"{target}_{name}", table.names) for name in added]
    tally = RowCount()
    predictive = partial(posterior.predictive, groups=groups, original_scale=original_scale)
    for piece, written in zip(table.pieces(reader.names), table.as_written(), strict=True):
        batch = reader.read(piece).complete()
        tally = tally.merge(batch.tally)
        values = np.full((len(piece), len(names)), np.nan)
        rows = slice(None) if batch.positions is None else batch.positions
        values[rows] = _predicted(predictive, design.width, batch, probability)
        yield pd.concat([written, pd.DataFrame(values, piece.index, names)], axis=1)
    if tally.dropped:
        count = f"{tally.dropped:,} of {tally.rows:,} rows"
        log.info("No prediction for %s, with missing values in %s.", count, tally.columns())


def _predicted(
    predictive: Callable[[Batch], Any], width: int, batch: Batch, probability: float
) -> Array:
    values = np.empty((len(batch), 4))
    step = max(1, CHUNK_CELLS // max(width, 1))
    for rows in (slice(start, start + step) for start in range(0, len(batch), step)):
        law = predictive(batch.take(rows))
        values[rows].T[:] = law.mean(), law.std(), *law.interval(probability)
    return values


def write_csv(tables: Iterable[pd.DataFrame], stream: IO[str]) -> int:
    """Write tables one under another as CSV, and return the number of rows.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers do not.
    """
    rows = None
    for table in tables:
        if rows is None:
            names, quotes = _column(pd.Series(map(str, table.columns)))
            stream.write(_lines([_Column(names[n : n + 1], quotes) for n in range(len(names))]))
        stream.write(_lines([_column(cells) for _, cells in table.items()]))
        rows = (rows or 0) + len(table)
    return rows or 0


class _Column(NamedTuple):
    cells: pa.Array
    needs_quotes: bool


def _column(cells: pd.Series) -> _Column:
    if cells.dtype.kind in "fiub":
        return _Column(pa.array(cells, from_pandas=True), False)
    texts = pa.array(cells.astype("string"), pa.string())
    with suppress(pa.ArrowInvalid):
        if pc.all(pc.is_finite(texts.cast(pa.float64()))).as_py():
            return _Column(texts, False)
    starts, harmless = (pc.match_substring_regex(texts, p) for p in (_FORMULA, _HARMLESS))
    texts = pc.if_else(pc.and_not(starts, harmless), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
    texts = pc.replace_substring_regex(texts, _FORMULA_INSIDE, r"\1'\2")
    return _Column(texts, pc.any(pc.match_substring_regex(texts, '[,;"\t\r\n]')).as_py())


def _lines(columns: list[_Column]) -> str:
    table = pa.table([column.cells for column in columns], names=[""] * len(columns))
    style = "needed" if any(column.needs_quotes for column in columns) else "none"
    options = csv.WriteOptions(include_header=False, quoting_style=style)
    csv.write_csv(table, data := io.BytesIO(), options)
    return data.getvalue().decode()
