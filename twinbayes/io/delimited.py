"""CSV and its kin. Python's `csv` defines the result; Arrow reads the regular blocks faster."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from twinbayes.common.errors import InputError
from twinbayes.io.grid import Cells, GridTable, numbered
from twinbayes.io.headers import TOP_ROWS, Row, is_value
from twinbayes.io.progress import progress
from twinbayes.io.table import ReadOptions

#: A file up to this size is read whole; a larger one, a block at a time.
WHOLE_BYTES = 2**25
BLOCK_BYTES = 2**22
#: In order of preference: commas turn up inside cells more often than the others do.
SEPARATORS = "\t;|,"
#: What spreadsheets save in. Rarer encodings are easily mistaken for these, so must be named.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "mac-roman", "gb18030", "big5", "cp932"),
)


class DelimitedTable(GridTable):
    def __init__(self, path: Path, options: ReadOptions, zipped: bool) -> None:
        self.path, self.zipped = path, zipped
        self.in_memory = path.stat().st_size * (8 if zipped else 1) <= WHOLE_BYTES
        self.encoding = options.encoding or self._detect_encoding()
        with self._open() as (text, _):
            lines = list(islice(text, TOP_ROWS + (options.header_line or 0)))
        if lines:
            lines[0] = lines[0].lstrip("\ufeff")
        declared = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None
        if declared:
            lines[0] = "\n"
        self.separator = options.separator or (declared[1] if declared else _separator(lines))
        super().__init__(_top(lines, self.separator), options, self.separator != ";")

    def _detect_encoding(self) -> str:
        with (gzip.open if self.zipped else open)(self.path, "rb") as file:
            start = file.read(BLOCK_BYTES)
        if start.isascii() and b"\0" not in start:
            return "utf-8"
        import chardet

        # Figures say nothing of the encoding, and would drown the few words that do.
        words = re.sub(rb"[-0-9.,;\r\n\t ]{3,}|,", b" ", start)
        found = chardet.detect(words, max_bytes=BLOCK_BYTES, include_encodings=ENCODINGS)
        if not found["encoding"]:
            raise InputError("it is not CSV, TSV, Parquet or xlsx; if it is text, give --encoding")
        if not found["encoding"].lower().startswith("utf"):
            self.note(f"Read the text as {found['encoding']}; if it looks wrong, give --encoding.")
        return found["encoding"]

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        try:
            with self.path.open("rb") as raw:
                stream: Any = gzip.open(raw) if self.zipped else raw  # noqa: SIM115
                yield io.TextIOWrapper(stream, self.encoding), raw
        except UnicodeError as error:
            raise InputError(
                f"{self.path.name} is not all {self.encoding} text ({error}). Save it as UTF-8, "
                "or name its encoding, as in --encoding cp1252"
            ) from None
        except (OSError, EOFError) as error:
            raise InputError(f"cannot read {self.path.name}: {error}") from None

    def blocks(self) -> Iterator[Cells]:
        size = BLOCK_BYTES * min(1 + self.width // 200, 16)
        total = False if self.in_memory else self.path.stat().st_size
        bar = progress(f"Reading {self.path.name}", total, "B", total and None)
        with self._open() as (text, raw), bar as reached:
            line = self._pass_header(text)
            yield Cells.of([], self.width)
            while block := text.read(size) + text.readline():
                cells = self._regular(block, line)
                if cells is None:
                    cells, line = self._irregular(block, text, line)
                else:
                    line += len(cells.lines)
                reached(raw.tell())
                yield cells

    def _pass_header(self, text: IO[str]) -> int:
        """Read to the end of the header, whose names may hold line breaks. Returns that line."""
        for _ in range(self.header.end - 1):
            text.readline()
        reader = _reader(text, self.separator)
        next(reader, None)
        return self.header.end - 1 + int(reader.line_num)

    def _regular(self, block: str, line: int) -> Cells | None:
        """A block in which each line is one full row; None for any other."""
        data, quoted = block.encode(), '"' in block
        characters = np.frombuffer(data, np.uint8)
        count = int(np.count_nonzero(characters == ord("\n"))) + (block[-1] != "\n")
        if not self.separator.isascii() or self.separator == " ":
            return None
        if quoted:
            quotes = np.flatnonzero(characters == ord('"'))
            # Arrow does not skip the spaces before an opening quote.
            if len(quotes) % 2 or (characters[quotes[::2] - 1] == ord(" ")).any():
                return None
        names = numbered(self.width)
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(block_size=max(len(data) // 4, 2**20), column_names=names),
                arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            if len(table) == count:
                return Cells(table, np.arange(count) + line + 1, np.full(count, self.width))
        return None

    def _irregular(self, block: str, rest: IO[str], line: int) -> tuple[Cells, int]:
        """A block, and as much more as finishes its last row. Returns the last line read too."""
        lines = io.StringIO(block).readlines()
        count, rows = len(lines), []

        def further() -> Iterator[str]:
            for text in iter(rest.readline, ""):
                lines.append(text)
                yield text

        reader = _reader(chain(lines[:], further()), self.separator)
        while (start := reader.line_num) < count:
            try:
                cells = next(reader)
                if reader.line_num > start + 1:
                    self._require_no_rows_inside(lines[start : reader.line_num])
            except csv.Error:
                raise InputError(
                    f"line {line + start + 1} of {self.path.name} opens a quote that it does not "
                    'close. Close it, or write a quote inside a quoted cell as ""'
                ) from None
            rows.append(Row(line + start + 1, cells))
        return Cells.of(rows, self.width), line + reader.line_num

    def _require_no_rows_inside(self, lines: list[str]) -> None:
        """A cell may hold line breaks, but a stray quote must not swallow whole rows."""
        whole = (line.count(self.separator) == self.width - 1 > 0 for line in lines[:3])
        if all(whole) or sum(line.count('"') for line in lines) % 2:
            raise csv.Error


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _top(lines: list[str], separator: str) -> list[Row]:
    reader, rows, line = _reader(lines, separator), [], 1
    with suppress(csv.Error):
        for cells in reader:
            rows.append(Row(line, cells))
            line = reader.line_num + 1
    return rows


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    lines = lines[: max(10, TOP_ROWS * 2000 // max(map(len, lines), default=1))]

    def merit(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        rows = [row.cells for row in _top(lines, separator) if row.cells]
        split = [cells for cells in rows if len(cells) > 1]
        # Under a single name, "1,5" is one number.
        if not split or (len(rows[0]) == 1 and all(is_value(separator.join(c)) for c in split)):
            return 0
        return max(Counter(map(len, split)).values())

    merits = {separator: merit(separator) for separator in SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] else "\t"
