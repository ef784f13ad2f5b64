"""The judge: one problem, the exact answer, and draws that should follow it."""

import math
from typing import Any

import numpy as np

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError, NoClosedForm
from twinbayes.models.names import storable
from twinbayes.models.sampling.run import Run
from twinbayes.models.sampling.target import model_target
from twinbayes.problems.base import Problem
from twinbayes.twins.dispatch import require_checkable, solve
from twinbayes.validation import findings
from twinbayes.validation.comparison import Comparer
from twinbayes.validation.evidence.estimate import bridge
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.given_draws import Names, read_draws
from twinbayes.validation.results.checks import Check
from twinbayes.validation.results.report import Report, fixed_seed
from twinbayes.validation.results.validation import ValidationReport

EVIDENCE_TOLERANCE = 0.006
#: A summary's likelihood is checked against the rows' at this many draws.
ROW_CHECK_POINTS = 8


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
    comparer = Comparer(exact, variables, np.random.default_rng(seed))
    extra: list[Check] = []
    estimate: Evidence | None = None
    if draws is None:
        if model is None:
            run, compared = comparer.sample_twin(progress)
        else:
            run, compared = comparer.sample(
                model_target(model, _wanted(comparer)), progress, tune=1000
            )
        estimate = _attempt(
            bridge, run.positions, run.target.density, comparer.rng, tolerance=EVIDENCE_TOLERANCE
        )
        extra += _target_checks(run)
    else:
        compared = comparer.compare(read_draws(draws, comparer.twin, comparer.names))
        if model is None and not compared.values:
            raise InputError("this problem has no unknowns, so draws alone leave nothing to check")
        if model is None:
            compared.missing.append(
                "The evidence: draws alone do not determine it; pass the model too."
            )
        else:
            from twinbayes.validation.evidence.model import evidence

            estimate = _attempt(evidence, model, draws, comparer.rng)

    smallest = dict(compared.agreement.detectable)
    gap, shape = 0.0, next((value.shape[:2] for value in compared.values.values()), (0, 0))
    if estimate is not None:
        checks, smallest["evidence"] = findings.evidence_checks(
            estimate, comparer.exact.log_evidence, math.prod(shape)
        )
        extra += checks
        gap = abs(estimate.log_value - comparer.exact.log_evidence) if estimate.reliable else 0.0
    has_statistics = draws is None or "sample_stats" in getattr(draws, "children", {})
    checks = findings.sampler_checks(compared.diagnosis, has_statistics) + compared.agreement.checks
    checks += extra + findings.power_checks(smallest)
    foreign = draws is not None and estimate is not None and not estimate.reliable
    verdict, fault, reasons = findings.decide(checks, compared.is_gross(gap), foreign)
    return ValidationReport(
        title=exact.problem.describe(),
        verdict=verdict,
        rows=checks,
        reasons=reasons,
        seed=seed,
        notes=[*exact.problem.notes, *_boundary_notes(exact)],
        fault=fault,
        subject="your draws" if draws is not None else "your model" if model else "NUTS",
        chains=shape[0],
        draws=shape[1],
        detectable=smallest,
        not_compared=compared.missing,
        evidence=estimate,
        exact_evidence=comparer.exact.log_evidence,
        exact=comparer.exact,
        values=compared.values,
    )


def _target_checks(run: Run) -> list[Check]:
    """Whether what NUTS was given stands for the problem's own rows."""
    target, (chains, draws, dim) = run.target, run.positions.shape
    if target.caveat:
        return [Check.needs("rounding", "", math.inf, findings.MAX_ROUNDING, False, target.caveat)]
    points = run.positions.reshape(chains * draws, dim)[:: chains * draws // ROW_CHECK_POINTS]
    found = target.check_rows(points) if target.check_rows else None
    return findings.row_checks(*found) if found else []


def _wanted(comparer: Comparer) -> list[str] | None:
    """The Deterministics that are needed. A function in the mapping may read any of them."""
    sources = [comparer.names.get(name, storable(name)) for name in comparer.twin.variables]
    return None if any(map(callable, sources)) else [str(source) for source in sources]


def _attempt(estimator: Any, *arguments: Any, **options: Any) -> Evidence:
    """An estimate that cannot be made is an unreliable one; the other checks still stand."""
    try:
        return estimator(*arguments, **options)  # type: ignore[no-any-return]
    except InputError as error:
        return Evidence(math.nan, math.inf, (str(error),))


def _boundary_notes(exact: Posterior[Any]) -> list[str]:
    if not (boundary := getattr(exact, "boundary", None)):
        return []
    return [
        f"The evidence is highest at {boundary} = ∞, which cannot be sampled. Both twins were "
        "given a finite value at which the evidence has reached its limit."
    ]
