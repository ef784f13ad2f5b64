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
_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?) ?[-+]\d\d(?::?\d\d)?$")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def date_formats(text: str) -> list[str]:
    """The formats that a cell's shape allows. None, if it does not look like a date."""
    return next((formats for shape, formats in _PATTERNS.items() if shape.fullmatch(text)), [])


def parse_dates(
    texts: Sequence[str], date_format: str, last_year: int = 2068, local: bool = False
) -> pd.DatetimeIndex:
    """Dates with or without a time of day; NaT where a text does not fit.

    Args:
        last_year: The last year that two digits can stand for.
        local: Whether to ignore an offset such as +09:00. Otherwise such a time is moved to UTC.
    """
    cells = pd.Index([_OFFSET.sub(r"\1", text) for text in texts] if local else texts, dtype=object)
    dates = np.full(len(cells), "NaT", "datetime64[us]")
    for time in ("",) if date_format == ISO else _TIMES:
        if (left := np.isnat(dates)).any():
            parsed = pd.to_datetime(cells[left], "coerce", format=date_format + time, utc=True)
            dates[left] = parsed.tz_localize(None).to_numpy()
    found = pd.DatetimeIndex(dates)
    if "%y" in date_format:
        return found.where(~(found.year > last_year), found - pd.DateOffset(years=100))
    return found


def last_year(dates: pd.DatetimeIndex) -> int:
    """The last year that two digits stand for, given dates as `parse_dates` first reads them.

    That is ten years from now. If some dates would be later still, the column reaches far into
    the past, as dates of birth do, and none of it is taken to lie in the future.
    """
    now = pd.Timestamp.now().year
    return int(now if (dates.year > now + 10).any() else now + 10)


def as_dates(cells: pd.Series, local: bool) -> pd.DatetimeIndex:
    """Cells that are stored as dates. pandas holds several offsets in one column only as UTC."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return pd.DatetimeIndex(cells.dt.to_timestamp())
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        return pd.DatetimeIndex(cells)
    cells = cells.astype(object)
    if local:
        cells = cells.map(lambda cell: pd.Timestamp(cell).tz_localize(None), na_action="ignore")
    return pd.DatetimeIndex(pd.to_datetime(cells, utc=True))


def swaps_day_and_month(date_format: str) -> bool:
    """Whether another country writes the same shape with day and month the other way round."""
    return date_format[:5] in ("%d/%m", "%d-%m", "%m/%d", "%m-%d")


def in_days(values: pd.DatetimeIndex | pd.TimedeltaIndex) -> Array:
    """Durations in days; dates in days since 1970-01-01 UTC."""
    if isinstance(values, pd.DatetimeIndex):
        values = values - pd.Timestamp(0, unit="s", tz=values.tz and "UTC")
    return np.asarray(values.to_numpy() / np.timedelta64(1, "D"))
