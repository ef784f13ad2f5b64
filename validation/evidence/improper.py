"""The improper parts of a PyMC model's prior, in the words that problems use for theirs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.multivariate import ICARRV
from pytensor.graph import ancestors

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.graphs import evaluate, parents

NOISE = "p(noise_precision) = 1/noise_precision"


def is_improper(model: Any, rv: Any) -> bool:
    """Whether a variable is flat, or is built on something flat, such as a random walk's start."""
    inner = set(ancestors(rv.owner.inputs, blockers=model.basic_RVs)) - set(model.basic_RVs)
    ops = (each.owner.op for each in (rv, *inner) if each.owner)
    return any(isinstance(core_op(op), FlatRV | HalfFlatRV | ICARRV) for op in ops)


def is_custom(rv: Any) -> bool:
    """Whether a variable's density is a function that the user wrote."""
    return isinstance(rv.owner.op, CustomDistRV)


def core_op(op: Any) -> Any:
    """The distribution itself, also from within the wrapper that `pymc.dims` puts round it."""
    return getattr(op, "core_op", op)


def improper_parts(
    model: Any, point: Mapping[str, Array]
) -> tuple[tuple[str, ...], tuple[str, ...], list[str]]:
    """The improper parts by their role; the same by their names; and the other Potentials."""
    by_role, by_name, potentials = [], [], list(model.potentials)
    for rv in model.free_RVs:
        if not is_improper(model, rv) or not point[rv.name].size:
            continue
        name = role = _named(model, rv, point[rv.name].size)
        plain = point[rv.name].size == 1 and name.startswith(("flat", "half-flat"))
        if plain and name.startswith("flat"):
            if rv.name == "intercept" or _moves_data(model, rv, point):
                role = "flat intercept"
        elif plain:
            own = [each for each in potentials if parents(model, each) == {rv}]
            if own and (law := _power_law(model, rv, own, point)):
                potentials = [each for each in potentials if each not in own]
                name = role = f"p({rv.name}) = {law}"
                if law == f"1/{rv.name}" and _scales_noise(model, rv, point):
                    role = NOISE
        by_role.append(role)
        by_name.append(name)
    return tuple(by_role), tuple(by_name), [each.name for each in potentials]


def _named(model: Any, rv: Any, size: int) -> str:
    op, transform = core_op(rv.owner.op), model.rvs_to_transforms[rv]
    kind, default = "improper", None
    if isinstance(op, FlatRV | HalfFlatRV):
        kind, default = ("flat", None) if isinstance(op, FlatRV) else ("half-flat", "log")
    if transform is not None and transform.name != default:
        kind = f"{transform.name}-transformed {kind}"
    dims = list(model.named_vars_to_dims.get(rv.name) or ())
    if len(dims) == 1 and (labels := model.coords.get(dims[0])) is not None:
        return f"{kind} {rv.name} on {', '.join(sorted(map(str, labels)))}"
    return f"{kind} {rv.name}" + (f" ({size} values)" if size > 1 else "")


def _power_law(model: Any, rv: Any, terms: list[Any], point: Mapping[str, Array]) -> str | None:
    """The Potentials' factor, if it is a power of the variable."""
    at = [0, 1, -3, 7]
    logs = [
        sum(map(np.sum, evaluate(model, terms, {rv.name: np.full_like(point[rv.name], math.e**x)})))
        for x in at
    ]
    constant, power = round(float(logs[0]), 6), round(float(logs[1] - logs[0]), 6)
    if not np.allclose(logs, constant + power * np.array(at), rtol=0, atol=1e-5):
        return None
    if (constant, power) == (0, -1):
        return f"1/{rv.name}"
    return f"exp({constant:g})·" * (constant != 0) + f"{rv.name}^{power:g}"


def _responses(
    model: Any, rv: Any, point: Mapping[str, Array], value: Array
) -> list[tuple[Array, Array]]:
    """The likelihood's parameters that depend on a variable: at the point, and with it moved."""
    parameters = [
        each
        for data in model.observed_RVs
        for each in data.owner.inputs
        if rv in parents(model, each)
    ]
    if not parameters:
        return []
    before, after = (
        evaluate(model, parameters, {**point, rv.name: v}) for v in (point[rv.name], value)
    )
    return list(zip(before, after, strict=True))


def _moves_data(model: Any, rv: Any, point: Mapping[str, Array]) -> bool:
    """Whether the variable is simply added to the likelihood's location."""
    step = 1 + float(np.abs(point[rv.name]).max())
    pairs = _responses(model, rv, point, point[rv.name] + step)
    return bool(pairs) and all(np.allclose(after - before, step) for before, after in pairs)


def _scales_noise(model: Any, rv: Any, point: Mapping[str, Array]) -> bool:
    """Whether the variable is the noise's precision or variance; 1/v is the same prior on both."""
    return any(
        np.allclose(after, ratio * before, atol=0) and before.min() > 0
        for before, after in _responses(model, rv, point, 4 * point[rv.name])
        for ratio in (0.5, 2)
    )
