"""Diagnostics, the evidence and the summary as checks; and the verdict that they add up to."""

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.formatting import number
from twinbayes.models.sampling.convergence import MAX_RHAT, MIN_ESS, Convergence
from twinbayes.validation.batches import REQUIRED, detectable
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.results.checks import Check, Verdict

EVIDENCE_LIMIT = 4.5
#: Where rounding alone moves the log density by more than this, no comparison means much.
MAX_ROUNDING = 0.1
SAMPLER_CHECKS = ("divergences", "R-hat", "bulk ESS", "tail ESS")


def sampler_checks(diagnosis: Convergence, counts_divergences: bool) -> list[Check]:
    count = diagnosis.divergences
    says = f"{count} transitions diverged"
    checks = (
        [Check.needs("divergences", "", count, 0, not count, says)] if counts_divergences else []
    )
    for label, rhat, *sizes in zip(
        diagnosis.labels, diagnosis.rhat, diagnosis.bulk, diagnosis.tail, strict=True
    ):
        says = f"the chains disagree, with R-hat {number(rhat)}"
        checks.append(Check.needs("R-hat", label, rhat, MAX_RHAT, rhat <= MAX_RHAT, says))
        for kind, size in zip(("bulk", "tail"), sizes, strict=True):
            says = f"the {kind} effective sample size is only {size:.0f}"
            checks.append(Check.needs(f"{kind} ESS", label, size, MIN_ESS, size >= MIN_ESS, says))
    return checks


def evidence_checks(estimate: Evidence, exact: float, draws: int) -> tuple[list[Check], float]:
    """The checks, and the smallest error that they could have caught."""
    causes = " ".join(estimate.causes).rstrip(".")
    checks = [Check.needs("evidence is reliable", "", len(estimate.causes), 0, not causes, causes)]
    # A region with the mass of one draw is in no error bar, and the closed form has eight digits.
    unseen = (1 / draws if draws else 1e-6) + 1e-10 * abs(exact)
    gap, error = estimate.log_value - exact, float(np.hypot(estimate.error, unseen))
    says = f"the sampled one is too {'high' if gap > 0 else 'low'} by {number(abs(gap), 3)} nats"
    values = estimate.log_value, exact
    check = Check.within("evidence", "log evidence", gap / error, EVIDENCE_LIMIT, *values, says)
    checks.append(check._replace(status="inconclusive") if causes and check.failed else check)
    return checks, detectable(EVIDENCE_LIMIT, error)


def row_checks(gaps: Array, rounding: Array) -> list[Check]:
    """Whether the likelihood of a table's summary is that of its rows, to within rounding."""
    worst = int(np.argmax(np.abs(gaps) / rounding))
    says = f"the likelihood of the summary is {number(gaps[worst], 3)} nats from that of the rows"
    typical = float(np.median(rounding))
    blurred = "the fit is exact to rounding error, so the noise is too small to sample"
    return [
        Check.within("summary", "", gaps[worst], float(rounding[worst]), np.nan, np.nan, says),
        Check.needs("rounding", "", typical, MAX_ROUNDING, typical <= MAX_ROUNDING, blurred),
    ]


def power_checks(smallest: dict[str, float]) -> list[Check]:
    return [
        Check.needs(
            f"detectable {kind} error",
            "",
            size,
            REQUIRED[kind],
            size <= REQUIRED[kind],
            f"too few draws: an error in the {kind} below {number(size, 2)} would go unseen",
        )
        for kind, size in smallest.items()
    ]


def decide(
    checks: list[Check], gross: bool, foreign: bool
) -> tuple[Verdict, str | None, list[Check]]:
    """The verdict, what is at fault, and the checks that say why.

    Args:
        gross: The discrepancy is far beyond what the sampler's small troubles could cause.
        foreign: The draws do not follow the density of the model that they came with.
    """
    failed = [check for check in checks if check.failed]
    doubts = [check for check in checks if check.status == "inconclusive"]
    sampler = [check for check in doubts if check.check in SAMPLER_CHECKS]
    if summary := [check for check in failed if check.check == "summary"]:
        return "fail", "posterior", summary
    if rounding := [check for check in doubts if check.check == "rounding"]:
        return "inconclusive", None, rounding
    if sampler and not (failed and gross):
        return "inconclusive", "sampler", sampler
    if posterior := [check for check in failed if check.check != "evidence"]:
        return "fail", "sampler" if foreign else "posterior", posterior + failed[len(posterior) :]
    if failed:
        return "fail", "evidence", failed
    return ("inconclusive", None, doubts) if doubts else ("pass", None, [])
