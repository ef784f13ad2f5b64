"""Does the model fit the data? Twins can agree perfectly on a poor model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special, stats

from twinbayes.analytic.one_block import leave_one_out as loo
from twinbayes.analytic.one_block.empirical_bayes import EmpiricalPosterior
from twinbayes.analytic.one_block.full_bayes import FullPosterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable, number, text_table
from twinbayes.design.base import NewRows
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve

if TYPE_CHECKING:
    import pandas as pd

#: Each of the four tests raises a concern about a model that is right this often.
LEVEL = 0.01
LISTED_ROWS = 5


class ModelFit:
    """Leave-one-out checks of a regression.

    Attributes:
        rows: For each scored row: its prediction from the other rows, the log density and the
            probability integral transform (`pit`) of its value, and that as a normal `residual`.
        influential: The rows, of all, whose removal moves their own fit furthest, in its sds.
        concerns: What looks wrong, in sentences.
    """

    def __init__(
        self,
        posterior: FullPosterior | EmpiricalPosterior,
        rows: loo.SomeRows,
        errors: list[Mixture],
    ) -> None:
        self.posterior, self.scored = posterior, rows
        self.rows = self._table(rows, errors)
        moving, outlying, self.row_count = self._extremes()
        self.influential = self._table(moving.rows).assign(influence=-moving.keys)
        furthest = self._table(outlying.rows)
        self.coverage = float(np.average(abs(self.rows["pit"] - 0.5) < 0.45, weights=rows.counts))
        self.concerns = self._outliers(furthest) + self._patterns()
        if posterior.rotated.spectrum.noiseless:
            self.concerns = ["The rows are fitted exactly: the target may follow from the columns."]

    def _table(self, rows: loo.SomeRows, errors: list[Mixture] | None = None) -> "pd.DataFrame":
        import pandas as pd

        errors = errors or loo.left_out_errors(self.posterior, rows)
        figures = [(law.mean(), law.logpdf(0), law.cdf(0), law.sf(0)) for law in errors]
        error, log_density, below, above = np.array(figures).T
        tail = special.ndtri(np.maximum(np.minimum(below, above), 1e-300))
        positions = self.posterior.problem.dataset.rows.positions
        number = 1 + (rows.places if positions is None else np.asarray(positions)[rows.places])
        columns = {
            "observed": rows.y,
            "fitted": self.posterior.at(NewRows(rows.X)).mean(),
            "predicted": rows.y + error,
            "log_density": log_density,
            "pit": below,
            "residual": np.where(below < above, tail, -tail),
        }
        return pd.DataFrame(columns, pd.Index(number, name="row"))

    def _extremes(self) -> tuple[loo.Lowest, loo.Lowest, int]:
        """One pass over all the rows, at the most probable precisions."""
        rotated = self.posterior.rotated
        peak = int(rotated.mass.argmax())
        ratio, variance = rotated.nodes.ratio[peak : peak + 1], rotated.nodes.unit[peak]
        moving, outlying, count = loo.Lowest(LISTED_ROWS), loo.Lowest(LISTED_ROWS), 0
        for rows in loo.blocks(self.posterior.problem):
            geometry = loo.Geometry(self.posterior, rows)
            more, slack = (part[:, 0] for part in geometry.at(ratio))
            slack += geometry.slack
            residual = np.abs(geometry.residual + more) / np.sqrt(variance * slack)
            moving.offer(rows, -residual * np.sqrt(np.maximum(1 / slack - 1, 0)))
            outlying.offer(rows, -residual)
            count += len(rows.y)
        return moving, outlying, count

    def _outliers(self, furthest: "pd.DataFrame") -> list[str]:
        limit = -special.ndtri(LEVEL / 2 / self.row_count)
        far = furthest[furthest["residual"].abs() > limit]
        if far.empty:
            return []
        row = far.iloc[0]
        others = f" So are rows {', '.join(map(str, far.index[1:]))}." if len(far) > 1 else ""
        return [
            f"Row {far.index[0]} is an outlier: {number(row['observed'])}, where the other rows "
            f"predict {number(row['predicted'])}.{others}"
        ]

    def _patterns(self) -> list[str]:
        residual, fitted = (
            np.clip(self.rows["residual"].to_numpy(), -4, 4),
            self.rows["fitted"].to_numpy(),
        )
        found = []
        if len(residual) >= 8 and np.ptp(residual) > 1e-3:
            # The fit itself matches the residuals' mean and spread, so only their shape is news.
            if stats.shapiro(residual).pvalue < LEVEL:
                found.append("The residuals are not normal, so intervals are miscalibrated.")
            if len(residual) >= 15 and len(np.unique(fitted)) > 3 and self._has_spare_rows():
                if _bends(fitted, residual):
                    found.append("The residuals bend with the fit: a term may be missing.")
                if stats.spearmanr(fitted, np.abs(residual)).pvalue < LEVEL:
                    found.append("The noise grows or shrinks with the fit: try a log of y.")
        return found

    def _has_spare_rows(self) -> bool:
        spectrum = self.posterior.rotated.spectrum
        return spectrum.freedom - len(spectrum.squares) >= 8

    @property
    def elpd(self) -> float:
        """The sum of the scored rows' leave-one-out log densities."""
        return float(self.scored.counts @ self.rows["log_density"])

    @property
    def sentence(self) -> str:
        count = len(self.concerns)
        finding = (
            f"raise {count} concern{'s' * (count > 1)} about"
            if count
            else "find nothing wrong with"
        )
        sample = f" of {len(self.rows)} sampled" if len(self.rows) < self.row_count else " of the"
        return (
            f"Leave-one-out checks {finding} the model's fit; its 90% intervals cover "
            f"{self.coverage:.0%}{sample} rows."
        )

    def to_dict(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("sentence", "concerns", "coverage", "elpd")}
        for name in ("influential", "rows"):
            found[name] = getattr(self, name).reset_index().to_dict("records")
        return dict(jsonable(found))

    def __repr__(self) -> str:
        table = text_table(self.influential[["observed", "predicted", "residual", "influence"]])
        return "\n".join([self.sentence, *self.concerns, "The most influential rows:", table])


def _bends(fitted: Array, residual: Array) -> bool:
    """Whether a cubic in the fitted value explains more of the residuals than a line does."""
    powers = np.vander((fitted - fitted.mean()) / fitted.std(), 4, increasing=True)
    line, cubic = (
        np.square(residual - columns @ np.linalg.lstsq(columns, residual)[0]).sum()
        for columns in (powers[:, :2], powers)
    )
    spare = len(residual) - 4
    return bool(special.fdtrc(2, spare, (line / cubic - 1) * spare / 2) < LEVEL)


def check_fit(problem: Regression) -> ModelFit:
    """Leave-one-out calibration, residuals and influential rows, in closed form."""
    posterior = solve(problem)
    if not isinstance(posterior, FullPosterior | EmpiricalPosterior):
        raise InputError(
            "check_fit needs a Regression under FullBayes, EmpiricalBayes or ZellnerSiow"
        )
    if problem.dataset.freedom < 2:
        raise InputError(
            f"there are too few rows to leave one out: {problem.dataset.summary.rows:g}"
        )
    rows = loo.scored_rows(problem)
    return ModelFit(posterior, rows, loo.left_out_errors(posterior, rows))
