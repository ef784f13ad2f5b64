"""A PyMC model as NUTS sees it: checked, compiled, and able to turn positions into variables."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import out2in
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.rewriting.basic import local_view_op

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.compiled import Density, compile_density
from twinbayes.models.sampling.graphs import NUMPY, Data, NumpyFunction, Shape

_DENSITIES: WeakKeyDictionary[Any, tuple[object, Density]] = WeakKeyDictionary()


class RowCheck(NamedTuple):
    """At some points: the log likelihood of a table's summary less that of its rows.

    `rounding` is how far rounding error alone could take each gap.
    """

    gaps: Array
    rounding: Array


@dataclass(frozen=True, eq=False)
class Target:
    """A model's normalised density over unconstrained positions, and the variables they stand for.

    Attributes:
        shapes: Those of the model's value variables.
        origin: The position about which chains start.
        constrain: From the value variables, a draw to a row, to the variables called `names`.
        data: Values that stand in for those of the graph's shared variables.
        check_rows: Where the model was given a summary of its rows, a check at given positions.
        least_accept: The lowest `target_accept` that is worth trying.
        caveat: A sentence that says why the draws cannot be the posterior's, if they cannot.
    """

    model: pm.Model
    density: Density
    shapes: Sequence[Shape]
    origin: Array
    constrain: NumpyFunction
    names: Sequence[str]
    data: Data
    check_rows: Callable[[Array], RowCheck | None] | None = None
    least_accept: float = 0.0
    caveat: str | None = None

    def with_data(self, data: Data) -> Self:
        """The same compiled code, at other values of some shared variables."""
        data = {**self.data, **data}
        return replace(self, density=self.density.with_data(data), data=data)

    def start(self, seed: int) -> Array:
        """A random position from which a chain sets out."""
        return self.origin + np.random.default_rng(seed).uniform(-1, 1, len(self.origin))

    def values(self, positions: Array) -> dict[str, Array]:
        """The model's variables at each row of `positions`, as its own graph computes them."""
        count, edges = len(positions), np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = np.split(self.density.unconstrained(positions), edges, axis=1)
        rows = [
            part.reshape(count, *shape) for part, shape in zip(parts, self.shapes, strict=False)
        ]
        found = zip(self.names, self.constrain(rows, self.data), strict=True)
        return {
            name: value if value.ndim > self.model[name].ndim else np.repeat([value], count, axis=0)
            for name, value in found
        }

    def labels(self) -> dict[str, list[Any]]:
        """The labels along each axis of each variable that has dims."""
        named = self.model.named_vars_to_dims.items()
        return {name: [self.model.coords.get(dim) or () for dim in dims] for name, dims in named}


def model_target(model: Any, names: Collection[str] | None = None) -> Target:
    """Any continuous PyMC model at its present data, to be sampled as it is written.

    Args:
        model: A `pm.Model`.
        names: The Deterministics to report beside the free variables. By default, all.
    """
    require_continuous(model)
    with pytensor.config.change_flags(mode=NUMPY):
        point = make_initial_point_fn(model=model, return_transformed=True)(0)
    start = [np.asarray(point[var.name], float) for var in model.value_vars]
    shapes = tuple(value.shape for value in start)
    chosen = [var for var in model.deterministics if names is None or var.name in names]
    reported = [*model.free_RVs, *chosen]
    return Target(
        model=model,
        density=model_density(model, shapes),
        shapes=shapes,
        origin=np.concatenate([[], *(value.ravel() for value in start)]),
        constrain=constraining(model, reported),
        names=[var.name for var in reported],
        data={},
    )


def require_continuous(model: Any) -> None:
    """Refuse what is not a PyMC model, or has a discrete free variable."""
    if not isinstance(model, pm.Model):
        raise InputError(
            f"expected a PyMC model, not {type(model).__name__}; build(problem) gives a problem's"
        )
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise InputError(
            f"the model's free variables must be continuous, but {discrete[0]!r} is discrete; "
            "sum it out of the model, as pm.Mixture does"
        )


def model_density(model: pm.Model, shapes: tuple[Shape, ...]) -> Density:
    """The model's density at its present data. It is compiled again only if the model changes.

    Args:
        model: A continuous model.
        shapes: Those of its value variables.
    """
    parts = model.rvs_to_values.values(), model.potentials, model.rvs_to_transforms.values()
    key = shapes, *map(tuple, parts)
    if model not in _DENSITIES or _DENSITIES[model][0] != key:
        if any(isinstance(var.type, RandomType) for var in graph_inputs([model.logp()])):
            raise InputError(
                "the model's log density is itself random: it has a minibatch, a simulator or an "
                "unnamed random variable"
            )
        # A bridge's proposals land out of bounds, so keep the checks whatever the model says.
        with pm.Model(model=None, check_bounds=True):
            _DENSITIES[model] = key, compile_density(model, shapes)
    return _DENSITIES[model][1].with_data()


def constraining(model: pm.Model, variables: Sequence[Any]) -> NumpyFunction:
    """A function from the model's value variables, a draw to a row, to these variables."""
    plain = {var: pt.tensor(dtype=var.dtype, shape=var.type.shape) for var in model.value_vars}
    outputs = model.replace_rvs_by_values(variables)
    # The labelled tensors of `pymc.dims` cannot be vectorised until they are made plain.
    typed = {var: var.type.filter_variable(each) for var, each in plain.items()}
    outputs = [pt.as_tensor(each, allow_xtensor_conversion=True) for each in outputs]
    outputs = graph_replace(outputs, typed, strict=False)
    # A Deterministic is a view of its expression, which NumPy would take one draw at a time.
    outputs = rewrite_graph(outputs, [], out2in(local_view_op), clone=True)
    outputs = rewrite_graph(outputs, ["lower_xtensor"])
    rows = {
        var: pt.tensor(dtype="float64", shape=(None, *var.type.shape)) for var in plain.values()
    }
    batched = {var: row.astype(var.dtype) for var, row in rows.items()}
    return NumpyFunction(list(rows.values()), vectorize_graph(outputs, batched))
