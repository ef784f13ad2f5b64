"""The posterior law of linear functions of the weights: marginals and predictions alike."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.nodes import Nodes
from twinbayes.analytic.quadrature import Joint, integrate
from twinbayes.analytic.spectrum import Spectrum
from twinbayes.arrays import Array, Indices
from twinbayes.distributions.mixture import BlockMixture, Parts, Verb, t_variance, times
from twinbayes.threads import map_blocks

#: From this many evaluations on, it pays to look for a smaller rule.
MANY = 2000
#: Values this far into a tail are worked out again, on a grid that reaches further.
TAIL = 1e-4
TAIL_DEPTH = 100.0


class Rotated:
    """The weights along the eigen-directions. At each node they are independent normals:

    mean s·z/(λ + s²) and variance σ²/(λ + s²); in the null space, mean 0 and variance σ²/λ.
    """

    def __init__(self, spectrum: Spectrum, nodes: Nodes, joint: Joint | None = None) -> None:
        self.spectrum, self.nodes, self.joint = spectrum, nodes, joint
        self.inverse = 1 / (spectrum.squares[:, None] + nodes.ratio)
        self.means = self.inverse * spectrum.pull[:, None]
        self.mass = np.add.reduce(nodes.mass, axis=1)
        self.mean = self.means @ self.mass

    @cached_property
    def spread(self) -> "Spread":
        nodes = self.nodes
        noise = nodes.mass @ nodes.factors * nodes.unit
        if math.inf > nodes.df > 2:
            noise *= t_variance(nodes.df)
        null = 0.0
        if self.spectrum.has_null_space:
            null = float(noise @ (1 / nodes.ratio)) if nodes.prior_has_mean else math.inf
        between = (self.means - self.mean[:, None]) * np.sqrt(self.mass)
        return Spread(float(np.add.reduce(noise)), self.inverse @ noise, between, null)

    @cached_property
    def deep(self) -> "Rotated":
        assert self.joint
        return Rotated(self.spectrum, integrate(self.joint, TAIL_DEPTH).nodes)


class Spread(NamedTuple):
    """E[σ²]; the covariance diag(within) + between·betweenᵀ; the variance in the null space."""

    noise: float
    within: Array
    between: Array
    null: float


class Loadings(NamedTuple):
    """Functions offset + along·(rotated weights) + a part of squared norm `null` outside them."""

    offset: Array | float
    along: Array
    null: Array | None


class LinearLaw(BlockMixture):
    """Linear functions of the weights, each plus independent noise of variance `noise`·σ²."""

    def __init__(
        self,
        rotated: Rotated,
        loadings: Callable[[slice | Indices], Loadings],
        mean: Array,
        noise: float,
    ) -> None:
        self.rotated, self.loadings, self.noise = rotated, loadings, noise
        self._mean, self.shape = mean, mean.shape

    def mean(self) -> Array:
        return self._mean.copy()[()]

    def var(self) -> Array:
        noise, within, between, null = self.rotated.spread
        count = self._mean.size
        if count > MANY and between.size:
            # The means move with λ in only a few directions.
            vectors, values, _ = np.linalg.svd(between / np.sqrt(within + 1e-300)[:, None], False)
            between = (vectors * values)[:, values > 1e-7] * np.sqrt(within)[:, None]
        result = np.empty(count)

        def fill(block: slice) -> None:
            _, along, outside = self.loadings(block)
            moved = along @ between
            variance = along**2 @ within + np.vecdot(moved, moved) + self.noise * noise
            result[block] = variance if outside is None else variance + times(outside, null)

        map_blocks(fill, count, block_rows(len(self.rotated.spectrum.directions)))
        if not self.rotated.nodes.noise_has_mean:
            result = times(result, math.inf)
        return result.reshape(self.shape)[()]

    def _components(self) -> int:
        return max(len(self.rotated.nodes.points[0]), len(self.rotated.spectrum.directions) // 8)

    def _parts(self, index: slice | Indices) -> Parts:
        rotated, nodes = self.rotated, self.rotated.nodes
        offset, along, outside = self.loadings(index)
        loc = rotated.means.T @ along.T + offset
        relative = rotated.inverse.T @ np.square(along).T + self.noise
        if outside is not None:
            relative += outside / nodes.ratio[:, None]
        rows, variance, mass = nodes.points
        return Parts(
            loc[rows], np.sqrt(relative)[rows] * np.sqrt(variance)[:, None], mass, nodes.df
        )

    def _on(self, rotated: Rotated) -> "LinearLaw":
        law = copy(self)
        law.rotated = rotated
        return law

    @cached_property
    def _quick(self) -> "LinearLaw":
        """The law on the smallest rule that matches the grid on typical and extreme functions."""
        from twinbayes.analytic.reduction import reduce

        assert self.rotated.joint
        count = self._mean.size
        extremes = np.r_[
            np.argsort(self._extremes())[-4:], self._mean.argmin(), self._mean.argmax()
        ]
        probes = np.unique(np.r_[extremes, np.linspace(0, count - 1, 10).astype(int)])
        levels = np.array([[TAIL], [0.02], [0.2], [0.6], [0.95], [1 - TAIL]])
        x = self._blocks(Parts.ppf, levels, probes)
        cdf = self._blocks(Parts.cdf, x, probes)

        def agrees(nodes: Nodes) -> bool:
            law = self._on(Rotated(self.rotated.spectrum, nodes))
            return bool(np.abs(law._blocks(Parts.cdf, x, probes) - cdf).max() < 1e-9)

        nodes = reduce(self.rotated.joint, self.rotated.nodes, agrees)
        return self._on(Rotated(self.rotated.spectrum, nodes))

    def _extremes(self) -> Array:
        """Each function's variance, on a rule whose variances are all finite."""
        nodes = copy(self.rotated.nodes)
        nodes.noise_has_mean = nodes.prior_has_mean = True
        return np.ravel(self._on(Rotated(self.rotated.spectrum, nodes)).var())

    def _evaluate(self, verb: Verb, x: Array) -> Array:
        if self.rotated.joint is None or not x.size or not self._mean.size:
            return self._blocks(verb, x)
        law = self._quick if len(x) * self._mean.size >= MANY // 4 else self
        result = law._blocks(verb, x)
        if verb is Parts.ppf:
            level = x
        else:
            level = law._blocks(Parts.cdf, x) if verb is Parts.logpdf else result
        doubtful = (level < TAIL) | ((level > 1 - TAIL) & (verb in (Parts.ppf, Parts.logpdf)))
        if doubtful.any():
            values, functions = np.nonzero(np.broadcast_to(doubtful, result.shape))
            far = np.broadcast_to(x, result.shape)[values, functions]
            deep = self._on(self.rotated.deep)
            result[values, functions] = deep._blocks(verb, far[None], functions)[0]
        return result


def block_rows(columns: int) -> int:
    """How many rows of this width stay in a processor's cache."""
    return max(2**16 // (columns + 8), 256)
