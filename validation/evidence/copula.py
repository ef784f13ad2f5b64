"""A proposal for a few skewed, dependent coordinates: smooth margins joined by a mixture."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.mixture import StudentMixture

#: Each margin is the piecewise linear map from these normal scores to its quantiles.
SCORES = np.linspace(-4, 4, 33)
#: The share of each margin that is a wide logistic, to reach past the points it was fitted to.
WIDE_SHARE = 0.1
#: With more coordinates than this, only their clear correlations are kept.
MAX_DENSE = 12


@dataclass(frozen=True)
class Copula:
    #: For each coordinate, its quantiles at SCORES. Past the ends the map goes on straight.
    quantiles: Array
    #: The distribution of the scores.
    mixture: StudentMixture

    @classmethod
    def fit(cls, points: Array, weights: Array) -> Self:
        count, dim = points.shape
        weights = weights / weights.sum()
        effective = 1 / np.square(weights).sum()
        quantiles = np.array([_quantiles(x, weights, effective, dim) for x in points.T])
        scores = _interpolate(points, quantiles, np.tile(SCORES, (dim, 1)))[0]
        # Several components follow a bent ridge, such as that of two sds that explain one spread.
        parts = 1 if dim == 1 else int(np.clip(effective / (10 * dim**2), 1, 4))
        seeds = np.searchsorted(np.cumsum(weights), (np.arange(parts) + 0.5) / parts)
        centres = scores[np.minimum(seeds, count - 1)] * (parts > 1)
        scales = np.tile(np.eye(dim), (parts, 1, 1))
        mixture = StudentMixture(np.full(parts, 1 / parts), centres, scales, df=4 + 2 * dim)
        if dim > MAX_DENSE and parts == 1:
            mixture = replace(mixture, scales=_sparse_covariance(scores, weights, effective)[None])
        elif dim > 1:
            mixture = mixture.refitted(scores, weights, steps=8 if parts > 1 else 1)
        # Independent margins keep a share, in case the fitted dependence is too tight.
        return cls(
            quantiles,
            StudentMixture(
                np.append(0.85 * mixture.shares, 0.15),
                np.vstack([mixture.centres, np.zeros(dim)]),
                np.vstack([mixture.scales, np.eye(dim)[None]]),
                mixture.df,
            ),
        )

    @property
    def dim(self) -> int:
        return len(self.quantiles)

    def logp(self, points: Array) -> Array:
        scores, log_slopes = _interpolate(points, self.quantiles, np.tile(SCORES, (self.dim, 1)))
        return np.asarray(self.mixture.logp(scores) + log_slopes.sum(axis=1))

    def from_uniforms(self, uniforms: Array) -> Array:
        scores = self.mixture.from_uniforms(uniforms)
        return _interpolate(scores, np.tile(SCORES, (self.dim, 1)), self.quantiles)[0]

    def refitted(self, points: Array, weights: Array) -> Self:
        return self.fit(points, weights)


def _sparse_covariance(scores: Array, weights: Array, effective: float) -> Array:
    """That of scores which are about standard normal, without the entries that noise explains."""
    covariance = np.cov(scores.T, aweights=weights, bias=True)
    sds = np.sqrt(np.diagonal(covariance))
    correlation = covariance / np.outer(sds, sds)
    values, vectors = np.linalg.eigh(correlation * (np.abs(correlation) > 3 / math.sqrt(effective)))
    return np.asarray(vectors * np.maximum(values, 0.1) @ vectors.T)


def _quantiles(values: Array, weights: Array, effective: float, dim: int) -> Array:
    """Those of a logistic kernel estimate, mixed with one wide logistic."""
    levels = (np.arange(200) + 0.5) / 200
    centres = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    sd = max(centres.std(), 0.01 * values.std())
    width, wide = 0.5 * sd * effective**-0.2, 1.2 * sd
    grid = centres.mean() + sd * np.sinh(np.linspace(-3.2, 3.2, 201))
    share = WIDE_SHARE / math.sqrt(dim)
    below = (1 - share) * special.expit((grid[:, None] - centres) / width).mean(axis=1)
    below += share * special.expit((grid - centres.mean()) / wide)
    scores = special.ndtri(below)
    return _interpolate(SCORES[:, None], scores[None], grid[None])[0][:, 0]


def _interpolate(points: Array, knots: Array, values: Array) -> tuple[Array, Array]:
    """Each column through its own piecewise linear map, and the log slope of the map there.

    `np.interp` is flat past the ends, and gives no slopes.
    """
    mapped, log_slopes = np.empty_like(points), np.empty_like(points)
    for column, (x, y) in enumerate(zip(knots, values, strict=True)):
        slopes, piece = np.diff(y) / np.diff(x), np.searchsorted(x[1:-1], points[:, column])
        mapped[:, column] = y[piece] + slopes[piece] * (points[:, column] - x[piece])
        log_slopes[:, column] = np.log(slopes)[piece]
    return mapped, log_slopes
