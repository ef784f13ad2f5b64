"""Settling how each column that a model uses is written, in as few passes as will do."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.errors import InputError
from twinbayes.io import guessing
from twinbayes.io.dates import swaps_day_and_month
from twinbayes.io.frames import listed, place
from twinbayes.io.labels import MARKS, NOT_A_VALUE, distinct_cells, label, spelling_variants, tidy
from twinbayes.io.numerals import CLOCK
from twinbayes.io.spellings import (
    Kind,
    Spelling,
    dtype_kind,
    plain_dates,
    plain_numbers,
    stored_kind,
)

if TYPE_CHECKING:
    from twinbayes.io.table import Table

#: A column whose first rows are all decimal numbers, or all ISO dates, needs no closer look.
FIRST_ROWS = 1000
_STORED = {kind: Spelling(kind) for kind in Kind}


class NoValues(InputError):
    """Every cell of a column is missing."""


class Use(NamedTuple):
    """A column, and the kind that a formula needs of it, if any."""

    name: str
    kind: Kind | None = None
    #: Whether times keep the hour as written, and are not moved to UTC.
    local: bool = False


def find_spellings(
    table: "Table", uses: Iterable[Use], like: Mapping[Use, Spelling], once: bool
) -> dict[Use, Spelling]:
    """The spelling of each use of a column: from its type, its first rows or all its cells."""
    names = {use: table.names.find(use.name) for use in uses}
    kinds = {use: like[use].kind if use in like else use.kind for use in names}
    found, numbers, others = {}, {}, []
    for use, name in names.items():
        if spelling := _evident(table, name, kinds[use], like.get(use)):
            found[use] = spelling
        if spelling and spelling.kind is Kind.NUMBER:
            numbers[name] = spelling.decimal
        else:
            others.append(name)
    table.expect(numbers, others, (once or bool(like)) and len(found) == len(names))

    maybe = [use for use in names if use not in found and kinds[use] in (None, Kind.NUMBER)]
    whole = _whole_numbers(table, [names[use] for use in maybe])
    found |= {use: _STORED[Kind.NUMBER] for use in maybe if names[use] in whole}

    rest = [use for use in names if use not in found]
    counts = _counts(table, [names[use] for use in rest])
    for use in rest:
        found[use] = _from_counts(table, names[use], counts[names[use]], kinds[use], like.get(use))

    for use, name in names.items():
        missing = table.conventions.missing | (like[use].missing if use in like else set())
        if use.local or not missing <= found[use].missing:
            found[use] = replace(found[use], local=use.local, missing=found[use].missing | missing)
        _explain(table, name, found[use])
    return {use: found[use] for use in names}


def _evident(
    table: "Table", name: str, kind: Kind | None, like: Spelling | None
) -> Spelling | None:
    """The spelling, if the column's type or its first rows settle it."""
    dtype = table.dtypes[name]
    stored = dtype_kind(dtype) or stored_kind(cells := table.head[name])
    declared = isinstance(dtype, pd.CategoricalDtype)
    if kind is Kind.TEXT:
        settled = declared or stored is not Kind.TEXT or _has_many_levels(cells)
        return like or (_STORED[kind] if settled else None)
    if declared and kind is None:
        return Spelling(Kind.TEXT, numbered=stored is Kind.NUMBER)
    if stored is not Kind.TEXT:
        return _STORED[like.kind if like else stored]
    first = cells.array[0] if len(cells) else ""
    if isinstance(first, str) and first[:1].isalpha() and first not in NOT_A_VALUE:
        return None
    start, decimal = cells.iloc[:FIRST_ROWS], table.conventions.likely_decimal
    if decimal and (not like or (like.kind is Kind.NUMBER and like.decimal == decimal)):
        numbers = plain_numbers(start, decimal)
        if numbers is not None:
            return Spelling(Kind.NUMBER, decimal) if (numbers > np.floor(numbers)).any() else None
    dates = plain_dates(start) if kind in (None, Kind.DATE) else None
    return _STORED[Kind.DATE] if dates is not None and dates.notna().any() else None


def _has_many_levels(cells: pd.Series) -> bool:
    most = guessing.MOST_COUNTED
    return len(cells) >= most and len(distinct_cells(cells.iloc[: 3 * most])[1]) >= most


def _whole_numbers(table: "Table", names: Sequence[str]) -> set[str]:
    """The columns of a file that hold only whole numbers, and are not worth counting."""
    if not table.conventions.all_text:
        return set()
    names = [name for name in names if _is_whole(table.head[name], at_least=1)]
    if table.in_memory or not names:
        return set(names)
    return table.scan(names, lambda piece: {n for n in names if _is_whole(piece[n])}, operator.and_)


def _is_whole(cells: pd.Series, at_least: int = 0) -> bool:
    """Whether every cell is missing or a whole number with no zeros before it."""
    texts = pa.array(cells.array)
    fit = pc.match_substring_regex(texts, r"^ *(-?[1-9]\d*|0)(\.0)? *$|^$")
    filled = pc.sum(pc.greater(pc.binary_length(texts), 0), min_count=0).as_py()
    return bool(pc.all(fit, min_count=0).as_py() and filled >= at_least)


def _counts(table: "Table", names: Sequence[str]) -> dict[str, Counter[str]]:
    names = list(dict.fromkeys(names))
    count = partial(guessing.count_cells, names)
    counts = table.scan(names, count, guessing.merge_counts) if names else []
    return dict(zip(names, counts, strict=True))


def _from_counts(
    table: "Table", name: str, counts: Counter[str], kind: Kind | None, like: Spelling | None
) -> Spelling:
    conventions = table.conventions
    if kind is Kind.TEXT:
        return _category(table, name, counts)
    values = guessing.values_among(counts, conventions)
    if not values:
        if like:
            return like
        raise NoValues(f"column {name!r} has no values, so there are no rows to fit")
    if kind is None and guessing.are_labels(counts, conventions):
        return Spelling(Kind.TEXT, missing=NOT_A_VALUE)
    found = guessing.kind_of(values)
    kind = found if kind is None or (found is not Kind.TEXT and not like) else kind
    try:
        if kind is Kind.NUMBER:
            return guessing.number_spelling(values, conventions, like)
        if kind is Kind.DATE:
            return guessing.date_spelling(values, conventions, like)
    except guessing.AmbiguousCell as error:
        cell, question = error.args
        spelt = [text for text in counts if tidy(text) == cell]
        rows = (piece[name].astype(str).isin(spelt) for piece in table.pieces([name]))
        at = next((place(wrong.index, wrong) for wrong in rows if wrong.any()), "some row")
        raise InputError(f"in column {name!r}, {cell!r} at {at} {question}") from None
    return _category(table, name, counts) if kind is Kind.TEXT else _STORED[kind]


def _category(table: "Table", name: str, counts: Counter[str]) -> Spelling:
    """Text, with the marks that mean missing, and one spelling for each word."""
    if len(counts) >= guessing.MOST_COUNTED:
        return _STORED[Kind.TEXT]
    labels: Counter[str] = Counter()
    for cell, count in counts.items():
        labels[label(cell)] += count
    marks = MARKS & labels.keys()
    missing = table.conventions.missing | (marks and _marks_among_values(table, marks))
    for mark in sorted(marks & missing - table.conventions.missing):
        table.note(f"Took {mark!r} in {name!r} as missing, as it is among the numbers.", True)
    variants = spelling_variants(Counter({t: n for t, n in labels.items() if t not in missing}))
    if variants:
        merged = listed(f"{' and '.join(map(repr, rest))} as {kept!r}" for kept, *rest in variants)
        table.note(f"In {name!r}, read {merged}, which is the same word.", True)
    return Spelling(Kind.TEXT, missing=missing, preferred=tuple(texts[0] for texts in variants))


def _marks_among_values(table: "Table", marks: frozenset[str]) -> frozenset[str]:
    """Which of these marks stand among numbers or dates somewhere in the table."""
    unique = (name for name, count in Counter(table.names.all).items() if count == 1)
    names = [name for name in unique if not dtype_kind(table.dtypes[name])]
    marked = table.scan(names, partial(_holding, names, marks), operator.or_)
    found: set[str] = set()
    for counts in _counts(table, sorted(marked)).values():
        values = guessing.values_among(counts, table.conventions)
        if values and guessing.kind_of(values) is not Kind.TEXT:
            found.update(map(tidy, counts))
    return marks & found


def _holding(names: Sequence[str], marks: frozenset[str], piece: pd.DataFrame) -> set[str]:
    return {name for name in names if piece[name].astype("string").str.strip().isin(marks).any()}


def _explain(table: "Table", name: str, spelling: Spelling) -> None:
    if spelling.unit:
        how = {"%": "as fractions", CLOCK: "as days"}.get(spelling.unit)
        table.note(f"Read the numbers in {name!r} {how or f'without the unit {spelling.unit!r}'}.")
    if spelling.decimal == ",":
        table.note("Read numbers with a decimal comma.")
    if swaps_day_and_month(spelling.date_format):
        first = "day" if spelling.date_format.startswith("%d") else "month"
        table.note(f"Read the dates in {name!r} with the {first} first.")
    if "%y" in spelling.date_format:
        last = spelling.last_year
        table.note(f"Read the two-digit years in {name!r} as {last - 99} to {last}.")
