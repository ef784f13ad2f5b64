"""The log density of a PyMC model on its unconstrained space, for many points at once."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import DiracDeltaRV, SymbolicRandomVariable
from pymc.distributions.mixture import _HurdleRV
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import CircularTransform
from pytensor.graph import graph_inputs
from pytensor.scalar import Clip
from pytensor.tensor.random.type import RandomType

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.compiled import Density, compile_density
from twinbayes.validation.evidence.graphs import shapes_of, structure
from twinbayes.validation.evidence.improper import core_op

_compiled: WeakKeyDictionary[Any, tuple[object, "ModelDensity"]] = WeakKeyDictionary()


def model_density(model: Any) -> "ModelDensity":
    """The model's density at its present data. Each model is compiled only once."""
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
    if not model.basic_RVs:
        raise InputError("the model has no variables")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise InputError(
            f"bridge sampling needs continuous variables, but {', '.join(map(repr, discrete))} "
            "is discrete; sum it out of the model, as pm.Mixture does"
        )
    if lumped := [rv.name for rv in model.free_RVs if _has_point_mass(model, rv)]:
        raise InputError(
            f"bridge sampling needs continuous variables, but {', '.join(map(repr, lumped))} has a "
            "point mass, as a censored or hurdle variable does. Sample the continuous variable "
            "behind it and clip that, or use pm.Truncated"
        )


def _has_point_mass(model: Any, rv: Any) -> bool:
    """Whether the variable's distribution, or a part of it, puts mass on single values."""
    if rv.owner is None:
        return False
    op = core_op(rv.owner.op)
    if isinstance(op, CensoredRV | _HurdleRV | DiracDeltaRV):
        return True
    parts = []
    if isinstance(op, CustomSymbolicDistRV):
        parts = [each for each in op.inner_outputs if not isinstance(each.type, RandomType)]
    elif isinstance(op, SymbolicRandomVariable):
        parts = [each for each in rv.owner.inputs if each not in model.basic_RVs]
        parts = [each for each in parts if each.owner and isinstance(each.owner.op, MeasurableOp)]
    clipped = isinstance(getattr(op, "scalar_op", None), Clip)
    return clipped or any(_has_point_mass(model, each) for each in parts)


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
