"""What a user can say about a file, where the file itself leaves it open."""

from collections.abc import Iterable
from dataclasses import dataclass

from twinbayes.common.arrays import whole
from twinbayes.common.errors import InputError
from twinbayes.io.guessing import Conventions
from twinbayes.io.labels import label


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file can leave ambiguous. None means: work it out from the file.

    Args:
        separator: The character between cells. A space stands for any run of spaces and tabs.
        decimal: The decimal mark, "." or ",".
        encoding: The name of the text's encoding.
        day_first: Whether 01/02/2024 is the first of February.
        sheet: A workbook's sheet, by name or by number from 1.
        header_line: The line of the column names, from 1. With 0 there is none, and the columns
            are called V1, V2 and so on.
        missing: Further numbers or words that stand for a missing cell, in any column.
        footer_rows: How many rows to skip at the end. With 0, a last "Total" is a row of data.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    sheet: str | int | None = None
    header_line: int | None = None
    missing: Iterable[str | float] | str | float | None = None
    footer_rows: int | None = None

    def __post_init__(self) -> None:
        separator = {"\\t": "\t", "tab": "\t", "space": " "}.get(
            str(self.separator), self.separator
        )
        if separator is not None and (len(str(separator)) != 1 or str(separator) in '"\r\n\0'):
            raise InputError(f"the separator must be one character, not {separator!r}")
        object.__setattr__(self, "separator", separator)
        codes = () if self.missing is None else self.missing
        several = isinstance(codes, Iterable) and not isinstance(codes, str)
        if isinstance(codes, dict):
            raise InputError("missing must be a list of codes, which hold for every column")
        object.__setattr__(self, "missing", tuple(codes) if several else (codes,))  # type: ignore[arg-type]
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        for name in ("header_line", "footer_rows"):
            if getattr(self, name) is not None:
                whole(getattr(self, name), name, 0)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"{self.encoding!r} is not a known text encoding") from None

    @property
    def conventions(self) -> Conventions:
        codes = frozenset(["", *map(label, self.missing)])  # type: ignore[arg-type]
        return Conventions(decimal=self.decimal, day_first=self.day_first, missing=codes)
