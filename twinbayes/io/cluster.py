"""Dask arrays and frames. Each partition is worked on where it lies; only results travel."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property, reduce
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask import compute, delayed

from twinbayes.common.arrays import real_array, require_finite
from twinbayes.common.errors import InputError
from twinbayes.io.frames import Names, as_column, with_column
from twinbayes.io.table import Table, is_dask, without_names

#: How many results one task merges.
FAN_IN = 4
HEAD_ROWS = 10_000


class DaskTable(Table):
    """A delayed frame for each partition, and the partitions' lengths where they are known."""

    def __init__(self, data: Any, names: Sequence[str] | None = None) -> None:
        self.from_array = not hasattr(data, "columns")
        self.lengths: tuple[int, ...] | None = None
        if self.from_array:
            array = _by_rows(data)
            names = [f"x{column}" for column in range(array.shape[1])] if names is None else names
            if len(names) != array.shape[1]:
                raise InputError(f"X has {array.shape[1]} columns, but the fit had {len(names)}")
            self.lengths = None if np.isnan(array.shape[0]) else array.chunks[0]
            starts = np.cumsum([0, *np.nan_to_num(array.chunks[0])], dtype=int)
            blocks = zip(array.to_delayed().ravel(), starts, strict=False)
            self.parts = [delayed(_array_frame)(block, names, start) for block, start in blocks]
        else:
            names = list(map(str, data.columns))
            self.parts = data.rename(columns=str).to_delayed()
        self.names = Names(names)
        self.unnamed = without_names(self.names.all)

    @cached_property
    def head(self) -> pd.DataFrame:
        for part in self.parts:
            if len(head := delayed(_head)(part).compute()):
                break
        return head

    def pieces(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        for part in self.parts:
            yield part[list(names)].compute()

    def scan[T](
        self,
        names: Sequence[str],
        function: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        # Wrapped, the functions are sent once and not searched for collections in every task.
        apply, combine = (delayed(f, traverse=False) for f in ([function], [merge]))
        level = [delayed(_call)(apply, part) for part in self.parts]
        while len(level) > 1:
            groups = (level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN))
            level = [delayed(_reduce)(combine, *group) for group in groups]
        result: T = level[0].compute()
        return result

    def assign(self, name: str, values: Any, what: str) -> Table:
        table = copy(self)
        pairs = zip(self.parts, self._split(values, what), strict=True)
        attach = delayed(_array_column if self.from_array else with_column)
        table.parts = [attach(part, name, cells, what) for part, cells in pairs]
        table.names = Names(dict.fromkeys([*self.names.all, name]))
        for cached in ("head", "dtypes"):
            vars(table).pop(cached, None)
        return table

    def _split(self, values: Any, what: str) -> list[Any]:
        """`values`, cut as the table's partitions are."""
        unknown = is_dask(values) and (hasattr(values, "index") or np.isnan(values.shape[0]))
        if unknown and self.lengths is None and values.npartitions == len(self.parts):
            return _delayed(values)
        if not self.from_array and hasattr(values, "loc"):
            # The labels travel with the cells, so that each partition can check them.
            labels = values.index if is_dask(values) else values.index.to_flat_index().to_numpy()
            both = (self._by_position(part, what) for part in (values, labels))
            return [delayed(_labelled)(*pair, what) for pair in zip(*both, strict=True)]
        return self._by_position(values, what)

    def _by_position(self, values: Any, what: str) -> list[Any]:
        if not is_dask(values):
            values = da.from_array(np.asarray(as_column(values, what)), -1, name=False)
        elif hasattr(values, "to_dask_array"):
            values = values.to_dask_array(lengths=True)
        elif np.isnan(values.shape[0]):
            values = values.copy().compute_chunk_sizes()
        lengths = self.lengths or compute(*map(delayed(len), self.parts))
        if sum(lengths) != len(values):
            raise InputError(f"X has {sum(lengths)} rows, but {what} has {len(values)}")
        return _delayed(values.rechunk((tuple(lengths), *values.shape[1:])))


def _delayed(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _labelled(cells: Any, labels: Any, what: str) -> pd.Series:
    return pd.Series(as_column(cells, what), labels)


def _by_rows(data: Any) -> Any:
    """An array of rows by columns, in blocks of whole rows."""
    array = data.to_dask_array() if hasattr(data, "to_dask_array") else data
    if array.ndim not in (1, 2):
        raise InputError(f"X must be rows by columns, not of shape {array.shape}")
    if array.ndim == 2 and np.isnan(array.shape[1]):
        array = array.copy().compute_chunk_sizes()
    return array[:, None] if array.ndim == 1 else array.rechunk({1: -1})


def _array_frame(block: Any, names: Sequence[str], start: int) -> pd.DataFrame:
    values = real_array(block, "X")
    if not np.isfinite(values.sum()):
        require_finite(values, f"X, in the chunk from row {start}," if start else "X")
    return pd.DataFrame(values, pd.RangeIndex(start, start + len(values)), names, copy=False)


def _array_column(frame: pd.DataFrame, name: str, cells: Any, what: str) -> pd.DataFrame:
    values = real_array(cells, what)
    start = frame.index.start
    require_finite(values, f"{what}, in the chunk from row {start}," if start else what)
    return with_column(frame, name, values, what)


def _head(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:: max(1, len(frame) // HEAD_ROWS)]


def _call(function: list[Callable[[pd.DataFrame], Any]], frame: pd.DataFrame) -> Any:
    return function[0](frame)


def _reduce(merge: list[Callable[[Any, Any], Any]], *results: Any) -> Any:
    return reduce(merge[0], results)
