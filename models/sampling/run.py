"""Sampling a problem or a model with NUTS, and checking that the chains converged."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr

from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import ConvergenceWarning, InputError
from twinbayes.models.sampling.convergence import Convergence, convergence
from twinbayes.models.sampling.form import Form
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.plain_form import PlainForm, data_of
from twinbayes.problems.base import Problem

#: The most draws times dimensions, so that the draws fit in a few gigabytes.
MAX_CELLS = 200_000_000
#: A run that diverges is made again with smaller steps.
TARGETS = (0.8, 0.95, 0.99)
_COMPILED: dict[Hashable, PlainForm] = {}


def form_of(problem: Problem) -> Form:
    """The family's fast form if it has one; otherwise its model, compiled once for each shape."""
    family = import_module(f"twinbayes.models.{problem.family}")
    if hasattr(family, "form"):
        return family.form(problem)  # type: ignore[no-any-return]
    model, key = family.build(problem), family.structure(problem)
    if key not in _COMPILED:
        _COMPILED[key] = PlainForm(model)
    return _COMPILED[key].with_data(data_of(model), model)


@dataclass(eq=False)
class Run:
    """Draws from a form. Arrays are chains × draws × the variable's own shape."""

    form: Form
    positions: Array
    statistics: dict[str, Array]
    target_accept: float

    @cached_property
    def values(self) -> dict[str, Array]:
        chains, draws, dim = self.positions.shape
        if not dim:
            return {}
        flat = self.form.values(self.positions.reshape(-1, dim))
        return {
            name: value.reshape(chains, draws, *value.shape[1:]) for name, value in flat.items()
        }

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))


def run(
    form: Form,
    draws: int,
    chains: int,
    seed: Seed,
    tune: int = 400,
    target_accept: float | None = None,
    least_accept: float = 0.0,
    **options: Any,
) -> Run:
    """One run; or, with no `target_accept` given, up to three, until none diverges."""
    sizes = {
        "draws": whole(draws, "draws"),
        "chains": whole(chains, "chains"),
        "tune": whole(tune, "tune"),
    }
    if target_accept is not None and not 0 < target_accept < 1:
        raise InputError(f"target_accept must be between 0 and 1, not {target_accept!r}")
    dim, rng = form.density.dim, np.random.default_rng(seed)
    if (draws + tune) * chains * (dim + 20) > MAX_CELLS:
        raise InputError(
            f"{chains} chains of {draws:,} draws in {dim:,} dimensions is past the limit of "
            f"{MAX_CELLS:,} numbers; ask for fewer draws"
        )
    if not dim:
        return Run(form, np.empty((chains, draws, 0)), {}, TARGETS[0])
    for target in [target_accept] if target_accept else [t for t in TARGETS if t >= least_accept]:
        options |= sizes | {"seed": int(rng.integers(2**63)), "target_accept": target}
        result = Run(form, *nuts(form.density, form.start, **options), target)
        if not result.divergences:
            break
    return result


def sample(problem: Problem, draws: int, chains: int, seed: Seed, **options: Any) -> xr.DataTree:
    result = run(form_of(problem), draws, chains, seed, **options)
    checked = {name: result.values[name] for name in problem.variables}
    # Where a part of the draws is effective enough, so is the whole, and that is quicker to see.
    diagnosis = convergence(checked, problem.variables, result.divergences, counted=320)
    if diagnosis.faults():
        diagnosis = convergence(checked, problem.variables, result.divergences)
    if faults := diagnosis.faults():
        message = f"NUTS has not converged: {'; '.join(faults)}. Try more draws."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return _tree(problem, result, diagnosis)


def _tree(problem: Problem, result: Run, diagnosis: Convergence) -> xr.DataTree:
    chains, draws, _ = result.positions.shape
    index = {"chain": np.arange(chains), "draw": np.arange(draws)}
    coords: dict[str, Any] = dict(index)
    variables = {}
    for name, value in result.values.items():
        dims = problem.variables.get(name, {})
        coords |= {dim: _labels(labels) for dim, labels in dims.items()}
        unnamed = [f"{name}_dim_{axis}" for axis in range(len(dims), value.ndim - 2)]
        variables[name] = ((*index, *dims, *unnamed), value)
    attrs = {"sampled_by": "twinbayes", "converged": int(not diagnosis.faults())}
    statistics = {name: (tuple(index), value) for name, value in result.statistics.items()}
    groups = {
        "posterior": xr.Dataset(variables, coords, attrs),
        "sample_stats": xr.Dataset(statistics, index, {"target_accept": result.target_accept}),
    }
    if observed := result.form.observed():
        groups["observed_data"] = xr.Dataset(observed)
    return xr.DataTree.from_dict(groups)


def _labels(labels: tuple[Any, ...]) -> np.ndarray:
    """Labels that netCDF can store: numbers if they all are, and otherwise text."""
    numbers = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels) if numbers and labels else np.array([str(x) for x in labels], object)
