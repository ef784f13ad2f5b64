"""The priors on the precisions, and the coordinates for them, as the fast model's data."""

import math
from types import SimpleNamespace

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.models import regression_fast as fast
from twinbayes.problems import priors
from twinbayes.problems.regression.problem import Regression

#: log λ at which a normal prior on columns of unit norm is flat, to double precision.
FLAT = -150.0
#: The rough density of t has so many cells, and reaches this far below its peak, in nats.
CELLS, DEPTH = 600, 22.0


def describe_precisions(problem: Regression, data: SimpleNamespace) -> None:
    """Fill in `data`, which already has the spectrum and the likelihood's constant."""
    weight = noise = ratio = priors.LogPrecisionDensity()
    data.u_power, data.u_free = problem.dataset.freedom / 2, 1
    match prior := problem.prior:
        case priors.FullBayes():
            weight, noise = (
                hyperprior.log_density()
                for hyperprior in (problem.prior.weight_sd(problem.data_scale), problem.noise)
            )
            data.t_free = 1
        case priors.ZellnerSiow():
            rate = prior.scale**2 * problem.data_scale.rows / 2
            ratio, data.t_free = priors.Gamma(0.5, rate).log_density(), 1
        case priors.Gaussian():
            data.u_centre, data.u_free = math.log(prior.noise_precision), 0
            data.t_centre = -data.u_centre
        case priors.NormalGamma():
            noise = prior.noise_precision.log_density()
        case priors.GPrior():
            data.t_centre = -math.log(prior.g)
        case priors.Flat():
            # Divide the normal prior by its height.
            columns, data.t_centre = problem.design.width, FLAT
            data.u_power -= columns / 2
            data.constant += columns * (math.log(2 * math.pi) - FLAT) / 2
            data.constant -= np.log(problem.dataset.squares[:-1]).sum() / 2
    data.constant += weight.constant + noise.constant + ratio.constant
    data.t_power, data.ratio_rate = weight.power + ratio.power, ratio.rate
    data.u_power += weight.power + noise.power
    data.weight_rate, data.weight_normal, data.weight_cauchy = weight[2:]
    data.noise_rate, data.noise_normal, data.noise_cauchy = noise[2:]
    # A half-Cauchy adds between 0 and 1 to the slope in u.
    slope = data.u_power + (bool(weight.cauchy) + bool(noise.cauchy)) / 2
    data.u_slope = max(slope, 0.25) / 2
    data.cells = _rough_density(data) if data.t_free else np.array([[0.0], [0], [1], [1]])


def _rough_density(data: SimpleNamespace) -> Array:
    """The fast model's own density along b = 0, narrowed three times to where it has mass.

    It only guides the sampler: a poor copy would slow it, and would not change the posterior.
    """
    centre = math.log(data.squares.mean()) if data.squares.any() else 0.0
    low, high = centre - 160, centre + 160
    for _ in range(3):
        t = np.linspace(low, high, CELLS + 1)
        with np.errstate(all="ignore"):
            log = np.nan_to_num(fast.precisions(np, t, 0.0, data)[2], nan=-np.inf)
        live = np.flatnonzero(log > log.max() - DEPTH)
        low, high = t[max(live[0] - 1, 0)], t[min(live[-1] + 1, CELLS)]
    # The slight tilt leaves no cell exactly level, whose slope could not be divided by.
    log = np.maximum(log - log.max(), -DEPTH) + 1e-7 * np.arange(CELLS + 1)
    height, slope = np.exp(log[:-1]), np.diff(log) / np.diff(t)
    mass = height * np.expm1(np.diff(log)) / slope
    below = np.r_[0, np.cumsum(mass)]
    return np.array([t[:-1], below[:-1] / below[-1], height / below[-1], slope])
