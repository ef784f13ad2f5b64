"""The integral over at most two ratios, by the midpoint rule on a grid.

The coordinate is x = asinh(ratio/a). The integrand is smooth and even in x, so the rule converges
geometrically, and a ratio near zero needs no long tail as its logarithm would. The log of the
integrand is nearly a polynomial, so interpolating it gives the sums on shifted grids for nothing:
their differences estimate the error, and together they give the sds' marginals.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.blocks import limits
from twinbayes.analytic.blocks.ascent import Peak
from twinbayes.analytic.blocks.model import Model
from twinbayes.analytic.blocks.nodes import Evaluated, Integral, prior_scales
from twinbayes.analytic.blocks.noise import Rule
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.smoothed import Smoothed

TOLERANCE = 2e-7
#: The grid ends where the log density has fallen by this much.
DEPTH = 16.5
#: How many nodes an interpolating polynomial passes through.
WINDOW = 10
MAX_NODES, MAX_ALONG = 100_000, 600


@lru_cache(maxsize=64)
def _interpolation(count: int, parts: int, mirrored: bool) -> Array:
    """The matrix from values at the middles of cells to those at the middles of their parts.

    `mirrored` says that the values go on before the first as their mirror image.
    """
    first = -count if mirrored else 0
    size = min(WINDOW, count - first)
    places = (np.arange(count * parts) + 0.5) / parts - 0.5
    starts = np.clip(np.ceil(places - size / 2), first, count - size)
    window = np.arange(size)
    gaps = (places - starts)[:, None] - window
    scales = np.prod(window[:, None] - window + np.eye(size), axis=1)
    lagrange = gaps.prod(axis=1, keepdims=True) / (gaps * scales)
    index = starts.astype(int)[:, None] + window
    index = np.where(index < 0, -1 - index, index) + count * np.arange(len(places))[:, None]
    return np.bincount(index.ravel(), lagrange.ravel(), len(places) * count).reshape(-1, count)


class Axis(NamedTuple):
    """Nodes at x = (i + ½)·step for low ≤ i < high, where the ratio is scale·sinh(x)."""

    scale: float
    step: float
    low: int
    high: int

    def x(self, parts: int = 1) -> Array:
        """The middles of the cells, each cut in `parts`."""
        return (np.arange(self.low * parts, self.high * parts) + 0.5) * (self.step / parts)

    def refined(self, values: Array, parts: int) -> Array:
        """Values at `x()`, on the first axis, interpolated to `x(parts)`. They are even in x."""
        found = _interpolation(len(values), parts, not self.low) @ values.reshape(len(values), -1)
        return found.reshape(-1, *values.shape[1:])

    def refined_masses(self, log_mass: Array, parts: int) -> Array:
        """Masses at `x(parts)`, given their logs at `x()`, which are at most 0."""
        found = self.refined(np.maximum(log_mass, -1e4), parts)
        # A polynomial may swing wildly where the density collapses, far out in a tail.
        near = log_mass.copy()
        near[1:] = np.maximum(near[1:], log_mass[:-1])
        near[:-1] = np.maximum(near[:-1], log_mass[1:])
        return np.asarray(np.exp(np.clip(found, -100, np.repeat(near, parts, 0) + 1)) / parts)


class RatioGrid(Integral):
    tolerance, wave_error = TOLERANCE, 1e-7

    def __init__(self, model: Model, peaks: list[Peak]) -> None:
        self.model, self._mode = model, np.exp(peaks[0].x)
        limits.require_time(12**model.size * model.system.seconds)
        self.axes = _first_axes(model, peaks)
        while True:
            self._fill()
            rounding = self.evaluated.rounding(self.mass.sum(axis=1))
            errors = np.array([self._error(k) for k in range(model.size)])
            self.error = float(errors.sum() + rounding + math.exp(-DEPTH))
            coarse = errors > TOLERANCE + 10 * rounding
            self.converged = not coarse.any()
            more = len(self.mass) * 1.6 ** coarse.sum()
            most = min(MAX_NODES, MAX_ALONG**model.size, limits.MAX_SECONDS / model.system.seconds)
            if self.converged or more > most:
                break
            self.axes = [
                Axis(a.scale, a.step / 1.6, int(a.low * 1.6), int(a.high * 1.6)) if finer else a
                for a, finer in zip(self.axes, coarse, strict=True)
            ]

    def _fill(self) -> None:
        """Evaluate the grid, and widen it until its edges hold nothing."""
        self.evaluated, size = Evaluated(self.model), self.model.size
        index, heights, areas = np.empty((0, size), np.intp), np.empty(0), np.empty(0)
        scales, steps = np.array([axis[:2] for axis in self.axes]).reshape(-1, 2).T
        before: list[Axis] | None = None
        while before != self.axes:
            shape = [axis.high - axis.low for axis in self.axes]
            lows = np.array([axis.low for axis in self.axes], np.intp)
            new = np.indices(shape).reshape(size, math.prod(shape)).T + lows
            if before:
                low, high = np.array([axis[2:] for axis in before]).T
                new = new[((new < low) | (new >= high)).any(axis=1)]
            x = (new + 0.5) * steps
            area = np.log(steps / np.tanh(x)).sum(axis=1)
            peak = self.evaluated.add(scales * np.sinh(x)).peak()
            index, areas = np.vstack([index, new]), np.append(areas, area)
            heights = np.append(heights, peak + area)
            self._order: Indices = np.lexsort(index.T[::-1]) if size else np.zeros(1, np.intp)
            before, table = self.axes, (heights - heights.max())[self._order].reshape(shape)
            self.axes = [self._widened(k, np.moveaxis(table, k, 0)) for k in range(size)]
        step = 0.3 + 0.25 / (1 + 50 / max(self.model.system.freedom, 1))  # Few rows skew the noise.
        rule = self.evaluated.curve.shifted(areas).rule(step, DEPTH + 1)
        self._set_masses(rule)
        self._rule = Rule(rule.t, rule.log_mass - self.log_evidence)
        self._totals = self._rule.totals()

    def _widened(self, k: int, table: Array) -> Axis:
        axis = self.axes[k]
        ratios = axis.scale * np.sinh(axis.x()) / self._mode[k]
        # Large ratios count for more, as they do in variances.
        excess = table.reshape(len(table), -1).max(axis=1) + DEPTH
        excess += 2 * np.log(np.clip(ratios, 1, 1e5))

        def more(edge: float, inner: float) -> int:
            """How many more nodes are needed, if the density goes on falling as it does."""
            return int(min(edge / max(inner - edge, 1e-3), len(table) / 2)) if edge > 0 else 0

        above = more(excess[-1], excess[-2]) * (ratios[-1] < 1e7)
        below = more(excess[0], excess[1])
        return axis._replace(low=max(axis.low - below, 0), high=axis.high + above)

    def _table(self, values: Array, k: int) -> Array:
        """Values at the nodes, laid out on the grid with axis k first."""
        shape = [axis.high - axis.low for axis in self.axes]
        return np.moveaxis(values[self._order].reshape(*shape, *values.shape[1:]), k, 0)

    def _error(self, k: int) -> float:
        masses = self.axes[k].refined_masses(self._table(self._totals, k), 4)
        sums = masses.reshape(len(masses) // 4, 4, -1).sum(axis=(0, 2))
        if not self.axes[k].low:  # A shifted grid goes on below zero as its mirror image.
            sums = (sums + sums[::-1]) / 2
        return float(np.abs(4 * sums - sums.sum()).max())

    @cached_property
    def _units(self) -> dict[str, tuple[Array, bool]]:
        """Each sd where one ratio is 1 and the other 0, which shows whose multiple it is."""
        return self.model.reported(np.eye(len(self.axes)))

    def marginal(self, name: str) -> Distribution:
        units, times_noise = self._units[name]
        k = int(np.argmax(units))
        axis = self.axes[k]
        parts = 4 if self.mass.size < 4000 else 2
        mass = axis.refined_masses(self._table(self._rule.log_mass, k), parts)
        values = np.sinh(axis.x(parts)).reshape(-1, *[1] * len(self.axes)) * np.ones_like(mass)
        scale = axis.scale * units[k]
        values *= scale
        if times_noise:
            values *= np.exp(axis.refined(self._table(self.t, k), parts))
            scale *= math.exp(np.sum(self.mass * self.t))
        # The ratio itself is odd in x, so its mean needs Euler and Maclaurin's end correction.
        terms = (values * mass).reshape(len(mass), -1).sum(axis=1) / mass.sum()
        mean = terms.sum() - (not axis.low) * (291 * terms[0] - 17 * terms[1]) / 2880
        return Smoothed(values, mass, scale, self.wave_error, mean)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """From cells a sixteenth of a step wide."""
        if not self.axes:
            return np.empty((count, 0))
        parts = 16 if len(self.mass) < 10_000 else 4
        masses = self._table(self._totals, 0)
        for k, axis in enumerate(self.axes):
            masses = np.moveaxis(axis.refined_masses(np.moveaxis(masses, k, 0), parts), 0, k)
            masses = np.log(masses + 1e-300)
        chances = np.exp(masses).ravel()
        cells = np.unravel_index(
            rng.choice(chances.size, count, p=chances / chances.sum()), masses.shape
        )
        return np.column_stack(
            [
                axis.scale * np.sinh((axis.low + (cell + rng.random(count)) / parts) * axis.step)
                for axis, cell in zip(self.axes, cells, strict=True)
            ]
        )


def _first_axes(model: Model, peaks: list[Peak]) -> list[Axis]:
    """Axes that span every mode that matters, in steps of about one conditional sd."""
    # A Gamma prior ends so abruptly near zero that only the logarithm will do there.
    margins = [1e-3 if ratio.prior.log_density().rate else 1 for ratio in model.ratios]
    scales = np.minimum(model.least, prior_scales(model)) * margins
    steps, lows, highs = [], [], []
    for peak in peaks:
        if peak.value > peaks[0].value - DEPTH:
            x = np.arcsinh(np.exp(peak.x) / scales)
            values, vectors = np.linalg.eigh(peak.curvature / np.outer(np.tanh(x), np.tanh(x)))
            values = np.maximum(values, 1)
            fall = peaks[0].value - peak.value
            reach = np.minimum(np.sqrt(2 * (DEPTH - fall) * vectors**2 @ (1 / values)), 2.5)
            curvature = vectors**2 @ values * (1 - fall / DEPTH)
            # The fewer the levels, the more skewed the density, and the shorter the steps.
            steps.append((0.86 * curvature + 1.5 * np.sqrt(curvature) + 12) ** -0.5)
            lows.append(x - reach + steps[-1] / 2)
            highs.append(x + reach - steps[-1] / 2)
    step = np.min(steps, axis=0)
    if model.size == 1 and model.system.seconds < 1e-4:
        step /= 4  # This costs next to nothing, and an effect's cdf converges more slowly.
    low, high = np.round(np.min(lows, axis=0) / step), np.round(np.max(highs, axis=0) / step)
    return [
        Axis(scale, h, max(int(a), 0), max(int(b), 6))
        for scale, h, a, b in zip(scales, step, low, high, strict=True)
    ]
