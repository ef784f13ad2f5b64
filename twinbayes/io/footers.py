"""Telling the totals and notes below a table from its last rows of data."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.io.headers import TOP_COLUMNS, value_kind
from twinbayes.io.labels import tidy
from twinbayes.io.numerals import numeral

#: Totals and notes are looked for in this many last rows.
MOST_ROWS = 100
SUBTOTAL = r"(?:sub-? ?total|小计|小計|zwischensumme|sous-total)[:：]?"
#: A label that can hardly be anything but a total's.
TOTAL = r"(?:(?:grand )?total[es]?|totaal|sum|summe|gesamt|итого|[合总總][计計])[:：]?"
_PERHAPS_TOTAL = re.compile(
    r"\b(?:tota+l|sum|gesamt|insgesamt|overall|all\b|итого|всего)|[计計]", re.I
)
_MEAN = re.compile(r"(?:average|avg|mean|mittelwert|moyenne|平均值?)[:：]?", re.IGNORECASE)
_NOTE = re.compile(r"[#*`]|[^:：]{1,20}[:：]|(?:\S+ ){3}")


def find_footer(
    rows: pa.Table, lines: Indices, widths: Indices, earlier: Iterable[pa.Table]
) -> list[str]:
    """What each row of the footer is. A total needs both a label and a column that adds up.

    Args:
        rows: The last block of rows, with their `lines` and their numbers of cells, `widths`.
        earlier: The blocks before it, which are read only if there is a total to check.
    """
    candidates: list[tuple[list[str], str, bool]] = []
    stop = len(rows)
    while stop > max(1, len(rows) - MOST_ROWS) and rows.num_columns > 1:
        row = [column[stop - 1].as_py() for column in rows.columns[:TOP_COLUMNS]]
        row = [tidy("NA" if cell is None else cell) for cell in row]
        at = next((n for n, cell in enumerate(row) if cell and not value_kind(cell)), 0)
        label, alone = row[at], not any(row[1:]) and not value_kind(row[0])
        total = re.fullmatch(TOTAL, label, re.IGNORECASE)
        note = bool(alone and (widths[stop - 1] == 1 or total or _NOTE.match(label)))
        labelled = total or not label or _PERHAPS_TOTAL.search(label) or _MEAN.fullmatch(label)
        if not note and (not labelled or pc.index(rows[at][: stop - 1], label).as_py() >= 0):
            break
        candidates.insert(0, (row, label, note))
        stop -= 1
    sums = np.zeros((3, 2, min(rows.num_columns, TOP_COLUMNS)))
    if not all(note for _, _, note in candidates):
        sums += sum(map(_sums, earlier)) + _sums(rows[:stop])
    footer: list[str] = []
    for at, (row, label, note) in enumerate(candidates, stop):
        if note or _adds_up(row, label, sums):
            footer.append(f"a {'note' if note else 'row of totals'} below the data: {label[:40]!r}")
        elif re.fullmatch(TOTAL, label, re.IGNORECASE):
            raise InputError(
                f"line {lines[at]} is labelled {label!r}, but none of its numbers is the sum of "
                f"its column. To skip it, give --footer-rows {len(rows) - at}; to keep it as data, "
                "give --footer-rows 0 (footer_rows= in Python)"
            )
        else:
            sums += _sums(rows[at - len(footer) : at + 1])
            footer = []
    return footer


def _sums(rows: pa.Table) -> Array:
    """By decimal mark and column: the sum, and how many cells are numbers and are not zero."""
    sums = np.zeros((3, 2, min(rows.num_columns, TOP_COLUMNS)))
    for column, cells in enumerate(rows.columns[:TOP_COLUMNS]):
        try:
            numbers = np.asarray(cells.drop_null().cast(pa.float64()))
            # 1.234 is a thousand and more under a decimal comma.
            grouped = pc.match_substring_regex(cells.drop_null(), r"^-?\d{1,3}\.\d{3}$")
            values = np.array([numbers, np.where(grouped, 1000 * numbers, numbers)])
        except pa.ArrowInvalid:
            found = filter(None, map(numeral, cells.drop_null().to_pylist()))
            values = np.array([[n.value("."), n.value(",")] for n in found]).reshape(-1, 2).T
        sums[:, :, column] = values.sum(1), np.isfinite(values).sum(1), (values != 0).sum(1)
    return sums


def _adds_up(row: list[str], label: str, sums: Array) -> bool:
    """Whether enough of a row's numbers are the sums, or the means, of their columns.

    One is enough under a plain "Total", and half under a label such as "Total sales". Where only
    a gap in a full column marks the row, it takes all of them, and two at least.
    """
    numbers = {column: found for column, cell in enumerate(row) if (found := numeral(cell))}
    given = np.array([[n.value("."), n.value(",")] for n in numbers.values()]).reshape(-1, 2).T
    total, count, nonzero = sums[:, :, list(numbers)]
    wanted = total / np.maximum(count, 1) if _MEAN.fullmatch(label) else total
    with np.errstate(invalid="ignore"):
        close = np.abs(given - wanted) < 5e-3 * np.abs(wanted)
    if re.fullmatch(TOTAL, label, re.IGNORECASE):
        return bool(close.any())
    least = 5 if _MEAN.fullmatch(label) or not label else 2
    agreeing = int((close & (nonzero >= least)).any(axis=0).sum())
    return 2 * agreeing >= len(numbers) > 0 if label else agreeing == len(numbers) > 1
