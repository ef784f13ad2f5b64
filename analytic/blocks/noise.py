"""The posterior of t = log(noise sd) at each node, and its integral.

With v = e²ᵗ, the evidence and every hyperprior together take the form

    constant − power·t − rate/v − normal·v − Σₖ log(1 + cauchyₖ·v)
             − ½·Σⱼ [log(1 + dⱼ/v) + fitsⱼ/(dⱼ + v)].
"""

import math
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices

#: Widths are capped near 1/√this, because 1/v changes too fast for wider steps.
LEAST_CURVATURE = 8.0


class Rule(NamedTuple):
    """Points t, as nodes by points, and the log of the mass that each one stands for."""

    t: Array
    log_mass: Array

    def totals(self) -> Array:
        """The log of each node's mass."""
        top = np.maximum(self.log_mass.max(axis=1), -1e300)
        with np.errstate(divide="ignore"):
            return np.asarray(top + np.log(np.exp(self.log_mass - top[:, None]).sum(axis=1)))


class NoiseCurve(NamedTuple):
    """The terms above, with nodes on the first axis. `known` is t if it is known, and else NaN."""

    constant: Array
    power: Array
    rate: Array
    normal: Array
    cauchy: Array
    d: Array
    fits: Array
    known: Array

    def take(self, index: Indices | slice) -> "NoiseCurve":
        return NoiseCurve(*(part[index] for part in self))

    def shifted(self, by: Array) -> "NoiseCurve":
        return self._replace(constant=self.constant + by)

    @property
    def is_known(self) -> bool:
        return not math.isnan(self.known[0])

    def __call__(self, t: Array) -> Array:
        """The log density, at t whose last axis runs over the nodes."""
        v = np.exp(2 * t)
        found = self.constant - self.power * t - self.rate / v - self.normal * v
        for cauchy in self.cauchy.T:
            found -= np.log1p(cauchy * v)
        for d, fits in zip(self.d.T, self.fits.T, strict=True):
            total = d + v
            found -= (np.log(total) + fits / total) / 2
        return np.asarray(found + len(self.d.T) * t)

    def _step(self, v: Array) -> Array:
        """The next v of MacKay's fixed-point iteration."""
        power, rate = self.power, self.rate
        if self.cauchy.size:
            power = power + 2 * (1 - 1 / (1 + self.cauchy.T * v)).sum(axis=0)
        if self.d.size:
            share = v / (self.d.T + v)
            power = power - len(share) + share.sum(axis=0)
            rate = rate + (self.fits.T * share * share).sum(axis=0) / 2
        root = np.sqrt(power * power + 16 * self.normal * rate)
        if not (power <= 0).any():
            return np.asarray(4 * rate / (power + root))
        found = np.where(power > 0, 4 * rate / (power + root), (root - power) / self.normal / 4)
        return np.where(np.isfinite(found), found, 10 * v)

    def _settled(self, v: Array) -> Array:
        """The t at which that iteration settles."""
        for attempt in range(200):
            before, v = v, self._step(v)
            if attempt > 4:  # With more weights than rows, full steps can overshoot for ever.
                v = before * np.clip(np.sqrt(v / before), 0.1, 10)
            moved = np.fmax.reduce(np.abs(v / before - 1) * np.sqrt(np.abs(self.power) + 1))
            if not (moved > 1e-3 and self.d.size + self.cauchy.size):
                break
        return np.asarray(np.log(v) / 2)

    def mode(self) -> Array:
        """The most probable t."""
        if self.is_known:
            return self.known
        with np.errstate(all="ignore"):
            start = 2 * self.rate / np.maximum(self.power, 1)
            t = self._settled(start)
            # A prior that the data contradict may leave a second mode, where the noise is large.
            conflicts = (self.fits.T / (self.d.T + start)).sum(axis=0)
            if self.d.size and (conflicts > 3 * len(self.d.T) + 10).any():
                high = self._settled(start + self.fits.sum(axis=1) / np.maximum(self.power, 1))
                t = np.where(self(high) > self(t) + 1e-3, high, t)
        return t

    def _width(self, t: Array) -> Array:
        """About the sd of t, from the curvature at its mode."""
        v = np.exp(2 * t)
        curvature = 4 * (self.rate / v + self.normal * v) + LEAST_CURVATURE
        for cauchy in self.cauchy.T:
            curvature += 4 / (2 + cauchy * v + 1 / (cauchy * v))
        for d, fits in zip(self.d.T, self.fits.T, strict=True):
            curvature += 2 * (d + fits) * v / (d + v) ** 2
        return np.asarray(1 / np.sqrt(curvature))

    def peak(self) -> Array:
        """The highest log density at each node; −∞ where the node failed."""
        with np.errstate(all="ignore"):
            return np.fmax(self(self.mode()), -np.inf)

    def rule(self, step: float, depth: float) -> Rule:
        """The trapezoid rule, with `step` in sds, out to where the density has fallen by `depth`.

        Every node has the same offsets, in its own sds from its own mode.
        """
        centre = self.mode()
        if self.is_known:
            return Rule(centre[:, None], np.fmax(self(centre), -np.inf)[:, None])
        with np.errstate(all="ignore"):
            top = np.fmax(self(centre), -np.inf)
            centre, width = np.where(top > -np.inf, centre, 0), np.fmin(self._width(centre), 1)
            matters = np.flatnonzero(top >= top.max() - depth)
            matters = matters[:: 1 + len(matters) // 32]
            # Find the reach on a sample of the nodes. Large v counts for more, as variances do.
            reach = np.outer([-1, 1], math.sqrt(2 * depth) * 1.12 ** np.arange(30))[..., None]
            offsets = reach * width[matters]
            heights = self.take(matters)(centre[matters] + offsets) + np.clip(2 * offsets, 0, 6)
            inside = (heights > top.max() - depth).any(axis=-1)
            ends = np.minimum((inside * np.arange(1, 31)).max(axis=1), 29)
            low, high = np.round(reach[[0, 1], ends, 0] / step)
            t = centre + (np.arange(low, high + 1) * step)[:, None] * width
            log_mass = np.fmax(self(t), -np.inf) + np.log(step * width)
        return Rule(t.T.copy(), log_mass.T.copy())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """`count` draws of t at each node, from cells a tenth of an sd wide."""
        if self.is_known:
            return np.repeat(self.known[:, None], count, axis=1)
        t, log_mass = self.shifted(-self.peak()).rule(0.1, 14)
        below = np.cumsum(np.exp(log_mass), axis=1)
        levels = rng.random((len(t), count, 1)) * below[:, -1:, None]
        cell = (below[:, None] < levels).sum(axis=-1)
        return np.asarray(t[:, :1] + (cell + rng.random(cell.shape) - 0.5) * (t[:, 1:2] - t[:, :1]))


def gauss_points(t: Array, mass: Array, count: int) -> tuple[Array, Array]:
    """For each row, the `count`-point Gauss rule of the masses at t, by Stieltjes' recurrence.

    `common.gauss_rule` does this for one set of points at a time.
    """
    if t.shape[1] <= count:
        return t, mass
    total = mass.sum(axis=1, keepdims=True)
    jacobi = np.zeros((len(t), count, count))
    before, vector = np.zeros_like(t), np.sqrt(mass / total)
    for k in range(count):
        jacobi[:, k, k] = np.vecdot(t * vector, vector)
        if k + 1 < count:
            after = (t - jacobi[:, k, k, None]) * vector - before
            jacobi[:, k + 1, k] = step = np.sqrt(np.vecdot(after, after))
            before, vector = step[:, None] * vector, after / np.maximum(step, 1e-300)[:, None]
    if count == 2:  # The usual case, which needs no LAPACK.
        half, step = (jacobi[:, 1:, 1] - jacobi[:, :1, 0]) / 2, jacobi[:, 1:, 0]
        offsets = (np.hypot(half, step) + 1e-300) * [-1, 1]
        return jacobi[:, :1, 0] + half + offsets, total * (1 - half / offsets) / 2
    points, vectors = np.linalg.eigh(jacobi)
    return points, total * vectors[:, 0] ** 2
