"""One of our own models in other coordinates, compiled once for its structure.

The density is always the model's own `logp`, plus the log Jacobian of the change. So poor
coordinates can slow the sampler, but cannot change what it draws from.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.sharedvar import TensorSharedVariable

from twinbayes.models.sampling.compiled import compile_in_coordinates
from twinbayes.models.sampling.graphs import NumpyFunction, new_model, split, structure
from twinbayes.models.sampling.target import Target, constraining

#: A tensor for each free variable, by name.
type Parts = dict[str, Any]


def unchanged(model: pm.Model, parts: Parts, data: Any) -> tuple[Parts, Any]:
    """PyMC's own coordinates."""
    return {}, 0.0


@dataclass(frozen=True)
class Coordinates:
    """An invertible map from the sampler's position to a model's value variables.

    Attributes:
        graph: Takes the model, a position cut into parts of the value variables' shapes, and
            `data` as tensors. Returns the value variables that differ from their parts, and the
            log Jacobian. It may depend on the structure of the model and of `data`, and on `key`.
        data: The numbers in the map.
        key: Anything else that shapes the graph.
    """

    graph: Callable[[pm.Model, Parts, Any], tuple[Parts, Any]] = unchanged
    data: Mapping[str, Any] = field(default_factory=dict)
    key: Hashable = None


class _Compiled:
    """What all the models with one structure share. `shared` are the first one's data."""

    def __init__(self, model: pm.Model, shared: list[Any], coordinates: Coordinates) -> None:
        self.shared, variables = shared, model.free_RVs
        self.numbers = {
            name: pytensor.shared(np.asarray(value)) for name, value in coordinates.data.items()
        }
        start = make_initial_point_expression(
            free_rvs=variables,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies={},
            return_transformed=True,
        )
        # That graph holds copies of the shared variables, which have the originals' storage.
        original = {id(var.container): var for var in shared}
        copies = [var for var in graph_inputs(start) if isinstance(var, TensorSharedVariable)]
        swaps = {copy: original[id(copy.container)] for copy in copies}
        self.shapes = NumpyFunction([], graph_replace([value.shape for value in start], swaps))
        self.lengths = [[pytensor.shared(np.int64(0)) for _ in range(v.ndim)] for v in start]
        point = pt.dvector("point")
        parts = dict(zip((rv.name for rv in variables), split(point, self.lengths), strict=True))
        changed, log_jacobian = coordinates.graph(model, parts, SimpleNamespace(**self.numbers))
        values = list((parts | changed).values())
        self.density = compile_in_coordinates(model, point, values, log_jacobian)
        self.constrain = constraining(model, [*variables, *model.deterministics])


_COMPILED: dict[Hashable, _Compiled] = {}


@dataclass(frozen=True, eq=False)
class Reparameterised(Target):
    """A target whose data, and the numbers in whose coordinates, can be changed.

    Attributes:
        slots: The compiled graph's variable for each of the model's `pm.Data`.
        numbers: The compiled graph's variable for each number in the coordinates.
    """

    slots: Mapping[Any, Any] = field(default_factory=dict)
    numbers: Mapping[str, Any] = field(default_factory=dict)

    def with_numbers(self, **values: Any) -> Self:
        return self.with_data({self.numbers[name]: value for name, value in values.items()})

    def with_model_data(self, values: Mapping[str, Any]) -> Self:
        """The same coordinates, with other values for the `pm.Data` of these names."""
        return self.with_data({self.slots[self.model[name]]: x for name, x in values.items()})

    def place(self, name: str) -> int:
        """Where a free variable's part of a position starts."""
        before = self.shapes[: self.names.index(name)]
        return sum(map(math.prod, before))


def reparameterised(model: pm.Model, coordinates: Coordinates | None = None) -> Reparameterised:
    """The model in these coordinates; by default, in PyMC's own."""
    coordinates = coordinates or Coordinates()
    graph, shared = structure(model)
    numbers = {name: np.asarray(value) for name, value in coordinates.data.items()}
    kinds = ((name, x.ndim, x.dtype) for name, x in numbers.items())
    key = graph, coordinates.graph, coordinates.key, *kinds
    if key not in _COMPILED:
        # Every parameter of these models is valid by construction.
        with new_model(check_bounds=False):
            _COMPILED[key] = _Compiled(model, shared, coordinates)
    compiled = _COMPILED[key]

    slots = dict(zip(shared, compiled.shared, strict=True))
    data = {slot: var.get_value(borrow=True) for var, slot in slots.items()}
    shapes = [tuple(map(int, shape)) for shape in compiled.shapes([], data)]
    data |= {compiled.numbers[name]: value for name, value in numbers.items()}
    for lengths, shape in zip(compiled.lengths, shapes, strict=True):
        data |= dict(zip(lengths, shape, strict=True))
    dim = sum(map(math.prod, shapes))
    return Reparameterised(
        model=model,
        density=compiled.density.with_data(data, dim),
        shapes=shapes,
        origin=np.zeros(dim),
        constrain=compiled.constrain,
        names=[var.name for var in (*model.free_RVs, *model.deterministics)],
        data=data,
        slots=slots,
        numbers=compiled.numbers,
    )
