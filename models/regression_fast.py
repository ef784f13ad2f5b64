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
from pytensor.gradient import grad_clip

from twinbayes.models.regression import power_exponential_logp
from twinbayes.models.sampling.compiled import Density, compile_density

#: The numbers that describe the priors and the coordinates, with the values that switch them off.
NUMBERS = dict.fromkeys(
    (
        *("constant", "residual", "t_power", "u_power", "ratio_rate"),
        *("weight_rate", "weight_normal", "weight_cauchy"),
        *("noise_rate", "noise_normal", "noise_cauchy"),
        *("t_centre", "t_free", "u_centre", "u_free", "u_slope"),
    ),
    0.0,
)
#: A steeper slope than this is a valley between two modes, which a step should pass over.
STEEPEST = 4.0


def log_ratio(xp: Any, level: Any, data: Any) -> tuple[Any, Any]:
    """t = log(α/β) as the quantile of a rough density q at this level; and log q(t).

    q is exponential within each cell. A column of `cells` has the cell's first t, the mass below
    it, q there, and the slope of log q.
    """
    cell = data.cells[:, xp.searchsorted(data.cells[1, 1:], level)]
    rise = xp.log1p(cell[3] * (level - cell[1]) / cell[2])
    t = data.t_centre + data.t_free * (cell[0] + rise / cell[3])
    return t, data.t_free * (xp.log(cell[2]) + rise)


def precisions(xp: Any, t: Any, b: Any, data: Any) -> tuple[Any, Any, Any]:
    """u = log β; log(du/db); and the log density of (t, b). `xp` is NumPy or PyTensor.

    Given t, the density of u is near that of the log of a Gamma variable. b counts widths from
    its mode, which takes the bend out of the surface.
    """
    ratio = xp.exp(t)
    growth = 1 + data.squares / ratio[..., None]
    misfit = data.residual + (data.targets / growth).sum(axis=-1)
    rate = misfit / 2 + data.noise_rate + data.weight_rate * ratio
    normal = data.noise_normal + data.weight_normal / ratio
    root = xp.sqrt(data.u_slope**2 + rate * normal)
    width = 1 / xp.sqrt(2 * root)
    u = data.u_centre + data.u_free * (xp.log((data.u_slope + root) / rate) + width * b)
    beta, stretch = xp.exp(u), data.u_free * xp.log(width)
    logp = data.t_power * t + data.u_power * u - xp.log(growth).sum(axis=-1) / 2
    logp -= rate * beta + normal / beta + data.ratio_rate * ratio
    logp -= xp.log((1 + data.weight_cauchy / (ratio * beta)) * (1 + data.noise_cauchy / beta))
    return u, stretch, data.constant + logp + stretch


def _data(**values: Any) -> Any:
    return SimpleNamespace(**{name: pm.Data(name, value) for name, value in values.items()})


@cache
def rotated_density() -> Density:
    """For priors that are Gaussian given the precisions.

    Along each eigen-direction the weight is β·s·z/P + unit/√P, with P = α + β·s². Prior,
    likelihood and Jacobian then multiply to a standard normal in `unit`, times the density of
    the precisions. t is the quantile at Φ(a) of a rough copy of its own density, so that `a` is
    nearly a standard normal, even across two modes. A known precision leaves its coordinate one.
    """
    with pm.Model() as model:
        vector = np.ones(2)
        data = _data(squares=vector, targets=vector, cells=np.ones((4, 2)), size=2, **NUMBERS)
        a, b = pm.Normal("a"), pm.Flat("b")
        pm.Normal("unit", shape=data.size.astype("int64"))
        # The gradient only steers the steps, so clipping it leaves the posterior exact.
        level = pt.erfc(-grad_clip(a, -STEEPEST, STEEPEST) / math.sqrt(2)) / 2
        t, log_q = log_ratio(pt, level, data)
        idle = (1 - data.u_free) * (b**2 + math.log(2 * math.pi)) / 2
        pm.Potential("precisions", precisions(pt, t, b, data)[2] - log_q - idle)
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
