"""Points of a PyMC model's unconstrained space from which to look for modes."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm

from twinbayes.common.arrays import Array
from twinbayes.models.sampling.graphs import NUMPY
from twinbayes.validation.evidence.graphs import shapes_of, structure, transformed

PRIOR_DRAWS = 24

_drawn: WeakKeyDictionary[Any, tuple[object, Array | None]] = WeakKeyDictionary()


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
