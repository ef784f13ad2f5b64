"""The judge: one problem, the exact answer, and draws that should follow it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array, Seed
from twinbayes.common.errors import InputError, NoClosedForm
from twinbayes.models.sampling import run as sampling
from twinbayes.models.sampling.convergence import Convergence, convergence
from twinbayes.models.sampling.form import Form
from twinbayes.models.sampling.plain_form import PlainForm
from twinbayes.problems.base import Problem
from twinbayes.twins.dispatch import require_checkable, solve
from twinbayes.validation import findings
from twinbayes.validation.agreement import Agreement, Reference
from twinbayes.validation.batches import REQUIRED
from twinbayes.validation.evidence.estimate import bridge
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.given_draws import Given, Names, checked_names, match, read_draws
from twinbayes.validation.results.checks import Check
from twinbayes.validation.results.report import Report, fixed_seed
from twinbayes.validation.results.validation import ValidationReport

CHAINS, FIRST_DRAWS, MOST_DRAWS = 4, 2500, 40_000
#: The draws aim this far inside what a pass requires.
MARGIN = 0.95
EVIDENCE_TOLERANCE = 0.006
AUDITED_POINTS = 8


def validate(
    problem: Problem,
    model: Any = None,
    draws: Any = None,
    seed: Seed = None,
    *,
    variables: Names | None = None,
    progress: bool | None = None,
) -> ValidationReport:
    """Check a sampled posterior and its evidence against the closed form.

    Args:
        model: A `pm.Model` to judge. By default, the problem's own twin.
        draws: Draws to judge, from any sampler: a DataTree or a dict of arrays. By default NUTS
            is run, for as long as it takes to see small errors.
        variables: Your name for each of the problem's variables, where it differs; or a function
            of your variables, as in {"noise_precision": lambda v: v["sigma"] ** -2}.
    """
    require_checkable(problem)
    try:
        exact = solve(problem)
    except NoClosedForm as error:
        raise NoClosedForm(f"{error} With no exact answer, `calibrate` is the check.") from None
    return judge(exact, model, draws, seed, variables=variables, progress=progress)


def assert_agrees(
    problem: Problem, model: Any = None, draws: Any = None, seed: Seed = 0, **options: Any
) -> Report:
    """For a test suite: `validate`, raising AssertionError unless the verdict is "pass"."""
    __tracebackhide__ = True
    report = validate(problem, model, draws, seed, **options)
    if report.verdict != "pass":
        raise AssertionError(str(report))
    return report


@dataclass
class _Round:
    """One set of draws, judged."""

    values: dict[str, Array]
    missing: list[str]
    diagnosis: Convergence
    agreement: Agreement

    @property
    def shortfall(self) -> float:
        """How many times more draws a pass would need."""
        sizes = self.agreement.detectable.items()
        ratios = [(size / REQUIRED[kind] / MARGIN) ** 2 for kind, size in sizes]
        return max(*ratios, 4 * bool(self.diagnosis.faults() and not self.diagnosis.divergences), 0)

    def is_gross(self, evidence_gap: float) -> bool:
        """Whether the discrepancy is too large for a sampler in this state to have caused."""
        diagnosis = self.diagnosis
        draws = next((math.prod(value.shape[:2]) for value in self.values.values()), 0)
        mixed = (diagnosis.rhat < 1.05).all() and (diagnosis.bulk > 100).all()
        large = self.agreement.largest > 0.5 or evidence_gap > 1
        return bool(mixed and large and diagnosis.divergences <= draws / 100)


class _Case:
    def __init__(
        self, exact: Posterior[Any], names: Names | None, rng: np.random.Generator
    ) -> None:
        self.twin, self.exact, self.rng = exact.twin_problem(), exact.as_sampled(), rng
        self.names = checked_names(names, self.twin)
        self.reference: Reference | None = None

    def hear(self, given: Given) -> _Round:
        values, missing = match(given, self.twin, self.names)
        diagnosis = convergence(values, self.twin.variables, given.divergences)
        agreement = Agreement()
        if values and np.isfinite(diagnosis.rhat).all():
            self.reference = self.reference or Reference(self.exact, list(values), self.rng)
            agreement = self.reference.judge(values, diagnosis.bulk.min())
        return _Round(values, missing, diagnosis, agreement)

    def sample(self, form: Form, progress: bool | None) -> tuple[sampling.Run, _Round]:
        """Run NUTS; and again for longer, while small errors could hide in the noise."""
        room = sampling.MAX_CELLS // (CHAINS * (form.density.dim + 20)) // 2
        draws, accept, labels = min(FIRST_DRAWS, room), 0.0, {}
        options: dict[str, Any] = {"progress": progress}
        if isinstance(form, PlainForm):
            options["tune"], labels = 1000, form.labels()
        while True:
            run = sampling.run(
                form, max(draws, 100), CHAINS, self.rng, least_accept=accept, **options
            )
            heard = self.hear(Given(run.values, labels, run.divergences))
            settled = heard.is_gross(0) or run.divergences > draws * CHAINS / 100
            longer = min(
                math.ceil(draws * min(max(1.25 * heard.shortfall, 1.5), 6)), MOST_DRAWS, room
            )
            if heard.shortfall <= 1 or settled or longer <= draws:
                return run, heard
            draws, accept = longer, run.target_accept


def judge(
    exact: Posterior[Any],
    model: Any = None,
    draws: Any = None,
    seed: Seed = None,
    *,
    variables: Names | None = None,
    progress: bool | None = None,
) -> ValidationReport:
    """`validate`, given the exact posterior."""
    seed = fixed_seed(seed)
    case = _Case(exact, variables, np.random.default_rng(seed))
    extra: list[Check] = []
    estimate: Evidence | None = None
    if draws is None:
        form = sampling.form_of(case.twin) if model is None else PlainForm(model, _wanted(case))
        run, heard = case.sample(form, progress)
        estimate = _attempt(
            bridge, run.positions, form.density, case.rng, tolerance=EVIDENCE_TOLERANCE
        )
        points = run.positions[:, :: -(-run.positions.shape[1] * CHAINS // AUDITED_POINTS)]
        if audit := form.audit(np.concatenate(points)):
            extra += findings.audit_checks(*audit)
    else:
        heard = case.hear(read_draws(draws, case.twin, case.names))
        if model is None and not heard.values:
            raise InputError("this problem has no unknowns, so draws alone leave nothing to check")
        if model is None:
            heard.missing.append(
                "The evidence: draws alone do not determine it; pass the model too."
            )
        else:
            from twinbayes.validation.evidence.model import evidence

            estimate = _attempt(evidence, model, draws, case.rng)

    smallest = dict(heard.agreement.detectable)
    gap, shape = 0.0, next((value.shape[:2] for value in heard.values.values()), (0, 0))
    if estimate is not None:
        checks, smallest["evidence"] = findings.evidence_checks(
            estimate, case.exact.log_evidence, math.prod(shape)
        )
        extra += checks
        gap = abs(estimate.log_value - case.exact.log_evidence) if estimate.reliable else 0.0
    has_statistics = draws is None or "sample_stats" in getattr(draws, "children", {})
    checks = findings.sampler_checks(heard.diagnosis, has_statistics) + heard.agreement.checks
    checks += extra + findings.power_checks(smallest)
    foreign = draws is not None and estimate is not None and not estimate.reliable
    verdict, fault, reasons = findings.decide(checks, heard.is_gross(gap), foreign)
    return ValidationReport(
        title=exact.problem.describe(),
        verdict=verdict,
        rows=checks,
        reasons=reasons,
        seed=seed,
        notes=[*exact.problem.notes, *_handover_notes(exact)],
        fault=fault,
        subject="your draws" if draws is not None else "your model" if model else "NUTS",
        chains=shape[0],
        draws=shape[1],
        detectable=smallest,
        not_compared=heard.missing,
        evidence=estimate,
        exact_evidence=case.exact.log_evidence,
        exact=case.exact,
        values=heard.values,
    )


def _wanted(case: _Case) -> list[str] | None:
    """The Deterministics that are needed. A function in the mapping may read any of them."""
    sources = [case.names.get(name, name) for name in case.twin.variables]
    return None if any(map(callable, sources)) else [str(source) for source in sources]


def _attempt(estimator: Any, *arguments: Any, **options: Any) -> Evidence:
    """An estimate that cannot be made is an unreliable one; the other checks still stand."""
    try:
        return estimator(*arguments, **options)  # type: ignore[no-any-return]
    except InputError as error:
        return Evidence(math.nan, math.inf, (str(error),))


def _handover_notes(exact: Posterior[Any]) -> list[str]:
    if not (boundary := getattr(exact, "boundary", None)):
        return []
    return [
        f"The evidence is highest at {boundary} = ∞, which cannot be sampled. Both twins were "
        "given a finite value at which the evidence has reached its limit."
    ]
