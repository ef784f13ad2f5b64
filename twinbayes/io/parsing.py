"""Blocks of delimited text as cells, with the line of the file that each row came from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from twinbayes.common.errors import InputError
from twinbayes.io.dialect import open_quote, without_padding
from twinbayes.io.grid import PaddedRows
from twinbayes.io.numerals import numeral

#: A quoted cell longer than this is taken for a quote that was never closed.
LONGEST_CELL = 2**24
_TEXT = pa.large_string()


class Lines(NamedTuple):
    """Whole lines in UTF-8: the first one's number, how many, and whether they end the file."""

    text: bytes
    line: int
    length: int
    last: bool

    @classmethod
    def of(cls, text: bytes, line: int, last: bool) -> "Lines":
        text = text if text.endswith(b"\n") else text + b"\n"
        return cls(text, line, int(np.count_nonzero(np.frombuffer(text, np.uint8) == 10)), last)


@dataclass(frozen=True)
class Parser:
    """Arrow's parser, for rows of `width` cells. The words `missing` are null unless quoted."""

    separator: str
    width: int
    missing: list[str]
    ragged: Callable[[int, int], InputError]

    def whole_rows(self, text: bytes, line: int) -> tuple[bytes, bytes]:
        """The rows that are complete, and the start of one that is cut short inside a quote."""
        start = open_quote(text, self.separator)
        if start is None:
            return text, b""
        if len(text) - start > LONGEST_CELL:
            raise _unclosed(line + text.count(b"\n", 0, start))
        return text[:start], text[start:]

    def regular_cells(self, block: Lines, columns: Mapping[int, str | None]) -> PaddedRows | None:
        """Some columns, as numbers if a decimal mark is given. None unless each line is a row."""
        decimal = next(filter(None, columns.values()), ".")
        types = {n: pa.float64() if mark == decimal else _TEXT for n, mark in columns.items()}
        try:
            text = without_padding(block.text, self.separator)
            table = self._read(text, types, ["", *self.missing], decimal)
        except pa.ArrowInvalid:
            return None
        cells = PaddedRows(
            table, block.line + np.arange(len(table)), np.full(len(table), self.width)
        )
        return cells if len(table) == block.length else None

    def cells(self, block: Lines) -> PaddedRows:
        """Every column as text, with rows of any length and cells of several lines."""
        block.text.decode()  # Python names a byte that is not UTF-8, and Arrow does not.
        if (start := open_quote(block.text, self.separator)) is not None:  # Arrow lets it pass.
            raise _unclosed(block.line + block.text.count(b"\n", 0, start))
        ragged: dict[int, tuple[str, int]] = {}

        def set_aside(row: Any) -> str:
            ragged[row.number - 1] = self._fitted(row.text, row.actual_columns)
            return "skip"

        types = dict.fromkeys(range(self.width), _TEXT)
        text = without_padding(block.text, self.separator)
        table = self._read(text, types, self.missing, ragged=set_aside)
        count, places = len(table) + len(ragged), list(ragged)
        widths, spans = np.full(count, self.width), np.ones(count, int)
        if ragged:
            texts, widths[places] = zip(*ragged.values(), strict=True)
            fitted = self._read("\n".join([*texts, ""]).encode(), types, self.missing)
            order = np.argsort(np.r_[np.delete(np.arange(count), places), places])
            table = pa.concat_tables([table, fitted]).take(order)
        if count < block.length:
            spans += sum(np.array(pc.count_substring(c, "\n").fill_null(0)) for c in table.columns)
        lines = block.line + np.cumsum(spans) - spans
        if (long := widths > self.width).any():
            raise self.ragged(lines[long][0], widths[long][0])
        if count < block.length:
            self._require_no_rows_inside(block, lines[spans > 1], spans[spans > 1])
        return PaddedRows(table, lines, widths)

    def _fitted(self, row: str, count: int) -> tuple[str, int]:
        """A row of `count` cells made to fit the table, and how many cells it is taken to have."""
        mark = self._delimiter
        if re.match(r"#|\w+: ", row):  # A remark is one cell, whatever separators it holds.
            row, count = '"{}"'.format(row.replace('"', '""')), 1
        if count <= self.width:
            return row + mark * (self.width - count), count
        kept, *others = row.rsplit(mark, count - self.width)
        filled = any(cell.strip() not in ("", '""') for cell in others)
        return ("", count) if filled else (kept, self.width)

    def _require_no_rows_inside(self, block: Lines, starts: Any, spans: Any) -> None:
        """A cell may hold line breaks, but two stray quotes must not swallow rows of numbers."""
        lines = block.text.decode().split("\n")
        for start, span in zip(starts - block.line, spans, strict=True):
            rows = [line.split(self.separator) for line in lines[start : start + span]]
            if all(len(row) == self.width for row in rows):
                numbers = sum(all(map(numeral, column)) for column in zip(*rows, strict=True))
                if numbers * (span - 1) > 1:
                    raise _unclosed(block.line + start)

    @property
    def _delimiter(self) -> str:
        return self.separator if self.separator.isascii() else "\x1f"  # Arrow takes one byte.

    def _read(
        self, text: bytes, types: Any, null: list[str], decimal: str = ".", ragged: Any = None
    ) -> pa.Table:
        if self._delimiter != self.separator:
            text = text.replace(self.separator.encode(), self._delimiter.encode())
        names = [str(column) for column in range(self.width)]
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(
                delimiter=self._delimiter, ignore_empty_lines=False, invalid_row_handler=ragged
            ),
            csv.ConvertOptions(
                column_types={names[n]: kind for n, kind in types.items()},
                include_columns=[names[n] for n in types],
                null_values=null,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                decimal_point=decimal,
            ),
        )


def _unclosed(line: int) -> InputError:
    return InputError(
        f"line {line} opens a quote that it does not close. Close it, or write a quote inside a "
        'quoted cell as ""'
    )
