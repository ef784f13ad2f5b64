"""The mass of a model's prior, where that is not known to be 1.

A transform can cut away part of a prior: `ordered` keeps only the rising values, and `log` on a
normal only the positive ones. PyMC does not renormalise, which leaves the posterior right and the
evidence wrong. So the prior alone is integrated, just as the posterior is, and divided out:

    p(data) = ∫ prior × likelihood / ∫ prior.
"""

import math
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
from pymc.distributions.multivariate import CARRV, _LKJCholeskyCovRV
from pymc.distributions.transforms import ChainedTransform, Ordered, SumTo1, _default_transform
from pytensor.graph import ancestors

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.graphs import as_tensor, evaluate, like, structure
from twinbayes.validation.evidence.improper import core_op, is_custom, is_improper
from twinbayes.validation.evidence.own_draws import sample_and_integrate
from twinbayes.validation.evidence.positions import unconstrain
from twinbayes.validation.evidence.result import Evidence

_priors: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()


def prior_mass(model: Any, point: Mapping[str, Array], rng: np.random.Generator) -> Evidence:
    """The log of the prior's mass, with its error. `point` is any one posterior draw."""
    masses = {rv: _known_log_mass(model, rv, point) for rv in model.free_RVs}
    unknown = [rv for rv, mass in masses.items() if mass is None]
    names = ", ".join(repr(rv.name) for rv, mass in masses.items() if mass != 0)
    # Variables further down integrate out, whatever the values of these.
    above = set(ancestors(unknown)) & set(model.basic_RVs)
    found = Evidence(0.0)
    if any(rv in model.observed_RVs or is_improper(model, rv) for rv in above):
        found = Evidence(0.0, causes=("It depends on an improper prior or on observed data.",))
    elif unknown:
        prior = _prior_of(model, [rv for rv in model.free_RVs if rv in above])
        start = unconstrain(prior, {name: value[None, None] for name, value in point.items()})
        found, _ = sample_and_integrate(prior, rng, start[0, 0])
    log_mass = found.log_value + sum(mass or 0 for rv, mass in masses.items() if rv not in above)
    causes = [
        f"The prior of {names} may not integrate to one, and its mass could not be found. {cause}"
        for cause in found.causes[:1]
    ]
    causes += [
        f"PyMC's CAR density, the likelihood of {rv.name!r}, lacks its constant."
        for rv in model.observed_RVs
        if isinstance(rv.owner.op, CARRV)
    ]
    note = (
        f"The prior of {names} has a mass of {np.exp(log_mass):.4g}, not 1. It was normalised, "
        f"which adds {-log_mass:.4f} to the log evidence."
    )
    notes = (note,) if abs(log_mass) > 4 * found.error else ()
    return Evidence(log_mass, found.error, tuple(causes), notes=notes)


def _prior_of(model: Any, variables: list[Any]) -> Any:
    """A model of these variables alone. It is kept, so that it is compiled only once."""
    key = structure(model), variables
    if model not in _priors or _priors[model][0] != key:
        prior = pm.Model(model=None, coords=model.coords)
        for rv in variables:
            prior.register_rv(rv, rv.name, default_transform=model.rvs_to_transforms[rv])
        _priors[model] = key, prior
    return _priors[model][1]


def _known_log_mass(model: Any, rv: Any, point: Mapping[str, Array]) -> float | None:
    """Zero under a distribution's own transform, and −log K! for K alike values that are ordered.

    Improper priors, and densities that the user wrote, are taken as they stand.
    """
    if is_improper(model, rv):
        return 0.0
    steps = _steps(model.rvs_to_transforms[rv])
    ordered = bool(steps) and isinstance(steps[-1], Ordered) and not steps[-1].positive
    if not (is_custom(rv) or _is_normalised(rv, steps[: len(steps) - ordered], ordered)):
        return None
    if not ordered:
        return 0.0
    value = point[rv.name]
    # The variable itself stays symbolic: only its parents take their values from the point.
    given = {name: each for name, each in point.items() if name != rv.name}
    swapped = np.concatenate([value[..., 1::-1], value[..., 2:]], axis=-1)
    logps = [
        as_tensor(pm.logp(rv, like(rv, each), warn_rvs=False)).sum()
        for each in (value, np.roll(value, 1, axis=-1), swapped)
    ]
    first, *others = evaluate(model, logps, given)
    if not np.allclose(others, first, rtol=1e-11, atol=0):
        return None
    return -math.prod(value.shape[:-1]) * math.lgamma(value.shape[-1] + 1)


def _steps(transform: Any) -> list[Any]:
    if isinstance(transform, ChainedTransform):
        return [step for part in transform.transform_list for step in _steps(part)]
    return [] if transform is None else [transform]


def _is_normalised(rv: Any, steps: list[Any], ordered: bool) -> bool:
    """Whether PyMC's density has its constant, and these steps reach all of its support."""
    op = core_op(rv.owner.op)
    if isinstance(op, CARRV):
        return False
    if isinstance(op, _LKJCholeskyCovRV):
        sds = rv.owner.inputs[-1]
        if getattr(_default_transform(sds.owner.op, sds), "name", None) != "log":
            return False
    if not steps:
        return True
    step, default = steps[0], _default_transform(op, rv)
    if len(steps) > 1 or (ordered and getattr(step, "ndim_supp", False)):
        return False
    if type(step).__module__.startswith("pymc.dims"):
        own = getattr(default, "name", None)
        return step.name in ("simplex", "zerosum") or step.name == own != "interval"
    if isinstance(step, SumTo1):
        return getattr(default, "name", None) == "simplex"
    # Two intervals are the same if one function gives their bounds.
    bounds = [getattr(getattr(each, "args_fn", None), "__code__", None) for each in (step, default)]
    return type(step) is type(default) and bounds[0] is bounds[1]
