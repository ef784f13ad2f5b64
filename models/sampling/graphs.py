"""Small tools for PyMC models and their graphs."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph.basic import Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.sharedvar import TensorSharedVariable

from twinbayes.common.arrays import Array

#: For graphs that run a few times, NumPy is done before a compiler could be.
NUMPY = pytensor.compile.Mode(linker="py", optimizer="fast_compile")

#: Values for a graph's shared variables, each under the variable itself or under its name.
type Data = Mapping[Any, Any]
type Shape = tuple[int, ...]


@contextmanager
def new_model(**options: Any) -> Iterator[pm.Model]:
    """A model in double precision, which is no part of any model whose `with` block is open."""
    single = pytensor.config.floatX != "float64"
    precision = pytensor.config.change_flags(floatX="float64") if single else nullcontext()
    with precision, pm.Model(model=None, **options) as model:
        yield model


def value_of(variable: Any, data: Data) -> np.ndarray:
    """A shared variable's value in `data`, or else the one that it holds."""
    value = data.get(variable, data.get(variable.name, variable.get_value(borrow=True)))
    return np.array(value, variable.dtype, order="C")


def shared_inputs(outputs: Sequence[Any]) -> list[Any]:
    """The data that a graph reads, in an order that depends only on the graph."""
    return [var for var in ancestors(outputs) if isinstance(var, TensorSharedVariable)]


def split(flat: Any, shapes: Sequence[Sequence[Any]]) -> list[Any]:
    """A symbolic vector as arrays of these shapes, which may be symbolic too."""
    parts, start = [], 0
    for shape in shapes:
        stop = start + math.prod(shape)
        part = flat[start:stop] if len(shape) else flat[start]
        parts.append(part.reshape(shape) if len(shape) > 1 else part)
        start = stop
    return parts


class NumpyFunction:
    """A graph as a function that NumPy runs, at any values of its shared variables."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._shared = shared_inputs(outputs)

    @cached_property
    def _function(self) -> Any:
        data = {var: var.type() for var in self._shared}
        options = {"givens": data, "mode": NUMPY, "on_unused_input": "ignore"}
        return pytensor.function([*self._inputs, *data.values()], self._outputs, **options)

    def __call__(self, arguments: Sequence[Array], data: Data) -> list[Array]:
        with np.errstate(all="ignore"):
            return list(self._function(*arguments, *(value_of(var, data) for var in self._shared)))


def structure(model: pm.Model) -> tuple[Hashable, list[Any]]:
    """A key that is equal for models with the same graph, and the graph's shared variables.

    Names, and the values and lengths of the data, are no part of the key. Two models with one key
    list their shared variables in the same order.
    """
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    roles = model.free_RVs, model.observed_RVs, observed, model.potentials, model.deterministics
    variables = list(ancestors([var for role in roles for var in role]))
    place = {var: index for index, var in enumerate(variables)}

    def describe(var: Any) -> Hashable:
        if var.owner is None:
            return var.type, isinstance(var, Constant) and var.signature()
        op = var.owner.op
        # PyMC makes some of these afresh for each model, and those never compare equal.
        kind = str(op) if isinstance(op, RandomVariable | HasInnerGraph) else op
        return kind, var.index, *(place[each] for each in var.owner.inputs)

    key = (
        *(tuple(place[var] for var in role) for role in roles),
        tuple(type(model.rvs_to_transforms[rv]).__name__ for rv in model.free_RVs),
        tuple(map(describe, variables)),
    )
    return key, [var for var in variables if isinstance(var, TensorSharedVariable)]


def digest(outputs: Sequence[Any]) -> str:
    """A hash of a graph and of the libraries that compile it, which is the same in any process."""
    variables = list(ancestors(outputs))
    place = {var: index for index, var in enumerate(variables)}
    lines: list[object] = [pm.__version__, pytensor.__version__, pytensor.config.numba__fastmath]
    for var in variables:
        if node := var.owner:
            settings = [str(getattr(node.op, name)) for name in getattr(node.op, "__props__", ())]
            lines.append((str(node.op), settings, var.index, [place[x] for x in node.inputs]))
        lines.append((str(var.type), isinstance(var, Constant) and np.asarray(var.data).tolist()))
    return sha256(repr(lines).encode()).hexdigest()
