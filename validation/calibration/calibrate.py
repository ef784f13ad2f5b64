"""Simulation-based calibration (Talts et al., 2018; Modrák et al., 2023).

Variables are drawn from a prior, and data given them. If the posterior is computed rightly, the
rank of each true value among its posterior draws is uniform.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from joblib import Parallel, delayed, wrap_non_picklable_objects

from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.io.progress import progress as progress_bar
from twinbayes.problems.base import Problem, element_labels
from twinbayes.twins.dispatch import MAX_CHECKED, require_checkable, with_known_precisions
from twinbayes.validation.calibration import uniformity
from twinbayes.validation.calibration.of_model import ModelReplicator
from twinbayes.validation.calibration.of_problem import ProblemReplicator
from twinbayes.validation.calibration.replicates import Replicate, Replicator
from twinbayes.validation.evidence.from_bambi import as_pymc
from twinbayes.validation.given_draws import Names, checked_names
from twinbayes.validation.results.calibration import LIKELIHOOD, CalibrationReport
from twinbayes.validation.results.report import fixed_seed

BATCH = 20
OWN_SIMULATIONS = (
    "The data came from the model itself, so this tests its code and its sampling. It does not "
    "test whether it is the model that you meant, or whether it fits your real data."
)


def calibrate(
    problem: Any = None,
    model: Any = None,
    seed: Seed = None,
    *,
    replicates: int = 500,
    twin: str = "sampled",
    variables: Names | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> CalibrationReport:
    """Check that posteriors are calibrated on data simulated from the prior.

    Args:
        problem: What the data are simulated from: a problem; or a PyMC or Bambi model, which is
            then also the model under test.
        model: A PyMC or Bambi model of the problem's data to test. Its observed values are
            replaced by simulated ones. By default one of the problem's twins is tested.
        seed: Makes the simulations and the fits repeatable.
        replicates: How many data sets to simulate and fit.
        twin: That twin: "sampled" (NUTS) or "analytic" (exact draws).
        variables: As for `validate`.
        n_jobs: For joblib, whose active backend is used.
        progress: Show a progress bar. By default, on a terminal.

    Returns:
        A report with a verdict, and the ranks of the true values.
    """
    count, seed = whole(replicates, "replicates", 2), fixed_seed(seed)
    if problem is None:
        problem, model = model, None
    source, model = as_pymc(problem)[0], as_pymc(model)[0]
    if not isinstance(source, Problem | pm.Model) or not isinstance(model, pm.Model | None):
        wrong = model if isinstance(source, Problem | pm.Model) else source
        raise InputError(f"expected a problem or a PyMC or Bambi model, not {type(wrong).__name__}")
    alone = isinstance(source, pm.Model)
    if alone and (model is not None or variables):
        raise InputError("a model is calibrated alone; `model` and `variables` go with a problem")
    if twin not in ("sampled", "analytic") or (twin == "analytic" and (alone or model)):
        raise InputError('twin must be "sampled" or "analytic", and a model is always sampled')
    if alone:
        replicator, dimensions, title, notes = _for_model(source)
    else:
        replicator, dimensions, title, notes = _for_problem(source, model, twin, variables)

    done = _run(replicator, np.random.SeedSequence(seed).spawn(count), n_jobs, progress)
    ranks = _by_element(done, dimensions)
    checks = uniformity.uniform_ranks(ranks) if ranks else []
    checks += [uniformity.possible_data(done)] * alone + uniformity.conditions(done)
    failed = uniformity.failures(checks, done, of_sampler=alone)
    doubts = [check for check in checks if check.status == "inconclusive"]
    missing = list(done[0].missing)
    if redrawn := sum(replicate.redrawn for replicate in done):
        notes.append(
            f"{redrawn} simulated data sets were beyond double precision, and were drawn again."
        )
    return CalibrationReport(
        title=title,
        verdict="fail" if failed else "inconclusive" if doubts else "pass",
        rows=checks,
        reasons=failed or doubts,
        seed=seed,
        notes=notes + [check.sentence() for check in doubts if failed],
        subject="your model" if alone or model else f"the {twin} twin",
        own_simulations=alone,
        replicates=count,
        ranks=ranks,
        not_compared=missing + [f"The {LIKELIHOOD}: it needs every variable."] * bool(missing),
    )


type Dimensions = Mapping[str, Mapping[str, tuple[Any, ...]]]
#: What runs the replicates, the labels of its variables, and the report's title and notes.
type Plan = tuple[Replicator, Dimensions, str, list[str]]


def _for_model(model: pm.Model) -> Plan:
    replicator = ModelReplicator(model)
    if not model.free_RVs:
        raise InputError("this model has no free variables, so there is nothing to calibrate")
    dimensions = replicator.dimensions()
    count = sum(math.prod(map(len, dims.values())) for dims in dimensions.values())
    if count > MAX_CHECKED:
        raise InputError(
            f"calibration is limited to {MAX_CHECKED:,} unknowns, and this model has {count:,}"
        )
    observed = ", ".join(rv.name for rv in model.observed_RVs)
    title = f"PyMC model of {observed}: {count:,} unknown{'s' * (count != 1)}"
    return replicator, dimensions, title, [OWN_SIMULATIONS]


def _for_problem(problem: Problem, model: Any, twin: str, variables: Names | None) -> Plan:
    require_checkable(problem)
    frozen, notes = with_known_precisions(problem).frozen(), list(problem.notes)
    if not frozen.variables:
        raise InputError("this problem has no unknowns, so there is nothing to calibrate")
    if problem.prior.maximised:
        notes.append("Empirical Bayes is calibrated with its precisions held at its chosen values.")
    if "flat intercept" in frozen.improper:
        notes.append(
            "The intercept's prior is flat, so its true value was held fixed. The posterior shifts "
            "with the data, which leaves the ranks uniform for any such value."
        )
    names = checked_names(variables, frozen)
    replicator = ProblemReplicator(frozen, model, twin == "analytic", names)
    return replicator, frozen.variables, problem.describe(), notes


def _run(
    replicator: Replicator, seeds: list[Any], n_jobs: int, shown: bool | None
) -> list[Replicate]:
    # One replicate here first: errors show at once, and the workers find the model compiled.
    done = replicator(seeds[:1])
    batches = [seeds[start : start + BATCH] for start in range(1, len(seeds), BATCH)]
    parallel = Parallel(n_jobs=n_jobs if len(batches) > 1 else 1, return_as="generator")
    # joblib's own pickler fails on a CustomDist, and plain cloudpickle does not.
    task = wrap_non_picklable_objects(replicator, keep_wrapper=False)
    with progress_bar("Calibrating", len(seeds), "fit", shown) as reach:
        for batch in parallel(delayed(task)(batch) for batch in batches):
            done += batch
            reach(len(done))
    return done


def _by_element(done: list[Replicate], dimensions: Dimensions) -> dict[str, Array]:
    """For each element of each quantity, its rank in every replicate that was fitted."""
    fitted, found = [replicate.ranks for replicate in done if replicate.ranks], dict[str, Array]()
    for name in fitted[0] if fitted else ():
        labels = element_labels(name, dimensions.get(name, {}))
        found |= dict(zip(labels, np.array([ranks[name] for ranks in fitted]).T, strict=True))
    return found
