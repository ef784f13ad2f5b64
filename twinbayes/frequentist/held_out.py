"""Choosing a penalty or a model by its squared error on rows that it was not fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, Indices, Seed, finite_array, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import text_table
from twinbayes.design.rows import Chunk
from twinbayes.frequentist.fit import UNUSED, Fit, read
from twinbayes.frequentist.penalised import as_penalty, lasso_path, ridge_path
from twinbayes.problems.count_priors import require_choice
from twinbayes.problems.regression.problem import Regression

PATHS = {"ridge": ridge_path, "lasso": lasso_path}


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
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
        penalties: The candidates. By default, a range that suits the scale of the data.
        folds: Hold out each of this many random parts of the rows in turn.
        held_out: Or hold out just these rows, given as positions or as a mask.
    """
    require_choice(method, "method", tuple(PATHS))
    data = read(X, y, intercept=intercept)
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

    Only each regression's columns and targets are used, not its prior. `folds` and `held_out` are
    as in `choose_penalty`.
    """
    problems = list(models.values()) if isinstance(models, Mapping) else []
    if not problems or not all(isinstance(problem, Regression) for problem in problems):
        raise InputError("models must be a dict from names to Regression problems")
    first, penalty = problems[0].dataset.whole, as_penalty(penalty)
    for name, problem in models.items():
        same_weights = np.array_equal(problem.dataset.whole.weights, first.weights)  # type: ignore[arg-type]
        if not (np.array_equal(problem.y, first.y) and same_weights):
            raise InputError(f"{name!r} is not fitted to the same y as {next(iter(models))!r}")
    parts = _parts(problems[0], folds, held_out, seed)
    plain = [problem.with_prior(UNUSED, standardize=False) for problem in problems]
    errors = np.array([_errors(data, "ridge", [penalty], parts)[0] for data in plain])
    data = plain[errors.argmin()]
    fit = Fit("Ridge", data, ridge_path(data)(penalty), penalty)
    return Choice(_labelled(errors, list(models), "model"), list(models)[errors.argmin()], fit)


def _labelled(errors: Array, labels: list[Any], kind: str) -> pd.Series:
    index = pd.Index(labels, name=kind, tupleize_cols=False)
    return pd.Series(errors, index, name="mean_squared_error")


def _default_penalties(data: Regression, method: str) -> Array:
    """From a penalty that flattens the fit, down to one that hardly touches it."""
    if method == "lasso":
        largest = np.abs(data.dataset.factor[:, -1] @ data.dataset.factor[:, :-1]).max(initial=0)
        return np.asarray(largest * np.logspace(0, -4, 33))
    squares = data.dataset.squares[:-1][data.dataset.squares[:-1] > 0]
    return (
        np.geomspace(100 * squares.sum(), 1e-8 * squares.min(), 61) if len(squares) else np.ones(1)
    )


def _parts(data: Regression, folds: int, held_out: Any, seed: Seed) -> list[Indices]:
    rows = np.arange(len(data.y))
    if held_out is None:
        if whole(folds, "folds", 2) > len(rows):
            raise InputError(f"folds is {folds}, but there are only {len(rows)} rows")
        return np.array_split(np.random.default_rng(seed).permutation(rows), folds)
    if data.dropped:
        raise InputError("held_out counts rows, so first drop those with missing values")
    try:
        chosen = np.unique(rows[np.asarray(held_out)])
    except (IndexError, ValueError) as error:
        raise InputError(f"held_out must be positions of rows, or a mask: {error}") from None
    if not 0 < len(chosen) < len(rows):
        raise InputError("held_out must pick some of the rows, but not all")
    return [chosen]


def _errors(data: Regression, method: str, penalties: list[float], parts: list[Indices]) -> Array:
    X, y, counts, _ = data.dataset.whole
    totals, rows = np.zeros(len(penalties)), 0.0
    for part in parts:
        rest = (None if each is None else np.delete(each, part, axis=0) for each in (X, y, counts))
        training = Regression(data.dataset.with_rows(Chunk(*rest)), prior=data.prior)  # type: ignore[arg-type]
        weights = np.column_stack(list(map(PATHS[method](training), penalties)))
        origin = training.dataset.summary.means * data.intercept
        misses = (y[part] - origin[-1])[:, None] - (X[part] - origin[:-1]) @ weights
        each = np.ones(len(part)) if counts is None else counts[part]
        totals, rows = totals + each @ misses**2, rows + each.sum()
    return totals / rows
