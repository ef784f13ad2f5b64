"""Simulation-based calibration (Talts et al., 2018; Modrák et al., 2023).

Variables are drawn from the problem's prior, and data given them. If the model under test is the
problem's model, the rank of each true value among its posterior draws is uniform. The data come
from the problem and never from the model under test, so a wrong model cannot agree with itself.
"""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from joblib import Parallel, delayed
from tqdm import tqdm

from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem, element_labels
from twinbayes.twins.dispatch import require_checkable, with_known_precisions
from twinbayes.validation.calibration.replicates import Replicate, Replicator
from twinbayes.validation.given_draws import Names, checked_names
from twinbayes.validation.results.calibration import LIKELIHOOD, CalibrationReport
from twinbayes.validation.results.checks import Check
from twinbayes.validation.results.report import fixed_seed

#: The level that all the quantities share. So far in its tail, the test rejects more often.
FALSE_ALARMS = 0.002
#: With fewer replicates, or more of them badly sampled, a pass would mean little.
MIN_REPLICATES, MAX_UNCONVERGED = 100, 0.1
BATCH = 20


def calibrate(
    problem: Problem,
    model: Any = None,
    seed: Seed = None,
    *,
    replicates: int = 500,
    twin: str = "sampled",
    variables: Names | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> CalibrationReport:
    """Check that posteriors are calibrated on data simulated from the problem's own prior.

    Args:
        model: A `pm.Model` of the problem's data to test. Its observed values are replaced by
            simulated ones. By default one of the problem's twins is tested.
        twin: That twin: "sampled" (NUTS) or "analytic" (exact draws).
        variables: As for `validate`.
        n_jobs: For joblib, whose active backend is used.
    """
    if twin not in ("sampled", "analytic") or (twin == "analytic" and model is not None):
        raise InputError('twin must be "sampled" or "analytic", and a model is always sampled')
    count, seed = whole(replicates, "replicates", 2), fixed_seed(seed)
    require_checkable(problem)
    frozen = with_known_precisions(problem).frozen()
    if not frozen.variables:
        raise InputError("this problem has no unknowns, so there is nothing to calibrate")
    replicator = Replicator(frozen, model, twin == "analytic", checked_names(variables, frozen))
    seeds = np.random.SeedSequence(seed).spawn(count)
    # One replicate here first: errors show at once, and the workers find the model compiled.
    done = replicator(seeds[:1])
    shown = sys.stderr.isatty() if progress is None else progress
    with tqdm(desc="Calibrating", total=count, initial=1, leave=False, disable=not shown) as bar:
        for batch in _batches(replicator, seeds[1:], n_jobs):
            done += batch
            bar.update(len(batch))

    labels = [
        label
        for name in done[0].ranks
        for label in element_labels(name, frozen.variables.get(name, {}))
    ]
    ranks = np.array([np.concatenate(list(replicate.ranks.values())) for replicate in done])
    checks = _uniformity(labels, ranks) + _conditions(done)
    failed = sorted((check for check in checks if check.failed), key=lambda check: check.figure)
    doubts = [check for check in checks if check.status == "inconclusive"]
    # Chains that have not mixed give uneven ranks even under the right model.
    if failed and any(check.check == "unconverged replicates" for check in doubts):
        failed = [
            check
            for check in failed
            if check.figure < 1e-12 and np.mean([r.unconverged for r in done]) < 0.5
        ]
    missing = done[0].missing + [f"The {LIKELIHOOD}: it needs every variable."] * (
        LIKELIHOOD not in labels
    )
    return CalibrationReport(
        title=problem.describe(),
        verdict="fail" if failed else "inconclusive" if doubts else "pass",
        rows=checks,
        reasons=failed or doubts,
        seed=seed,
        notes=[*problem.notes, *_treatment(problem, frozen, done)],
        subject="your model" if model is not None else f"the {twin} twin",
        ranks=dict(zip(labels, ranks.T, strict=True)),
        not_compared=missing,
    )


def _batches(replicator: Replicator, seeds: list[Any], n_jobs: int) -> Iterator[list[Replicate]]:
    tasks = (
        delayed(replicator)(seeds[start : start + BATCH]) for start in range(0, len(seeds), BATCH)
    )
    yield from Parallel(n_jobs=n_jobs if len(seeds) > BATCH else 1, return_as="generator")(tasks)


def _uniformity(labels: list[str], ranks: Array) -> list[Check]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        p_values = np.atleast_1d(array_stats.uniformity_test(ranks.T)[0])
    limit, checks = FALSE_ALARMS / len(labels), []
    for label, p_value, rank in zip(labels, p_values, ranks.T, strict=True):
        # Both moments are in standard errors, so the larger one names the fault.
        lean, spread = (
            (rank.mean() - 0.5) * 12**0.5,
            (np.mean((rank - 0.5) ** 2) - 1 / 12) * 180**0.5,
        )
        sides = ("too low", "too high") if abs(lean) > abs(spread) else ("too narrow", "too wide")
        side = sides[bool(max(lean, spread, key=abs) < 0)]
        held = np.mean(abs(rank - 0.5) < 0.45)
        says = f"the posterior is {side}: its 90% intervals hold the truth {held:.0%} of the time"
        passed = p_value >= limit
        status: Any = "pass" if passed else "fail"
        checks.append(
            Check(
                "uniform ranks",
                label,
                status,
                float(p_value),
                limit,
                finding="" if passed else says,
            )
        )
    return checks


def _conditions(done: list[Replicate]) -> list[Check]:
    count, share = len(done), np.mean([replicate.unconverged for replicate in done])
    few, stuck = (
        f"{count} replicates are too few",
        f"NUTS did not converge on {share:.0%} of the replicates",
    )
    return [
        Check.needs("replicates", "", count, MIN_REPLICATES, count >= MIN_REPLICATES, few),
        Check.needs(
            "unconverged replicates", "", share, MAX_UNCONVERGED, share <= MAX_UNCONVERGED, stuck
        ),
    ]


def _treatment(problem: Problem, frozen: Problem, done: list[Replicate]) -> list[str]:
    notes = []
    if type(frozen.prior) is not type(problem.prior):
        notes.append(
            "Empirical Bayes is calibrated with its α and β held at the values that it chose."
        )
    if "flat intercept" in frozen.improper:
        notes.append(
            "The intercept's prior is flat, so its true value was held fixed. The posterior shifts "
            "with the data, which leaves the ranks uniform for any such value."
        )
    if redrawn := sum(replicate.redrawn for replicate in done):
        notes.append(
            f"{redrawn} simulated data sets were beyond double precision, and were drawn again."
        )
    return notes
