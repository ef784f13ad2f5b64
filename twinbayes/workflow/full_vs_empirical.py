"""Is empirical Bayes enough for this regression, or does ignoring the precisions' spread matter?"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes.analytic.one_block.empirical_bayes import EmpiricalPosterior
from twinbayes.analytic.one_block.full_bayes import FullPosterior, full_bayes
from twinbayes.analytic.one_block.leave_one_out import SomeRows, left_out_errors, scored_rows
from twinbayes.common.arrays import Array, tail_levels
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable, number, text_table
from twinbayes.design.base import NewRows
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.priors import EmpiricalBayes, FullBayes
from twinbayes.problems.regression.problem import Regression

if TYPE_CHECKING:
    import pandas as pd

#: Intervals are honest enough if they leave out at most this many times the mass they should.
PREDICTION_SLACK, COEFFICIENT_SLACK = 1.2, 1.5
#: A second maximum within this many nats of the first is a rival to it.
RIVAL_NATS = 3.0


class FullVsEmpirical:
    """The two fits side by side.

    Attributes:
        full, empirical: The posteriors.
        verdict: "enough", "enough for prediction" or "not enough"; `sentence` says it in words.
        mass_held: The share of full Bayes' predictive mass inside empirical Bayes' intervals.
        width_ratio: The width of those intervals over that of full Bayes' own.
        log_scores: The mean leave-one-out log predictive density of each.

    Predictions are compared on rows that each fit has not seen, by leaving them out in turn.
    """

    def __init__(
        self, full: FullPosterior, empirical: EmpiricalPosterior, probability: float
    ) -> None:
        self.full, self.empirical, self.probability = full, empirical, probability
        self.gamma, self.boundary = empirical.gamma, empirical.boundary
        self.rows: SomeRows = scored_rows(full.problem)
        shares = self.rows.counts / self.rows.counts.sum()
        if full.problem.dataset.freedom >= 2:
            self.errors: list[Mixture] = left_out_errors(full, self.rows)
            pairs = zip(self.errors, left_out_errors(empirical, self.rows), strict=True)
            figures = np.array(
                [(*self._against(a, b), a.logpdf(0), b.logpdf(0)) for a, b in pairs]
            ).T
        else:
            self.errors, laws = (
                [],
                (full.at(NewRows(self.rows.X)), empirical.at(NewRows(self.rows.X))),
            )
            figures = np.array([*self._against(*laws), *np.full((2, len(shares)), np.nan)])
        self.mass_held, self.width_ratio, *scores = (figures @ shares).tolist()
        # A fit that finds no noise gives a new row a density of zero, to rounding error.
        scores = [-math.inf if score < -1e20 else score for score in scores]
        self.log_scores = dict(zip(("full", "empirical"), scores, strict=True))

    def _against(self, full: Any, empirical: Any) -> tuple[Array, Array]:
        """The full law's mass inside the empirical law's interval, and the ratio of the widths."""
        bounds, (low, high) = (
            np.array(empirical.interval(self.probability)),
            full.interval(self.probability),
        )
        below, above = full.cdf(bounds)
        with np.errstate(all="ignore"):
            return np.where(high > low, above - below, np.nan), (bounds[1] - bounds[0]) / (
                high - low
            )

    @cached_property
    def coefficients(self) -> "pd.DataFrame":
        """Both fits' coefficients; `shift` is empirical minus full, in full Bayes sds."""
        import pandas as pd

        problem, eti, parts = self.full.problem, f"eti{100 * self.probability:g}", []
        for name in ["intercept"] * problem.intercept + ["weights"]:
            full, empirical = self.full.marginal(name), self.empirical.marginal(name)
            low, high = full.interval(self.probability)
            sd = full.std()
            with np.errstate(all="ignore"):
                spread = (
                    sd if np.isfinite(sd).all() else np.diff(full.interval(0.6827), axis=0)[0] / 2
                )
                shift = np.where(spread > 0, (empirical.mean() - full.mean()) / spread, 0)
            columns = {"mean": full.mean(), "sd": sd, f"{eti}_lb": low, f"{eti}_ub": high}
            columns |= {"empirical_mean": empirical.mean(), "empirical_sd": empirical.std()}
            columns |= {"shift": shift, "mass_held": self._against(full, empirical)[0]}
            parts.append(
                pd.DataFrame(columns, [name] if name == "intercept" else list(problem.names))
            )
        return pd.concat(parts)

    @property
    def second_mode(self) -> float | None:
        """How many nats below the evidence's highest maximum the next one is, if there is one."""
        best, *others = self.empirical.maxima
        # On a level curve, rounding makes maxima that are not separate modes.
        gaps = [best.log_evidence - other.log_evidence for other in others]
        return next((gap for gap in gaps if gap > 1e-8), None)

    def _honest(self, mass: float, slack: float) -> bool:
        return not 1 - mass > slack * (1 - self.probability)

    @cached_property
    def _cautions(self) -> list[str]:
        """Reasons not to trust the empirical coefficients."""
        found, held = [], self.coefficients["mass_held"].fillna(1)
        if self.boundary == "weight_precision" and len(self.empirical.shrinkage):
            found.append("it sets every weight to exactly zero")
        elif self.boundary == "noise_precision":
            found.append("it concludes that there is no noise at all")
        elif not self._honest(held.min(), COEFFICIENT_SLACK):
            found.append(
                f"its interval for {held.idxmin()} holds only {held.min():.0%} of the posterior"
            )
        if self.second_mode is not None and self.second_mode < RIVAL_NATS:
            found.append(
                f"the evidence has a second mode only {number(self.second_mode, 2)} nats lower"
            )
        return found

    @property
    def _exact_fit(self) -> bool:
        spectrum = self.full.rotated.spectrum
        return spectrum.noiseless and not spectrum.has_null_space

    @property
    def verdict(self) -> str:
        if self._exact_fit:
            return "enough"
        if not self._honest(self.mass_held, PREDICTION_SLACK) or self.boundary == "noise_precision":
            return "not enough"
        return "enough for prediction" if self._cautions else "enough"

    @property
    def enough(self) -> bool:
        return self.verdict == "enough"

    @property
    def sentence(self) -> str:
        if self._exact_fit:
            return (
                "Empirical Bayes is enough here: the data are fitted exactly, so both fits agree."
            )
        held = (
            f"its {self.probability:.0%} prediction intervals hold {self.mass_held:.1%} of the "
            "full Bayes predictive mass"
        )
        if self.verdict == "enough for prediction":
            lead = "Empirical Bayes is enough here for prediction only"
            return f"{lead}: {held}, but {self._cautions[0]}."
        also = f", and {self._cautions[0]}" if self._cautions else ""
        return f"Empirical Bayes is {self.verdict} here: {held}{also}."

    def figures(self) -> list[tuple[str, str]]:
        """The figures behind the verdict, each with its name, for people."""
        shift, gap = self.coefficients["shift"].abs(), self.second_mode
        sample = (
            f" ({len(self.rows.y)} sampled rows)"
            if self.rows.places[-1] >= len(self.rows.y)
            else ""
        )
        scores = "{} full, {} empirical".format(*(number(s) for s in self.log_scores.values()))
        return [
            (
                f"Full Bayes mass in the empirical {self.probability:.0%} intervals",
                f"{self.mass_held:.1%}",
            ),
            ("Width of those intervals, against full Bayes", f"{self.width_ratio:.1%}"),
            ("Largest shift of a coefficient", f"{shift.max():.2f} sd, in {shift.idxmax()}"),
            (
                "Weights determined by the data, γ",
                f"{self.gamma:.2f} of {len(self.empirical.shrinkage)}",
            ),
            (
                "Maximum of the evidence",
                f"on the boundary, {self.boundary} = ∞" if self.boundary else "interior",
            ),
            (
                "Second mode of the evidence",
                "none" if gap is None else f"{number(gap, 3)} nats lower",
            ),
            (f"Leave-one-out log score per row{sample}", scores),
        ]

    def to_dict(self) -> dict[str, Any]:
        names = (
            "verdict",
            "sentence",
            "probability",
            "mass_held",
            "width_ratio",
            "gamma",
            "boundary",
        )
        found = {name: getattr(self, name) for name in (*names, "second_mode", "log_scores")}
        found["coefficients"] = self.coefficients.reset_index(names="name").to_dict("records")
        found["log_evidence"] = {
            "full": self.full.log_evidence,
            "empirical_maximised": self.empirical.log_evidence,
        }
        found["empirical_precisions"] = {
            name: getattr(self.empirical, name) for name in ("weight_precision", "noise_precision")
        }
        return jsonable(found)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        width = max(len(name) for name, _ in self.figures())
        figures = [f"  {name:<{width}}  {value}" for name, value in self.figures()]
        table = text_table(self.coefficients.drop(columns="mass_held"))
        return "\n".join([self.sentence, *figures, "", table, *self.full.problem.notes])

    def _repr_html_(self) -> str:
        from twinbayes.reports.page import render

        return render("full_vs_empirical.html", comparison=self)


def full_vs_empirical(problem: Regression, probability: float = 0.9) -> FullVsEmpirical:
    """Fit full and empirical Bayes to the same columns, and say whether the difference matters.

    Full Bayes uses the problem's prior if that is a `FullBayes`, and otherwise the default one.
    """
    if not isinstance(problem, Regression):
        raise InputError(f"full_vs_empirical needs a Regression, not {type(problem).__name__}")
    if not 0 < math.prod(tail_levels(probability)) < 0.25:
        raise InputError(f"probability must be between 0 and 1, not {probability!r}")
    if not isinstance(problem.prior, FullBayes):
        problem = problem.with_prior(FullBayes())
    empirical = problem.with_prior(EmpiricalBayes(), standardize=problem.standardize)
    return FullVsEmpirical(
        full_bayes(problem, problem.prior), EmpiricalPosterior(empirical), probability
    )
