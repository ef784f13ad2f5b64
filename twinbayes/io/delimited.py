"""CSV and its kin, parsed by Arrow a block of whole rows at a time."""

import gzip
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from twinbayes.common.errors import InputError
from twinbayes.common.threads import MOST_THREADS, in_threads
from twinbayes.io import dialect
from twinbayes.io.failures import reading
from twinbayes.io.grid import GridTable, PaddedRows
from twinbayes.io.headers import TOP_ROWS
from twinbayes.io.labels import MISSING
from twinbayes.io.lines import runs_of_lines
from twinbayes.io.options import ReadOptions
from twinbayes.io.parsing import Lines, Parser
from twinbayes.io.progress import progress
from twinbayes.io.spill import Spill

#: A file up to this size is read whole; a larger one, a block at a time.
WHOLE_BYTES = 2**25
BLOCK_BYTES = 2**22
#: The last block is searched for a footer, which is slow, so it is smaller.
TAIL_BYTES = 2**18


class DelimitedTable(GridTable):
    """A text file, or the `text` that stands for the sheet `options.sheet` of a workbook."""

    def __init__(self, path: Path, options: ReadOptions, text: bytes | None = None) -> None:
        self.path, self._text, self._stamp = path, text, _stamp(path)
        with self._open() as (file, _):
            self.encoding = options.encoding or dialect.find_encoding(file.read(2**22))
            file.seek(WHOLE_BYTES)
            self.in_memory = text is not None or not file.read(1)
        if not options.encoding and not self.encoding.lower().startswith("utf"):
            self.note(f"Read the text as {self.encoding}; if it looks wrong, give --encoding.")
        lines = self._top_lines(options.header_line or 1)
        if declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0]):
            lines[0] = "\n"
        separator = options.separator or (declared and declared[1]) or dialect.find_separator(lines)
        top = dialect.split_rows(lines, separator)
        cut = {" ": "spaces", "\t": "tabs"}.get(separator, repr(separator))
        how = f"cut at {cut} (--separator)" if text is None else f"of {options.sheet!r} (--sheet)"
        super().__init__(top, options, f"the cells {how}")
        body = [row.cells for row in top if row.line >= self.header.data_line]
        usual, trusted = dialect.usual_decimal(body), separator != ";"
        self.conventions = replace(self.conventions, usual_decimal=usual, trusts_points=trusted)
        width = max(self.width, mode(map(len, body or [[]])))
        self.parser = Parser(separator, width, sorted(MISSING - {""}), self.ragged)
        #: The columns that will be read, with the decimal marks of those that Arrow may convert.
        self._expected: dict[str, str | None] = {}
        self._once = True
        self._spill: Spill | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_spill": None}

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, IO[bytes]]]:
        """The bytes, unzipped if need be, and the file as it is stored."""
        with (
            reading(self.path),
            self.path.open("rb") if self._text is None else io.BytesIO(self._text) as raw,
        ):
            zipped = raw.read(2) == b"\x1f\x8b"
            raw.seek(0)
            yield gzip.GzipFile(fileobj=raw) if zipped else raw, raw

    def _top_lines(self, start: int) -> list[str]:
        """The lines in which to seek the header. Those before `start` are left blank."""
        with self._open() as (file, _), io.TextIOWrapper(file, self.encoding) as text:
            lines, wanted = ["\n" for _ in islice(text, start - 1)], TOP_ROWS
            for line in islice(text, 100 * TOP_ROWS):
                lines.append(line.removeprefix("\ufeff"))
                if not (wanted := wanted - (line[0] not in "#\n")):
                    break
        return lines or ["\n"]

    def _blocks(self) -> Iterator[Lines]:
        """Runs of whole rows. The last is never a short one, so it holds the whole footer."""
        scale = min(1 + self.width // 200, 16)
        last_bytes = BLOCK_BYTES if self.options.footer_rows else min(TAIL_BYTES, BLOCK_BYTES)
        sizes = scale * BLOCK_BYTES, scale * last_bytes
        shown = False if self.in_memory else None
        bar = progress(f"Reading {self.path.name}", self._stamp[0], "B", shown)
        line, cut_short = self.header.data_line, b""
        with self._open() as (file, raw), bar as reached:
            for text, last in runs_of_lines(file, self.encoding, line - 1, *sizes):
                text = cut_short + text
                if not last:
                    text, cut_short = self.parser.whole_rows(text, line)
                if text or last:
                    yield (block := Lines.of(text, line, last))
                    line += block.length
                reached(raw.tell())

    def rows_before_last(self) -> Iterator[PaddedRows]:
        blocks = () if self.in_memory else self._blocks()
        return (self.parser.cells(block) for block in blocks if not block.last)

    @cached_property
    def head(self) -> pd.DataFrame:
        return self._head()

    def _head(self) -> pd.DataFrame:
        with reading(self.path):
            if self.in_memory:
                threads = _threads() if self._stamp[0] > BLOCK_BYTES else 1
                parts = in_threads(self.parser.cells, self._blocks(), threads)
                cells, last = PaddedRows.joined(list(parts)), True
            else:
                cells, last = self.parser.cells(block := next(self._blocks())), block.last
            return self.frame(self.data(cells, last), self.names.all)

    def expect(self, numbers: Mapping[str, str], others: Sequence[str], once: bool) -> None:
        self._once = once
        text = [*others, *(name for name, mark in self._expected.items() if not mark)]
        expected = {**self._expected, **numbers, **dict.fromkeys(text)}
        if expected != self._expected:
            self._expected, self._spill = expected, None

    def whole(self) -> pd.DataFrame:
        return self.head if self.in_memory else pd.concat(self._parse(self.names.all, {}))

    def as_written(self) -> Iterator[pd.DataFrame]:
        table = copy(self)
        table.parser = replace(self.parser, missing=[])
        return iter([table._head()]) if self.in_memory else table._parse(self.names.all, {})

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        if self.in_memory:
            return iter([self.head])
        with reading(self.path):
            if _stamp(self.path) != self._stamp:
                raise InputError(f"{self.path.name} has changed since it was first read")
        if self._spill and self._spill.complete and self._spill.names.issuperset(names):
            return iter(self._spill)
        expected = self._expected
        numbers = {name: mark for name, mark in expected.items() if mark}
        if self._once or not set(names) <= set(expected):
            self._once = False
            return self._parse(names, numbers)
        self._spill = Spill(expected)
        return self._spill.record(self._parse(list(expected), numbers))

    def _parse(self, names: Sequence[str], numbers: Mapping[str, str]) -> Iterator[pd.DataFrame]:
        wanted = set(names)
        types = {n: numbers.get(name) for n, name in self.columns.items() if name in wanted}
        types = {self.first: None, **types, **dict.fromkeys(range(self.width, self.parser.width))}
        parse = partial(self._block, types)
        for cells, clean, last in in_threads(parse, self._blocks(), _threads()):
            yield self.frame(cells if clean else self.data(cells, last), names)

    def _block(
        self, types: Mapping[int, str | None], block: Lines
    ) -> tuple[PaddedRows, bool, bool]:
        """A block's cells, whether they are surely all data, and whether it is the last."""
        cells = None if block.last else self.parser.regular_cells(block, types)
        if cells:
            first = cells.table[str(self.first)]
            beyond = (cells.table[str(n)] for n in range(self.width, self.parser.width))
            odd = first.null_count or any(column.null_count < len(first) for column in beyond)
            if not odd and (first.type == pa.float64() or not self.suspects(first).any()):
                return cells, True, False
        with reading(self.path):
            return self.parser.cells(block), False, block.last


def _threads() -> int:
    return int(min(pa.cpu_count(), MOST_THREADS))


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns
