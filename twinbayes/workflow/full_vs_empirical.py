"""Is empirical Bayes enough for this regression, or does ignoring the precisions' spread matter?"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, tail_levels
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable, number
from twinbayes.problems.base import element_labels
from twinbayes.problems.priors import FullBayes
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.workflow.model_fit.left_out import LeftOutErrors, TrainingRows, predictable_rows
from twinbayes.workflow.selection.display import Shown

#: Intervals are honest enough if they leave out at most this many times the mass they should.
PREDICTION_SLACK, COEFFICIENT_SLACK = 1.2, 1.5
#: A second maximum within this many nats of the first is a rival to it.
RIVAL_NATS = 3.0
ONE_PRECISION = (
    "Both fits here shrink all the weights by one precision, in place of the prior {!r}. That "
    "suits prediction; read single coefficients from solve(problem)."
)


@dataclass(frozen=True, repr=False, eq=False)
class FullVsEmpirical(Shown):
    """The result of `full_vs_empirical`. Predictions are compared on rows left out in turn.

    Attributes:
        full, empirical: The posteriors.
        probability: The mass of every interval.
        rows: The rows that were left out: all of them, or a sample of a large table.
        mass_held: The share of full Bayes' predictive mass inside empirical Bayes' intervals.
        width_ratio: The width of those intervals over that of full Bayes' own.
        log_scores: The mean leave-one-out log predictive density of each fit.
        coefficients: Both fits' coefficients; `shift` is empirical minus full, in full Bayes sds.
        spreads: Full Bayes' median and interval, and the empirical value, of each sd and
            correlation.
        gamma: For one block, how many weights the data determine; otherwise None.
        boundary: The variables that empirical Bayes puts at the edge of their range, or None.
        second_mode: How many nats below the evidence's highest maximum the next one is, or None.
        notes: What the reader should know, in sentences.
    """

    full: Any
    empirical: Any
    probability: float
    rows: TrainingRows
    mass_held: float
    width_ratio: float
    log_scores: dict[str, float]
    coefficients: pd.DataFrame
    spreads: pd.DataFrame
    gamma: float | None
    boundary: str | None
    second_mode: float | None
    notes: tuple[str, ...]

    def _holds_enough(self, mass: float, slack: float) -> bool:
        return not 1 - mass > slack * (1 - self.probability)

    @property
    def _edges(self) -> str:
        """Each variable on the boundary with its value, such as "1|g_sd = 0"."""
        names = (self.boundary or "").split(", ")
        values = (self.empirical.marginal(name).mean() for name in names)
        return " and ".join(
            f"{name} to a singular matrix" if np.ndim(value) else f"{name} = {number(value, 3)}"
            for name, value in zip(names, values, strict=True)
        )

    @property
    def _cautions(self) -> list[str]:
        """Reasons not to trust the empirical coefficients, the gravest first."""
        found, held = [], self.coefficients["mass_held"].fillna(1)
        if self.boundary == "noise_precision":
            found.append("it concludes that there is no noise at all")
        elif self.boundary == "weight_precision":
            found += ["it sets every weight to exactly zero"] * bool(self.full.problem.names)
        elif self.boundary:
            found.append(f"it sets {self._edges}")
        if not self._holds_enough(held.min(), COEFFICIENT_SLACK):
            found.append(
                f"its interval for {held.idxmin()} holds only {held.min():.1%} of the posterior"
            )
        if self.second_mode is not None and self.second_mode < RIVAL_NATS:
            gap = number(self.second_mode, 2)
            found.append(f"the evidence has a second mode only {gap} nats lower")
        return found

    @property
    def _exact_fit(self) -> bool:
        if self.full.problem.blocks:
            return False
        spectrum = self.full.rotated.spectrum
        return bool(spectrum.noiseless and not spectrum.has_null_space)

    @property
    def verdict(self) -> str:
        """ "enough", "enough for prediction" or "not enough"."""
        if self._exact_fit:
            return "enough"
        too_narrow = not self._holds_enough(self.mass_held, PREDICTION_SLACK)
        if too_narrow or self.boundary == "noise_precision":
            return "not enough"
        return "enough for prediction" if self._cautions else "enough"

    @property
    def enough(self) -> bool:
        return self.verdict == "enough"

    @property
    def sentence(self) -> str:
        """The verdict and its reasons, in words."""
        lead = "Empirical Bayes is"
        if self._exact_fit:
            return f"{lead} enough here: the data are fitted exactly, so both fits agree."
        held = (
            f"its {self.probability:.0%} prediction intervals hold {self.mass_held:.1%} of the "
            "full Bayes predictive mass"
        )
        if self.verdict == "enough for prediction":
            return f"{lead} enough here for prediction only: {held}, but {self._cautions[0]}."
        also = f", and {self._cautions[0]}" if self._cautions else ""
        return f"{lead} {self.verdict} here: {held}{also}."

    def figures(self) -> list[tuple[str, str]]:
        """The figures behind the verdict, each with its name, for people."""
        shift, gap, count = self.coefficients["shift"].abs(), self.second_mode, len(self.rows.y)
        found = {
            f"Full Bayes mass in the empirical {self.probability:.0%} intervals": (
                f"{self.mass_held:.1%}"
            ),
            "Width of those intervals, against full Bayes": f"{self.width_ratio:.1%}",
        }
        if len(shift):
            found["Largest shift of a coefficient"] = f"{shift.max():.2f} sd, in {shift.idxmax()}"
        if self.gamma is not None:
            weights = len(self.empirical.shrinkage)
            found["Weights determined by the data, γ"] = f"{self.gamma:.2f} of {weights}"
        where = f"on the boundary, {self._edges}" if self.boundary else "interior"
        found["Maximum of the evidence"] = where
        found["Second mode of the evidence"] = f"{number(gap, 3)} nats lower" if gap else "none"
        sample = f" ({count} sampled rows)" * bool(self.rows.places[-1] >= count)
        scores = ", ".join(f"{number(score)} {name}" for name, score in self.log_scores.items())
        return [*found.items(), (f"Leave-one-out log score per row{sample}", scores)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        names = "verdict", "sentence", "probability", "mass_held", "width_ratio", "gamma"
        names_too = "boundary", "second_mode", "log_scores", "notes"
        found = {name: getattr(self, name) for name in names + names_too}
        for name in ("coefficients", "spreads"):
            found[name] = getattr(self, name).reset_index(names="name").to_dict("records")
        found["log_evidence"] = {
            "full": self.full.log_evidence,
            "empirical_maximised": self.empirical.log_evidence,
        }
        precisions = [name for name in self.full.problem.variables if name.endswith("_precision")]
        found["empirical_precisions"] = {
            name: self.empirical.marginal(name).mean() for name in precisions
        }
        return dict(jsonable(found))

    def _blocks(self) -> list[str | pd.DataFrame]:
        figures = [f"  {name}: {value}" for name, value in self.figures()]
        tables = self.coefficients.drop(columns="mass_held"), self.spreads
        return [self.sentence, *figures, *(table for table in tables if len(table)), *self.notes]


def full_vs_empirical(problem: Regression, probability: float = 0.9) -> FullVsEmpirical:
    """Integrate the precisions out, maximise them instead, and say whether the difference matters.

    Args:
        problem: With groups, smooths or a prior for each term, it is set against its own
            `empirical()`. Otherwise its columns are fitted under `FullBayes()`, or the problem's
            own `FullBayes`, and under `EmpiricalBayes()`.
        probability: The mass of the intervals.

    Returns:
        The verdict, the figures behind it, and both posteriors.
    """
    if not isinstance(problem, Regression):
        raise InputError(f"full_vs_empirical needs a Regression, not {type(problem).__name__}")
    if not 0 < math.prod(tail_levels(probability)) < 0.25:
        raise InputError(f"probability must be between 0 and 1, not {probability!r}")
    integrated, notes = _integrated(problem)
    full, empirical = solve(integrated), solve(integrated.empirical())
    rows = predictable_rows(full)
    mass_held, width_ratio, *scores = _predictive_figures(full, empirical, rows, probability)
    # On a level curve, rounding makes maxima that are not separate modes.
    heights = [each if integrated.blocks else each.log_evidence for each in empirical.maxima]
    gaps = (heights[0] - height for height in heights[1:])
    return FullVsEmpirical(
        full,
        empirical,
        probability,
        rows,
        mass_held,
        width_ratio,
        dict(zip(("full", "empirical"), scores, strict=True)),
        _coefficients(full, empirical, probability),
        _spreads(full, empirical, probability),
        gamma=None if integrated.blocks else empirical.gamma,
        boundary=empirical.boundary,
        second_mode=next((gap for gap in gaps if gap > 1e-8), None),
        notes=integrated.notes + notes,
    )


def _integrated(problem: Regression) -> tuple[Regression, tuple[str, ...]]:
    """The problem that full Bayes solves, and a note if its prior is not the one given."""
    given, design = problem.arguments["prior"], problem.design
    if problem.blocks and given is problem.blocks:
        return problem.with_prior(replace(given, maximised=False)), ()
    if isinstance(given, Mapping) or design.group_terms or design.smooths:
        if getattr(given, "maximised", False):
            given = FullBayes()
        return problem.with_prior(given) if problem.prior.maximised else problem, ()
    if problem.prior.maximised:
        return problem.with_prior(FullBayes()), ()
    if getattr(problem.prior, "shrinks_together", False):
        return problem, ()
    return problem.with_prior(FullBayes()), (ONE_PRECISION.format(problem.prior),)


def _against(full: Any, empirical: Any, probability: float) -> tuple[Array, Array]:
    """The full law's mass inside the empirical law's interval, and the ratio of their widths."""
    bounds, (low, high) = np.array(empirical.interval(probability)), full.interval(probability)
    below, above = full.cdf(bounds)
    with np.errstate(all="ignore"):
        return np.where(high > low, above - below, np.nan), (bounds[1] - bounds[0]) / (high - low)


def _predictive_figures(
    full: Any, empirical: Any, rows: TrainingRows, probability: float
) -> list[float]:
    """The mass held, the ratio of the widths and both log scores, averaged over the rows."""
    if full.problem.dataset.freedom >= 2:
        laws = [LeftOutErrors(fit, rows) for fit in (full, empirical)]
        scores = [law.log_densities() for law in laws]
    else:  # No row can be spared, so the predictions are those at the fitted rows.
        laws = [fit.at(rows.coded) for fit in (full, empirical)]
        scores = [np.full(len(rows.y), np.nan)] * 2
    figures = np.array([*_against(laws[0], laws[1], probability), *scores])
    means = figures @ (rows.counts / rows.counts.sum())
    # A fit that finds no noise gives a new row a density of zero, to rounding error.
    return [-math.inf if mean < -1e20 else mean for mean in means.tolist()]


def _coefficients(full: Any, empirical: Any, probability: float) -> pd.DataFrame:
    problem, eti, parts = full.problem, f"eti{100 * probability:g}", []
    for name in ["intercept"] * problem.intercept + ["weights"]:
        law, other = full.marginal(name), empirical.marginal(name)
        (low, high), sd = law.interval(probability), law.std()
        with np.errstate(all="ignore"):
            # Where the tails are too heavy for an sd, half of the central 68% stands in for it.
            spread = sd if np.isfinite(sd).all() else np.diff(law.interval(0.6827), axis=0)[0] / 2
            shift = np.where(spread > 0, (other.mean() - law.mean()) / spread, 0)
        columns = {"mean": law.mean(), "sd": sd, f"{eti}_lb": low, f"{eti}_ub": high}
        columns |= {"empirical_mean": other.mean(), "empirical_sd": other.std()}
        columns |= {"shift": shift, "mass_held": _against(law, other, probability)[0]}
        parts.append(pd.DataFrame(columns, [name] if name == "intercept" else list(problem.names)))
    return pd.concat(parts)


def _spreads(full: Any, empirical: Any, probability: float) -> pd.DataFrame:
    eti, labels, rows = f"eti{100 * probability:g}", [], []
    for name, dims in {**full.problem.variables, "noise_sd": {}}.items():
        if name.endswith("_sd") or "_correlation" in name:
            law = full.marginal(name)
            figures = law.ppf(0.5), *law.interval(probability), empirical.marginal(name).mean()
            rows += np.reshape(figures, (4, -1)).T.tolist()
            labels += element_labels(name, dims)
    return pd.DataFrame(rows, labels, ["median", f"{eti}_lb", f"{eti}_ub", "empirical"])
