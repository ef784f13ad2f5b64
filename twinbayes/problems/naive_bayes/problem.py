"""The naive Bayes problem: a class for each row, and features independent given the class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem
from twinbayes.problems.categories import UNIFORM
from twinbayes.problems.count_priors import Dirichlet
from twinbayes.problems.naive_bayes import simulation
from twinbayes.problems.naive_bayes.columns import Layout
from twinbayes.problems.naive_bayes.inputs import as_table, require_same_index
from twinbayes.problems.naive_bayes.numeric_prior import NumericPrior, default_prior, stated_prior
from twinbayes.problems.naive_bayes.tally import LabelledRows, Moments, Tally, tally
from twinbayes.problems.naive_bayes.training import Training, dropped_note
from twinbayes.problems.priors import NormalGamma


class NaiveBayes(Problem):
    """p(y, x) = p(y)·Π p(xⱼ | y), with a conjugate prior on every factor.

    Args:
        X: A pandas or Polars frame or an array, whose text, boolean and categorical columns are
            categories and whose numbers and dates are normal; or a sparse matrix of word counts.
            Or another problem's `training`, which has its own y.
        y: One class label a row.
        prior: The Dirichlet prior on the classes, and on each class's levels and words.
        categorical: Names or positions of numeric columns that are codes, or True for all.
        sample_weight: Row counts: weight 3 equals the row three times.
        classes: Classes to include even if no row has them.
        class_prior: Another Dirichlet prior for the classes alone.
        numeric_prior: A `NormalGamma` for each numeric column's mean and precision, in the
            column's units; or another problem's `numeric`. By default one is scaled to each
            column's narrowest classes, and is free of units.

    Attributes:
        training: The layout, the classes and the tally of the rows.
        numeric: The prior in force on the numeric columns, as numbers for each of them.
    """

    family = "naive_bayes"
    training: Training
    prior: Dirichlet
    class_prior: Dirichlet
    numeric_prior: NormalGamma | NumericPrior | None
    numeric: NumericPrior

    def __init__(
        self,
        X: Any,
        y: Any = None,
        prior: Dirichlet = UNIFORM,
        *,
        categorical: Any = None,
        sample_weight: Any = None,
        classes: Any = (),
        class_prior: Dirichlet | None = None,
        numeric_prior: NormalGamma | NumericPrior | None = None,
    ) -> None:
        if not isinstance(prior, Dirichlet) or prior.concentration.ndim:
            raise InputError(
                f"prior must be a Dirichlet with one concentration, not {prior!r}; "
                "class_prior takes one for each class"
            )
        if not isinstance(class_prior, Dirichlet | None):
            raise InputError(f"class_prior must be a Dirichlet, not {class_prior!r}")
        if not isinstance(numeric_prior, NormalGamma | NumericPrior | None):
            raise InputError(f"numeric_prior must be a NormalGamma, not {numeric_prior!r}")
        if not isinstance(X, Training):
            if y is None:
                raise InputError("y is missing: pass one class label for each row of X")
            require_same_index(X, y, sample_weight)
            table = as_table(X)
            X = Training.empty(Layout.of(table, categorical), classes)
            X = X.extended(table, y, sample_weight)
        class_prior = class_prior or prior
        class_prior.over(X.classes)

        names, numeric = [column.name for column in X.layout.columns], numeric_prior
        if numeric is None:
            numeric = default_prior(X.tally, names)
        elif not isinstance(numeric, NumericPrior):
            numeric = stated_prior(numeric, X.tally.moments, names)
        self._set(training=X, prior=prior, class_prior=class_prior)
        self._set(numeric_prior=numeric_prior, numeric=numeric)

    def with_training(self, training: Training) -> Self:
        """The same priors on other data."""
        return self._with(training, self.numeric_prior)

    def _with(self, training: Training, numeric: NormalGamma | NumericPrior | None) -> Self:
        classes = self.class_prior
        return type(self)(training, prior=self.prior, class_prior=classes, numeric_prior=numeric)

    def with_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """This problem and more rows, which may bring new classes and levels."""
        require_same_index(X, y, sample_weight)
        return self.with_training(self.training.extended(as_table(X), y, sample_weight))

    def without_rows(self) -> Self:
        """Only the counts and moments: enough to solve and update, but not to build or sample."""
        return self.with_training(replace(self.training, pieces=None))

    def frozen(self) -> Self:
        return self._with(self.training, self.numeric)

    @property
    def classes(self) -> tuple[Any, ...]:
        """The class labels, sorted."""
        return self.training.classes

    @property
    def layout(self) -> Layout:
        return self.training.layout

    @property
    def tally(self) -> Tally:
        return self.training.tally

    @property
    def dropped(self) -> int:
        """How many rows were left out because their class is missing."""
        return self.training.dropped

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        notes = [dropped_note(self.dropped)] if self.dropped else []
        used = {*self.numeric.columns.tolist(), *self.counted}
        if idle := [c.name for place, c in enumerate(self.layout.columns) if place not in used]:
            notes.append(f"Constant or empty in these rows, so not used: {', '.join(idle[:20])}.")
        return tuple(notes)

    @property
    def counted(self) -> dict[int, Array]:
        """By column number, the class-by-level counts of each column with two levels or more."""
        return {j: counts for j, counts in sorted(self.tally.counts.items()) if counts.shape[1] > 1}

    @property
    def moments(self) -> Moments:
        """Classes by the numeric columns in use."""
        return self.tally.moments.take(self.numeric.columns)

    @property
    def has_words(self) -> bool:
        return self.layout.has_words

    @property
    def counted_name(self) -> str:
        """The variable that holds the probabilities of `counted`, side by side."""
        return "word_probabilities" if self.has_words else "level_probabilities"

    @property
    def rows(self) -> LabelledRows:
        """Every row, with cells for each column in use."""
        if (pieces := self.training.pieces) is None:
            raise InputError("this problem keeps no rows; make a NaiveBayes from the data")
        cells: list[Any] = [None] * len(self.layout.columns)
        for place in (*self.counted, *self.numeric.columns):
            blank = -1 if place in self.tally.counts else np.nan
            parts = [np.full(len(y), blank) if c[place] is None else c[place] for y, _, c in pieces]
            cells[place] = sparse.vstack(parts) if self.has_words else np.concatenate(parts)
        weights = np.concatenate([np.ones(len(y)) if w is None else w for y, w, _ in pieces])
        y = np.concatenate([piece.y for piece in pieces])
        return LabelledRows(y, None if (weights == 1).all() else weights, cells)

    def describe(self) -> str:
        size = f"{self.tally.classes.sum():,.10g} rows × {self.layout.width:,}"
        kind = ("word" if self.has_words else "column") + "s" * (self.layout.width > 1)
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
        counted = tally(rows, self.layout, len(self.classes))
        training = replace(self.training, tally=counted, pieces=(rows,))
        return values, self._with(training, self.numeric)

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        return simulation.log_likelihood(self, values)
