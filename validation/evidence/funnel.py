"""A layer that straightens funnels and bananas: one coordinate, the hub, moves and scales the rest.

u = (x − m(hub) − k(hub)·anchor)·exp(−s(hub)), with smooth curves m, k and s for each coordinate.
The anchor, if there is one, is the coordinate that the others close in on in the funnel's neck:
in a centred hierarchy, the hub is the groups' spread and the anchor is their mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.sample import Sample, robust_scale

#: The curves of the hub alone. Three more are multiples of the anchor.
PLAIN = 5
#: How far past the draws, in the hub's spreads, the curves go on before they level off.
REACH = 3


@dataclass(frozen=True)
class Curves:
    """A constant, a line, a hinge, a step and a bump in the hub; and some times the anchor."""

    #: The hub, and the anchor if there is one.
    columns: list[int]
    centre: Array
    scale: Array
    limits: tuple[float, float]

    def at(self, points: Array) -> tuple[Array, Array]:
        """Values[N, curves], and derivatives[columns, N, curves]."""
        standard = (points[:, self.columns] - self.centre) / self.scale
        hub = np.clip(standard[:, 0], *self.limits)
        hinge, step = np.hypot(1, hub), np.tanh(hub)
        one, bump = np.ones_like(hub), 1 - step**2
        values = np.stack([one, step, bump, hub, hinge], axis=1)
        slopes = np.stack([0 * one, bump, -2 * step * bump, one, hub / hinge], axis=1)
        slopes *= (hub == standard[:, 0])[:, None]
        if len(self.columns) == 1:
            return values, slopes[None] / self.scale
        by_anchor = np.hstack([0 * values, values[:, :3]])
        values, slopes = (np.hstack([x, x[:, :3] * standard[:, 1:]]) for x in (values, slopes))
        return values, np.stack([slopes, by_anchor]) / self.scale[:, None, None]


@dataclass(frozen=True)
class Funnel:
    curves: Curves
    #: The coefficients, curves by coordinates. Those of the hub and the anchor are zero.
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


def find_hubs(points: Array, most: int) -> list[int]:
    """The coordinates on which the others' spread, or a bend in their mean, clearly depends."""
    n, dim = points.shape
    centre, scale = robust_scale(points)
    signed = _unit(np.arcsinh((points - centre) / scale))
    size = _unit(np.abs(signed))
    # A coordinate's size is taken net of its own skew, so plain correlation does not count.
    size = _unit(size - signed * np.einsum("ij,ij->j", size, signed))
    spread = n * np.square(signed.T @ size)
    spread[np.diag_indices(dim)] = 0
    # Rows: the hub sets the other's spread. Columns: the other's mean bends with the hub.
    excess = np.maximum(spread - 4, 0) - 0.1
    strength = excess.sum(axis=1) + 0.9 * excess.sum(axis=0)
    order = np.argsort(-strength)[:most]
    return [int(hub) for hub in order if strength[hub] > 12 + 3 * np.sqrt(dim)]


def _unit(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-300))


def fit_funnel(points: Array, hub: int) -> Funnel:
    centre, scale = robust_scale(points)
    standard = (points - centre) / scale
    limits = standard[:, hub].min() - REACH, standard[:, hub].max() + REACH
    curves = Curves([hub], centre[[hub]], scale[[hub]], limits)
    location, log_scale = _regress(standard, curves.at(points)[0], [hub])
    if (anchor := _anchor(standard, curves.at(points)[0], location, log_scale, hub)) is not None:
        both = [hub, anchor]
        curves = replace(curves, columns=both, centre=centre[both], scale=scale[both])
        location, log_scale = _regress(standard, curves.at(points)[0], both)
    location *= scale
    location[0] += centre
    location[:, curves.columns] = log_scale[:, curves.columns] = 0
    return Funnel(curves, location, log_scale)


def _anchor(
    standard: Array, values: Array, location: Array, log_scale: Array, hub: int
) -> int | None:
    """The coordinate that the others follow at one end of the hub's range, and not at the other."""
    if standard.shape[1] < 3:
        return None
    residuals = (standard - values @ location) * np.exp(-values @ log_scale)
    residuals[:, hub] = 0
    order, count = np.argsort(standard[:, hub]), len(standard) // 5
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
