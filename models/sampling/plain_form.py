"""Any continuous PyMC model, sampled as it is written."""

import math
from collections.abc import Collection, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.compiled import Density, compile_density

#: For graphs that run a few times, NumPy is done before a compiler could be.
NUMPY = pytensor.compile.Mode(linker="py", optimizer="fast_compile")


class PlainForm:
    """`names` are the Deterministics to report beside the free variables (by default, all)."""

    def __init__(self, model: pm.Model, names: Collection[str] | None = None) -> None:
        if not isinstance(model, pm.Model):
            raise InputError(f"model must be a pm.Model, not {type(model).__name__}")
        if discrete := [model.values_to_rvs[var].name for var in model.discrete_value_vars]:
            raise InputError(f"NUTS cannot sample the discrete variable {discrete[0]!r}")
        self.model = model
        chosen = [var for var in model.deterministics if names is None or var.name in names]
        self._outputs = [*model.free_RVs, *chosen]
        with pytensor.config.change_flags(mode=NUMPY):
            point = make_initial_point_fn(model=model, return_transformed=True)(0)
        self._origin = [np.asarray(point[var.name], float) for var in model.value_vars]
        self.shapes = [value.shape for value in self._origin]
        self._data: Mapping[str, Any] = {}

    @cached_property
    def density(self) -> Density:
        return compile_density(self.model, self.shapes)

    def with_data(self, data: Mapping[str, Any], model: pm.Model | None = None) -> Self:
        """The same compiled code, at other values of the shared variables: those of `model`."""
        density, _ = self.density.with_data(data), self._constrain
        form = copy(self)
        form.density, form._data, form.model = density, data, model or self.model
        return form

    def start(self, seed: int) -> Array:
        origin: Array = np.concatenate([value.ravel() for value in self._origin])
        return origin + np.random.default_rng(seed).uniform(-1, 1, len(origin))

    @cached_property
    def _constrain(self) -> tuple[Any, list[Any]]:
        """A function from value variables, a draw to a row, and data, to the variables."""
        outputs = self.model.replace_rvs_by_values(self._outputs)
        rows = {var: pt.tensor(shape=(None, *var.type.shape)) for var in self.model.value_vars}
        outputs = vectorize_graph(
            outputs, {var: row.astype(var.dtype) for var, row in rows.items()}
        )
        shared = [
            var
            for var in ancestors(outputs)
            if isinstance(var, pt.sharedvar.TensorSharedVariable) and var.name
        ]
        data = {var: var.type() for var in shared}
        inputs = [*rows.values(), *data.values()]
        options = {"givens": data, "mode": NUMPY, "on_unused_input": "ignore"}
        return pytensor.function(inputs, outputs, **options), shared

    def values(self, positions: Array) -> dict[str, Array]:
        function, shared = self._constrain
        count, edges = len(positions), np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = zip(np.split(positions, edges, axis=1), self.shapes, strict=False)
        data = [np.asarray(self._data.get(var.name, var.get_value()), var.dtype) for var in shared]
        with np.errstate(all="ignore"):
            results = function(*(part.reshape(count, *shape) for part, shape in parts), *data)
        return {
            var.name: result if result.ndim > var.ndim else np.repeat(result[None], count, axis=0)
            for var, result in zip(self._outputs, results, strict=True)
        }

    def labels(self) -> dict[str, list[Any]]:
        """The labels along each axis of each variable that has dims."""
        named = self.model.named_vars_to_dims.items()
        return {name: [self.model.coords.get(dim) or () for dim in dims] for name, dims in named}

    def observed(self) -> dict[str, Any]:
        found = pm.backends.arviz.find_observations(self.model)
        return {
            name: ([f"{name}_dim_{axis}" for axis in range(value.ndim)], value)
            for name, value in found.items()
        }

    def audit(self, positions: Array) -> None:
        return None


def data_of(model: pm.Model) -> dict[str, Array]:
    """The values of a model's `pm.Data`."""
    return {var.name: var.get_value() for var in model.data_vars}
