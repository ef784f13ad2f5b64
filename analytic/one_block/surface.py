"""The posterior of the precisions themselves: marginals, exact draws, the mode and a picture."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from twinbayes.analytic.one_block.quadrature import NO_PRIOR, Joint, Slices
from twinbayes.common.arrays import Array
from twinbayes.distributions.interpolant import EvenInterpolant
from twinbayes.distributions.tabulated import Tabulated

#: Deeper than the evidence needs, so that the precisions' variances are accurate too.
SURFACE_DEPTH = 40.0
BLOCK_CELLS, RIDGE_CELLS = 2**18, 2**14


class Surface:
    """p(t, u | y), where t = log(α/β) and u = log β."""

    def __init__(self, joint: Joint) -> None:
        self.joint, self.grid = joint, joint.integrate(SURFACE_DEPTH)
        nodes = self.grid.nodes
        self._t = np.log(nodes.ratio)
        rows, columns = np.nonzero(nodes.mass > math.exp(-SURFACE_DEPTH))
        self._u = -np.log(nodes.unit[rows] * nodes.factors[columns])
        self._v = self._u + self._t[rows]
        # Both terms are smooth in t, so interpolation spares a sum over the spectrum each time.
        knots = np.linspace(self._t[0] - 3, self._t[-1] + 3, int(16 * (np.ptp(self._t) + 6)))
        log_det, misfit = joint.curve.terms(np.exp(knots))
        self._ends = knots[0], knots[-1]
        self._log_det = EvenInterpolant(knots, log_det)
        self._log_misfit = EvenInterpolant(knots, np.log(misfit + 1e-300))

    def _slices(self, t: Array) -> Slices:
        inside = np.clip(t, *self._ends)
        return self.joint.slices(t, (self._log_det(inside), np.exp(self._log_misfit(inside))))

    def _log_density(self, t: Array, u: Array) -> Array:
        with np.errstate(all="ignore"):
            slices = self._slices(t)
            log = self.joint.log_density(slices, u - np.log(slices.centre))
        log += self.joint.constant - self.grid.log_evidence
        return np.where((self._ends[0] <= t) & (t <= self._ends[1]) & (log > -1e300), log, -np.inf)

    def log_density(self, weight_precision: Array, noise_precision: Array) -> Array:
        """The log of the joint posterior density of (log α, log β)."""
        u = np.log(noise_precision)
        return self._log_density(np.log(weight_precision) - u, u)

    @property
    def _step(self) -> float:
        """A step that resolves t at any fixed u: the curvature is at most half the rank."""
        joint = self.joint
        power = len(joint.curve.spectrum.squares) / 2 + abs(joint.weight.power)
        return min(1 / math.sqrt(1.5 * power + 8), self.grid.step_t)

    def _tabulate(
        self,
        axes: tuple[Array, Array],
        held: tuple[Array, Array],
        log_density: Callable[[Array, Array], Array],
        moments: int,
    ) -> Tabulated:
        """The law of eˣ, summing a joint density over its other argument.

        Args:
            axes: The grids of x and of the other argument.
            held: Both, at the nodes that have mass. Those may be a thin ridge, far from which
                nothing need be summed.
        """
        (x, over), margin = axes, 2 * (self.grid.step_t + self.grid.step_u)
        order = np.argsort(held[0])
        along, across, found = held[0][order], held[1][order], []
        for part in np.array_split(x, -(-len(x) // max(RIDGE_CELLS // len(over), 32))):
            near = across[slice(*np.searchsorted(along, [part[0] - margin, part[-1] + margin]))]
            low, high = (near.min(), near.max()) if len(near) else over[[0, -1]]
            some = over[(low - margin <= over) & (over <= high + margin)]
            found.append(logsumexp(log_density(part[:, None], some), 1))
        logs = np.concatenate(found)
        live = np.flatnonzero(logs > logs.max() - SURFACE_DEPTH)
        kept = slice(live[0], live[-1] + 1)
        return Tabulated(x[kept], np.maximum(logs[kept], logs.max() - 700), moments)

    @cached_property
    def noise_precision(self) -> Tabulated:
        spectrum, step = self.joint.curve.spectrum, self.grid.step_u
        # With nothing left over to measure the noise by, its sd may be 0, and then β has no mean.
        moments = 2 if spectrum.residual or self.joint.noise.rate else 0
        u = _axis(self._u, min(step, self._step) / 3)
        t = _axis(self._t, self._step)
        held = self._u, self._v - self._u
        return self._tabulate((u, t), held, lambda u, t: self._log_density(t, u), moments)

    @cached_property
    def weight_precision(self) -> Tabulated:
        moments = 2 if self.joint.weight.rate or self.joint.curve.spectrum.noiseless else 0
        v, u = _axis(self._v, self._step / 3), _axis(self._u, min(self.grid.step_u, self._step))
        held = self._v, self._u
        return self._tabulate((v, u), held, lambda v, u: self._log_density(v - u, u), moments)

    @cached_property
    def _ratio(self) -> tuple[Array, Array]:
        """t, and its log density, on a grid fine enough to interpolate."""
        t = _axis(self._t, self.grid.step_t / 2)
        x = -np.log(self.grid.nodes.factors)[:, None]
        with np.errstate(all="ignore"):
            logs = logsumexp(self.joint.log_density(self._slices(t), x), 0)
        return t, np.maximum(logs, logs.max() - 700)

    def g(self, rows: float) -> Tabulated:
        """g = rows/λ, whose right tail falls as g to the power −(rank + 3)/2."""
        assert self.joint.weight is NO_PRIOR
        t, logs = self._ratio
        rank = len(self.joint.curve.spectrum.squares)
        spare = rank if self.joint.curve.spectrum.residual else 0
        return Tabulated(math.log(rows) - t[::-1], logs[::-1], min(spare // 2, 2))

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """λ by inversion; then u given λ, by rejection under a step function. Returns λ and 1/β."""
        t = np.log(Tabulated(*self._ratio).rvs(n, rng))
        edges = -np.log(self.grid.nodes.factors)
        u = np.empty(n)
        for block in np.array_split(np.arange(n), -(-n * len(edges) // BLOCK_CELLS)):
            with np.errstate(all="ignore"):
                logs = self.joint.log_density(self._slices(t[block]), edges[:, None])
            # The density is log-concave, and its second differences at the peak are below 1.
            roof = np.maximum(logs[1:], logs[:-1]) + 0.25
            area = np.cumsum(np.exp(roof - roof.max(axis=0)), axis=0)
            left = np.arange(len(block))
            while len(left):
                cell = (area[:, left] < rng.random(len(left)) * area[-1, left]).sum(axis=0)
                x = edges[cell] + self.grid.step_u * rng.random(len(left))
                slices = self._slices(t[block[left]])
                u[block[left]] = x + np.log(slices.centre)
                gap = roof[cell, left] - self.joint.log_density(slices, x)
                left = left[rng.exponential(size=len(left)) < gap]
        return np.exp(t), np.exp(-u)

    @cached_property
    def mode(self) -> tuple[float, float]:
        """λ and 1/β where the density of the log precisions is highest."""
        from scipy.optimize import minimize

        nodes = self.grid.nodes
        row, column = np.unravel_index(nodes.mass.argmax(), nodes.mass.shape)
        start = np.array([self._t[row], -math.log(nodes.unit[row] * nodes.factors[column])])
        steps = np.array([self.grid.step_t, self.grid.step_u])

        def loss(z: Array) -> float:
            return -float(self._log_density(*(start + steps * z)[:, None])[0])

        t, u = start + steps * minimize(loss, np.zeros(2), jac="3-point", tol=1e-8).x
        return math.exp(t), math.exp(-u)


def _axis(values: Array, step: float) -> Array:
    return np.linspace(values.min(), values.max(), max(int(np.ptp(values) / step) + 2, 48))
