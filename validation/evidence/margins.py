"""A layer that takes the skew and the heavy tails out of single coordinates.

If x = f(u) with u standard normal, the gaps between sample quantiles of x measure f′ directly.
Their logs are nearly independent, so a weighted polynomial regression smooths log f′. It is then
made piecewise linear, which gives f and its inverse in closed form.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import exprel, ndtr, ndtri

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.sample import Sample

STEP = 0.25
KNOTS = np.arange(-8, 8 + STEP, STEP)
MAX_DEGREE = 6
#: The polynomial's residual variance, where 1 is pure noise, above which it does not fit.
ROUGH = 6


@dataclass(frozen=True)
class Margins:
    """For each of `columns`, tables over KNOTS: f, log f′, and the slope of log f′ to the right.

    Beyond the knots f is linear.
    """

    columns: Indices
    values: Array
    log_slopes: Array
    bends: Array

    def forward(self, sample: Sample) -> Sample:
        x = sample.points[:, self.columns]
        inside = np.clip(x, self.values[:, 0], self.values[:, -1])
        pairs = zip(self.values, inside.T, strict=True)
        knot = np.stack([np.searchsorted(row[1:], column) for row, column in pairs], axis=1)
        value, log_slope, bend = self._at(knot)
        linear = (inside - value) * np.exp(-log_slope)
        growth = np.log1p(bend * linear)
        slope = np.exp(log_slope + growth)
        points, gradient = sample.points.copy(), sample.gradient.copy()
        points[:, self.columns] = KNOTS[knot] + growth / bend + (x - inside) / slope
        gradient[:, self.columns] = gradient[:, self.columns] * slope + bend
        return Sample(points, sample.logp + (log_slope + growth).sum(axis=1), gradient)

    def inverse(self, points: Array) -> tuple[Array, Array]:
        u = points[:, self.columns]
        inside = np.clip(u, KNOTS[0], KNOTS[-1])
        knot = ((inside - KNOTS[0]) / STEP).astype(np.intp)
        value, log_slope, bend = self._at(knot)
        growth = bend * (inside - KNOTS[knot])
        rise = np.expm1(growth)
        points = points.copy()
        points[:, self.columns] = value + np.exp(log_slope) * (
            rise / bend + (1 + rise) * (u - inside)
        )
        return points, (log_slope + growth).sum(axis=1)

    def _at(self, knot: Indices) -> tuple[Array, Array, Array]:
        cell = knot + len(KNOTS) * np.arange(len(self.columns))
        return self.values.take(cell), self.log_slopes.take(cell), self.bends.take(cell)


def fit_margins(points: Array) -> Margins | None:
    """Warp the coordinates that are clearly not normal; None if there are none."""
    n = len(points)
    reach = -ndtri(3 / n)
    ranks = np.unique(np.round(ndtr(np.linspace(-reach, reach, 25)) * (n + 1)).astype(int)) - 1
    levels, counts = ndtri((ranks + 1) / (n + 1)), np.diff(ranks)
    ordered = np.sort(points.T, axis=1)
    quantiles = ordered[:, ranks]
    gaps = np.diff(quantiles, axis=1)
    # A chain that stood still leaves gaps of zero.
    gaps = np.maximum(gaps, 1e-3 * np.median(gaps, axis=1, keepdims=True) + 1e-300)
    observed = np.log(gaps / np.diff(levels)) + 0.5 / counts

    middles = (levels[1:] + levels[:-1]) / 2
    basis, upper = np.linalg.qr(hermevander(middles, MAX_DEGREE) * np.sqrt(counts)[:, None])
    weighted = observed * np.sqrt(counts)
    effects = weighted @ basis
    residual = np.square(weighted - effects @ basis.T).sum(axis=1) / (len(counts) - MAX_DEGREE - 1)
    gains = np.square(effects) / np.maximum(residual, 1)[:, None] - 5
    gains[:, :2] = np.where([True, False], 0, gains[:, :2] - 5)
    degrees = gains.cumsum(axis=1).argmax(axis=1)
    columns = np.flatnonzero((degrees > 0) | (residual > ROUGH))
    if not len(columns):
        return None

    kept = effects[columns] * (np.arange(MAX_DEGREE + 1) <= degrees[columns, None])
    coefficients = np.linalg.solve(upper, kept.T).T
    edge = middles[-2]
    log_slopes = coefficients @ hermevander(np.clip(KNOTS, -edge, edge), MAX_DEGREE).T
    # Past the draws, a tail that was widening goes on widening; one that was narrowing stops.
    for side in (-1, 1):
        ends = coefficients @ hermevander(side * np.array([edge - 1, edge]), MAX_DEGREE).T
        log_slopes += np.outer(
            np.maximum(np.diff(ends)[:, 0], 0), np.maximum(side * KNOTS - edge, 0)
        )
    bends = np.diff(log_slopes, axis=1, append=log_slopes[:, -1:]) / STEP
    # No polynomial follows a gap between two modes. There f joins the quantiles by straight lines.
    if len(rough := np.flatnonzero(residual[columns] > ROUGH)):
        inner = np.flatnonzero(np.abs(KNOTS) <= edge)
        steps = np.diff(ordered[columns[rough]][:, (ndtr(KNOTS[inner]) * n).astype(int)], axis=1)
        steps = np.maximum(steps, gaps[columns[rough]].min(axis=1, keepdims=True))
        cells = np.ix_(rough, inner[:-1])
        log_slopes[cells], bends[cells] = np.log(steps / STEP), 0
    bends[np.abs(bends) < 1e-100] = 1e-100
    rises = np.exp(log_slopes) * STEP * exprel(bends * STEP)
    # Sum outwards from the middle, so that a huge tail does not swamp the centre's digits.
    middle = len(KNOTS) // 2
    left = -np.cumsum(rises[:, middle - 1 :: -1], axis=1)[:, ::-1]
    values = np.hstack([left, np.zeros((len(columns), 1)), rises[:, middle:-1].cumsum(axis=1)])
    values += ordered[columns, n // 2, None]
    return Margins(columns, values, log_slopes, bends)
