"""Leave-one-out checks of a regression: its calibration, its outliers and its residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable, number
from twinbayes.problems.priors import Gamma
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.workflow.model_fit import left_out, patterns
from twinbayes.workflow.model_fit.left_out import TrainingRows
from twinbayes.workflow.selection.comparable import flat_columns
from twinbayes.workflow.selection.display import Shown

LISTED_ROWS = 5
#: The fewest rows for a test of the residuals' shape, and for tests of their trends.
ROWS_FOR_SHAPE, ROWS_FOR_TRENDS = 8, 15
#: Trends are sought only where the rows outnumber the weights that they determine by this many.
SPARE_ROWS = 8


@dataclass(frozen=True, repr=False, eq=False)
class ModelFit(Shown):
    """The result of `check_fit`.

    Attributes:
        posterior: The fit that was checked.
        scored: The rows that were left out in turn: all of them, or a sample of a large table.
        rows: For each scored row: its prediction from the other rows, the log density and the
            probability integral transform (`pit`) of its value, and that as a normal `residual`.
        influential: The rows, of all, whose removal moves their own fit furthest, in its sds.
        concerns: What looks wrong, in sentences.
        row_count: How many rows there are in all.
    """

    posterior: RegressionPosterior
    scored: TrainingRows
    rows: pd.DataFrame
    influential: pd.DataFrame
    concerns: list[str]
    row_count: int

    @property
    def coverage(self) -> float:
        """The share of the scored rows that lie inside their 90% leave-one-out intervals."""
        return float(np.average(abs(self.rows["pit"] - 0.5) < 0.45, weights=self.scored.counts))

    @property
    def elpd(self) -> float:
        """The sum of the scored rows' leave-one-out log densities."""
        return float(self.scored.counts @ self.rows["log_density"])

    @property
    def sentence(self) -> str:
        count, finding = len(self.concerns), "find nothing wrong with"
        if count:
            finding = f"raise {count} concern{'s' * (count > 1)} about"
        some = f"{len(self.rows)} of the {self.row_count:,}"
        rows = f"the rows checked, {some}" if len(self.rows) < self.row_count else "the rows"
        return (
            f"Leave-one-out checks {finding} the model's fit; its 90% intervals cover "
            f"{self.coverage:.0%} of {rows}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        found = {name: getattr(self, name) for name in ("sentence", "concerns", "coverage", "elpd")}
        for name in ("influential", "rows"):
            found[name] = getattr(self, name).reset_index().to_dict("records")
        return dict(jsonable(found))

    def _blocks(self) -> list[str | pd.DataFrame]:
        table = self.influential[["observed", "predicted", "residual", "influence"]]
        return [self.sentence, *self.concerns, "The most influential rows:", table]


def check_fit(problem: Regression | RegressionPosterior) -> ModelFit:
    """Predict each row from all the others, in closed form, and say what looks wrong.

    Args:
        problem: A regression whose prior on the weights is normal, or its posterior.

    Returns:
        The concerns, the coverage of the intervals, the residuals and the influential rows.
    """
    posterior = _checkable_posterior(problem)
    dataset = posterior.problem.dataset
    scored = left_out.predictable_rows(posterior)
    table = _table(posterior, scored)
    influential, outlying, row_count = _extreme_rows(posterior)

    if _is_exact(posterior):
        concerns = ["The rows are fitted exactly: the target may follow from the columns."]
    elif len(table) >= ROWS_FOR_SHAPE and table["observed"].nunique() <= 2:
        concerns = [
            f"The target {dataset.design.target!r} takes only two values, so its noise cannot be "
            "normal. Averages and their differences still have a meaning, but prediction "
            "intervals do not; for the probability of each value, use a classifier."
        ]
    else:
        concerns = _outliers(outlying, row_count, dataset.design.target) + _patterns(
            posterior, scored, table
        )
    return ModelFit(posterior, scored, table, influential, concerns, row_count)


def _checkable_posterior(given: Any) -> RegressionPosterior:
    problem = given.problem if isinstance(given, RegressionPosterior) else given
    if not isinstance(problem, Regression):
        raise InputError(f"check_fit needs a Regression, not {type(given).__name__}")
    if not getattr(problem.prior, "is_normal", True):
        raise InputError(
            f"check_fit needs a normal prior on the weights, and {problem.prior!r} is not one. "
            "Check the same columns under the default prior"
        )
    needed, rows = 2 + problem.intercept + len(flat_columns(problem)), problem.dataset.summary.rows
    if rows < needed:
        raise InputError(
            f"check_fit needs at least {needed} rows here, so that the noise can be learnt with "
            f"one left out, but the data count as {rows:.15g}"
        )
    posterior: RegressionPosterior = solve(problem) if given is problem else given
    return posterior


def _is_exact(posterior: RegressionPosterior) -> bool:
    """Whether y is constant, or fitted to rounding error with rows to spare."""
    dataset = posterior.problem.dataset
    # Groups are solved from cross-products, which keep fewer digits.
    rounding = 1e-12 if dataset.design.group_terms else 1e-16
    spare = dataset.freedom > dataset.design.width
    return not dataset.squares[-1] or (spare and 1 - posterior.r_squared < rounding)


def _table(posterior: RegressionPosterior, rows: TrainingRows) -> pd.DataFrame:
    source = posterior.problem.dataset.rows
    errors = left_out.LeftOutErrors(posterior, rows)
    below, above = errors.tails()
    tail = ndtri(np.maximum(np.minimum(below, above), 1e-300))
    offset = left_out.offsets_at(posterior.problem.dataset, rows.places)
    columns = {
        "observed": rows.y + offset,
        "fitted": posterior.predict(rows.coded) + offset,
        "predicted": rows.y + offset + errors.mean(),
        "log_density": errors.log_densities(),
        "pit": below,
        "residual": np.where(below < above, tail, -tail),
    }
    places = rows.places if source.positions is None else source.positions[rows.places]
    return pd.DataFrame(columns, pd.Index(places + 1, name="row"))


def _extreme_rows(posterior: RegressionPosterior) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """One pass over all the rows, for the most influential, the furthest out, and their count."""
    moving, outlying, count = left_out.Shortlist(LISTED_ROWS), left_out.Shortlist(LISTED_ROWS), 0
    for rows in left_out.all_rows(posterior.problem.dataset):
        errors, slack = left_out.residuals(posterior, rows)
        with np.errstate(all="ignore"):  # A row that cannot be predicted scores NaN.
            distance = np.abs(errors) / np.sqrt(slack)
            moving.offer(rows, distance * np.sqrt(np.maximum(1 / slack - 1, 0)))
        outlying.offer(rows, distance)
        count += len(rows.y)
    influential = _table(posterior, moving.rows).assign(influence=moving.scores)
    return influential, _table(posterior, outlying.rows), count


def _outliers(furthest: pd.DataFrame, row_count: int, target: str) -> list[str]:
    far = furthest[furthest["residual"].abs() > -ndtri(patterns.LEVEL / 2 / row_count)]
    if far.empty:
        return []
    first, *others = map(str, far.index)
    sentence = (
        f"Row {first} is an outlier: {target} is {number(far['observed'].iloc[0])}, where the "
        f"other rows predict {number(far['predicted'].iloc[0])}."
    )
    if len(others) > 1:
        return [f"{sentence} So are rows {', '.join(others[:-1])} and {others[-1]}."]
    return [f"{sentence} So is row {others[0]}." if others else sentence]


def _patterns(
    posterior: RegressionPosterior, scored: TrainingRows, table: pd.DataFrame
) -> list[str]:
    problem, slack = posterior.problem, left_out.residuals(posterior, scored)[1]
    spare_rows = float(slack.sum())
    residual: Array = np.clip(table["residual"].to_numpy(), -4, 4)
    if len(residual) < ROWS_FOR_SHAPE or np.ptp(residual) < 1e-3:
        return []
    found = patterns.shape(residual)
    if isinstance(problem.noise, float | Gamma):
        found += patterns.scale(residual, max(spare_rows, 1))
    if len(residual) < ROWS_FOR_TRENDS or spare_rows < SPARE_ROWS:
        return found

    design, fitted = problem.design, table["fitted"].to_numpy()
    factors = {name for term in design.group_terms for name in term.factor.split(":")}
    inputs = left_out.inputs_at(problem.dataset, scored.places)
    numbers, categories = patterns.split_inputs(inputs, factors)
    found += patterns.bends(residual * np.sqrt(slack), fitted, numbers, spare_rows)
    if len(np.unique(fitted)) > len(fitted) / 2:
        # A shrunken fit leans towards each row's own residual, which would look like a pattern.
        fitted = fitted - np.polyfit(residual, fitted, 1)[0] * residual
    may_log = not design.response_transform and (table["observed"] > 0).all()
    log_of = design.target if may_log else ""
    return found + patterns.changing_noise(residual, fitted, numbers, categories, log_of)
