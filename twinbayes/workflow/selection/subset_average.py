"""Weights and predictions averaged over every subset of terms."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.mixture import BlockMixture, Parts, times
from twinbayes.distributions.standard import StudentT
from twinbayes.problems.regression.problem import Regression
from twinbayes.workflow.selection import subset_tree
from twinbayes.workflow.selection.zellner import Zellner

#: The most Student-t components in a predictive distribution.
MAX_COMPONENTS = 2**16


@dataclass(frozen=True, eq=False)
class SubsetAverage:
    """Arrays hold one value a subset, in the tree's order."""

    problem: Regression
    zellner: Zellner
    #: The design's columns in the tree's order, each term's width, and their factor with y.
    #: Every column of the factor is scaled to length 1.
    order: Indices
    widths: tuple[int, ...]
    upper: Array
    columns: Indices
    unexplained: Array
    probabilities: Array

    @property
    def origin(self) -> Array:
        """The point [x y] through which every fit passes, on average."""
        return self.problem.dataset.summary.means * self.problem.intercept

    @cached_property
    def _moments(self) -> tuple[Array, Array, float]:
        """The weights' mean and covariance, and the mean noise variance."""
        u, freedom = self.unexplained, self.problem.dataset.freedom
        c, c_squared = self.zellner.moments(self.columns, u)
        # With two degrees of freedom or fewer, no variance is finite.
        unit = 1 / (freedom - 2) if freedom > 2 else math.inf
        spread = (u + (1 - 2 * u) * c - (1 - u) * c_squared) * (unit if freedom > 2 else 1)

        def leaves(some: slice) -> subset_tree.SubsetMoments:
            variance = np.maximum(c_squared[some] - c[some] ** 2, 0)
            return subset_tree.SubsetMoments(
                self.probabilities[some], c[some, None] - 1, variance[:, None, None], spread[some]
            )

        root = subset_tree.moments(self.upper, self.widths, leaves)
        place, squares = np.argsort(self.order), self.problem.dataset.squares
        scale = np.sqrt(squares[-1] / squares[:-1])
        covariance = root.covariance[0][np.ix_(place, place)] * scale * scale[:, None]
        noise = squares[-1] * unit * float(self.probabilities @ (u + (1 - u) * c))
        return root.mean[0, place] * scale, covariance, noise

    @property
    def weights(self) -> Array:
        return self._moments[0]

    def mean(self, X: Array) -> Array:
        return np.asarray(self.origin[-1] + (X - self.origin[:-1]) @ self.weights)

    def variance(self, directions: Array, share: float) -> Array:
        """The variance of directions·w, plus a share of the noise variance."""
        _, covariance, noise = self._moments
        variance = np.maximum(np.vecdot(directions @ covariance, directions), 0)
        return variance + share * noise if noise < math.inf else times(variance + share, math.inf)

    @cached_property
    def components(self) -> tuple[Indices, Array, Array]:
        """The subsets in a predictive distribution; and for each, values of c and their weights."""
        subsets, shares = _thinned(self.probabilities, MAX_COMPONENTS // self.zellner.nodes)
        c, weights = self.zellner.quadrature(self.columns[subsets], self.unexplained[subsets])
        return subsets, c, np.maximum(weights * shares[:, None], 1e-300)


def _thinned(probabilities: Array, most: int) -> tuple[Indices, Array]:
    """At most `most` subsets, and their weights.

    The probable ones are kept as they are. The rest are sampled systematically, so that each one
    chosen stands for its neighbours in the tree (Fearnhead and Clifford, 2003).
    """
    subsets = np.flatnonzero(probabilities > 1e-15 / len(probabilities))
    shares = probabilities[subsets]
    if len(subsets) <= most:
        return subsets, shares
    rising = np.sort(shares)
    levels = rising.cumsum()[::-1][:most] / (most - np.arange(most))
    level = levels[np.argmax(rising[::-1][:most] < levels)]
    small = shares < level
    passed = np.floor(np.cumsum(shares * small) / level + 0.5)
    kept = ~small | (np.diff(passed, prepend=0) > 0)
    weights = np.maximum(shares[kept], level)
    return subsets[kept], weights / weights.sum()


class SubsetPredictive(BlockMixture):
    """A mixture of Student-t distributions, with one for each subset and value of g."""

    def __init__(
        self, average: SubsetAverage, X: Array, noise: bool, offset: Array | float = 0.0
    ) -> None:
        self.average, self.X, self.shape = average, X, (len(X),)
        self.offset = np.broadcast_to(offset, self.shape)
        self.share = noise + average.problem.intercept / average.problem.dataset.summary.rows

    def mean(self) -> Array:
        return np.asarray(self.average.mean(self.X) + self.offset)

    def var(self) -> Array:
        return self.average.variance(self.X - self.average.origin[:-1], self.share)

    def _components(self) -> int:
        return self.average.components[1].size

    def _parts(self, index: slice | Indices) -> Parts:
        average, problem = self.average, self.average.problem
        subsets, c, weights = average.components
        scaled = (self.X[index] - average.origin[:-1]) / np.sqrt(problem.dataset.squares[:-1])
        found = subset_tree.fits(average.upper, average.widths, subsets, scaled[:, average.order])
        fit, leverage = (part[:, None, :] for part in found)
        c, u = c[:, :, None], average.unexplained[subsets, None, None]
        loc = average.origin[-1] + (1 - c) * fit * math.sqrt(problem.dataset.squares[-1])
        loc += self.offset[index]
        noise = problem.dataset.squares[-1] * (u + (1 - u) * c) / problem.dataset.freedom
        scale = np.sqrt(noise * (self.share + (1 - c) * leverage))
        return Parts(
            loc.reshape(c.size, -1),
            scale.reshape(c.size, -1),
            weights.ravel(),
            StudentT(problem.dataset.freedom),
        )
