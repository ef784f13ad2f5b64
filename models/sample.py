"""A problem's draws by NUTS, checked for convergence and labelled for ArviZ."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes.common.arrays import Seed
from twinbayes.common.errors import ConvergenceWarning
from twinbayes.models.names import storable
from twinbayes.models.sampling.convergence import convergence
from twinbayes.models.sampling.run import Run, run
from twinbayes.models.targets import twin_target
from twinbayes.problems.base import Problem
from twinbayes.problems.priors import HalfNormalSd
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.problem import Regression


def sample(
    problem: Problem, draws: int, chains: int, seed: Seed, maximised: bool, **options: Any
) -> xr.DataTree:
    """`twinbayes.sample`. If `maximised`, the problem's known precisions are recorded too."""
    result = run(twin_target(problem), draws, chains, seed, **options)
    checked = {name: result.values[storable(name)] for name in problem.variables}
    # Where a part of the draws is effective enough, so is the whole, and that is quicker to see.
    diagnosis = convergence(checked, problem.variables, result.divergences, counted=320)
    if diagnosis.faults():
        diagnosis = convergence(checked, problem.variables, result.divergences)
    message = ""
    if caveat := result.target.caveat:
        message = f"These draws overstate the noise: {caveat}."
    elif faults := diagnosis.faults():
        message = f"NUTS has not converged: {'; '.join(faults)}. Try more draws."
    if message:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    tree = _tree(problem, result, converged=not message)
    if maximised and isinstance(problem, Regression):
        tree["constant_data"] = xr.DataTree(xr.Dataset(_known_precisions(problem)))
    return tree


def _known_precisions(problem: Regression) -> dict[str, Any]:
    """β; and α, or else each block's sd and each group term's sds and correlations."""
    known: dict[str, Any] = {"noise_precision": problem.noise}
    if not isinstance(prior := problem.prior, Blocks):
        return known | {"weight_precision": 1 / float(prior.moments[1])}
    known |= {f"{block.name}_sd": block.sd for block in prior.columns if block.sd is not None}
    for group in prior.groups:
        sds, size = np.array(group.sds), len(group.sds)
        correlation = np.eye(size) if group.correlation is None else group.correlation
        # A block reports only what it does not know.
        unknown = replace(group, sds=(HalfNormalSd(1),) * size, correlation=None)
        for name, value in unknown.reported(correlation * np.outer(sds, sds)).items():
            known[name] = [storable(dim) for dim in unknown.variables[name]], value
    return {storable(name): value for name, value in known.items()}


def _tree(problem: Problem, result: Run, converged: bool) -> xr.DataTree:
    chains, draws, _ = result.positions.shape
    index = {"chain": np.arange(chains), "draw": np.arange(draws)}
    coords: dict[str, Any] = dict(index)
    variables, known = {}, {storable(name): dims for name, dims in problem.variables.items()}
    for name, value in result.values.items():
        dims = {storable(dim): labels for dim, labels in known.get(name, {}).items()}
        coords |= {dim: _labels(labels) for dim, labels in dims.items()}
        unnamed = [f"{name}_dim_{axis}" for axis in range(len(dims), value.ndim - 2)]
        variables[name] = ((*index, *dims, *unnamed), value)
    attrs = {"sampled_by": "twinbayes", "converged": int(converged)}
    statistics = {name: (tuple(index), value) for name, value in result.statistics.items()}
    groups = {
        "posterior": xr.Dataset(variables, coords, attrs),
        "sample_stats": xr.Dataset(statistics, index, {"target_accept": result.target_accept}),
    }
    if observed := _observed(problem, result):
        groups["observed_data"] = xr.Dataset(observed)
    return xr.DataTree.from_dict(groups)


def _observed(problem: Problem, result: Run) -> dict[str, Any]:
    """The dimensions and values of each observed variable, where the real ones are at hand."""
    if isinstance(problem, Regression):
        return {"y": ("row", problem.observed())} if problem.dataset.rows.in_memory else {}
    if result.target.check_rows:
        return {}
    return {
        name: ([f"{name}_dim_{axis}" for axis in range(value.ndim)], value)
        for name, value in pm.backends.arviz.find_observations(result.target.model).items()
    }


def _labels(labels: tuple[Any, ...]) -> np.ndarray:
    """Labels that netCDF can store: numbers if they all are, and otherwise text."""
    numbers = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels) if numbers and labels else np.array([str(x) for x in labels], object)
