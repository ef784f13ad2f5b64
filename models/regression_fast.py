"""The two PyMC models that NUTS samples for regression. Each is compiled once, for any data.

They see the rows only through the singular values s of Φ, the rotated targets z = Uᵀy and the
residual sum of squares, so a step costs nothing in the rows.
"""

import math
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models.compiled import Density, compile_density
from twinbayes.models.regression import power_exponential_logp

#: The numbers that describe the priors and the coordinates, with the values that switch them off.
NUMBERS = dict.fromkeys(
    (
        *("constant", "residual", "t_power", "u_power", "ratio_rate"),
        *("weight_rate", "weight_normal", "weight_cauchy"),
        *("noise_rate", "noise_normal", "noise_cauchy"),
        *("t_centre", "t_width", "t_fixed", "u_centre", "u_width", "u_fixed", "u_slope"),
    ),
    0.0,
)


def precisions(xp: Any, a: Any, b: Any, data: Any) -> tuple[Any, Any, Any]:
    """t = log(α/β), u = log β and their log density at (a, b), in NumPy or PyTensor.

    Given t, the density of u is near that of the log of a Gamma variable. b counts widths from
    its mode, which takes the bend out of the surface.
    """
    t = data.t_centre + data.t_width * a
    ratio = xp.exp(t)
    growth = 1 + data.squares / ratio[..., None]
    misfit = data.residual + (data.targets / growth).sum(axis=-1)
    rate = misfit / 2 + data.noise_rate + data.weight_rate * ratio
    normal = data.noise_normal + data.weight_normal / ratio
    mode = xp.log((data.u_slope + xp.sqrt(data.u_slope**2 + rate * normal)) / rate)
    u = data.u_centre + (1 - data.u_fixed) * mode + data.u_width * b
    beta = xp.exp(u)
    logp = data.t_power * t + data.u_power * u - xp.log(growth).sum(axis=-1) / 2
    logp -= rate * beta + normal / beta + data.ratio_rate * ratio
    logp -= xp.log((1 + data.weight_cauchy / (ratio * beta)) * (1 + data.noise_cauchy / beta))
    return t, u, data.constant + logp


def _data(**values: Any) -> Any:
    return SimpleNamespace(**{name: pm.Data(name, value) for name, value in values.items()})


@cache
def rotated_density() -> Density:
    """For priors that are Gaussian given the precisions.

    Along each eigen-direction the weight is β·s·z/P + unit/√P, with P = α + β·s². Prior,
    likelihood and Jacobian then multiply to a standard normal in `unit`, times the density of
    the precisions. A precision that is known leaves its coordinate a standard normal too.
    """
    with pm.Model() as model:
        data = _data(squares=np.ones(2), targets=np.ones(2), size=2, **NUMBERS)
        a, b = pm.Flat("a"), pm.Flat("b")
        pm.Normal("unit", shape=data.size.astype("int64"))
        idle = data.t_fixed * a**2 + data.u_fixed * b**2
        pm.Potential("precisions", precisions(pt, a, b, data)[2] - idle / 2)
    return compile_density(model, [(), (), (2,)])


def whitened_weights(unit: Any, data: Any) -> Any:
    """The weights, from coordinates in which a ridge posterior would be a standard normal."""
    return (
        data.centre + data.sd * unit + (unit @ data.directions * data.narrowing) @ data.directions.T
    )


@cache
def whitened_density() -> Density:
    """For the power-exponential prior, which no rotation makes diagonal."""
    vector = np.ones(2)
    with pm.Model() as model:
        data = _data(
            **dict.fromkeys(("centre", "narrowing", "singular", "targets", "mean"), vector),
            **dict.fromkeys(("sd", "weight_precision", "noise_precision", "q", "constant"), 1.0),
            directions=np.eye(2),
        )
        level = pm.Flat("level")
        weights = whitened_weights(pm.Flat("unit", shape=data.centre.shape), data)
        prior = power_exponential_logp(weights, data.mean, data.weight_precision, data.q).sum()
        misfit = pt.square(data.targets - data.singular * (weights @ data.directions)).sum()
        likelihood = data.constant - data.noise_precision * misfit / 2
        pm.Potential("density", prior + likelihood - (level**2 + math.log(2 * math.pi)) / 2)
    return compile_density(model, [(), (2,)])
