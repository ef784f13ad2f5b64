"""Priors that PyMC leaves unnormalised, because a transform cuts away part of their support.

`ordered` on K exchangeable values keeps 1/K! of the mass, and a log transform on a standard normal
keeps half. Where the share is known, it is divided out; elsewhere the evidence is unreliable.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.multivariate import CARRV
from pymc.distributions.transforms import (
    ChainedTransform,
    IntervalTransform,
    Ordered,
    SumTo1,
    _default_transform,
)

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.graphs import as_tensor, evaluate, like, parents
from twinbayes.validation.evidence.improper import is_custom, is_improper


@dataclass
class Normalisers:
    #: To add to the log evidence.
    correction: float = 0.0
    causes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Unknown(Exception):
    """The share of the prior's mass that is kept cannot be worked out."""


def normalisers(model: Any, point: Mapping[str, Array]) -> Normalisers:
    """What the model's transforms do to its prior. `point` is any one posterior draw."""
    found = Normalisers()
    for rv in model.basic_RVs:
        if isinstance(rv.owner.op, CARRV):
            found.causes.append(f"PyMC's CAR density, used for {rv.name!r}, lacks its constant.")
    for rv in model.free_RVs:
        transform = model.rvs_to_transforms[rv]
        if transform is None or is_improper(model, rv):
            continue
        try:
            log_mass = _log_mass(model, rv, _steps(transform), point)
        except _Unknown as why:
            found.causes.append(
                f"The transform of {rv.name!r} leaves its prior unnormalised, and the missing "
                f"constant is unknown because {why}. Write the constraint into the prior."
            )
            continue
        if log_mass < -1e-12:
            found.correction -= log_mass
            found.notes.append(
                f"The transform of {rv.name!r} keeps {math.exp(log_mass):.4g} of its prior's mass; "
                f"the prior was normalised, which adds {-log_mass:.4f} to the log evidence."
            )
    return found


def _steps(transform: Any) -> list[Any]:
    if isinstance(transform, ChainedTransform):
        return [step for part in transform.transform_list for step in _steps(part)]
    return [transform]


def _log_mass(model: Any, rv: Any, steps: list[Any], point: Mapping[str, Array]) -> float:
    default = _default_transform(rv.owner.op, rv)
    if len(steps) == 1 and _fits(steps[0], default):
        return 0.0
    ordered = [step for step in steps if isinstance(step, Ordered)]
    if len(ordered) > 1 or any(getattr(step, "ndim_supp", 0) for step in set(steps) - {*ordered}):
        raise _Unknown("the transform is not the one that goes with this distribution")
    # The variable itself stays symbolic: only its parents take their values from the point.
    given = {name: value for name, value in point.items() if name != rv.name}
    value = point[rv.name]
    log_mass = 0.0 if is_custom(rv) else _log_mass_within(model, rv, steps, value, given)
    if ordered:
        shuffled = [
            value,
            np.roll(value, 1, -1),
            np.concatenate([value[..., 1::-1], value[..., 2:]], -1),
        ]
        logps = evaluate(model, [_logp(rv, each).sum() for each in shuffled], given)
        if not np.allclose(logps, logps[0], rtol=1e-11, atol=0):
            raise _Unknown("the ordered values do not all have the same prior")
        log_mass -= math.prod(value.shape[:-1]) * math.lgamma(value.shape[-1] + 1)
    return log_mass


def _fits(step: Any, default: Any) -> bool:
    """Whether a transform is known to reach exactly the distribution's support."""
    if type(step).__module__.startswith("pymc.dims"):
        return step.name in ("simplex", "zerosum")
    if isinstance(step, SumTo1):
        return getattr(default, "name", None) == "simplex"
    return type(step) is type(default) and not isinstance(step, IntervalTransform)


def _log_mass_within(
    model: Any, rv: Any, steps: list[Any], value: Array, given: Mapping[str, Array]
) -> float:
    """The log of the prior's mass between the least and the greatest value the transform gives."""
    ends = []
    for end in (-np.inf, np.inf):
        limit = like(rv, np.full(value.shape, end))
        for step in reversed(steps):
            if not isinstance(step, Ordered):
                limit = step.backward(limit, *rv.owner.inputs)
            elif step.positive:
                limit = pm.math.exp(limit)
        ends.append(limit)
    low, high = np.sort(evaluate(model, ends, given), axis=0)
    # Is there any density just beyond an end, or further out?
    probes = [
        (np.isfinite(end), np.where(np.isfinite(end), end + reach * (end - value), value))
        for end in (low, high)
        for reach in (1e-3, 1.0)
        if np.isfinite(end).any()
    ]
    logps = evaluate(model, [_logp(rv, probe) for _, probe in probes], given) if probes else []
    if not any(
        (np.isfinite(logp) & (moved if logp.shape == moved.shape else True)).any()
        for logp, (moved, _) in zip(logps, probes, strict=True)
    ):
        return 0.0
    if any(parents(model, each) for each in (*rv.owner.inputs, *ends)):
        raise _Unknown("the part that is cut away depends on other variables")
    try:
        cdfs = [
            pm.logcdf(rv, like(rv, np.where(np.isfinite(end), end, value))) for end in (low, high)
        ]
    except NotImplementedError:
        raise _Unknown("the distribution has no cumulative distribution function") from None
    below, above = evaluate(model, cdfs, given)
    below, above = np.where(np.isfinite(low), below, -np.inf), np.where(np.isfinite(high), above, 0)
    with np.errstate(all="ignore"):
        log_mass = float(np.sum(above + np.log(-np.expm1(below - above))))
    if not math.isfinite(log_mass):
        raise _Unknown("too little of the prior is kept to measure")
    return log_mass


def _logp(rv: Any, value: Array) -> Any:
    return as_tensor(pm.logp(rv, like(rv, value), warn_rvs=False))
