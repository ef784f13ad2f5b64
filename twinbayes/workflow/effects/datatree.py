"""Exact draws in ArviZ's layout, so that its plots and `loo` work with no sampling."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import DataWarning, InputError
from twinbayes.models.names import storable
from twinbayes.workflow.effects.observations import observations

#: The most chains × draws × observations, unless `pointwise=True`; and the most in any group.
DEFAULT_CELLS, MAX_CELLS = 50_000_000, 500_000_000


def to_datatree(
    fit: Posterior[Any],
    draws: int = 1000,
    seed: Seed = None,
    *,
    chains: int = 4,
    pointwise: bool | None = None,
) -> xr.DataTree:
    """Independent draws from a closed-form posterior, as if from a sampler.

    Args:
        fit: The posterior of any problem.
        draws: How many draws there are in each chain.
        seed: Makes the draws repeatable.
        chains: How many chains the draws are dealt into.
        pointwise: Whether to add the groups that have a value for each observation. By default
            they are added where they can be, with a warning where they cannot.

    Returns:
        The groups `posterior`, `log_likelihood`, `posterior_predictive` and `observed_data`.
    """
    shape = whole(chains, "chains"), whole(draws, "draws")
    problem, rng, count = fit.problem, np.random.default_rng(seed), shape[0] * shape[1]
    variables = dict(problem.variables)
    labels = {storable(dim): each for dims in variables.values() for dim, each in dims.items()}
    unknowns = sum(np.prod([len(each) for each in dims.values()]) for dims in variables.values())
    _require_room(count * unknowns, MAX_CELLS, "ask for fewer draws")
    values = fit.draw(count, rng)
    if "noise_precision" in values:
        values["noise_sd"], variables["noise_sd"] = values["noise_precision"] ** -0.5, {}

    def group(arrays: dict[str, tuple[Any, Array]], drawn: bool = True) -> xr.Dataset:
        lead = {"chain": range(shape[0]), "draw": range(shape[1])} if drawn else {}
        found = xr.Dataset(
            {
                storable(name): (
                    (*lead, *map(storable, dims)),
                    array.reshape(shape + array.shape[1:]) if drawn else array,
                )
                for name, (dims, array) in arrays.items()
            },
            attrs={"inference_library": "twinbayes"},
        )
        known = lead | labels
        indexes = {dim: known.get(str(dim), range(size)) for dim, size in found.sizes.items()}
        return found.assign_coords({dim: _coordinate(each) for dim, each in indexes.items()})

    groups = {"posterior": group({name: (dims, values[name]) for name, dims in variables.items()})}
    if pointwise is False:
        return xr.DataTree.from_dict(groups)

    def require(size: float) -> None:
        advice = "ask for fewer draws" + ", or pass pointwise=True" * (not pointwise)
        _require_room(count * size, MAX_CELLS if pointwise else DEFAULT_CELLS, advice)

    try:
        name, dim, observed, log, replicated = observations(problem, values, count, rng, require)
    except InputError as error:
        if pointwise:
            raise
        warnings.warn(f"Only the posterior group was made: {error}.", DataWarning, stacklevel=3)
    else:
        groups["log_likelihood"] = group({name: ([dim] * (log.ndim - 1), log)})
        groups["posterior_predictive"] = group({name: ([dim], replicated)})
        groups["observed_data"] = group({name: ([dim], observed)}, drawn=False)
    return xr.DataTree.from_dict(groups)


def _coordinate(labels: Any) -> Any:
    """Labels as a plain array of one dimension, which netCDF can store."""
    return pd.Index(list(labels), tupleize_cols=False).to_numpy()


def _require_room(cells: float, limit: int, advice: str) -> None:
    if cells > limit:
        raise InputError(f"{cells:,.0f} drawn values are past the limit of {limit:,}; {advice}")
