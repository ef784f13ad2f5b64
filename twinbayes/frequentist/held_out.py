"""Choosing a penalty or a model by its squared error on rows that it was not fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, Indices, Seed, finite_array, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import Printable, text_table
from twinbayes.design.rows import Chunk
from twinbayes.frequentist.fit import Fit
from twinbayes.frequentist.penalised import as_penalty, lasso_path, ridge_path
from twinbayes.problems.count_priors import require_choice
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression

PATHS = {"ridge": ridge_path, "lasso": lasso_path}


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Printable):
    """Each candidate's mean squared error on held-out rows, the best, and its fit to every row."""

    errors: pd.Series
    best: Any
    fit: Fit

    def __repr__(self) -> str:
        return f"Best {self.errors.index.name}: {self.best}\n{text_table(self.errors.to_frame())}"


def choose_penalty(
    X: Any,
    y: Any,
    penalties: Any = None,
    *,
    method: str = "ridge",
    folds: int = 5,
    held_out: Any = None,
    intercept: bool = True,
    seed: Seed = 0,
) -> Choice:
    """The λ of `ridge` or `lasso` that best predicts held-out rows.

    Args:
        X, y, intercept: As for `ridge`.
        method: "ridge" or "lasso".
        penalties: The candidates. By default, a range that suits the scale of the data.
        folds: Hold out each of this many random parts of the rows in turn.
        held_out: Or hold out just these rows, given as positions or as a mask.
        seed: Chooses the folds.

    Returns:
        The `best` penalty, every candidate's `errors`, and the `fit` of the best to all the rows.
    """
    require_choice(method, "method", tuple(PATHS))
    data = Dataset.from_arrays(X, y, intercept=intercept)
    penalties = _default_penalties(data, method) if penalties is None else penalties
    candidates = [as_penalty(p, "penalties") for p in finite_array(penalties, "penalties").flat]
    if not candidates:
        raise InputError("penalties is empty")
    errors = _errors(data, method, candidates, _parts(data, folds, held_out, seed))
    best = candidates[errors.argmin()]
    fit = Fit(method.title(), data, PATHS[method](data)(best), best)
    return Choice(_labelled(errors, candidates, "penalty"), best, fit)


def choose_model(
    models: Mapping[Any, Regression],
    *,
    penalty: float = 0.0,
    folds: int = 5,
    held_out: Any = None,
    seed: Seed = 0,
) -> Choice:
    """The regression whose least-squares (or ridge) fit best predicts the same held-out rows.

    Args:
        models: Regressions by name. Only their columns and targets are used, not their priors.
        penalty: Ridge's λ.
        folds, held_out, seed: As for `choose_penalty`.

    Returns:
        The `best` name, every model's `errors`, and the `fit` of the best to all the rows.
    """
    problems = list(models.values()) if isinstance(models, Mapping) else []
    if not problems or not all(isinstance(problem, Regression) for problem in problems):
        raise InputError("models must be a dict from names to Regression problems")
    # A problem may fit fewer rows than it was given: it can count an exact repeat once.
    datasets = [problem.arguments["X"] for problem in problems]
    first, penalty = datasets[0].whole, as_penalty(penalty)
    for name, data in zip(models, datasets, strict=True):
        if data.design.group_terms or data.design.smooths:
            raise InputError(
                f"{name!r} has groups or smooths, which least squares cannot fit; use compare"
            )
        same_weights = np.array_equal(data.whole.weights, first.weights)
        if not (np.array_equal(data.whole.y, first.y) and same_weights):
            raise InputError(f"{name!r} is not fitted to the same y as {next(iter(models))!r}")
    parts = _parts(datasets[0], folds, held_out, seed)
    errors = np.array([_errors(data, "ridge", [penalty], parts)[0] for data in datasets])
    data = datasets[errors.argmin()]
    fit = Fit("Ridge", data, ridge_path(data)(penalty), penalty)
    return Choice(_labelled(errors, list(models), "model"), list(models)[errors.argmin()], fit)


def _labelled(errors: Array, labels: list[Any], kind: str) -> pd.Series:
    index = pd.Index(labels, name=kind, tupleize_cols=False)
    return pd.Series(errors, index, name="mean_squared_error")


def _default_penalties(data: Dataset, method: str) -> Array:
    """From a penalty that flattens the fit, down to one that hardly touches it."""
    if method == "lasso":
        largest = np.abs(data.factor[:, -1] @ data.factor[:, :-1]).max(initial=0)
        return np.asarray(largest * np.logspace(0, -4, 33))
    squares = data.squares[:-1][data.squares[:-1] > 0]
    return (
        np.geomspace(100 * squares.sum(), 1e-8 * squares.min(), 61) if len(squares) else np.ones(1)
    )


def _parts(data: Dataset, folds: int, held_out: Any, seed: Seed) -> list[Indices]:
    rows = np.arange(len(data.whole.y))
    if held_out is None:
        if whole(folds, "folds", 2) > len(rows):
            raise InputError(f"folds is {folds}, but there are only {len(rows)} rows")
        return np.array_split(np.random.default_rng(seed).permutation(rows), folds)
    if data.rows.dropped:
        raise InputError("held_out counts rows, so first drop those with missing values")
    try:
        chosen = np.unique(rows[np.asarray(held_out)])
    except (IndexError, ValueError) as error:
        raise InputError(f"held_out must be positions of rows, or a mask: {error}") from None
    if not 0 < len(chosen) < len(rows):
        raise InputError("held_out must pick some of the rows, but not all")
    return [chosen]


def _errors(data: Dataset, method: str, penalties: list[float], parts: list[Indices]) -> Array:
    X, y, counts, _ = data.whole
    totals, rows = np.zeros(len(penalties)), 0.0
    for part in parts:
        rest = (None if each is None else np.delete(each, part, axis=0) for each in (X, y, counts))
        training = data.with_rows(Chunk(*rest))  # type: ignore[arg-type]
        weights = np.column_stack(list(map(PATHS[method](training), penalties)))
        origin = training.origin
        misses = (y[part] - origin[-1])[:, None] - (X[part] - origin[:-1]) @ weights
        each = np.ones(len(part)) if counts is None else counts[part]
        totals, rows = totals + each @ misses**2, rows + each.sum()
    return totals / rows
