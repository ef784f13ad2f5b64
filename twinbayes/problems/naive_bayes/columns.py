"""How a classifier's table becomes numbers and level codes, the same way every time."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.common.threads import block_rows
from twinbayes.io.frames import Names
from twinbayes.problems.naive_bayes.inputs import CellError, series_values
from twinbayes.problems.naive_bayes.words import word_counts

type Kind = Literal["categories", "numbers", "dates", "durations", "words"]
#: Level codes (−1 if missing), numbers (NaN if missing), or a sparse matrix of word counts.
#: They may share memory with the user's table.
type Cells = Any

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "numbers"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "dates"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
}


@dataclass(frozen=True, eq=False)
class Feature:
    """One feature. Its kind is unknown until a cell is seen. All the words are one feature."""

    name: str
    kind: Kind | None = None
    #: Each level's code, in order of first appearance.
    levels: dict[Any, int] = field(default_factory=dict)

    def read(self, values: Any, learn: bool) -> tuple[Self, Cells | None]:
        """The cells, or None if all are missing. With `learn`, new levels are added."""
        if self.kind == "words":
            return self, values
        if pd.isna(values[:1]).all() and pd.isna(values).all():
            return self, None
        if self.kind == "categories":
            return self._codes(values, learn)
        if self.kind is not None:
            return self, self._numbers(values)
        if not learn:
            return self, None
        column, cells = replace(self, kind=_kind(values, self.name)).read(values, learn)
        if not isinstance(values.dtype, pd.CategoricalDtype):
            column._require_labels()
        return column, cells

    def _codes(self, values: Any, learn: bool) -> tuple[Self, Indices]:
        try:
            codes, found = pd.factorize(values)
        except TypeError as error:
            raise CellError(
                f"each cell of the X argument must be a string or a number, but column "
                f"{self.name!r} has an {error}"
            ) from None
        labels, levels = pd.Index(found).tolist(), self.levels
        if levels and (text := _all_text(labels)) != _all_text(levels):
            mixed = any(isinstance(label, str) for label in (levels if text else labels))
            if not mixed:
                raise InputError(
                    f"column {self.name!r} has cells such as {labels[0]!r}, "
                    f"but its levels are such as {next(iter(levels))!r}"
                )
        if learn:
            levels = levels.copy()
            for label in labels:
                levels.setdefault(label, len(levels))
        known = [levels.get(label, -1) for label in labels]
        compact = np.array([*known, -1], np.min_scalar_type(-len(levels) - 1))
        return replace(self, levels=levels), compact.take(codes)

    def _numbers(self, values: Any) -> Array:
        """Numbers as they are; dates and durations in days."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = np.asarray(values)
        kind = _kind(values, self.name)
        if kind != self.kind and not (self.kind == "numbers" and values.dtype.kind == "b"):
            raise InputError(f"column {self.name!r} held {self.kind}, but now holds {kind}")
        if kind == "dates":
            values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        if kind in ("dates", "durations"):
            values = pd.to_timedelta(values) / pd.Timedelta(days=1)
        if isinstance(values, np.ndarray) and values.dtype != object:
            numbers = values.astype(float, copy=False)
        else:
            numbers = pd.Series(values).to_numpy(float, na_value=np.nan)
        if np.fmax.reduce(numbers) > 1e140 or np.fmin.reduce(numbers) < -1e140:
            raise InputError(
                f"column {self.name!r} has an infinite value, or one past 1e140, "
                f"at row {np.argmax(np.abs(numbers) > 1e140)}"
            )
        return numbers

    def _require_labels(self) -> None:
        """Refuse measurements that only look like labels, because of their type or a stray word."""
        if len(self.levels) < 3:
            return
        some = pd.Series(list(islice(self.levels, 1000)))
        numbers = pd.to_numeric(some.astype(str), errors="coerce")
        words, count = some[numbers.isna()], numbers.count()
        if count > len(words) and ((numbers % 1 > 0).any() or (count > 20 and len(words))):
            cause = f"the cell {words.iloc[0]!r}" if len(words) else "them as text"
            raise InputError(
                f"column {self.name!r} looks like numbers, but has {cause}. "
                f"Convert it, or pass categorical=[{self.name!r}] if these are labels"
            )


def _all_text(labels: Any) -> bool:
    return all(isinstance(label, str) for label in labels)


def _kind(values: Any, name: str) -> Kind:
    if values.dtype.kind in "fiu":
        return "numbers"
    inferred = pd.api.types.infer_dtype(values)
    if inferred.startswith("mixed"):
        inferred = pd.api.types.infer_dtype(values[pd.notna(values)])
    if inferred == "complex":
        raise InputError(f"column {name!r} holds complex numbers")
    return _KINDS.get(inferred, "categories")


@dataclass(frozen=True, eq=False)
class Layout:
    """The features of a table. Named ones are found by name, in any later table with names."""

    columns: tuple[Feature, ...]
    width: int
    named: bool = False

    @classmethod
    def of(cls, X: Any, categorical: Any) -> Self:
        """The layout of a first table, from `as_table`."""
        width = X.shape[1]
        if not width:
            raise InputError("X has no columns; for the classes alone, use Categories")
        if sparse.issparse(X):
            if categorical is not None:
                raise InputError("a sparse X holds word counts, so no column is categorical")
            return cls((Feature("words", "words"),), width)
        named = isinstance(X, pd.DataFrame)
        names = Names(X.columns if named else (f"x{place}" for place in range(width)))
        labelled = _chosen(categorical, names)
        columns = [
            Feature(names.find(n), "categories" if n in labelled else None) for n in names.all
        ]
        return cls(tuple(columns), width, named)

    @property
    def has_words(self) -> bool:
        return self.columns[0].kind == "words"

    def read(self, X: Any, keep: Any = None, learn: bool = False) -> tuple[Self, list[Cells]]:
        """The cells of each column, in the rows `keep`."""
        read = [
            column.read(values if keep is None else values[keep], learn)
            for column, values in zip(self.columns, self._split(X), strict=True)
        ]
        return replace(self, columns=tuple(c for c, _ in read)), [cells for _, cells in read]

    def _split(self, X: Any) -> list[Any]:
        if self.named and isinstance(X, pd.DataFrame):
            names = Names(X.columns)
            places = {name: place for place, name in enumerate(names.all)}
            return [series_values(X.iloc[:, places[names.find(c.name)]]) for c in self.columns]
        if X.shape[1] != self.width:
            raise InputError(f"X has {X.shape[1]} columns, but the fit had {self.width}")
        if self.has_words:
            return [word_counts(X)]
        if sparse.issparse(X):
            raise InputError("X is sparse, which means word counts, but the fit was to a table")
        if isinstance(X, pd.DataFrame):
            return [series_values(column) for _, column in X.items()]
        if X.dtype.kind != "f" or X.flags.f_contiguous:
            return list(X.T)
        # Transposing a block at a time reads the array once, and not once for each column.
        columns, step = np.empty(X.shape[::-1]), block_rows(self.width)
        for start in range(0, len(X), step):
            columns[:, start : start + step] = X[start : start + step].T
        return list(columns)


def _chosen(categorical: Any, names: Names) -> set[str]:
    if categorical is None or isinstance(categorical, bool):
        return set(names.all if categorical else ())
    chosen = set()
    for column in np.atleast_1d(np.asarray(categorical, dtype=object)):
        if isinstance(column, str):
            chosen.add(names.find(column))
        elif type(column) is not bool and column in range(len(names.all)):
            chosen.add(names.all[int(column)])
        else:
            raise InputError(f"categorical must list columns' names or positions, not {column!r}")
    return chosen
