"""Stata's and SPSS's files, read by pyreadstat."""

import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from twinbayes.common.errors import InputError
from twinbayes.io.frames import listed
from twinbayes.io.labels import as_labels, label
from twinbayes.io.options import ReadOptions
from twinbayes.io.table import FrameTable

_SCRIPT = """
import pickle, sys, pyreadstat
read, path, encoding = getattr(pyreadstat, sys.argv[1]), sys.argv[2], sys.argv[3] or None
frame, about = read(path, encoding=encoding, dates_as_pandas_datetime=True)
pickle.dump((frame, about.variable_value_labels), sys.stdout.buffer)
"""


def _read(path: Path, function: str, encoding: str | None) -> Any:
    """The frame and its value labels. A damaged file can crash pyreadstat, so it runs apart."""
    command = [sys.executable, "-P", "-c", _SCRIPT, function, str(path), encoding or ""]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        error = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(error.partition(": ")[2] or "the file is damaged")
    return pickle.loads(done.stdout)


def open_statistical(path: Path, options: ReadOptions, spss: bool) -> FrameTable:
    """Declared missing values are missing, and a fully labelled variable is a category."""
    frame, value_labels = _read(path, "read_sav" if spss else "read_dta", options.encoding)
    table = FrameTable(frame)
    table.conventions = options.conventions
    for name, labels in value_labels.items():
        cells = table.frame[table.names.find(str(name))]
        cells = cells.mask(as_labels(cells, options.conventions.missing).isna())
        used = [f"{label(code)} ({text})" for code, text in labels.items() if code in cells.array]
        if cells.dropna().isin(list(labels)).all():
            table.frame[name] = _labelled(cells, labels)
        elif used:
            table.note(
                f"Only some values of {name!r} have labels, so it keeps its codes: "
                f"{listed(used)}. If one means missing, give --missing."
            )
    return table


def _labelled(cells: pd.Series, labels: Mapping[Any, str]) -> pd.Categorical:
    """The labels, in the order of their codes."""
    codes = sorted(cells.dropna().unique())
    return pd.Categorical(cells.map(labels), list(dict.fromkeys(labels[code] for code in codes)))
