"""Shapes and values from a PyMC model's graph, worked out without compiling to machine code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace

from twinbayes.common.arrays import Array
from twinbayes.models.sampling.graphs import NUMPY


def structure(model: Any) -> tuple[object, ...]:
    """Equal for one model at two times, unless a variable or a transform was added or changed."""
    return *model.basic_RVs, *model.potentials, *model.rvs_to_transforms.values()


def shapes_of(model: Any, unconstrained: bool = False) -> tuple[tuple[int, ...], ...]:
    """The free variables' shapes at the model's present data, before or after their transforms."""
    variables = [transformed(model, rv) if unconstrained else rv for rv in model.free_RVs]
    if all(None not in each.type.shape for each in variables):
        return tuple(each.type.shape for each in variables)
    found = interpret([], [as_tensor(each).shape for each in variables])()
    return tuple(tuple(map(int, shape)) for shape in found)


def transformed(model: Any, rv: Any) -> Any:
    """A free variable in the unconstrained space. A bound may depend on other variables."""
    transform = model.rvs_to_transforms[rv]
    return as_tensor(rv if transform is None else transform.forward(rv, *rv.owner.inputs))


def as_tensor(variable: Any) -> Any:
    """A plain tensor, also from the labelled tensors of `pymc.dims`."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def like(variable: Any, value: Any) -> Any:
    """A tensor or an array, in the type of `variable`."""
    tensor = pt.as_tensor(value).astype(variable.dtype)
    if hasattr(variable.type, "dims"):
        from pytensor.xtensor import as_xtensor

        tensor = as_xtensor(tensor, dims=variable.type.dims)
    return variable.type.filter_variable(tensor)


def parents(model: Any, expression: Any) -> set[Any]:
    """The model's random variables that an expression is a direct function of."""
    return set(model.basic_RVs) & set(ancestors([expression], blockers=model.basic_RVs))


def evaluate(model: Any, expressions: Sequence[Any], point: Mapping[str, Any]) -> list[Array]:
    """Expressions, with the free variables at `point` and the observed ones at their data."""
    known = {rv: like(rv, np.asarray(point[rv.name])) for rv in model.free_RVs if rv.name in point}
    known |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    outputs = graph_replace([as_tensor(each) for each in expressions], known, strict=False)
    with np.errstate(all="ignore"):
        return [np.asarray(each) for each in interpret([], outputs)()]


def interpret(inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
    """A function that runs in NumPy, and so is ready at once."""
    return pm.compile(inputs, outputs, mode=NUMPY, on_unused_input="ignore")
