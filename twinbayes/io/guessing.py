"""Working out a column's `Spelling` from its text. What is ambiguous is refused, not guessed."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.errors import InputError
from twinbayes.io.dates import date_formats, parse_dates, swaps_day_and_month
from twinbayes.io.frames import place
from twinbayes.io.numerals import decimal_marks, numeral
from twinbayes.io.spellings import (
    BOOLEANS,
    MISSING,
    NOT_A_VALUE,
    Kind,
    Spelling,
    as_labels,
    plain_numbers,
    stored_kind,
    tidy,
)

SAMPLE = 200
_WHOLE = re.compile(r"-?\d+")


class Undecided(InputError):
    """These cells do not settle a spelling, though more of the column might."""


class NoValues(Undecided):
    """Every cell is missing."""


def _no_evidence() -> None:
    return None


@dataclass(frozen=True)
class Habits:
    """What is known of how a whole table is written."""

    #: In a file every cell is text. In a frame, whole numbers stored as text are labels.
    all_text: bool = False
    #: What the user has said.
    decimal: str | None = None
    day_first: bool | None = None
    #: The decimal mark that the other columns use, if they agree.
    usual_decimal: Callable[[], str | None] = _no_evidence
    #: Whether 1.234 needs no other evidence. Semicolons come from lands where it may be 1234.
    trusts_points: bool = True


def sample(cells: pd.Series, size: int = SAMPLE) -> list[str]:
    """Some of the cells that are not missing, from all over the column."""
    for step in (max(1, len(cells) // size), 1):
        texts = (tidy(str(cell)) for cell in cells.iloc[::step].dropna().tolist())
        found = [text for text in texts if text not in NOT_A_VALUE]
        if step == 1 or len(found) > size // 10:
            break
    return found[:: max(1, len(found) // size)]


def guess(cells: pd.Series, habits: Habits, kind: Kind | None, like: Spelling | None) -> Spelling:
    """The spelling of `cells`, of the given kind if any. `like` settles what they leave open."""
    stored = stored_kind(cells)
    if kind is None and isinstance(cells.dtype, pd.CategoricalDtype):
        return Spelling(Kind.TEXT, numbered=stored is Kind.NUMBER)
    if stored is not Kind.TEXT:
        return Spelling(like.kind if like else stored)
    if habits.all_text and not like and (plain := _plain(cells, habits)):
        return plain
    texts = sample(cells)
    if not texts:
        if like:
            return like
        raise NoValues(f"column {cells.name!r} has no values, so there are no rows to fit")
    if kind is None and all(map(_WHOLE.fullmatch, texts)) and _are_labels(cells, habits):
        return Spelling(Kind.TEXT)
    found = _kind(texts)
    kind = found if kind is None or (found is not Kind.TEXT and not like) else kind
    if kind is Kind.NUMBER:
        return _number(cells, texts, habits, like)
    return _date(cells, texts, habits, like) if kind is Kind.DATE else Spelling(kind)


def _plain(cells: pd.Series, habits: Habits) -> Spelling | None:
    """A quick answer for a column that starts with ordinary numbers, as most do."""
    decimal = habits.decimal or habits.usual_decimal() or ("." if habits.trusts_points else None)
    start = cells.iloc[: 10 * SAMPLE]
    numbers = plain_numbers(start, decimal) if decimal else None
    if decimal is None or numbers is None or np.isnan(numbers).all() or _has_codes(start):
        return None
    return Spelling(Kind.NUMBER, decimal)


def _has_codes(cells: pd.Series) -> bool:
    return bool(pc.any(pc.match_substring_regex(pa.array(cells.array), r"^\s*0\d+\s*$")).as_py())


def _are_labels(cells: pd.Series, habits: Habits) -> bool:
    """Whether whole numbers are labels: all stored as text in a frame, or padded with zeros."""
    if habits.all_text and not _has_codes(cells):
        return False
    missing = MISSING if habits.all_text else frozenset([""])
    return all(map(_WHOLE.fullmatch, as_labels(cells, missing).categories))


def _kind(texts: list[str]) -> Kind:
    """Where half the cells are of a kind, or most of the different ones, the rest are mistakes."""
    counts = Counter(texts)
    if all(text.lower() in BOOLEANS for text in counts):
        return Kind.BOOLEAN
    units = {text: found.unit for text in counts if (found := numeral(text))}
    # "1 low" and "2 high" are labels: a word is a unit only where it recurs with other numbers.
    recurring = Counter(units.values())
    numbers = [text for text, unit in units.items() if not unit.isalpha() or recurring[unit] > 1]
    for kind, matches in ((Kind.NUMBER, numbers), (Kind.DATE, filter(date_formats, counts))):
        fitting = [counts[text] for text in matches]
        if 2 * sum(fitting) >= len(texts) or 2 * len(fitting) > max(len(counts), 4):
            return kind
    return Kind.TEXT


def _number(cells: pd.Series, texts: list[str], habits: Habits, like: Spelling | None) -> Spelling:
    numerals = [found for found in map(numeral, texts) if found]
    units = Counter(found.unit for found in numerals)
    spelling = Spelling(Kind.NUMBER, unit=max(units, key=units.__getitem__, default=""))
    if like and like.unit and spelling.unit not in ("", like.unit):
        spelling = replace(spelling, unit=like.unit)
    if habits.decimal:
        return replace(spelling, decimal=habits.decimal)
    if marks := decimal_marks(numerals):
        return replace(spelling, decimal=max(".,", key=marks.count))
    marked = cells[cells.astype(str).str.contains("[.,]", na=False).to_numpy()]
    readings = {text: numeral(str(text)) for text in marked.unique()}
    if marks := decimal_marks(readings.values()):
        return replace(spelling, decimal=max(".,", key=marks.count))
    unclear = [text for text, found in readings.items() if found and found.ambiguous]
    decimal = habits.usual_decimal() or (like and like.decimal)
    if decimal or not unclear or (habits.trusts_points and not any("," in str(t) for t in unclear)):
        return replace(spelling, decimal=decimal or ".")
    raise Undecided(
        f"in column {cells.name!r}, {unclear[0]!r} at {place(marked.index, marked == unclear[0])} "
        "is ambiguous: the mark may set off decimals or thousands. Give the decimal mark: "
        "--decimal . or --decimal , (decimal= in read_table)"
    )


def _date(cells: pd.Series, texts: list[str], habits: Habits, like: Spelling | None) -> Spelling:
    shapes = Counter(tuple(formats) for formats in map(date_formats, texts) if formats)
    if not shapes:
        return Spelling(Kind.DATE)
    formats = list(shapes.most_common(1)[0][0])
    if habits.day_first is not None and swaps_day_and_month(formats[0]):
        formats = [form for form in formats if form.startswith("%d") == habits.day_first]
    if len(formats) == 1:
        return Spelling(Kind.DATE, date_format=formats[0])
    labels = as_labels(cells, NOT_A_VALUE, canonical=False)
    parsed = {form: parse_dates(labels.categories, form) for form in formats}
    formats.sort(key=lambda form: parsed[form].isna().sum())
    first, second = (parsed[form] for form in formats[:2])
    differ = first.notna() & second.notna() & (first != second)
    if first.isna().sum() < second.isna().sum() or not differ.any():
        return Spelling(Kind.DATE, date_format=formats[0])
    if like and like.date_format in formats[:2]:
        return like
    wrong = labels.codes == np.argmax(differ)
    raise Undecided(
        f"in column {cells.name!r}, {labels[np.argmax(wrong)]!r} at {place(cells.index, wrong)} "
        "could be day first or month first. Say which: --day-first or --month-first "
        "(day_first=True or False in read_table)"
    )
