"""Numbers for people, and for JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def number(value: Any, digits: int = 4) -> str:
    """A few significant digits, with no exponent at everyday sizes."""
    if value is None or isinstance(value, str):
        return value or ""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    short = f"{value:.{digits}g}"
    # Trailing zeros are digits too, unless the number is exactly that short.
    return short if float(short) == value else f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")


def jsonable(value: Any) -> Any:
    """Plain lists, dicts and numbers. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def text_table(table: Any) -> str:
    """A DataFrame for a terminal: a few digits, and the middle of a long one left out."""
    import pandas as pd

    with pd.option_context("display.unicode.east_asian_width", True):
        return str(table.to_string(float_format=number, na_rep="", max_rows=60))
