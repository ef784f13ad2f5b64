"""How a text file is written: its encoding, its separator, its quotes and its decimal mark."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

import chardet

from twinbayes.common.errors import InputError
from twinbayes.io.headers import TOP_COLUMNS, Row, value_kind
from twinbayes.io.labels import NOT_A_VALUE
from twinbayes.io.numerals import decimal_marks, numeral

#: Later ones turn up inside cells more often, so must be in as many lines to be considered.
SEPARATORS = "\t;|, "
#: What spreadsheets save in. Rarer encodings are easily mistaken for these, so must be named.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "mac-roman", "gb18030", "big5", "cp932"),
)
_QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"]++|"")*+"')
_SPACES = re.compile(r" *+([\t;|,]) *| +")
_FIGURES = re.compile(rb"[-0-9.,;\r\n\t ]{3,}|,")


def find_encoding(start: bytes) -> str:
    """What chardet makes of a file's words. Its figures say nothing of the encoding."""
    found = chardet.detect(_FIGURES.sub(b" ", start), max_bytes=2**22, include_encodings=ENCODINGS)
    if not found["encoding"]:
        raise InputError(
            "it is not CSV, Parquet, a workbook, or from Stata or SPSS. If it is text, name its "
            "encoding with --encoding"
        )
    return found["encoding"].replace("ascii", "utf-8")


def find_separator(lines: Sequence[str]) -> str:
    """The separator of a file's first lines. A space stands for any run of spaces and tabs."""
    text = _QUOTED.sub('"a"', "".join(line for line in lines if line[0] != "#").replace("\0", ""))
    lines = [line.strip(" ")[:2000] for line in text.split("\n") if line.strip()]
    sample = [_SPACES.sub(lambda cut: cut[1] or " ", s) for s in lines[:5] + lines[5:][-25:]]
    text, least = "\n".join(sample), len(sample) / 2
    found: list[str] = []
    for mark in SEPARATORS:
        if (count := sum(mark in line for line in sample)) >= least:
            found, least = [*found, mark], count
    # Under a single name, "1,5" is one number and "New York" is one town.
    one_name = '"' not in text and not any(mark in line for mark in found for line in lines[:1])
    words = found == [" "] and not _values(text, " ")
    if one_name and (words or all(map(value_kind, lines[1:]))):
        return "\t"
    if found[:1] == ["\t"] and _mixes_tabs_and_spaces(sample):
        return " "
    decimal_commas = "," in text and all(map(value_kind, re.findall(r"[^\s;|]*,[^\s;|]*", text)))
    if found[1:] and found[-1] == " " and not (decimal_commas and found[0] == ","):
        # Spaces are the last resort: they must set apart more values than the others do.
        found = found if _values(text, " \t") > _values(text, found[0]) else found[:-1]
    if len(found) < 2:
        return next(iter(found or [mark for mark in SEPARATORS[:-1] if mark in text]), "\t")
    import clevercsv  # It takes 0.2 s to load, so it is asked only when there is a choice.

    # It would cut at decimal commas, so the numbers are made plain.
    whole_cell = r"[^\s;|]+" if decimal_commas else r"[^\n\t;|]+"
    text = re.sub(whole_cell, lambda cell: "1" if value_kind(cell[0]) else cell[0], text)
    dialect = clevercsv.Detector().detect(text, found, method="consistency")
    return (dialect and dialect.delimiter) or found[0]


def _values(text: str, marks: str) -> int:
    return sum(bool(value_kind(cell)) for cell in re.split(f"[{marks}\n]", text))


def _mixes_tabs_and_spaces(sample: list[str]) -> bool:
    """Whether the rows of values, and the line above them, are alike only if cut at both."""
    rows = [n for n, line in enumerate(sample) if "\t" in line and _values(line, " \t")]
    lines = sample[max(rows[0] - 1, 0) : rows[-1] + 1] if rows else []
    return len({line.count("\t") for line in lines}) > 1 == len({len(s.split()) for s in lines})


def usual_decimal(top: Sequence[list[str]]) -> str | None:
    """The decimal mark of a table's first rows, if the columns of numbers that show one agree."""
    marks: set[str] = set()
    for column in zip_longest(*(row[:TOP_COLUMNS] for row in top[-40:]), fillvalue=""):
        readings = [numeral(cell) for cell in column if cell.strip() not in NOT_A_VALUE]
        if 2 * readings.count(None) <= len(readings):
            marks.update(decimal_marks(readings))
    return marks.pop() if len(marks) == 1 else None


def without_padding(text: bytes, separator: str) -> bytes:
    """Lines without the spaces that align their cells, which Arrow would take for content."""
    if separator == " ":
        return b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
    if b" " not in text or b' "' not in text:
        return text
    mark = re.escape(separator.encode())
    return re.sub(rb'(^|%b|\n) +"(?!"(?!%b|\n))' % (mark, mark), rb'\1"', text)


def open_quote(text: bytes, separator: str) -> int | None:
    """Where the last row starts, if one of its quoted cells is still open at the end."""
    mark = rb" \t" if separator == " " else re.escape(separator.encode())
    last = text.rfind(b'"')
    if last < 0 or re.match(rb'[^%b\s"]"[%b\n]' % (mark, mark), text[max(last - 1, 0) : last + 9]):
        return None  # The last quote ends a cell, whatever came before it.
    cell = rb' *+(?:"(?:[^"]++|"")*+"|(?!"))[^%b\n]*+' % mark
    rows = re.match(rb"(?:%b(?:[%b]%b)*+\n)*+" % (cell, mark, cell), text)
    return rows.end() if rows and rows.end() < len(text) else None


def split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """A few lines as rows of any lengths, which Arrow cannot give."""
    text = without_padding("".join(lines).encode(), separator).decode()
    reader = csv.reader((f"{line}\n" for line in text.split("\n")), delimiter=separator)
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in reader:
            commented = separator == " " and cells[:1] == ["#"]  # As in "# year mean".
            rows.append(Row(line, [" ".join(cells[:2]), *cells[2:]] if commented else cells))
            line = reader.line_num + 1
    return rows
