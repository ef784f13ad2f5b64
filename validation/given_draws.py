"""Users' draws and variables, matched to a problem's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, real_array
from twinbayes.common.errors import InputError
from twinbayes.models.names import storable
from twinbayes.problems.base import Problem

#: For a problem's variable: the user's name for it, or a function of the user's variables.
type Names = Mapping[str, str | Callable[[Mapping[str, Array]], Array]]


@dataclass
class Given:
    """Draws as chains × draws × shape, with the labels along each axis where they have any."""

    values: dict[str, Array]
    labels: dict[str, list[Any]]
    divergences: int = 0


def read_draws(draws: Any, problem: Problem, names: Names) -> Given:
    """A DataTree, an xarray Dataset, or a mapping of arrays with or without a chain axis."""
    import xarray as xr

    if isinstance(draws, xr.DataTree | xr.Dataset):
        groups = getattr(draws, "children", {})
        posterior = groups.get("posterior", draws)
        if not {"chain", "draw"} <= set(posterior.dims):
            raise InputError("draws must have a posterior group, with chain and draw dimensions")
        arrays = {
            str(name): array.transpose("chain", "draw", ...)
            for name, array in posterior.data_vars.items()
            if {"chain", "draw"} <= set(array.dims)
        }
        labels = {name: [array[d].values for d in array.dims[2:]] for name, array in arrays.items()}
        statistics = groups.get("sample_stats", {})
        divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
        return Given({name: array.values for name, array in arrays.items()}, labels, divergences)
    if not hasattr(draws, "keys"):
        raise InputError(
            f"draws must be a DataTree or a dict of arrays, not {type(draws).__name__}"
        )
    values = {name: real_array(draws[name], f"draws[{name!r}]") for name in list(draws.keys())}
    # The first variable whose shape is known tells whether there is a chain axis.
    for name, dims in problem.variables.items():
        source = names.get(name, name)
        if isinstance(source, str) and source in values:
            if values[source].ndim <= len(dims) + 1:
                values = {key: value[None] for key, value in values.items()}
            break
    else:
        if any(value.ndim == 1 for value in values.values()):
            values = {key: value[None] for key, value in values.items()}
    return Given(values, {})


def checked_names(names: Names | None, problem: Problem) -> Names:
    """The mapping from the problem's names to the user's. The other way round is understood too."""
    known = problem.variables
    checked: dict[str, Any] = {}
    for key, value in (names or {}).items():
        if key not in known and value not in known:
            raise InputError(f"`variables` names {key!r}, but the problem has: {', '.join(known)}")
        checked |= {key: value} if key in known else {str(value): key}
    return checked


def match(given: Given, problem: Problem, names: Names) -> tuple[dict[str, Array], list[str]]:
    """The problem's variables that the draws have, and a sentence for each that they lack."""
    matched, missing = {}, []
    for name, dims in problem.variables.items():
        source, shape = (
            names.get(name, storable(name) if name not in given.values else name),
            tuple(map(len, dims.values())),
        )
        if not callable(source) and source not in given.values:
            if name in names:
                raise InputError(
                    f"there is no variable {source!r} among: {', '.join(given.values)}"
                )
            missing.append(f"{name}: there is no variable of that name.")
            continue
        value = np.asarray(
            source(given.values) if callable(source) else given.values[source], float
        )
        if [n for n in value.shape[2:] if n != 1] != [n for n in shape if n != 1] or value.ndim < 2:
            missing.append(f"{name}: its shape is {value.shape[2:]}, and should be {shape}.")
            continue
        if not np.isfinite(value).all():
            raise InputError(f"the draws of {name!r} are not all finite")
        value = value.reshape(*value.shape[:2], *shape)
        theirs = given.labels.get(source, []) if isinstance(source, str) else []
        for axis, (ours, labels) in enumerate(zip(dims.values(), theirs, strict=False), start=2):
            position = {str(label): index for index, label in enumerate(labels)}
            if set(position) == set(map(str, ours)) and len(position) == len(ours):
                value = value.take([position[str(label)] for label in ours], axis)
        if value.size:
            matched[name] = value
    if problem.variables and not matched:
        shapes = "".join(f"{line} " for line in missing if "its shape" in line)
        raise InputError(
            f"no variable in common: the problem has {', '.join(problem.variables)}, and yours "
            f"are {', '.join(map(str, given.values)) or 'none'}. {shapes}"
            'Map them by `variables={"weights": "w"}`'
        )
    if len({value.shape[:2] for value in matched.values()}) > 1:
        raise InputError("the variables do not all have the same numbers of chains and draws")
    return matched, missing
