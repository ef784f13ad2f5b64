"""A layer that straightens funnels and bananas: one coordinate, the hub, moves and scales the rest.

u = (x − m(hub))·exp(−s(hub)), where m and s are smooth curves, one pair for each coordinate.
"""

from dataclasses import dataclass

import numpy as np

from twinbayes.arrays import Array
from twinbayes.validation.bridge.sample import Sample, robust_scale


def _curves(hub: Array) -> tuple[Array, Array]:
    """A constant, a line, a hinge, a step and a bump; and their derivatives."""
    hinge, step = np.hypot(1, hub), np.tanh(hub)
    one, bump = np.ones_like(hub), 1 - step**2
    return (
        np.stack([one, hub, hinge, step, bump], axis=1),
        np.stack([0 * one, one, hub / hinge, bump, -2 * step * bump], axis=1),
    )


@dataclass(frozen=True)
class Funnel:
    hub: int
    centre: float
    scale: float
    #: Outside this range of the standardised hub, the curves are constant.
    limits: tuple[float, float]
    #: The coefficients of m and s, curves by coordinates. The hub's own are zero.
    location: Array
    log_scale: Array

    def forward(self, sample: Sample) -> Sample:
        curves, slopes = self._curves(sample.points)
        offset, log_scale = sample.points - curves @ self.location, curves @ self.log_scale
        through = sample.gradient @ self.location.T
        through += (sample.gradient * offset + 1) @ self.log_scale.T
        scale = np.exp(log_scale)
        gradient = sample.gradient * scale
        gradient[:, self.hub] += (through * slopes).sum(axis=1)
        return Sample(offset / scale, sample.logp + log_scale.sum(axis=1), gradient)

    def inverse(self, points: Array) -> tuple[Array, Array]:
        curves = self._curves(points)[0]
        moved = points * np.exp(curves @ self.log_scale) + curves @ self.location
        return moved, curves @ self.log_scale.sum(axis=1)

    def _curves(self, points: Array) -> tuple[Array, Array]:
        hub = (points[:, self.hub] - self.centre) / self.scale
        inside = np.clip(hub, *self.limits)
        curves, slopes = _curves(inside)
        return curves, slopes * (inside == hub)[:, None] / self.scale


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
    """Regress each coordinate on curves of the hub, with a spread that varies too."""
    n, dim = points.shape
    centre, scale = robust_scale(points)
    standard = (points - centre) / scale
    low, high = standard[:, hub].min() - 0.5, standard[:, hub].max() + 0.5
    raw = _curves(standard[:, hub])[0]
    basis, upper = np.linalg.qr(raw)
    to_raw = np.linalg.pinv(upper)
    size = basis.shape[1]
    pairs = (basis[:, :, None] * basis[:, None, :]).reshape(n, -1)
    standard[:, hub] = np.resize([1.0, -1.0], n)  # Its own curves are thrown away.

    log_scale = basis.T @ np.log(np.abs(standard) + 1e-6)
    for _ in range(4):
        weights = np.exp(-2 * basis @ log_scale)
        gram = (weights.T @ pairs).reshape(dim, size, size)
        inverse = np.linalg.pinv(gram, hermitian=True)
        location = np.einsum("jkl,lj->kj", inverse, basis.T @ (weights * standard))
        # Absolute residuals give a scoring step that heavy tails do not throw.
        residuals = np.abs(standard - basis @ location) * np.sqrt(weights)
        level = residuals.mean(axis=0) + 1e-300
        log_scale += basis.T @ (np.minimum(residuals / level, 8) - 1 + np.log(level))

    # A noisy coefficient costs more than it brings, so pull each towards the common value.
    others = np.arange(dim) != hub
    log_scale[1:, others] = _shrunk(log_scale[1:, others])
    # In a funnel's neck the location must be very precise, so it is shrunk as a whole curve.
    constant = np.outer(basis.sum(axis=0), (weights * standard).sum(axis=0) / weights.sum(axis=0))
    evidence = np.einsum("kj,jkl,lj->j", location - constant, gram, location - constant)
    noise = 1.5 * size * np.square(residuals).mean(axis=0)
    location = constant + (location - constant) * (1 - noise / np.maximum(evidence, noise))
    location, log_scale = to_raw @ location * scale, to_raw @ log_scale
    location[0] += centre
    location[:, hub] = log_scale[:, hub] = 0
    return Funnel(hub, centre[hub], scale[hub], (low, high), location, log_scale)


def _shrunk(values: Array) -> Array:
    """James–Stein shrinkage of each row, of unit noise, towards its mean. Outliers are kept."""
    mean = values.mean(axis=1, keepdims=True)
    mean *= 1 - 1 / np.maximum(values.shape[1] * mean**2, 1)
    squares = np.square(values - mean)
    typical = np.minimum(squares, 16).mean(axis=1, keepdims=True)
    factor = np.where(squares > 16, 1, 1 - 1 / np.maximum(typical, 1))
    return np.asarray(mean + factor * (values - mean))
