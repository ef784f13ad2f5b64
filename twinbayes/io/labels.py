"""Text as the labels of a category, and the words that stand for a missing cell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date, time
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.common.errors import InputError

#: In a file these stand for a missing cell of any kind, unless they are between quotes.
MISSING = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"])
#: These are missing among numbers, booleans and dates. Among text, "None" may well be a level.
MARKS = frozenset(["None", "none", "na", "N.A.", "n.a.", "NAN", "NaT", "?", "."])
MARKS |= {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
NOT_A_VALUE = MISSING | MARKS
BOOLEANS = {"true": 1.0, "false": 0.0}


def tidy(text: str) -> str:
    """Without the differences that nobody can see: spaces, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def label(cell: Any) -> str:
    """A level's name, the same whether it is stored as 6, 6.0 or "6"."""
    if isinstance(cell, str) and cell.isascii() and cell.isalnum() and cell.lower() not in BOOLEANS:
        return cell
    if isinstance(cell, Real) and not isinstance(cell, bool | Integral) and cell % 1 == 0:
        return str(int(float(cell)))
    if isinstance(cell, date):
        return str(cell).removesuffix(f" {time()}")
    text = tidy(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
    if text.lower() in BOOLEANS:
        return text.title()
    if text in MISSING and text != str(cell):  # The NA of "1, NA, 2" was not between quotes.
        return ""
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def distinct_cells(cells: pd.Series) -> tuple[Any, pd.Index]:
    """The different cells, and each cell's place among them: −1 if it is missing."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.codes.to_numpy(), cells.cat.categories
    try:
        return cells.factorize()  # type: ignore[no-any-return]
    except (TypeError, pa.ArrowException):
        raise InputError(f"column {cells.name!r} must hold one value a cell, not lists") from None


def as_labels(
    cells: pd.Series, missing: frozenset[str], preferred: Sequence[str] = ()
) -> pd.Categorical:
    """Cells as tidy text. It is `ordered` where the cells came with an order of categories.

    Args:
        missing: The labels that stand for a missing cell.
        preferred: Labels that take the place of the other spellings of the same word.
    """
    codes, distinct = distinct_cells(cells)
    texts = list(map(str if _need_no_tidying(distinct) else label, distinct.tolist()))
    if words := {word_key(text): text for text in preferred}:
        texts = [text if text in missing else words.get(word_key(text), text) for text in texts]
    labels = [text for text in dict.fromkeys(texts) if text not in missing]
    categories = pd.Index(labels, dtype=object)
    if len(labels) < len(texts):
        codes = np.append(categories.get_indexer(texts), -1)[codes]
    dtype = pd.CategoricalDtype(categories, isinstance(cells.dtype, pd.CategoricalDtype))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _need_no_tidying(cells: pd.Index) -> bool:
    """A quick test for many identifiers: whole numbers, or ASCII letters and digits alone."""
    if len(cells) > 100 and isinstance(cells.dtype, pd.StringDtype):
        untidy = pc.match_substring_regex(pa.array(cells.array), r"(?i)[^\w-]|^(true|false)$")
        return not pc.any(untidy).as_py()
    return bool(cells.dtype.kind in "iu")


def word_key(text: str) -> str:
    """What the spellings of one word share. In a code of up to three letters, case matters."""
    text = unicodedata.normalize("NFKC", text)
    text = text[:-1] if text.endswith((".", "。")) and text[-2:-1].isalpha() else text
    return text.casefold() if sum(map(str.isalpha, text)) > 3 else text


def spelling_variants(counts: Counter[str]) -> list[list[str]]:
    """Each word that has several spellings among these labels, the commonest first."""
    words: dict[str, list[str]] = {}
    for text in sorted(counts, key=lambda t: (-counts[t], len(t.encode()), not t.istitle(), t)):
        words.setdefault(word_key(text), []).append(text)
    # Capitals in several odd places, as in the genotypes AaBb, AAbb and aaBB, carry meaning.
    groups = (texts for texts in words.values() if len(texts) > 1)
    return [texts for texts in groups if len({t for t in texts if _has_inner_capital(t)}) < 2]


def _has_inner_capital(text: str) -> bool:
    return not text.isupper() and any(a.isalnum() and b.isupper() for a, b in pairwise(text))
