"""Numbers for people, and for JSON."""

import math
import sys
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

_SPELT_OUT = {"∞": "inf", "−": "-", "≈": "~", "≤": "<=", "≥": ">=", "√": "sqrt", "→": "->"}


class Printable:
    """A result whose `repr` is for people, and which `print` can show on any terminal."""

    def __str__(self) -> str:
        """What standard output cannot encode is spelt out: α becomes alpha."""
        text, encoding = repr(self), getattr(sys.stdout, "encoding", None) or "utf-8"
        unknown = (sign for sign in set(text) if not sign.encode(encoding, "ignore"))
        return text.translate({ord(sign): _spelt_out(sign) for sign in unknown})


def _spelt_out(sign: str) -> str:
    greek = unicodedata.name(sign, "").partition("GREEK SMALL LETTER ")[2].lower()
    return _SPELT_OUT.get(sign) or greek or "?"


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
