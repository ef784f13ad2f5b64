"""The naive Bayes problem: a class for each row, and features independent given the class."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import DataWarning, InputError
from twinbayes.design.rows import as_weights
from twinbayes.problems.base import Problem
from twinbayes.problems.categories import UNIFORM
from twinbayes.problems.count_priors import Dirichlet
from twinbayes.problems.naive_bayes import simulation
from twinbayes.problems.naive_bayes.columns import Layout, as_table, read_labels
from twinbayes.problems.naive_bayes.tally import Moments, Rows, Tally, tally
from twinbayes.problems.priors import NormalGamma

#: By default each class starts from the whole column: its mean, worth 1 row, and its variance,
#: worth 2·SHAPE rows.
STRENGTH, SHAPE = 1.0, 2.0


class NumericPrior(NamedTuple):
    """For these columns, in each class: τ ~ Gamma(shape, rate), μ | τ ~ N(mean, 1/(strength·τ))."""

    columns: Indices
    mean: Array
    strength: Array
    shape: Array
    rate: Array


class NaiveBayes(Problem):
    """p(y, x) = p(y)·Π p(xⱼ | y), with a conjugate prior on every factor.

    Args:
        X: A pandas or Polars frame or an array, whose text, boolean and categorical columns are
            categories and whose numbers and dates are normal; or a sparse matrix of word counts.
        y: One class label a row.
        prior: The Dirichlet prior on the classes, and on each class's levels and words.
        categorical: Names or positions of numeric columns that are codes, or True for all.
        sample_weight: Row counts: weight 3 equals the row three times.
        classes: Classes to include even if no row has them.
        class_prior: Another Dirichlet prior for the classes alone.
        numeric_prior: A `NormalGamma` for each numeric column's mean and precision, in the
            column's units. By default one is scaled to each column, and is free of units.
    """

    family = "naive_bayes"
    prior: Dirichlet
    class_prior: Dirichlet
    numeric_prior: NormalGamma | None
    #: The class labels, sorted.
    classes: tuple[Any, ...]
    layout: Layout
    tally: Tally
    numeric: NumericPrior
    #: How many rows were left out because their class is missing.
    dropped: int = 0
    _pinned: bool = False
    _pieces: tuple[Rows, ...] | None = ()

    def __init__(
        self,
        X: Any,
        y: Any,
        prior: Dirichlet = UNIFORM,
        *,
        categorical: Any = None,
        sample_weight: Any = None,
        classes: Any = (),
        class_prior: Dirichlet | None = None,
        numeric_prior: NormalGamma | None = None,
    ) -> None:
        if not isinstance(prior, Dirichlet) or prior.concentration.ndim:
            raise InputError(
                f"prior must be a Dirichlet with one concentration, not {prior!r}; "
                "class_prior takes one for each class"
            )
        if not isinstance(class_prior, Dirichlet | None):
            raise InputError(f"class_prior must be a Dirichlet, not {class_prior!r}")
        if not isinstance(numeric_prior, NormalGamma | None):
            raise InputError(f"numeric_prior must be a NormalGamma, not {numeric_prior!r}")
        table = as_table(X)
        self._set(prior=prior, class_prior=class_prior or prior, numeric_prior=numeric_prior)
        self._set(layout=Layout.of(table, categorical), classes=())
        self._add(table, y, sample_weight, read_labels(classes, len(classes))[1])

    def _add(self, table: Any, y: Any, sample_weight: Any, declared: list[Any]) -> Self:
        codes, labels = read_labels(y, table.shape[0])
        weights = None if sample_weight is None else as_weights(sample_weight, len(codes))
        keep: Any = codes >= 0 if weights is None else (codes >= 0) & (weights > 0)
        if not keep.any():
            raise InputError("there are no rows to fit" + (": y is all NaN" * bool(len(keep))))
        if dropped := int(np.count_nonzero(codes < 0)):
            warnings.warn(_dropped_note(dropped), DataWarning, stacklevel=3)
        keep = None if keep.all() else np.flatnonzero(keep)
        if keep is not None:
            codes, weights = codes[keep], None if weights is None else weights[keep]
        layout, cells = self.layout.read(table, keep, learn=True)

        present = labels if keep is None else [labels[code] for code in np.unique(codes)]
        try:
            classes = tuple(sorted({*self.classes, *declared, *present}))
        except TypeError:
            raise InputError("y's labels must be all text or all numbers") from None
        places = {label: place for place, label in enumerate(classes)}
        rows = Rows(np.array([places.get(label, -1) for label in labels])[codes], weights, cells)
        counted, pieces = tally(rows, layout, len(classes)), self._pieces
        if self.classes:
            moved = np.array([places[label] for label in self.classes])
            counted = self.tally.widened(moved, len(classes)).merge(counted)
            if pieces and classes != self.classes:
                pieces = tuple(piece._replace(y=moved[piece.y]) for piece in pieces)
        self._set(layout=layout, classes=classes, dropped=self.dropped + dropped)
        return self._finish(counted, None if pieces is None else (*pieces, rows))

    def _finish(self, counted: Tally, pieces: tuple[Rows, ...] | None) -> Self:
        self._set(tally=counted, _pieces=pieces)
        self.class_prior.over(self.classes)
        if not self._pinned:
            self._set(numeric=self._numeric_prior())
        notes = [_dropped_note(self.dropped)] if self.dropped else []
        used = {*self.numeric.columns.tolist(), *self.counted}
        if idle := [c.name for place, c in enumerate(self.layout.columns) if place not in used]:
            notes.append(f"Constant or empty in these rows, so not used: {', '.join(idle[:20])}.")
        return self._set(notes=tuple(notes))

    def _numeric_prior(self) -> NumericPrior:
        count, mean, scatter = self.tally.moments.pooled()
        if (given := self.numeric_prior) is None:
            if (tiny := (scatter < 1e-290) & (mean != 0) & (np.abs(mean) < 1e-140)).any():
                name = self.layout.columns[tiny.argmax()].name
                raise InputError(f"column {name!r} is below 1e-140 throughout; rescale it")
            columns = np.flatnonzero(scatter)
            rate = SHAPE * scatter[columns] / count[columns]
            return NumericPrior(columns, *np.broadcast_arrays(mean[columns], STRENGTH, SHAPE, rate))
        columns = np.flatnonzero(count)
        if {given.mean.shape, given.cov.shape} - {(), columns.shape}:
            raise InputError(
                "numeric_prior's mean and cov must each be a number, "
                f"or one for each of the {len(columns)} numeric columns"
            )
        values = given.mean, 1 / given.cov, given.noise_precision.shape, given.noise_precision.rate
        return NumericPrior(columns, *(np.full(len(columns), value) for value in values))

    def with_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """This problem and more rows, which may bring new classes and levels."""
        return copy.copy(self)._add(as_table(X), y, sample_weight, [])

    def without_rows(self) -> Self:
        """Only the counts and moments: enough to solve and update, but not to build or sample."""
        return copy.copy(self)._set(_pieces=None)

    def frozen(self) -> Self:
        return copy.copy(self)._set(_pinned=True)

    @property
    def counted(self) -> dict[int, Array]:
        """By column number, the class-by-level counts of each column with two levels or more."""
        return {j: counts for j, counts in sorted(self.tally.counts.items()) if counts.shape[1] > 1}

    @property
    def moments(self) -> Moments:
        """Classes by the numeric columns in use."""
        return Moments(*(values[:, self.numeric.columns] for values in self.tally.moments))

    @property
    def has_words(self) -> bool:
        return self.layout.columns[0].kind == "words"

    @property
    def counted_name(self) -> str:
        """The variable that holds the probabilities of `counted`, side by side."""
        return "word_probabilities" if self.has_words else "level_probabilities"

    @property
    def rows(self) -> Rows:
        """Every row, with cells for each column in use."""
        if self._pieces is None:
            raise InputError("this problem keeps no rows; make a NaiveBayes from the data")
        pieces = self._pieces
        cells: list[Any] = [None] * len(self.layout.columns)
        for place in (*self.counted, *self.numeric.columns):
            blank = -1 if place in self.tally.counts else np.nan
            parts = [np.full(len(y), blank) if c[place] is None else c[place] for y, _, c in pieces]
            cells[place] = sparse.vstack(parts) if self.has_words else np.concatenate(parts)
        weights = np.concatenate([np.ones(len(y)) if w is None else w for y, w, _ in pieces])
        y = np.concatenate([piece.y for piece in pieces])
        return Rows(y, None if (weights == 1).all() else weights, cells)

    def describe(self) -> str:
        size = f"{self.tally.classes.sum():,.10g} rows × {self.layout.width:,}"
        kind = "words" if self.has_words else "columns"
        return f"NaiveBayes: {size} {kind}, {len(self.classes):,} classes, {self.prior!r}"

    @property
    def variables(self) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
        by_class, columns = {"class": self.classes}, self.layout.columns
        found = {"class_probabilities": by_class} if len(self.classes) > 1 else {}
        if self.counted and self.has_words:
            found[self.counted_name] = by_class | {"word": tuple(range(self.layout.width))}
        elif self.counted:
            levels = (f"{columns[j].name}={v}" for j in self.counted for v in columns[j].levels)
            found[self.counted_name] = by_class | {"level": tuple(levels)}
        if names := tuple(columns[place].name for place in self.numeric.columns):
            found["means"] = found["precisions"] = by_class | {"feature": names}
        return found

    def observed(self) -> Array:
        y, weights, cells = self.rows
        parts = [c.data if self.has_words else c for c in cells if c is not None]
        values = np.concatenate([y, *parts, [] if weights is None else weights], dtype=float)
        return values[~np.isnan(values)]

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        values, rows = simulation.simulate(self, rng)
        return values, self.frozen()._finish(tally(rows, self.layout, len(self.classes)), (rows,))

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        return simulation.log_likelihood(self, values)


def _dropped_note(count: int) -> str:
    return f"Dropped {count:,} {'row' if count == 1 else 'rows'} whose class is missing."
