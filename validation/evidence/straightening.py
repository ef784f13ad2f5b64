"""A layer of the proposal that straightens funnels and bananas.

One coordinate, the driver d, shifts and scales each other coordinate x:

    u = (x − m(d) − k(d)·anchor)·exp(−s(d)),    with smooth curves m, k and s.

The anchor, if there is one, is the coordinate that the others close in on in the funnel's neck.
In a centred hierarchy the driver is the groups' spread, and the anchor is their mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.sample import Sample, robust_scale

#: How many basis curves are functions of the driver alone. Three more multiply the anchor.
PLAIN = 5
#: How far past the draws, in the driver's spreads, the curves go on before they level off.
REACH = 3


@dataclass(frozen=True)
class BasisCurves:
    """The basis curves: a constant, a step, a bump, a line and a hinge in the driver.

    Where there is an anchor, the first three are also multiplied by it.
    """

    #: The driver, and the anchor if there is one.
    columns: list[int]
    centre: Array
    scale: Array
    limits: tuple[float, float]

    def at(self, points: Array) -> tuple[Array, Array]:
        """Values[N, curves], and derivatives[columns, N, curves]."""
        standard = (points[:, self.columns] - self.centre) / self.scale
        driver = np.clip(standard[:, 0], *self.limits)
        hinge, step = np.hypot(1, driver), np.tanh(driver)
        one, bump = np.ones_like(driver), 1 - step**2
        values = np.stack([one, step, bump, driver, hinge], axis=1)
        slopes = np.stack([0 * one, bump, -2 * step * bump, one, driver / hinge], axis=1)
        slopes *= (driver == standard[:, 0])[:, None]
        if len(self.columns) == 1:
            return values, slopes[None] / self.scale
        by_anchor = np.hstack([0 * values, values[:, :3]])
        values, slopes = (np.hstack([x, x[:, :3] * standard[:, 1:]]) for x in (values, slopes))
        return values, np.stack([slopes, by_anchor]) / self.scale[:, None, None]


@dataclass(frozen=True)
class Funnel:
    curves: BasisCurves
    #: The coefficients, curves by coordinates. Those of the driver and the anchor are zero.
    location: Array
    log_scale: Array

    def forward(self, sample: Sample) -> Sample:
        values, slopes = self.curves.at(sample.points)
        offset = sample.points - values @ self.location
        log_scale = values[:, :PLAIN] @ self.log_scale
        through = sample.gradient @ self.location.T
        through[:, :PLAIN] += (sample.gradient * offset + 1) @ self.log_scale.T
        scale = np.exp(log_scale)
        gradient = sample.gradient * scale
        gradient[:, self.curves.columns] += np.vecdot(slopes, through).T
        return Sample(offset / scale, sample.logp + log_scale.sum(axis=1), gradient)

    def inverse(self, points: Array) -> tuple[Array, Array]:
        values = self.curves.at(points)[0]
        moved = points * np.exp(values[:, :PLAIN] @ self.log_scale) + values @ self.location
        return moved, values[:, :PLAIN] @ self.log_scale.sum(axis=1)


def find_drivers(points: Array, most: int) -> list[int]:
    """The coordinates on which the others' spread, or a bend in their mean, clearly depends."""
    n, dim = points.shape
    centre, scale = robust_scale(points)
    signed = _unit(np.arcsinh((points - centre) / scale))
    size = _unit(np.abs(signed))
    # A coordinate's size is taken net of its own skew, so plain correlation does not count.
    size = _unit(size - signed * np.einsum("ij,ij->j", size, signed))
    spread = n * np.square(signed.T @ size)
    spread[np.diag_indices(dim)] = 0
    # A row sums a coordinate's effect on others' spreads, and a column on the bend of their means.
    excess = np.maximum(spread - 4, 0) - 0.1
    strength = excess.sum(axis=1) + 0.9 * excess.sum(axis=0)
    order = np.argsort(-strength)[:most]
    return [int(driver) for driver in order if strength[driver] > 12 + 3 * np.sqrt(dim)]


def _unit(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-300))


def fit_funnel(points: Array, driver: int) -> Funnel:
    centre, scale = robust_scale(points)
    standard = (points - centre) / scale
    limits = standard[:, driver].min() - REACH, standard[:, driver].max() + REACH
    curves = BasisCurves([driver], centre[[driver]], scale[[driver]], limits)
    location, log_scale = _regress(standard, curves.at(points)[0], [driver])
    if (anchor := _anchor(standard, curves.at(points)[0], location, log_scale, driver)) is not None:
        both = [driver, anchor]
        curves = replace(curves, columns=both, centre=centre[both], scale=scale[both])
        location, log_scale = _regress(standard, curves.at(points)[0], both)
    location *= scale
    location[0] += centre
    location[:, curves.columns] = log_scale[:, curves.columns] = 0
    return Funnel(curves, location, log_scale)


def _anchor(
    standard: Array, values: Array, location: Array, log_scale: Array, driver: int
) -> int | None:
    """The coordinate that the others follow at only one end of the driver's range."""
    if standard.shape[1] < 3:
        return None
    residuals = (standard - values @ location) * np.exp(-values @ log_scale)
    residuals[:, driver] = 0
    order, count = np.argsort(standard[:, driver]), len(standard) // 5
    low, high = (_unit(residuals[rows]) for rows in (order[:count], order[-count:]))
    # How much the correlations differ between the two ends, in standard errors.
    change = np.arctanh(0.999 * low.T @ low) - np.arctanh(0.999 * high.T @ high)
    strength = np.maximum(count / 2 * np.square(change) - 16, 0).sum(axis=1)
    return int(strength.argmax()) if strength.max() > 30 else None


def _regress(standard: Array, values: Array, fixed: list[int]) -> tuple[Array, Array]:
    """Regress each coordinate on the curves, with a spread that varies too."""
    n, dim = standard.shape
    basis, upper = np.linalg.qr(values)
    size, plain = basis.shape[1], basis[:, :PLAIN]
    pairs = (basis[:, :, None] * basis[:, None, :]).reshape(n, -1)
    standard = standard.copy()
    standard[:, fixed] = np.resize([1.0, -1.0], (n,))[:, None]  # Their own fits are thrown away.

    log_scale = plain.T @ np.log(np.abs(standard - basis @ (basis.T @ standard)) + 1e-6)
    for _ in range(4):
        weights = np.exp(-2 * plain @ log_scale)
        gram = (weights.T @ pairs).reshape(dim, size, size)
        inverse = np.linalg.pinv(gram, hermitian=True)
        location = np.einsum("jkl,lj->kj", inverse, basis.T @ (weights * standard))
        # Absolute residuals give a scoring step that heavy tails do not throw.
        residuals = np.abs(standard - basis @ location) * np.sqrt(weights)
        level = residuals.mean(axis=0) + 1e-300
        log_scale += plain.T @ (np.minimum(residuals / level, 8) - 1 + np.log(level))

    # A noisy coefficient costs more than it brings, so pull each towards the common value.
    others = np.delete(np.arange(dim), fixed)
    log_scale[1:, others] = _shrunk(log_scale[1:, others])
    # In a funnel's neck the location must be very precise, so it is shrunk as a whole curve.
    constant = np.outer(basis.sum(axis=0), (weights * standard).sum(axis=0) / weights.sum(axis=0))
    signal = np.einsum("kj,jkl,lj->j", location - constant, gram, location - constant)
    noise = 1.5 * size * np.square(residuals).mean(axis=0)
    location = constant + (location - constant) * (1 - noise / np.maximum(signal, noise))
    return np.linalg.pinv(upper) @ location, np.linalg.pinv(upper[:PLAIN, :PLAIN]) @ log_scale


def _shrunk(values: Array) -> Array:
    """James–Stein shrinkage of each row, of unit noise, towards its mean. Outliers are kept."""
    mean = values.mean(axis=1, keepdims=True)
    mean *= 1 - 1 / np.maximum(values.shape[1] * mean**2, 1)
    squares = np.square(values - mean)
    typical = np.minimum(squares, 16).mean(axis=1, keepdims=True)
    factor = np.where(squares > 16, 1, 1 - 1 / np.maximum(typical, 1))
    return np.asarray(mean + factor * (values - mean))
