"""What a column holds and how it is written, and reading its cells accordingly."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from enum import StrEnum
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.io.dates import ISO, in_days, parse_dates
from twinbayes.io.frames import place, quoted
from twinbayes.io.numerals import numeral

#: Floats for numbers and booleans, a DatetimeIndex for dates, a Categorical of labels for text.
type Values = Any

#: In a file, these stand for a missing cell of any kind.
MISSING = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"])
#: These are missing among numbers, booleans and dates. Among text, "None" may well be a level.
NOT_A_VALUE = MISSING | {"None", "none", "na", "N.A.", "n.a.", "NAN", "NaT", "?", "."}
NOT_A_VALUE |= {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
BOOLEANS = {"true": 1.0, "false": 0.0}


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TEXT = "text"


@dataclass(frozen=True)
class Spelling:
    kind: Kind
    decimal: str = "."
    unit: str = ""
    date_format: str = ISO
    #: The labels of text that stand for a missing cell.
    missing: frozenset[str] = frozenset([""])
    #: Whether the labels are the numbers of a pandas Categorical, which code sees as numbers.
    numbered: bool = False

    def to_state(self) -> dict[str, Any]:
        return {**vars(self), "kind": self.kind.value, "missing": sorted(self.missing)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Spelling":
        return cls(**state | {"kind": Kind(state["kind"]), "missing": frozenset(state["missing"])})

    def read(self, cells: pd.Series) -> Values:
        """The cells as values of this kind. A cell that is not one is an error."""
        if self.kind is Kind.TEXT:
            return as_labels(cells, self.missing)
        found = stored_kind(cells)
        if found is Kind.TEXT:
            return self._parse(cells)
        if (found is Kind.DATE) != (self.kind is Kind.DATE):
            if (present := cells.notna().to_numpy()).any():
                self._refuse(cells, present)
            return self._parse(cells.astype(object))
        return as_dates(cells) if found is Kind.DATE else as_numbers(cells)

    def _parse(self, cells: pd.Series) -> Values:
        plain = self.kind is Kind.NUMBER and not self.unit
        if plain and (numbers := plain_numbers(cells, self.decimal)) is not None:
            return numbers
        labels = as_labels(cells, NOT_A_VALUE, canonical=False)
        texts = [*labels.categories, ""]
        if self.kind is Kind.DATE:
            values = parse_dates(texts, self.date_format)
        else:
            values = np.array([self._number(text) for text in texts])
        values = values[labels.codes]
        if (stray := pd.isna(values) & (labels.codes >= 0)).any():
            self._refuse(cells, stray)
        return values

    def _number(self, text: str) -> float:
        if self.kind is Kind.BOOLEAN:
            return {**BOOLEANS, "1": 1.0, "0": 0.0}.get(text.lower(), np.nan)
        found = numeral(text)
        if not found or found.unit != self.unit:
            return np.nan
        return found.values.get(self.decimal, np.nan)

    def _refuse(self, cells: pd.Series, wrong: Any) -> NoReturn:
        cell, style = str(cells.iloc[np.argmax(wrong)]), ""
        if self.unit:
            style = f" in {self.unit}"
        elif self.kind is Kind.NUMBER and (found := numeral(cell)) and not found.unit:
            style = f" with the decimal mark {self.decimal!r}"
        elif self.kind is Kind.DATE:
            style = f" in the format {self.date_format}"
        raise InputError(
            f"column {cells.name!r} should hold {self.kind}s{style}, but "
            f"{place(cells.index, wrong)} has {cell[:60]!r}. Correct or empty that cell; or, if a "
            f"predictor is a category, write C({quoted(str(cells.name))}) in the formula"
        )


def dtype_kind(dtype: Any) -> Kind | None:
    """The kind that a dtype settles. Objects and categories depend on their cells."""
    if dtype.kind in "iufm":
        return Kind.NUMBER
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return Kind.DATE
    return Kind.BOOLEAN if dtype.kind == "b" else None


def stored_kind(cells: pd.Series) -> Kind:
    """The kind of the cells as they are stored, with no text parsed."""
    if kind := dtype_kind(cells.dtype):
        return kind
    if isinstance(cells.dtype, pd.StringDtype):
        return Kind.TEXT
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return stored_kind(cells.cat.categories.to_series(name=cells.name))
    inferred = pd.api.types.infer_dtype(cells.dropna().to_numpy(object))
    if inferred == "complex":
        raise InputError(f"column {cells.name!r} holds complex numbers; a regression needs reals")
    if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "timedelta"):
        return Kind.NUMBER
    if inferred in ("date", "datetime", "datetime64"):
        return Kind.DATE
    return Kind.BOOLEAN if inferred == "boolean" else Kind.TEXT


def as_numbers(cells: pd.Series) -> Array:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return np.asarray(cells, dtype=float)
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype == object:
        cells = cells.astype(object).where(cells.notna(), np.nan).infer_objects()
    if cells.dtype.kind == "m":
        return in_days(pd.TimedeltaIndex(cells))
    return np.asarray(cells.to_numpy(float, na_value=np.nan))


def as_dates(cells: pd.Series) -> pd.DatetimeIndex:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return pd.DatetimeIndex(cells.dt.to_timestamp())
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        return pd.DatetimeIndex(cells)
    return pd.DatetimeIndex(pd.to_datetime(cells.astype(object), utc=True))


def as_labels(cells: pd.Series, missing: frozenset[str], canonical: bool = True) -> pd.Categorical:
    """Cells as tidy text. It is `ordered` where the cells came with an order of categories."""
    declared = isinstance(cells.dtype, pd.CategoricalDtype)
    try:
        codes, distinct = (cells.cat.codes, cells.cat.categories) if declared else cells.factorize()
    except (TypeError, pa.ArrowException):
        raise InputError(f"column {cells.name!r} must hold one value a cell, not lists") from None
    texts = [label(cell) if canonical else tidy(str(cell)) for cell in distinct.tolist()]
    labels = dict.fromkeys(text for text in texts if text not in missing)
    numbers = {text: number for number, text in enumerate(labels)}
    recoded = np.array([*(numbers.get(text, -1) for text in texts), -1], np.int32)[codes]
    dtype = pd.CategoricalDtype(pd.Index(list(labels), dtype=object), ordered=declared)
    return pd.Categorical.from_codes(recoded, dtype=dtype, validate=False)


def tidy(text: str) -> str:
    """Without the differences that nobody can see: spaces, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def label(cell: Any) -> str:
    """A level's name, the same whether it is stored as 6, 6.0 or "6"."""
    if isinstance(cell, Real) and not isinstance(cell, bool | Integral) and cell % 1 == 0:
        return str(int(float(cell)))
    if isinstance(cell, date):
        return str(cell).removesuffix(f" {time()}")
    text = tidy(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
    if text.lower() in BOOLEANS:
        return text.title()
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def plain_numbers(cells: pd.Series, decimal: str) -> Array | None:
    """The quick way to read text that is nothing but numbers and missing cells."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    texts = pa.array(cells.array)
    if decimal == ",":
        if pc.any(pc.and_(pc.match_substring(texts, "."), pc.not_equal(texts, "."))).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        return np.asarray(texts.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        texts = pc.utf8_trim_whitespace(texts)
        missing = pc.is_in(texts, pa.array(NOT_A_VALUE, texts.type))
        return np.asarray(pc.if_else(missing, None, texts).cast(pa.float64()))
    return None
