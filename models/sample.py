"""A problem's draws by NUTS, checked for convergence and labelled for ArviZ."""

import warnings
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
from twinbayes.problems.regression.problem import Regression


def sample(problem: Problem, draws: int, chains: int, seed: Seed, **options: Any) -> xr.DataTree:
    """`twinbayes.sample`, for a problem with no precision left to maximise."""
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
    return _tree(problem, result, converged=not message)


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
