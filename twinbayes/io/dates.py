"""Dates as people type them, and as numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array

ISO = "ISO8601"
_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHAPES = {
    r"\d{4}-\d\d?-\d\d?": [ISO],
    r"\d{4}[/.]\d\d?[/.]\d\d?": ["%Y/%m/%d", "%Y.%m.%d"],
    r"\d{4}年\d\d?月\d\d?日": ["%Y年%m月%d日"],
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d": ["%d.%m.%Y", "%d.%m.%y"],
    r"\d\d?[-/]\d\d?[-/](?:\d\d){1,2}": [
        mark.join([*order, year])
        for order in (("%d", "%m"), ("%m", "%d"))
        for mark in "/-"
        for year in ("%Y", "%y")
    ],
    rf"\d\d?[- ]{_MONTH}[- ](?:\d\d){{1,2}}": [
        mark.join(["%d", month, year])
        for mark in " -"
        for month in ("%b", "%B")
        for year in ("%Y", "%y")
    ],
    rf"{_MONTH} \d\d?,? \d{{4}}": ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"],
}
_PATTERNS = {re.compile(f"(?:{shape}){_TIME}", re.IGNORECASE): v for shape, v in _SHAPES.items()}
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def date_formats(text: str) -> list[str]:
    """The formats that a cell's shape allows. None, if it does not look like a date."""
    return next((formats for shape, formats in _PATTERNS.items() if shape.fullmatch(text)), [])


def parse_dates(texts: Sequence[str], date_format: str) -> pd.DatetimeIndex:
    """Dates with or without a time of day; NaT where a text does not fit. Offsets give UTC."""
    cells = pd.Index(texts, dtype=object)
    dates = np.full(len(cells), "NaT", "datetime64[us]")
    for time in ("",) if date_format == ISO else _TIMES:
        if (left := np.isnat(dates)).any():
            parsed = pd.to_datetime(cells[left], "coerce", format=date_format + time, utc=True)
            dates[left] = parsed.tz_localize(None).to_numpy()
    return pd.DatetimeIndex(dates)


def swaps_day_and_month(date_format: str) -> bool:
    """Whether another country writes the same shape with day and month the other way round."""
    return date_format[:5] in ("%d/%m", "%d-%m", "%m/%d", "%m-%d")


def in_days(values: pd.DatetimeIndex | pd.TimedeltaIndex) -> Array:
    """Durations in days; dates in days since 1970-01-01 UTC."""
    if isinstance(values, pd.DatetimeIndex):
        values = values - pd.Timestamp(0, unit="s", tz=values.tz and "UTC")
    return np.asarray(values.to_numpy() / np.timedelta64(1, "D"))
