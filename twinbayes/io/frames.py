"""Tables in memory: one kind of frame, its columns by name, and its rows in messages."""

import difflib
import json
import unicodedata
import warnings
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from twinbayes.common.errors import InputError

#: The name of an index that holds the numbers of a file's lines.
LINE = "line of the file"


def as_pandas(table: Any) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, a dict of columns or a list of rows, as a pandas frame."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "collect_schema") and hasattr(table, "collect"):
        table = table.collect()
    if isinstance(table, Mapping):
        return _from_columns(table)
    if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        return pd.DataFrame(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return pd.DataFrame(table)
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        return from_arrow(pa.table(table))
    raise InputError(
        "the data must be a pandas or Polars frame, a dict of columns or the path of a file, "
        f"not {type(table).__name__}"
    )


def from_arrow(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    frame = table.replace_schema_metadata().to_pandas(date_as_object=False)
    for column, cells in enumerate(table.columns):
        if cells.null_count and pa.types.is_integer(cells.type):  # Floats would merge large ones.
            frame.isetitem(column, pd.arrays.ArrowExtensionArray(cells))
    if b"pandas" not in (table.schema.metadata or {}):
        # Only pandas means something by the order of categories that are not ordered.
        for column, field in enumerate(table.schema):
            if pa.types.is_dictionary(field.type) and not field.type.ordered:
                cells = frame.iloc[:, column].cat
                frame.isetitem(column, cells.reorder_categories(cells.categories.sort_values()))
    return frame


def saved_index(schema: pa.Schema) -> tuple[str, ...]:
    """The columns in which pandas or Dask saved a frame's index."""
    with suppress(ValueError, LookupError):
        columns = json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        return tuple(name for name in columns if isinstance(name, str))
    return ()


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    lengths = {
        name: len(cells) for name, cells in columns.items() if pd.api.types.is_list_like(cells)
    }
    if len(set(lengths.values())) > 1:
        sizes = listed(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"the columns differ in length: {sizes}")
    try:
        return pd.DataFrame(dict(columns), index=None if lengths else [0])
    except (TypeError, ValueError) as error:
        raise InputError(f"each column must be one value a row: {error}") from None


def with_column(
    frame: pd.DataFrame, name: str, values: Any, what: str, labelled: bool = True
) -> pd.DataFrame:
    """A frame with a column that the user passed apart from it, as the argument `what`."""
    cells = values if isinstance(values, pd.Series) else as_column(values, what)
    if len(cells) != len(frame):
        raise InputError(f"X has {len(frame)} rows, but {what} has {len(cells)}")
    labelled = labelled and isinstance(values, pd.Series | pd.DataFrame)
    if labelled and not values.index.equals(frame.index):
        raise InputError(
            f"the index of {what} differs from the table's, so their rows may not match. "
            f"Use {what}.loc[X.index] to match by label, or {what}.to_numpy() by position"
        )
    frame = frame.copy(deep=False)
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame[name] = cells.array if isinstance(cells, pd.Series) else cells
    return frame


def as_column(values: Any, what: str) -> Any:
    try:
        cells = np.atleast_1d(values.filled(np.nan) if np.ma.is_masked(values) else values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold one number a row: {error}") from None
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"{what} must hold one number a row, not be of shape {cells.shape}")
    return cells.reshape(-1)


class Names:
    """A table's column names, found as typed or, if only one fits, in any case and spacing."""

    def __init__(self, names: Iterable[Any], how_read: str = "") -> None:
        self.all, self.how_read = tuple(map(str, names)), how_read
        self._counts = Counter(self.all)

    def __contains__(self, name: object) -> bool:
        return name in self._counts

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._counts:
            found.setdefault(_key(name), []).append(name)
        return found

    def like(self, name: str) -> Sequence[str]:
        return [name] if name in self else self._by_key.get(_key(name), [])

    def find(self, name: str) -> str:
        found = self.like(name)
        if not found:
            close = difflib.get_close_matches(name, self.all)
            hint = f"did you mean {' or '.join(map(repr, close))}? " if close else ""
            known = listed(map(repr, self.all), 12) or "none"
            how = self.how_read and f". {self.how_read}"
            raise InputError(f"there is no column {name!r}; {hint}the columns are {known}{how}")
        if len(found) > 1:
            raise InputError(f"{name!r} could be any of the columns {listed(map(repr, found))}")
        if (repeats := self._counts[found[0]]) > 1:
            raise InputError(f"{repeats} columns are named {name!r}; rename all but one")
        return found[0]


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )


def place(index: pd.Index, wrong: Any) -> str:
    """The first row where `wrong` holds: a file's line, or a frame's label."""
    return f"{'line' if index.name == LINE else 'row'} {index[np.argmax(wrong)]}"


def quoted(name: str) -> str:
    """A column's name as a formula must write it."""
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def unused(name: str, taken: Container[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
