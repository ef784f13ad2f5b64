"""Where a regression's rows are kept: in memory, or wherever a subclass of `Rows` reads them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices, finite_array, keep, real_array
from twinbayes.common.errors import InputError
from twinbayes.design.groups import GroupRows, join_groups
from twinbayes.design.one_pass import summarise
from twinbayes.design.summary import Summary

#: The most columns; and the most of rows or columns, whichever are fewer.
MAX_COLUMNS = 1_000_000
MAX_RANK = 10_000


class Chunk(NamedTuple):
    """Some rows of the design matrix, with their targets and their positive weights, if any.

    `y` is the response less any offset. `groups` has an entry for each group term.
    """

    X: Array
    y: Array
    weights: Array | None = None
    groups: tuple[GroupRows, ...] = ()


class Rows(ABC):
    """Rows that can be read again and again, a chunk at a time."""

    #: Whether all the chunks may be put in one array.
    in_memory: bool = False
    #: How many rows were dropped for missing values, and sentences that say so.
    dropped: int = 0
    notes: tuple[str, ...] = ()
    #: The row of the user's table that each row came from, if some were dropped.
    positions: Indices | None = None

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """Every row once, in the same order each time. No chunk is empty."""

    def frames(self) -> Iterator[Any]:
        """The predictors of each chunk's rows, as a DataFrame that the design can code."""
        import pandas as pd

        for chunk in self.chunks():
            yield pd.DataFrame(chunk.X, columns=[f"x{n}" for n in range(chunk.X.shape[1])])

    def offsets(self) -> Iterator[Array | float]:
        """The offset of each chunk's rows, which their `y` has had taken off."""
        return (0.0 for _ in self.chunks())

    def summarise(self) -> Summary:
        return reduce(Summary.merge, (summarise(*chunk) for chunk in self.chunks()))


def require_size(rows: int, columns: int) -> None:
    """Refuse a design that is empty or past the size limits."""
    if rows == 0:
        raise InputError("there are no rows to fit")
    if columns > MAX_COLUMNS or min(rows, columns) > MAX_RANK:
        raise InputError(
            f"{rows:,} rows by {columns:,} columns is past the size limit: at most "
            f"{MAX_COLUMNS:,} columns, and at most {MAX_RANK:,} of rows or columns, "
            "whichever are fewer"
        )


def as_matrix(X: Any) -> Array:
    """X as rows by columns. A vector is one column."""
    matrix = real_array(X, "X")
    if matrix.ndim not in (1, 2):
        raise InputError(f"X must be rows by columns, not of shape {matrix.shape}")
    return matrix if matrix.ndim == 2 else matrix[:, None]


def as_vector(value: Any, name: str, rows: int) -> Array:
    """One number for each row."""
    vector = real_array(value, name)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise InputError(f"{name} must hold one number a row, not be of shape {vector.shape}")
    if len(vector) != rows:
        raise InputError(f"X has {rows} rows, but {name} has {len(vector)}")
    return vector


def as_weights(sample_weight: Any, rows: int) -> Array:
    """Row counts: finite, not negative and not all zero."""
    weights = finite_array(sample_weight, "sample_weight")
    weights = as_vector(weights if weights.ndim else np.full(rows, weights), "sample_weight", rows)
    if (weights < 0).any():
        raise InputError(f"sample_weight is negative at row {np.argmax(weights < 0)}")
    if not weights.any():
        raise InputError("every sample_weight is zero, so there are no rows to fit")
    return weights


class ArrayRows(Rows):
    """Rows in memory. Small arrays are copied; large ones are only referred to."""

    in_memory = True

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, groups: tuple[GroupRows, ...] = ()
    ) -> None:
        X = as_matrix(X)
        y = as_vector(y, "y", len(X))
        require_size(*X.shape)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        if weights is not None and not weights.all():
            self.positions = kept = np.flatnonzero(weights)
            X, y, weights = X[kept], y[kept], weights[kept]
            groups = tuple(term.take(kept) for term in groups)
        self.chunk = Chunk(keep(X), keep(y), weights, groups)

    def chunks(self) -> Iterator[Chunk]:
        yield self.chunk


class ForgottenRows(Rows):
    """No rows at all, for a fit that keeps only their summary."""

    def chunks(self) -> Iterator[Chunk]:
        raise InputError(
            "this fit kept only a summary of its rows; make a Regression from the data"
        )


class JoinedRows(Rows):
    """Several sets of rows, one after another."""

    def __init__(self, *parts: Rows) -> None:
        self.parts: tuple[Rows, ...] = ()
        for part in parts:
            self.parts += part.parts if isinstance(part, JoinedRows) else (part,)
        self.in_memory = all(part.in_memory for part in parts)
        self.dropped = sum(part.dropped for part in parts)
        self.notes = tuple(note for part in parts for note in part.notes)

    def chunks(self) -> Iterator[Chunk]:
        for part in self.parts:
            yield from part.chunks()

    def frames(self) -> Iterator[Any]:
        for part in self.parts:
            yield from part.frames()

    def offsets(self) -> Iterator[Array | float]:
        for part in self.parts:
            yield from part.offsets()


def gather(chunks: list[Chunk]) -> Chunk:
    """Chunks as one, in float64."""
    weights = None
    if any(chunk.weights is not None for chunk in chunks):
        weights = np.concatenate([np.ones(len(y)) if w is None else w for _, y, w, _ in chunks])
    X = np.concatenate([chunk.X for chunk in chunks], dtype=float)
    y = np.concatenate([chunk.y for chunk in chunks], dtype=float)
    X.flags.writeable = y.flags.writeable = False
    return Chunk(X, y, weights, join_groups([chunk.groups for chunk in chunks]))
