"""The log density of a PyMC model on its unconstrained space, for many points at once."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
from pymc.logprob.transforms import CircularTransform
from pytensor.graph import graph_inputs
from pytensor.tensor.random.type import RandomType

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.compiled import Density, compile_density
from twinbayes.validation.evidence.graphs import shapes_of, structure

_compiled: WeakKeyDictionary[Any, tuple[object, "ModelDensity"]] = WeakKeyDictionary()


def model_density(model: Any) -> "ModelDensity":
    """The model's density at its present data. Each model is compiled only once."""
    require_continuous(model)
    shapes = shapes_of(model, unconstrained=True)
    key = structure(model), shapes
    if model not in _compiled or _compiled[model][0] != key:
        _compiled[model] = key, _compile(model, shapes)
    density = _compiled[model][1]
    return replace(density, compiled=density.compiled.with_data())


def require_continuous(model: Any) -> None:
    if not isinstance(model, pm.Model):
        raise InputError(
            f"expected a PyMC model, not {type(model).__name__}; build(problem) gives a problem's"
        )
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise InputError(
            f"bridge sampling needs continuous variables, but {', '.join(map(repr, discrete))} "
            "is discrete; sum it out of the model, as pm.Mixture does"
        )


@dataclass(frozen=True, eq=False)
class ModelDensity:
    """log prior + log likelihood + log Jacobian, at points[N, dim].

    A point is the model's free variables in order, each transformed and flattened.
    """

    compiled: Density
    #: One label for each dimension, such as "theta[2]".
    names: list[str]
    #: The dimensions that are angles. Their density repeats for ever; one turn of it is kept.
    angles: list[int]

    def logp_and_gradient(self, points: Array) -> tuple[Array, Array]:
        logp, gradient = self.compiled.logp_and_gradient(points)
        logp[(np.abs(points[:, self.angles]) > np.pi).any(axis=1)] = -np.inf
        return logp, gradient

    def logp(self, points: Array) -> Array:
        return self.logp_and_gradient(points)[0]


def _compile(model: Any, shapes: tuple[tuple[int, ...], ...]) -> ModelDensity:
    if any(isinstance(each.type, RandomType) for each in graph_inputs([model.logp()])):
        raise InputError(
            "the model's log density is itself random (a minibatch, a simulator or an unnamed "
            "random variable), so it has no evidence to estimate"
        )
    cells = [
        (rv, index)
        for rv, shape in zip(model.free_RVs, shapes, strict=True)
        for index in np.ndindex(shape)
    ]
    circular = [isinstance(model.rvs_to_transforms[rv], CircularTransform) for rv, _ in cells]
    # Proposals land out of bounds, so keep the checks whatever the caller's model says.
    with pm.Model(model=None, check_bounds=True):
        compiled = compile_density(model, shapes, need_gradient=False)
    names = [f"{rv.name}{list(index) or ''}" for rv, index in cells]
    return ModelDensity(compiled, names, np.flatnonzero(circular).tolist())
