"""All that naive Bayes needs of its rows: counts and moments by class, which merge."""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.problems.naive_bayes.columns import Cells, Layout
from twinbayes.problems.naive_bayes.words import Repeats, map_documents

#: The most classes × (levels + words + numeric columns).
MAX_PARAMETERS = 50_000_000
BLOCK_CELLS = 2**14


class LabelledRows(NamedTuple):
    """Each row's class code, weight (None: all 1) and cells by column (None: all missing)."""

    y: Indices
    weights: Array | None
    cells: list[Cells]


class Moments(NamedTuple):
    """The count, the mean, and the sum of squares about the mean."""

    rows: Array
    mean: Array
    scatter: Array

    def merge(self, other: "Moments") -> "Moments":
        count = self.rows + other.rows
        share, gap = other.rows / np.where(count, count, 1), other.mean - self.mean
        scatter = self.scatter + other.scatter + self.rows * share * gap**2
        return Moments(count, self.mean + share * gap, scatter)

    def take(self, columns: Indices) -> "Moments":
        return Moments(*(values[:, columns] for values in self))

    def pooled(self) -> "Moments":
        """Over all the classes, which run along the first axis."""
        # Measuring from one class's mean leaves a constant column exactly zero.
        origin = np.take_along_axis(self.mean, self.rows.argmax(axis=0)[None], axis=0)[0]
        count, gap = self.rows.sum(axis=0), self.mean - origin
        shift = (self.rows * gap).sum(axis=0) / np.where(count, count, 1)
        scatter = (self.scatter + self.rows * (gap - shift) ** 2).sum(axis=0)
        return Moments(count, origin + shift, scatter)


class Ends(NamedTuple):
    """Where numbers pile up at a floor or a ceiling, as counts and amounts do at zero.

    Attributes:
        least: Two by columns: the least value, and the least of the negated values.
        rows: Classes by two by columns: how many rows have that value.
    """

    least: Array
    rows: Array

    @classmethod
    def empty(cls, classes: int, columns: int) -> "Ends":
        return cls(np.full((2, columns), np.inf), np.zeros((classes, 2, columns)))

    def merge(self, other: "Ends") -> "Ends":
        least = np.minimum(self.least, other.least)
        return Ends(least, self.rows * (self.least == least) + other.rows * (other.least == least))


@dataclass(frozen=True, eq=False)
class Tally:
    """Classes run along the first axis of every array."""

    classes: Array
    #: By column number: the count of each level, or of each word.
    counts: dict[int, Array]
    #: Classes by all the columns; zero where a column is not numeric.
    moments: Moments
    #: The log multinomial coefficients of the documents, added up.
    log_constant: float
    #: Only the default numeric prior reads these.
    ends: Ends

    @classmethod
    def empty(cls, size: int, layout: Layout) -> "Tally":
        """The tally of no rows, in `size` classes."""
        moments = Moments(*np.zeros((3, size, len(layout.columns))))
        return cls(np.zeros(size), {}, moments, 0.0, Ends.empty(size, len(layout.columns)))

    def widened(self, places: Indices, size: int) -> "Tally":
        """The same tally, with its classes at `places` among `size` of them."""

        def widen(values: Array) -> Array:
            wide = np.zeros((size, *values.shape[1:]))
            wide[places] = values
            return wide

        counts = {column: widen(values) for column, values in self.counts.items()}
        moments = Moments(*map(widen, self.moments))
        ends = Ends(self.ends.least, widen(self.ends.rows))
        return Tally(widen(self.classes), counts, moments, self.log_constant, ends)

    def merge(self, later: "Tally") -> "Tally":
        """The tally of both sets of rows. The later one may have more levels."""
        counts = {column: values.copy() for column, values in later.counts.items()}
        for column, values in self.counts.items():
            counts[column][:, : values.shape[1]] += values
        constant = self.log_constant + later.log_constant
        moments, ends = self.moments.merge(later.moments), self.ends.merge(later.ends)
        return Tally(self.classes + later.classes, counts, moments, constant, ends)


def tally(rows: LabelledRows, layout: Layout, size: int) -> Tally:
    """Count coded rows in `size` classes."""
    parameters = size * (layout.width + sum(len(column.levels) for column in layout.columns))
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"{size:,} classes with these columns need {parameters:,} parameters, and the limit is "
            f"{MAX_PARAMETERS:,}; is y or a column an identifier?"
        )
    y, weights, _ = rows
    counts, moments, constant = {}, np.zeros((3, size, len(layout.columns))), 0.0
    ends, numeric = Ends.empty(size, len(layout.columns)), []
    for place, (column, cells) in enumerate(zip(layout.columns, rows.cells, strict=True)):
        if column.kind == "words":
            counts[place], constant = _words(cells, y, weights, size)
        elif column.kind == "categories":
            # Missing cells, coded −1, fall into a first row that is thrown away.
            bins = (len(column.levels) + 1) * size
            joint = y[:0] if cells is None else np.multiply(cells, size, dtype=np.intp) + size + y
            found = np.bincount(joint, None if cells is None else weights, bins)
            counts[place] = found.reshape(-1, size)[1:].T.astype(float)
        elif cells is not None:
            numeric.append(place)
    for some in map(list, batched(numeric, max(BLOCK_CELLS // max(len(y), 1), 1))):
        columns = [rows.cells[place] for place in some]
        moments[:, :, some], ends.least[:, some], ends.rows[..., some] = _numbers(
            columns, y, weights, size
        )
    classes = np.bincount(y, weights, size).astype(float)
    return Tally(classes, counts, Moments(*moments), constant, ends)


def _numbers(
    columns: list[Any], y: Indices, weights: Array | None, size: int
) -> tuple[Array, Array, Array]:
    """The moments and the ends of some numeric columns, as a tally stores them.

    Short columns are quicker together: end to end, each with bins of its own for the classes.
    """
    values, count = columns[0], len(columns)
    if count > 1:
        values, y = np.concatenate(columns), (y + size * np.arange(count)[:, None]).ravel()
        weights = None if weights is None else np.tile(weights, count)
    moments = np.reshape(_moments(values, y, weights, size * count), (3, count, size))
    table, piled = values.reshape(count, -1), []
    least, most = np.fmin.reduce(table, axis=1), np.fmax.reduce(table, axis=1)
    for end in (least, most):
        there = np.flatnonzero(table == end[:, None])
        each = None if weights is None else weights[there]
        piled.append(np.bincount(y[there], each, size * count).reshape(count, size).T)
    return moments.mT, np.array([least, -most]), np.stack(piled, axis=1)


def _moments(values: Array, y: Indices, weights: Array | None, size: int) -> Moments:
    if (missing := np.isnan(values)).any():
        values, y = values[~missing], y[~missing]
        weights = None if weights is None else weights[~missing]

    def total(terms: Array) -> Any:
        return np.bincount(y, terms if weights is None else terms * weights, size)

    # Measuring from one of a class's own values leaves it exactly zero if it is constant.
    origin, count = np.zeros(size), np.bincount(y, weights, size).astype(float)
    origin[y] = values
    gaps = values - origin.take(y)
    shift = total(gaps) / np.where(count, count, 1)
    gaps -= shift.take(y)
    return Moments(count, origin + shift, total(gaps * gaps))


def _words(counts: Any, y: Indices, weights: Array | None, size: int) -> tuple[Array, float]:
    """Each class's count of each word, and the sum over documents of log N!/Π xᵥ!."""

    def count(some: Any, rows: slice) -> tuple[Array, float]:
        return _some_words(some, y[rows], None if weights is None else weights[rows], size)

    tables, constants = zip(*map_documents(count, counts), strict=True)
    # The table stays stored by word, as a product with documents needs it.
    return reduce(operator.iadd, tables).T, sum(constants)


def _some_words(counts: Any, y: Indices, weights: Array | None, size: int) -> tuple[Array, float]:
    repeats, each = Repeats.of(counts), np.ones(len(y)) if weights is None else weights
    members = sparse.csr_array((each, y, np.arange(len(y) + 1)), shape=(len(y), size))
    # The dense product is quicker for a few classes, but its cost grows with their number.
    found = counts.T @ members.toarray() if size <= 32 else (members.T @ counts).T.toarray()
    repeated = None if weights is None else weights.repeat(np.diff(repeats.starts))
    constant = _log_factorials(repeats.lengths, weights) - _log_factorials(repeats.counts, repeated)
    return np.asarray(found, float), constant


def _log_factorials(values: Array, weights: Array | None) -> float:
    """Σ weights·log(values!). Small whole numbers are counted first, to save most of the logs."""
    small = values.max(initial=0) < len(values)
    if small and ((whole := values.astype(int, copy=False)) == values).all():
        weights = np.bincount(whole, weights).astype(float)
        values = np.arange(len(weights), dtype=float)
    logs = gammaln(values + 1)
    return float(logs.sum() if weights is None else weights @ logs)
