"""Which posterior moments exist. A finite sum over nodes would never show one to be infinite."""

import math

import numpy as np

from twinbayes.analytic.blocks.model import Model
from twinbayes.common.arrays import Array
from twinbayes.problems.priors import Hyperprior


def noise_moments(model: Model) -> int:
    """How many of the noise sd's mean and variance exist."""
    noise, fall = model.blocks.noise, model.system.freedom
    if isinstance(noise, Hyperprior):
        form = noise.log_density()
        fall += math.inf if form.normal else 2 * form.power + 2 * bool(form.cauchy)
    return 2 if isinstance(noise, float) else int(fall > 1) + int(fall > 2)


def endless(model: Model, point: Array) -> dict[int, tuple[int, Array]]:
    """The ratios whose posterior has no variance, as a heavy-tailed prior and few levels leave.

    For each: how many of its mean and variance exist, and two points far out along it.
    """
    found, flat = {}, model.system.columns.flat
    for k, ratio in enumerate(model.ratios):
        if ratio.prior.log_density().normal or ratio.size - flat > 2:
            continue
        far = np.array([point, point])
        far[:, k] = max(point[k], ratio.typical) * np.array([1e3, 1e4])
        curve = model.curve(far, model.spectrum(far))
        fall = -np.diff(curve(curve.mode()[[0, 0]]))[0] / math.log(10)
        if fall < 2.02:
            found[k] = int(fall > 1.02), far
    return found
