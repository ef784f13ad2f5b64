"""Points of a PyMC model's unconstrained space from which to start sampling or climbing."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.graphs import NUMPY, shapes_of, structure, transformed

PRIOR_DRAWS = 24

_drawn: WeakKeyDictionary[Any, tuple[object, Array | None]] = WeakKeyDictionary()


def initial_point(model: Any) -> Array:
    """The model's own. Where it has none, as for ordered values with no `initval`, zero."""
    with pytensor.config.change_flags(mode=NUMPY), np.errstate(all="ignore"):
        point = make_initial_point_fn(model=model, return_transformed=True)(0)
    flat = np.concatenate([np.ravel(point[each.name]) for each in model.value_vars], dtype=float)
    return np.where(np.isfinite(flat), flat, 0.0)


def prior_draws(model: Any) -> Array | None:
    """A few draws of the prior, always the same ones; None if it cannot be drawn from."""
    key = structure(model), shapes_of(model)
    if model not in _drawn or _drawn[model][0] != key:
        variables = [transformed(model, rv) for rv in model.free_RVs]
        try:
            with np.errstate(all="ignore"):
                draws = pm.draw(variables, PRIOR_DRAWS, random_seed=0, mode=NUMPY)
        except Exception:  # A flat prior raises, and so may any code of the user's own.
            _drawn[model] = key, None
        else:
            _drawn[model] = key, np.hstack([each.reshape(PRIOR_DRAWS, -1) for each in draws])
    return _drawn[model][1]
