"""A regressor's posterior from NUTS, where the lasso's prior and its kin have no closed form."""

import math
from typing import Any

import numpy as np

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.power_exponential.posterior import map_estimate
from twinbayes.common.arrays import Array, Indices, require_finite
from twinbayes.common.errors import NoClosedForm
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.mixture import BlockMixture, Parts
from twinbayes.distributions.standard import StudentT
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import sample

#: For each of four chains. The seed is fixed, so that the same data give the same fit.
DRAWS, SEED = 1000, 0


class OverDraws(BlockMixture):
    """offset + loadings·w + N(0, variance), averaged over draws of w."""

    def __init__(self, draws: Array, offset: Array, loadings: Array, variance: Array) -> None:
        self.draws, self.loadings, self.shape = draws, loadings, offset.shape
        self.offset, self.variance = offset.ravel(), variance

    def _components(self) -> int:
        return len(self.draws)

    def _parts(self, index: slice | Indices) -> Parts:
        loc = self.draws @ self.loadings[index].T + self.offset[index]
        scale = np.broadcast_to(np.sqrt(self.variance[index]), loc.shape)
        return Parts(loc, scale, np.full(len(loc), 1 / len(loc)), StudentT(math.inf))

    def mean(self) -> Array:
        return (self.offset + self.loadings @ self.draws.mean(axis=0)).reshape(self.shape)[()]

    def var(self) -> Array:
        root = np.linalg.qr(self.draws - self.draws.mean(axis=0), "r")
        spread = np.square(self.loadings @ root.T).sum(axis=1) / len(self.draws)
        return np.asarray(spread + self.variance).reshape(self.shape)[()]


class SampledPosterior(RegressionPosterior):
    """The weights are NUTS's draws. The noise is known, and the intercept is integrated out."""

    def __init__(self, problem: Regression) -> None:
        draws = sample(problem, DRAWS, seed=SEED, progress=False)["posterior"]["weights"]
        self.problem, self.draws = problem, draws.to_numpy().reshape(-1, len(problem.names))
        self.weights = self.draws.mean(axis=0)
        assert isinstance(problem.noise, float)
        self._noise_variance = 1 / problem.noise
        self._level_variance = (
            self._noise_variance * problem.intercept / problem.dataset.summary.rows
        )

    @property
    def log_evidence(self) -> float:
        raise NoClosedForm("this posterior was sampled; use evidence(build(problem)) for that")

    @property
    def covariance(self) -> Array:
        return np.atleast_2d(np.cov(self.draws.T))

    def law(self, functions: LinearFunctions, noise: bool = False) -> OverDraws:
        origin, share = self.problem.dataset.origin, functions.intercept
        offset = functions.constant + (share * origin[-1]).reshape(functions.constant.shape)
        variance = share**2 * self._level_variance + noise * self._noise_variance
        return OverDraws(
            self.draws, offset, functions.weights - np.outer(share, origin[:-1]), variance
        )

    def at(self, rows: NewRows, noise: bool = True) -> OverDraws:
        require_finite(rows.X, "X")
        ones = np.ones(len(rows.X))
        return self.law(LinearFunctions(rows.offset * ones, ones, rows.X), noise)

    def _marginal(self, name: str) -> Distribution:
        width = len(self.weights)
        if name == "weights":
            return self.law(LinearFunctions(np.zeros(width), np.zeros(width), np.eye(width)))
        return self.law(LinearFunctions(np.zeros(()), np.ones(1), np.zeros((1, width))))

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        origin, weights = self.problem.dataset.origin, rng.choice(self.draws, n)
        level = rng.normal(origin[-1], math.sqrt(self._level_variance), n)
        drawn = {"intercept": level - weights @ origin[:-1], "weights": weights}
        return {name: drawn[name] for name in self.problem.variables}

    def map(self) -> dict[str, Any]:
        return map_estimate(self.problem)

    def _footer(self) -> list[str]:
        return [f"From {len(self.draws):,} draws of NUTS.", *self.problem.notes]
