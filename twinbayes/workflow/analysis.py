"""The main job: full and empirical Bayes, confirmed by NUTS, in one report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from twinbayes.common.arrays import Seed
from twinbayes.common.formatting import text_table
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import require_checkable
from twinbayes.validation.results.collection import Collection
from twinbayes.validation.results.report import fixed_seed
from twinbayes.workflow.full_vs_empirical import FullVsEmpirical, full_vs_empirical
from twinbayes.workflow.model_fit import ModelFit

if TYPE_CHECKING:
    from twinbayes.validation.psis import PsisCheck


@dataclass(repr=False, eq=False, kw_only=True)
class Analysis(Collection):
    """`verdict` is the twins' alone. `comparison` and `fit` have findings of their own."""

    kind: ClassVar[str] = "analysis"
    comparison: FullVsEmpirical
    #: None where there are too few rows to leave one out.
    fit: ModelFit | None
    psis: "PsisCheck | None"

    @property
    def headline(self) -> str:
        if self.verdict == "pass":
            return (
                "NUTS confirms both closed forms: posteriors and evidences agree to within "
                "Monte Carlo error."
            )
        name, report = next((k, r) for k, r in self.reports.items() if r.verdict == self.verdict)
        return f"For {name}: {report.headline[0].lower()}{report.headline[1:]}"

    def _details(self) -> dict[str, Any]:
        psis = {"psis_check": self.psis._asdict()} if self.psis else {}
        return {
            "full_vs_empirical": self.comparison.to_dict(),
            "model_fit": self.fit and self.fit.to_dict() | psis,
            **super()._details(),
        }

    def __repr__(self) -> str:
        lines = [
            self.title,
            "",
            self.comparison.sentence,
            f"{self.verdict.upper()}: {self.headline}",
        ]
        lines += [f"  {finding}" for finding in self.findings]
        if self.fit:
            lines += [self.fit.sentence, *(f"  {concern}" for concern in self.fit.concerns)]
        table = self.comparison.coefficients.drop(columns=["shift", "mass_held"])
        lines += ["", text_table(table), ""]
        for name, report in self.reports.items():
            maximised = " (maximised)" * (name == "empirical Bayes")
            lines.append(f"Log evidence, {name}{maximised}: {report.both_evidences}")
        return "\n".join([*lines, *self.notes])


def analyze(
    problem: Regression,
    seed: Seed = None,
    *,
    notes: Sequence[str] = (),
    progress: bool | None = None,
) -> Analysis:
    """Fit full and empirical Bayes, check both against NUTS, and check the model against the data.

    `notes`, such as the source of the data, are printed in the report.
    """
    require_checkable(problem)
    comparison, seed = full_vs_empirical(problem), fixed_seed(seed)
    full = comparison.full
    fit = ModelFit(full, comparison.rows, comparison.errors) if comparison.errors else None

    from twinbayes.validation.judge import judge
    from twinbayes.validation.psis import psis_check

    fits = {"full Bayes": full, "empirical Bayes": comparison.empirical}
    reports = {name: judge(exact, seed=seed, progress=progress) for name, exact in fits.items()}
    psis = None
    if fit and reports["full Bayes"].verdict == "pass" and (fit.scored.counts >= 1).all():
        densities = fit.rows["log_density"].to_numpy()
        psis = psis_check(reports["full Bayes"].values, *fit.scored[:2], densities)
    said = [note for report in reports.values() for note in report.notes]
    parts = {
        "comparison": comparison,
        "fit": fit,
        "psis": psis,
        "notes": [*dict.fromkeys(said), *notes],
    }
    return Analysis.of(full.problem.describe(), reports, seed, **parts)
