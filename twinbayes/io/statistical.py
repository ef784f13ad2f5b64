"""Stata's and SPSS's files, read by pyreadstat."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from twinbayes.io.failures import reading
from twinbayes.io.frames import listed
from twinbayes.io.labels import label
from twinbayes.io.options import ReadOptions
from twinbayes.io.spellings import Kind, Spelling
from twinbayes.io.table import FrameTable


def open_statistical(path: Path, options: ReadOptions, spss: bool) -> FrameTable:
    """Declared missing values are missing, and a fully labelled variable is a category."""
    read = pyreadstat.read_sav if spss else pyreadstat.read_dta
    with reading(path, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError):
        frame, about = read(path, encoding=options.encoding, dates_as_pandas_datetime=True)
    table = FrameTable(frame)
    table.conventions = options.conventions
    for name, labels in about.variable_value_labels.items():
        cells = table.frame[name]
        cells = cells.mask(
            pd.isna(Spelling(Kind.TEXT, missing=options.conventions.missing).read(cells))
        )
        if cells.dropna().isin(list(labels)).all():
            table.frame[name] = _labelled(cells, labels)
        elif used := [
            f"{label(code)} ({text})" for code, text in labels.items() if code in cells.array
        ]:
            table.note(
                f"Only some values of {name!r} have labels, so it keeps its codes: "
                f"{listed(used)}. If one means missing, give --missing."
            )
    return table


def _labelled(cells: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical:
    """The labels, in the order of their codes."""
    codes = sorted(cells.dropna().unique())
    return pd.Categorical(cells.map(labels), list(dict.fromkeys(labels[code] for code in codes)))
