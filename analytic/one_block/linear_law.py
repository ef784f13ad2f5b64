"""The posterior law of linear functions of the weights: marginals and predictions alike."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.scan import Integrand
from twinbayes.analytic.one_block.spectrum import Spectrum
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.threads import block_rows, map_blocks
from twinbayes.distributions.mixture import BlockMixture, Parts, Verb, times
from twinbayes.distributions.standard import ScaleMixtures, StudentT, t_variance

#: From so many evaluations on, it pays to tabulate the noise, and to look for a smaller rule in λ.
SEVERAL, MANY = 30, 2000
#: That rule is tried on the widest of at most so many functions.
SURVEYED = 2**15
#: Values this far into a tail are worked out again, on a grid that reaches further.
TAIL = 1e-4
TAIL_DEPTH = 100.0
#: The sizes of the Gauss rules that are tried in place of the grid.
ORDERS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 28, 40, 60)


class Rotated:
    """The weights along the eigen-directions. At each node they are independent normals:

    mean s·z/(λ + s²) and variance σ²/(λ + s²); in the null space, mean 0 and variance σ²/λ.
    """

    def __init__(self, spectrum: Spectrum, nodes: Nodes, joint: Integrand | None = None) -> None:
        self.spectrum, self.nodes, self.joint = spectrum, nodes, joint
        self.inverse = np.reciprocal(spectrum.squares[:, None] + nodes.ratio)
        self.means = self.inverse * spectrum.pull[:, None]
        self.mass = nodes.mass.dot(np.ones(len(nodes.factors)))
        self.mean = self.means.dot(self.mass)

    @cached_property
    def covariance(self) -> "Covariance":
        nodes = self.nodes
        noise = nodes.mass.dot(nodes.factors) * nodes.unit
        if math.inf > nodes.df > 2:
            noise *= t_variance(nodes.df)
        null = 0.0
        if self.spectrum.has_null_space:
            null = float(noise @ (1 / nodes.ratio)) if nodes.prior_has_mean else math.inf
        between = (self.means - self.mean[:, None]) * np.sqrt(self.mass)
        return Covariance(float(np.add.reduce(noise)), self.inverse.dot(noise), between, null)

    @cached_property
    def deep(self) -> Nodes:
        assert self.joint
        return self.joint.integrate(TAIL_DEPTH).nodes


class Covariance(NamedTuple):
    """E[σ²]; the covariance diag(within) + between·betweenᵀ; the variance in the null space."""

    noise: float
    within: Array
    between: Array
    null: float


class Loadings(NamedTuple):
    """Functions offset + along·(rotated weights) + a part of squared norm `null` outside them.

    `level` is each one's variance, over σ², from the uncertainty of the intercept.
    """

    offset: Array | float
    along: Array
    null: Array | None
    level: Array | float = 0.0


class LinearLaw(BlockMixture):
    """Linear functions of the weights, each plus independent noise of variance `noise`·σ²."""

    _table: ScaleMixtures | None = None
    #: Where it is wanted, each function's variance over σ² at the least λ is left here.
    _widths: Array | None = None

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

    def take(self, chosen: Indices) -> "LinearLaw":
        """Some of the functions."""
        mean = self._mean.ravel()[chosen]
        return LinearLaw(self.rotated, lambda index: self.loadings(chosen[index]), mean, self.noise)

    def var(self) -> Array:
        noise, within, between, null = self.rotated.covariance
        count = self._mean.size
        if between.size and count > 200 * min(between.shape):
            # The means move with λ in only a few directions.
            vectors, values, _ = np.linalg.svd(between / np.sqrt(within + 1e-300)[:, None], False)
            between = (vectors * values)[:, values > 1e-7] * np.sqrt(within)[:, None]
        result = np.empty(count)

        def fill(block: slice) -> None:
            _, along, outside, level = self.loadings(block)
            moved = between.T.dot(along.T)
            variance = np.square(along).dot(within) + np.add.reduce(np.square(moved))
            variance += (self.noise + level) * noise
            result[block] = variance if outside is None else variance + times(outside, null)

        map_blocks(fill, count, block_rows(len(self.rotated.spectrum.directions)))
        if not self.rotated.nodes.noise_has_mean:
            result = times(result, math.inf)
        return result.reshape(self.shape)[()]

    def _components(self) -> int:
        nodes = self.rotated.nodes
        count = len(nodes.ratio) if self._table else len(nodes.points[0])
        return max(count, len(self.rotated.spectrum.directions) // 8)

    def _parts(self, index: slice | Indices) -> Parts:
        rotated, nodes = self.rotated, self.rotated.nodes
        offset, along, outside, level = self.loadings(index)
        loc = rotated.means.T @ along.T + offset
        relative = rotated.inverse.T @ np.square(along).T + (self.noise + level)
        if outside is not None:
            relative += outside / nodes.ratio[:, None]
        if self._widths is not None:
            self._widths[index] = relative[0]
        if self._table:
            return Parts(loc, np.sqrt(relative * nodes.unit[:, None]), rotated.mass, self._table)
        rows, variance, mass = nodes.points
        if len(nodes.factors) > 1 or len(rows) < len(loc):
            loc, relative = loc[rows], relative[rows]
        return Parts(loc, np.sqrt(relative * variance[:, None]), mass, StudentT(nodes.df))

    def _on(self, nodes: Nodes, tabled: bool = False) -> "LinearLaw":
        """The same functions on other nodes; `tabled` sums over the noise ahead of time."""
        law = LinearLaw(
            Rotated(self.rotated.spectrum, nodes), self.loadings, self._mean, self.noise
        )
        law._table = nodes.noise_table if tabled else None
        return law

    @cached_property
    def _surveyed(self) -> Indices:
        count = self._mean.size
        return np.linspace(0, count - 1, min(count, SURVEYED)).astype(np.intp)

    @cached_property
    def _few_nodes(self) -> Nodes:
        """The smallest rule that matches the grid on typical functions and on extreme ones."""
        joint = self.rotated.joint
        assert joint
        nodes, count, surveyed = self.rotated.nodes, self._mean.size, self._surveyed
        finite = replace(nodes, noise_has_mean=True, prior_has_mean=True)
        variances = self._on(finite).take(surveyed).var()
        widest = surveyed[np.argpartition(variances, -min(count, 4))[-4:]]
        typical = np.linspace(0, count - 1, 6).astype(int)
        probes = np.unique(np.r_[widest, self._mean.argmin(), self._mean.argmax(), typical])
        levels = np.array([[TAIL], [0.02], [0.2], [0.6], [0.95], [1 - TAIL]])
        x = self._blocks(Parts.ppf, levels, probes)
        cdf = self._blocks(Parts.cdf, x, probes)

        def agrees(rule: Nodes) -> bool:
            return bool(np.abs(self._on(rule)._blocks(Parts.cdf, x, probes) - cdf).max() < 3e-9)

        orders = (order for order in ORDERS if order < len(nodes.ratio))
        rules = (joint.at_ratios(*nodes.gauss_rule(order)) for order in orders)
        return next(filter(agrees, rules), nodes)

    def _evaluate(self, verb: Verb, x: Array) -> Array:
        count = len(x) * self._mean.size
        if self.rotated.joint is None or not count:
            return self._blocks(verb, x)
        nodes = self._few_nodes if count >= MANY else self.rotated.nodes
        law = self._on(nodes, tabled=len(nodes.factors) > 1) if count >= SEVERAL else self
        if self._mean.size > SURVEYED:
            law._widths = np.empty(self._mean.size)
        if verb is Parts.logpdf:
            result, level = self._on(nodes)._blocks(verb, x), law._blocks(Parts.cdf, x)
        else:
            result = law._blocks(verb, x)
            level = x if verb is Parts.ppf else result
        doubtful = (level < TAIL) | ((level > 1 - TAIL) & (verb in (Parts.ppf, Parts.logpdf)))
        if doubtful.any():
            values, functions = np.nonzero(np.broadcast_to(doubtful, result.shape))
            far = np.broadcast_to(x, result.shape)[values, functions]
            result[values, functions] = self._on(self.rotated.deep)._blocks(
                verb, far[None], functions
            )[0]
        if law._widths is not None:
            # The rule was not tried on functions wider than any in the survey, so they get another.
            wider = np.flatnonzero(law._widths > law._widths[self._surveyed].max())
            result[:, wider] = self.take(wider)._evaluate(
                verb, x[:, wider] if x.shape[1] > 1 else x
            )
        return result
