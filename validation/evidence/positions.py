"""From draws of a model's variables to positions in its unconstrained space."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph, vectorize_graph

from twinbayes.common.arrays import Array, real_array
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence.graphs import (
    interpret,
    like,
    shapes_of,
    structure,
    transformed,
)

_forwards: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()


def free_values(model: Any, draws: Any) -> dict[str, Array]:
    """Each free variable's draws, as chains × draws × its shape.

    `draws` is the result of `pm.sample`, its posterior group, or a mapping of names to arrays.
    """
    if not model.free_RVs:
        return {}
    if not isinstance(draws, Mapping):
        raise InputError(f"draws must be the result of pm.sample, not {type(draws).__name__}")
    posterior = draws["posterior"] if "posterior" in getattr(draws, "children", ()) else draws
    if missing := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
        raise InputError(
            f"the posterior draws have no {', '.join(map(repr, missing))}: they are from another "
            "model, or were sampled with var_names"
        )
    values: dict[str, Array] = {}
    for rv, expected in zip(model.free_RVs, shapes_of(model), strict=True):
        name, found = rv.name, posterior[rv.name]
        if {"chain", "draw"} <= set(getattr(found, "dims", ())):
            found = found.transpose("chain", "draw", ...)
        values[name] = np.asarray(real_array(found, f"the draws of {name!r}"), dtype=float)
        shape = values[name].shape
        if len(shape) < 2 or shape != next(iter(values.values())).shape[:2] + expected:
            raise InputError(
                f"the draws of {name!r} have shape {shape}, but this model needs chains × draws"
                f"{''.join(f' × {n}' for n in expected)}; are they from another model?"
            )
        _require_finite(name, values[name], "is NaN or infinite")
    return values


def unconstrain(model: Any, draws: Any) -> Array:
    """Chains × draws × dimensions, in the order that `model_density(model)` takes them."""
    values = free_values(model, draws)
    if not values:
        return np.empty((1, 1, 0))
    if model not in _forwards or _forwards[model][0] != structure(model):
        _forwards[model] = structure(model), _forward(model)
    chains, length = next(iter(values.values())).shape[:2]
    flat = [value.reshape(chains * length, *value.shape[2:]) for value in values.values()]
    with np.errstate(all="ignore"):
        moved = _forwards[model][1](*flat)
    parts = [part.reshape(chains, length, np.prod(part.shape[1:], dtype=int)) for part in moved]
    for name, part in zip(values, parts, strict=True):
        _require_finite(name, part, "is on the boundary of its support, or outside it,")
    return np.concatenate(parts, axis=2, dtype=float)


def _forward(model: Any) -> Any:
    """Every variable's transform, over a batch."""
    singles = [pt.tensor(shape=rv.type.shape, dtype="float64") for rv in model.free_RVs]
    batches = [pt.tensor(shape=(None, *one.type.shape), dtype="float64") for one in singles]
    outputs = [transformed(model, rv) for rv in model.free_RVs]
    known = {rv: like(rv, one) for rv, one in zip(model.free_RVs, singles, strict=True)}
    known |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    outputs = rewrite_graph(graph_replace(outputs, known, strict=False), include=["lower_xtensor"])
    return interpret(batches, vectorize_graph(outputs, dict(zip(singles, batches, strict=True))))


def _require_finite(name: str, values: Array, fault: str) -> None:
    if not np.isfinite(values).all():
        chain, draw = np.argwhere(~np.isfinite(values))[0][:2]
        raise InputError(f"{name!r} {fault} at chain {chain}, draw {draw}")
