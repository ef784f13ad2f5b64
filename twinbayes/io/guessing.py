"""Working out a column's `Spelling` from the counts of its different cells.

Counts do not depend on how the rows are cut into pieces, so a streamed file, a whole one and a
frame get the same answer. What is ambiguous is refused, not guessed.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twinbayes.io.dates import date_formats, last_year, parse_dates, swaps_day_and_month
from twinbayes.io.labels import BOOLEANS, MARKS, NOT_A_VALUE, distinct_cells, tidy
from twinbayes.io.numerals import decimal_marks, numeral
from twinbayes.io.spellings import Kind, Spelling

#: Past this many different cells, only those with the lowest hashes are counted.
MOST_COUNTED = 20_000
SAMPLE = 200
_WHOLE = re.compile(r"-?\d+")


class AmbiguousCell(Exception):
    """A cell that can be read in two ways, and the question that would settle it."""


@dataclass(frozen=True)
class Conventions:
    """What is known of how a whole table is written."""

    #: In a text file every cell is text. In a frame, whole numbers stored as text are labels.
    all_text: bool = False
    #: The decimal mark, the order of day and month, and the missing codes that the user gave.
    decimal: str | None = None
    day_first: bool | None = None
    missing: frozenset[str] = frozenset([""])
    #: The decimal mark of the table's first rows, if they agree.
    usual_decimal: str | None = None
    #: Whether 1.234 needs no other evidence. Semicolons come from lands where it may be 1234.
    trusts_points: bool = True

    @property
    def likely_decimal(self) -> str | None:
        return self.decimal or self.usual_decimal or ("." if self.trusts_points else None)


def count_cells(names: Sequence[str], piece: pd.DataFrame) -> list[Counter[str]]:
    """How often each of these columns has each cell, as it is written."""
    counts = []
    for name in names:
        codes, distinct = distinct_cells(piece[name])
        times = np.bincount(codes + np.intp(1), minlength=len(distinct) + 1)[1:]
        counts.append(_thinned(Counter(), list(map(str, distinct.tolist())), times.tolist()))
    return counts


def merge_counts(first: list[Counter[str]], second: list[Counter[str]]) -> list[Counter[str]]:
    return [_thinned(a, list(b), list(b.values())) for a, b in zip(first, second, strict=True)]


def _thinned(counts: Counter[str], cells: list[str], times: list[int]) -> Counter[str]:
    counts = counts.copy()
    counts.update(dict(zip(cells, times, strict=True)))
    if len(counts) <= MOST_COUNTED:
        return counts
    texts = np.array(list(counts), object)
    lowest = np.argpartition(pd.util.hash_array(texts, categorize=False), MOST_COUNTED)
    kept = [*texts[lowest[:MOST_COUNTED]], *(MARKS & counts.keys())]
    return Counter({cell: counts[cell] for cell in kept})


def values_among(counts: Counter[str], conventions: Conventions) -> Counter[str]:
    """The counts of the tidied cells that are not missing."""
    values: Counter[str] = Counter()
    for cell in sorted(counts):
        if (text := tidy(cell)) not in NOT_A_VALUE and text not in conventions.missing:
            values[text] += counts[cell]
    return values


def are_labels(counts: Counter[str], conventions: Conventions) -> bool:
    """Whether whole numbers are labels: all stored as text in a frame, or padded with zeros."""
    if not conventions.all_text:
        return all(_WHOLE.fullmatch(cell.strip() or "0") for cell in counts)
    values = values_among(counts, conventions)
    return all(map(_WHOLE.fullmatch, values)) and any(re.fullmatch(r"0\d+", v) for v in values)


def kind_of(values: Counter[str]) -> Kind:
    """Where half the cells are of a kind, or most of the different ones, the rest are mistakes."""
    if all(text.lower() in BOOLEANS for text in values):
        return Kind.BOOLEAN
    if all(text.endswith("-") for text in values):  # Age bands such as "50-" are not negative.
        return Kind.TEXT
    texts, ends = list(values), np.cumsum(list(values.values()))
    evenly = np.searchsorted(ends, np.arange(0, ends[-1], -(-ends[-1] // SAMPLE)), "right")
    cells, different = [texts[n] for n in evenly], texts[:: -(-len(texts) // SAMPLE)]
    sample = {*cells, *different}
    units = {text: found.unit for text in sample if (found := numeral(text))}
    # "1 low" and "2 high" are labels: a word is a unit only where it recurs with other numbers.
    recurring = Counter(units.values())
    numbers = {text for text, unit in units.items() if not unit.isalpha() or recurring[unit] > 1}
    for kind, fitting in ((Kind.NUMBER, numbers), (Kind.DATE, set(filter(date_formats, sample)))):
        half_the_cells = 2 * sum(text in fitting for text in cells) >= len(cells)
        if half_the_cells or 2 * len(fitting.intersection(different)) > max(len(different), 4):
            return kind
    return Kind.TEXT


def number_spelling(values: Counter[str], table: Conventions, like: Spelling | None) -> Spelling:
    texts = list(values)
    sample = {text: numeral(text) for text in texts[:: -(-len(texts) // SAMPLE)]}
    units: Counter[str] = Counter()
    for text, found in sample.items():
        units.update({found.unit: values[text]} if found else {})
    unit = max(units, key=units.__getitem__, default="")
    spelling = Spelling(Kind.NUMBER, unit=like.unit if like and like.unit and unit else unit)
    if table.decimal:
        return replace(spelling, decimal=table.decimal)
    if not decimal_marks(sample.values()):
        sample = {text: numeral(text) for text in texts if "." in text or "," in text}
    if marks := decimal_marks(sample.values()):
        return replace(spelling, decimal=max(".,", key=marks.count))
    unclear = [text for text, found in sample.items() if found and found.ambiguous]
    decimal = table.usual_decimal or (like and like.decimal)
    if decimal or not unclear or (table.trusts_points and not any("," in t for t in unclear)):
        return replace(spelling, decimal=decimal or ".")
    raise AmbiguousCell(
        unclear[0],
        "is ambiguous: the mark may set off decimals or thousands. Give the decimal mark: "
        "--decimal . or --decimal , (decimal= in Python)",
    )


def date_spelling(values: Counter[str], table: Conventions, like: Spelling | None) -> Spelling:
    texts = list(values)
    sample = texts[:: -(-len(texts) // SAMPLE)]
    shapes = Counter(tuple(formats) for formats in map(date_formats, sample) if formats)
    formats = list(shapes.most_common(1)[0][0]) if shapes else []
    if len(formats) < 2:
        return Spelling(Kind.DATE, date_format=formats[0]) if formats else Spelling(Kind.DATE)
    if table.day_first is not None and swaps_day_and_month(formats[0]):
        formats = [form for form in formats if form.startswith("%d") == table.day_first]
    formats = sorted(formats, key=lambda form: parse_dates(sample, form).isna().sum())[:2]
    parsed = {form: parse_dates(texts, form) for form in formats}
    formats.sort(key=lambda form: parsed[form].isna().sum())
    best, first, second = formats[0], parsed[formats[0]], parsed[formats[1]]
    differ = first.notna() & second.notna() & (first != second)
    if first.isna().sum() == second.isna().sum() and differ.any():
        if like and like.date_format in formats[:2]:
            return like
        raise AmbiguousCell(
            texts[np.argmax(differ)],
            "could be day first or month first. Say which: --day-first or --month-first "
            "(day_first=True or False in Python)",
        )
    trained = like and "%y" in like.date_format and like.last_year
    return Spelling(Kind.DATE, date_format=best, last_year=trained or last_year(first))
