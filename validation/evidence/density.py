"""The log density of a PyMC model on its unconstrained space, for many points at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import DiracDeltaRV, SymbolicRandomVariable
from pymc.distributions.mixture import _HurdleRV
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import CircularTransform
from pytensor.scalar import Clip
from pytensor.tensor.random.type import RandomType

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling import target
from twinbayes.models.sampling.compiled import Density
from twinbayes.validation.evidence.graphs import shapes_of
from twinbayes.validation.evidence.improper import core_op


def model_density(model: Any) -> "ModelDensity":
    """The model's density at its present data. Each model is compiled only once."""
    shapes = shapes_of(model, unconstrained=True)
    cells = [
        (rv, index)
        for rv, shape in zip(model.free_RVs, shapes, strict=True)
        for index in np.ndindex(shape)
    ]
    circular = [isinstance(model.rvs_to_transforms[rv], CircularTransform) for rv, _ in cells]
    return ModelDensity(
        target.model_density(model, shapes),
        [f"{rv.name}{list(index) or ''}" for rv, index in cells],
        np.flatnonzero(circular).tolist(),
    )


def require_density(model: Any) -> None:
    """Refuse a model whose free variables have no joint density."""
    target.require_continuous(model)
    if not model.basic_RVs:
        raise InputError("the model has no variables")
    if lumped := [rv.name for rv in model.free_RVs if _has_point_mass(model, rv)]:
        raise InputError(
            f"the model's free variables must be continuous, but {lumped[0]!r} has a point mass, "
            "as a censored or hurdle variable does. Sample the continuous variable behind it and "
            "clip that, or use pm.Truncated"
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
