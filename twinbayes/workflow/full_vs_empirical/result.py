"""The two fits side by side, and the verdict on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.formatting import jsonable, number
from twinbayes.workflow.model_fit.left_out import TrainingRows
from twinbayes.workflow.selection.display import Shown

#: Intervals are honest enough if they leave out at most this many times the mass they should.
PREDICTION_SLACK, COEFFICIENT_SLACK = 1.2, 1.5
#: A second maximum within this many nats of the first is a rival to it.
RIVAL_NATS = 3.0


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
            f"{name} singular" if np.ndim(value) else f"{name} = {number(value, 3)}"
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
            found.append(f"it makes {self._edges}")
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
        """One of "enough", "enough for prediction" and "not enough"."""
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
        names = ["verdict", "sentence", "probability", "mass_held", "width_ratio", "gamma"]
        names += ["boundary", "second_mode", "log_scores", "notes"]
        found = {name: getattr(self, name) for name in names}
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
