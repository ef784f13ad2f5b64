"""The main job: a regression's findings, its fit, full against empirical Bayes, and NUTS."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.problems.priors import RegressionPrior
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import require_checkable, solve
from twinbayes.validation.results.collection import Collection
from twinbayes.validation.results.report import fixed_seed
from twinbayes.validation.results.validation import ValidationReport
from twinbayes.workflow.effects.overview import Overview, overview
from twinbayes.workflow.effects.sentences import sentences
from twinbayes.workflow.full_vs_empirical import FullVsEmpirical, full_vs_empirical
from twinbayes.workflow.model_fit import ModelFit, check_fit

if TYPE_CHECKING:
    from twinbayes.validation.psis import PsisCheck

#: The keys of `Analysis.reports`. The last is there only where it is neither of the others.
FULL, EMPIRICAL, OWN = "full Bayes", "empirical Bayes", "own prior"


@dataclass(repr=False, eq=False, kw_only=True)
class Analysis(Collection):
    """A regression, analysed. Its `verdict` is the twins' alone.

    Attributes:
        posterior: The fit under the problem's own prior, which the findings are of.
        sentences: What it found, in plain words.
        overview: The effect of each column.
        fit: Its leave-one-out checks; None, with a note, where they cannot be made.
        comparison: Full against empirical Bayes.
        reports: The twins' report on each fit.
        psis: ArviZ's leave-one-out estimate from the NUTS draws, beside the closed form.
    """

    kind: ClassVar[str] = "analysis"
    posterior: RegressionPosterior
    sentences: list[str]
    overview: Overview
    fit: ModelFit | None
    comparison: FullVsEmpirical
    psis: "PsisCheck | None"

    @property
    def headline(self) -> str:
        if self.verdict == "pass":
            count = "both" if len(self.reports) == 2 else "all three"
            return (
                f"NUTS confirms {count} closed forms: posteriors and evidences agree to within "
                "Monte Carlo error."
            )
        name, report = next((k, r) for k, r in self.reports.items() if r.verdict == self.verdict)
        return f"For {self.label(name)}: {report.headline[0].lower()}{report.headline[1:]}"

    def label(self, name: str) -> str:
        """What a person is shown for a key of `reports`."""
        return f"the prior {self.posterior.problem.prior!r}" if name == OWN else name

    def _details(self) -> dict[str, Any]:
        psis = {"psis_check": self.psis._asdict()} if self.psis else {}
        return {
            "prior": repr(self.posterior.problem.prior),
            "sentences": self.sentences,
            "effects": self.overview.to_records(),
            "summary": self.posterior.summary().reset_index(names="name").to_dict("records"),
            "full_vs_empirical": self.comparison.to_dict(),
            "model_fit": self.fit and self.fit.to_dict() | psis,
            **super()._details(),
        }


def analyze(
    problem: Regression,
    seed: Seed = None,
    *,
    notes: Sequence[str] = (),
    progress: bool | None = None,
) -> Analysis:
    """Fit a regression, say what it found, and check it in three ways.

    The checks are of the model against the data, of empirical against full Bayes, and of each
    closed form against NUTS.

    Args:
        problem: The regression. The findings are under its own prior.
        seed: Makes the sampler's draws repeatable.
        notes: Sentences to print in the report, such as the source of the data.
        progress: Show a progress bar. By default, on a terminal.

    Returns:
        The report, which prints as text and saves as HTML or JSON.
    """
    require_checkable(problem)
    if not isinstance(problem, Regression):
        raise InputError(f"analyze needs a Regression, not {type(problem).__name__}")
    comparison, seed = full_vs_empirical(problem), fixed_seed(seed)
    fits: dict[str, RegressionPosterior] = {FULL: comparison.full, EMPIRICAL: comparison.empirical}
    prior, said = problem.prior, list(problem.notes)
    own = EMPIRICAL if prior.maximised else FULL
    if isinstance(prior, RegressionPrior) and not prior.shrinks_together:
        own, fits[OWN] = OWN, solve(problem)
    posterior, found = fits[own], overview(fits[own])
    try:
        fit = check_fit(posterior)
    except InputError as error:
        fit = None
        said.append(f"The fit was not checked: {error}.")

    from twinbayes.validation.judge import judge

    reports = {name: judge(exact, seed=seed, progress=progress) for name, exact in fits.items()}
    said += [note for report in reports.values() for note in report.notes]
    return Analysis.of(
        problem.describe(),
        reports,
        seed,
        posterior=posterior,
        sentences=sentences(found),
        overview=found,
        fit=fit,
        comparison=comparison,
        psis=_psis(fit, reports[own]) if fit else None,
        notes=[*dict.fromkeys(said), *notes],
    )


def _psis(fit: ModelFit, report: ValidationReport) -> "PsisCheck | None":
    """The cross-check, where the draws passed, have their own noise, and rows count in full."""
    from twinbayes.validation.psis import psis_check

    design = fit.posterior.problem.design
    usable = report.verdict == "pass" and "noise_precision" in report.values
    if not usable or design.group_terms or design.smooths or (fit.scored.counts < 1).any():
        return None
    return psis_check(report.values, fit.scored.X, fit.scored.y, fit.rows["log_density"].to_numpy())
