"""Integrating the noise out where the weights' precision α is known, as under `Broad()`.

Then t = log(α/β) fixes β too, so the integral has one dimension.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.scan import DEPTH, Grid, scan
from twinbayes.analytic.one_block.spectrum import Curve
from twinbayes.common.arrays import Array
from twinbayes.distributions.tabulated import Tabulated
from twinbayes.problems.priors import HalfNormalSd

#: A first grid has at most this many points; it is then narrowed and refined.
FIRST_POINTS = 200
#: Deeper than the evidence needs, so that the variance of β is accurate too.
MARGINAL_DEPTH = 40.0
ONE = np.ones(1)


@dataclass(eq=False)
class NoiseOnly:
    """p(y, t), with θ ~ N(0, I/α) and a half-normal prior on the noise sd."""

    curve: Curve
    weight_precision: float
    prior: HalfNormalSd

    def log_density(self, t: Array) -> Array:
        """log p(y, t), less `constant`."""
        ratio = np.exp(t)
        log_det, misfit = self.curve.terms(ratio)
        alpha = self.weight_precision
        log = misfit * alpha / ratio + log_det + (self.curve.freedom - 1) * t
        return np.asarray(-0.5 * (log + ratio / (alpha * self.prior.scale**2)))

    @property
    def constant(self) -> float:
        power = (self.curve.freedom - 1) / 2 * math.log(self.weight_precision)
        return self.curve.constant + self.prior.log_density().constant + power

    def integrate(self, depth: float = DEPTH) -> Grid:
        def measure(t: Array) -> tuple[Array, float, Array]:
            log = self.log_density(t)
            top = float(np.fmax.reduce(log))
            return log - (top - depth), top, np.array([t, log])

        # The noise variance lies between the residual's and that of y about the prior's mean.
        spectrum, alpha = self.curve.spectrum, self.weight_precision
        freedom = max(self.curve.freedom, 1)
        spare = max(freedom - len(spectrum.squares), 1)
        most = max(spectrum.total / freedom, self.prior.scale**2)
        least = min(spectrum.residual / spare or most, most)
        low = math.log(alpha * least) - min(math.sqrt(4.4 * depth / spare), 5)
        high = math.log(alpha * most) + min(math.sqrt(8 * depth / spare), 5)
        step = max(1 / math.sqrt(depth / DEPTH * (0.65 * freedom + 8)), (high - low) / FIRST_POINTS)
        with np.errstate(all="ignore"):
            grid = scan(measure, low, high, step, depth)
        t, log = grid.found[:, grid.kept]
        mass = np.exp(log - grid.top)
        total = float(np.add.reduce(mass))
        log_evidence = self.constant + grid.top + math.log(total * grid.step)
        return Grid(self.at_ratios(np.exp(t), mass / total), log_evidence, grid.step, grid.step)

    def at_ratios(self, ratio: Array, mass: Array) -> Nodes:
        return Nodes(ratio, ratio / self.weight_precision, ONE, mass[:, None])

    def with_curve(self, curve: Curve) -> "NoiseOnly":
        return replace(self, curve=curve)


class NoiseMarginal:
    """The posterior of β itself: its distribution, exact draws and its mode."""

    def __init__(self, joint: NoiseOnly) -> None:
        self.joint, grid = joint, joint.integrate(MARGINAL_DEPTH)
        low, high = np.log(grid.nodes.ratio[[0, -1]])
        self._t = np.linspace(low, high, 3 * len(grid.nodes.ratio))
        self._logs = joint.log_density(self._t)

    @cached_property
    def noise_precision(self) -> Tabulated:
        u, logs = math.log(self.joint.weight_precision) - self._t[::-1], self._logs[::-1]
        # With nothing left over to measure the noise by, its sd may be 0, and then β has no mean.
        moments = 2 if self.joint.curve.spectrum.residual else 0
        return Tabulated(u, np.maximum(logs, logs.max() - 700), moments)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of λ and 1/β."""
        variance = 1 / self.noise_precision.rvs(n, rng)
        return self.joint.weight_precision * variance, variance

    @cached_property
    def mode(self) -> tuple[float, float]:
        """λ and 1/β where the density of log β is highest."""
        from scipy.optimize import minimize_scalar

        start, step = self._t[self._logs.argmax()], self._t[1] - self._t[0]

        def loss(z: float) -> float:
            return -float(self.joint.log_density(np.array([start + step * z]))[0])

        best = minimize_scalar(loss, bounds=(-1, 1), options={"xatol": 1e-8})
        ratio = math.exp(start + step * best.x)
        return ratio, ratio / self.joint.weight_precision
