"""What a column holds and how it is written, and reading its cells accordingly."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.io.dates import ISO, as_dates, in_days, parse_dates
from twinbayes.io.frames import place, quoted
from twinbayes.io.labels import BOOLEANS, NOT_A_VALUE, as_labels, distinct_cells, label, tidy
from twinbayes.io.numerals import numeral

#: Floats for numbers and booleans, a DatetimeIndex for dates, a Categorical of labels for text.
type Values = Any


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TEXT = "text"


@dataclass(frozen=True)
class Spelling:
    """How one column is written. It is plain data, which a saved fit keeps."""

    kind: Kind
    decimal: str = "."
    unit: str = ""
    date_format: str = ISO
    #: The labels, and the numbers, that stand for a missing cell.
    missing: frozenset[str] = frozenset([""])
    #: Whether the labels are the numbers of a pandas Categorical, which code sees as numbers.
    numbered: bool = False
    #: For each word that the column spells in several ways, the spelling that is kept.
    preferred: tuple[str, ...] = ()
    #: The last year that two digits can stand for.
    last_year: int = 2068
    #: Whether a time with an offset keeps its hour as written, and is not moved to UTC.
    local: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether cells that are stored as numbers can be used as they stand."""
        return self.kind in (Kind.NUMBER, Kind.BOOLEAN) and len(self.missing) < 2

    def to_state(self) -> dict[str, Any]:
        lists = {"missing": sorted(self.missing), "preferred": list(self.preferred)}
        return {**vars(self), "kind": self.kind.value, **lists}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Spelling":
        types = {"kind": Kind, "missing": frozenset, "preferred": tuple}
        return cls(**{k: types[k](v) if k in types else v for k, v in state.items()})

    def read(self, cells: pd.Series) -> Values:
        """The cells as values of this kind. A cell that is not one is an error."""
        if self.kind is Kind.TEXT:
            return as_labels(cells, self.missing, self.preferred)
        found = stored_kind(cells)
        if found is not Kind.TEXT and (found is Kind.DATE) != (self.kind is Kind.DATE):
            if (present := cells.notna().to_numpy()).any():
                self._refuse(cells, present)
            found = Kind.TEXT
        if found is Kind.DATE:
            return as_dates(cells, self.local)
        values = self._parse(cells) if found is Kind.TEXT else as_numbers(cells)
        if self.kind is Kind.NUMBER and len(self.missing) > 1:
            codes = [code.value(self.decimal) for code in map(numeral, self.missing) if code]
            return np.where(np.isin(values, codes), np.nan, values)
        return values

    def _parse(self, cells: pd.Series) -> Values:
        plain = self.kind is Kind.NUMBER and not self.unit
        if plain and (numbers := plain_numbers(cells, self.decimal)) is not None:
            return numbers
        plain = self.kind is Kind.DATE and len(self.missing) < 2
        if plain and (dates := plain_dates(cells)) is not None:
            return dates
        codes, distinct = distinct_cells(cells)
        texts = [*(tidy(str(cell)) for cell in distinct.tolist()), ""]
        missing = NOT_A_VALUE | self.missing
        texts = ["" if text in missing else text for text in texts]
        if self.kind is Kind.DATE:
            values = parse_dates(texts, self.date_format, self.last_year, self.local)
        else:
            values = np.array([self._number(text) for text in texts])
        if (stray := (pd.isna(values) & np.array(list(map(bool, texts))))[codes]).any():
            self._refuse(cells, stray)
        return values[codes]

    def _number(self, text: str) -> float:
        if self.kind is Kind.BOOLEAN:
            return {**BOOLEANS, "1": 1.0, "0": 0.0}.get(text.lower(), np.nan)
        found = numeral(text)
        if not found or found.unit != self.unit:
            return np.nan
        return found.values.get(self.decimal, np.nan)

    def _refuse(self, cells: pd.Series, wrong: Any) -> NoReturn:
        cell, style = label(cells.iloc[np.argmax(wrong)]), ""
        if self.unit:
            style = f" in {self.unit}"
        elif self.kind is Kind.NUMBER and (found := numeral(cell)) and not found.unit:
            style = f" with the decimal mark {self.decimal!r}"
        elif self.kind is Kind.DATE:
            style = f" in the format {self.date_format}"
        raise InputError(
            f"column {cells.name!r} should hold {self.kind}s{style}, but "
            f"{place(cells.index, wrong)} has {cell[:60]!r}. Correct that cell, or declare it "
            "missing with --missing (missing= in Python). If the column is a category, write "
            f"C({quoted(str(cells.name))}) in the formula"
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


def plain_numbers(cells: pd.Series, decimal: str) -> Array | None:
    """Text that is nothing but bare numbers and missing cells, read quickly; otherwise None."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    texts = pa.array(cells.array)
    if decimal == ",":
        if pc.any(pc.and_(pc.match_substring(texts, "."), pc.not_equal(texts, "."))).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    numbers = _cast(texts, pa.float64())
    return None if numbers is None else np.asarray(numbers)


def plain_dates(cells: pd.Series) -> pd.DatetimeIndex | None:
    """The same for ISO dates that have no offset."""
    stored_as_text = isinstance(cells.dtype, pd.StringDtype)
    dates = _cast(pa.array(cells.array), pa.timestamp("us")) if stored_as_text else None
    return None if dates is None else pd.DatetimeIndex(np.asarray(dates))


def _cast(texts: pa.Array, to: pa.DataType) -> pa.Array | None:
    # Arrow words an error for every cell that fails, so a few cells are tried first.
    with suppress(pa.ArrowInvalid):
        return texts[:200].cast(to) and texts.cast(to)
    with suppress(pa.ArrowInvalid):
        texts = pc.utf8_trim_whitespace(texts)
        texts = pc.if_else(pc.is_in(texts, pa.array(NOT_A_VALUE, texts.type)), None, texts)
        return texts[:200].cast(to) and texts.cast(to)
    return None
