"""Regression under p(θ) = Π (q/2)·(α/2)^(1/q)/Γ(1/q) · exp(−α/2·|θⱼ − meanⱼ|^q), with known β.

With θ = mean + unit·x and unit = (2/α)^(1/q), the posterior is ∝ exp(−½‖y − Ax‖² − Σ|xⱼ|^q).
It factors over groups of columns that are orthogonal to one another. Each small group is
integrated by quadrature.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.power_exponential.factors import PeakedFactors
from twinbayes.analytic.power_exponential.law import Combination
from twinbayes.analytic.power_exponential.map import minimise
from twinbayes.common.arrays import Array, Indices, require_finite
from twinbayes.common.errors import NoClosedForm
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.problems.priors import PowerExponential
from twinbayes.problems.regression.problem import Regression

#: The most columns that may be correlated with one another.
MAX_BLOCK = 3
#: Columns whose correlation is below this are orthogonal.
ORTHOGONAL = 1e-7


class Standard(NamedTuple):
    """A regression, rescaled to the form above."""

    A: Array
    y: Array
    mean: Array
    unit: float
    prior: PowerExponential

    @classmethod
    def of(cls, problem: Regression) -> "Standard":
        prior = cast(PowerExponential, problem.prior)
        factor, root = problem.dataset.factor, math.sqrt(prior.noise_precision)
        X = problem.scaling.columns(factor[:, :-1])
        mean, unit = np.full(X.shape[1], prior.mean), (2 / prior.weight_precision) ** (1 / prior.q)
        return cls(root * unit * X, root * (factor[:, -1] - X @ mean), mean, unit, prior)

    def variables(self, problem: Regression, x: Array) -> dict[str, Any]:
        """The weights at x, and the intercept that best goes with them."""
        weights = problem.scaling.weights(self.mean + self.unit * x)
        means = problem.dataset.summary.means
        found = {"intercept": means[-1] - weights @ means[:-1], "weights": weights}
        return {name: found[name] for name in problem.variables}


def map_estimate(problem: Regression) -> dict[str, Any]:
    """The most probable weights and intercept, at any size."""
    form = Standard.of(problem)
    return form.variables(problem, minimise(form.A, form.y, form.prior.q))


def solve(problem: Regression) -> "PowerExponentialPosterior":
    return PowerExponentialPosterior(problem)


def _groups(A: Array, prior: PowerExponential) -> list[Indices]:
    """Sets of columns, each orthogonal to every other set."""
    refusal = NoClosedForm(
        f"{prior!r} has no closed form where more than {MAX_BLOCK} columns are correlated. Use "
        "sample(problem) for the posterior, or map_estimate(problem) for the most probable weights"
    )
    norms = np.linalg.norm(A, axis=0)
    if np.count_nonzero(norms) > MAX_BLOCK * len(A):
        raise refusal
    unit, links = A / np.where(norms, norms, 1), [sparse.csr_array((0, len(norms)))]
    for start in range(0, len(norms), 64):
        linked = np.abs(unit[:, start : start + 64].T @ unit) > ORTHOGONAL
        if linked.sum(axis=1).max() > MAX_BLOCK:
            raise refusal
        links.append(sparse.csr_array(linked))
    labels = connected_components(sparse.vstack(links), directed=False)[1]
    if (sizes := np.bincount(labels)).max(initial=0) > MAX_BLOCK:
        raise refusal
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])


class PowerExponentialPosterior(RegressionPosterior):
    """The weights are not Gaussian, so their laws are tabulated."""

    def __init__(self, problem: Regression) -> None:
        self.problem, self._form = problem, Standard.of(problem)
        A, y, _, _, prior = self._form
        self._factors = PeakedFactors(A, y, prior.q, _groups(A, prior))
        self._best = self._factors.mode
        self.weights = self._form.variables(problem, self._best + self._factors.mean)["weights"]
        self.weights.flags.writeable = False

        # In x, the prior's density is exp(−|x|^q)/(2·Γ(1 + 1/q)).
        constant = problem.dataset.freedom * math.log(prior.noise_precision / (2 * math.pi)) / 2
        constant -= problem.intercept * math.log(problem.dataset.summary.rows) / 2
        constant -= len(self._best) * math.log(2 * math.gamma(1 + 1 / prior.q))
        self._log_evidence = float(constant - self._factors.energy + self._factors.log_total)

    @property
    def log_evidence(self) -> float:
        return self._log_evidence

    def _law(self, offset: Array, X: Array, noise: Array | float) -> Combination:
        """offset + X·weights + normal noise, whose variance is `noise`/β."""
        loadings = self._form.unit * self.problem.scaling.columns(X)
        offset = offset + (X @ self.map()["weights"]).reshape(offset.shape)
        sds = np.sqrt(np.broadcast_to(noise, len(X)) / self._form.prior.noise_precision)
        return Combination(self._factors, offset, loadings, sds)

    def law(self, functions: LinearFunctions) -> Combination:
        dataset, share = self.problem.dataset, functions.intercept
        offset = functions.constant + (share * dataset.origin[-1]).reshape(functions.constant.shape)
        centred = functions.weights - share[:, None] * dataset.origin[:-1]
        return self._law(offset, centred, share**2 * dataset.intercept / dataset.summary.rows)

    def at(self, rows: NewRows, noise: bool = True) -> Combination:
        X, dataset = rows.X, self.problem.dataset
        require_finite(X, "X")
        offset = np.full(len(X), dataset.origin[-1]) + rows.offset
        variance = noise + dataset.intercept / dataset.summary.rows
        return self._law(offset, X - dataset.origin[:-1], variance)

    def _marginal(self, name: str) -> Distribution:
        width = len(self.weights)
        if name == "weights":
            return self._law(np.zeros(width), np.eye(width), 0)
        return self.law(LinearFunctions(np.zeros(()), np.ones(1), np.zeros((1, width))))

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        drawn = self._form.variables(self.problem, self._best + self._factors.draw(n, rng))
        if self.problem.intercept:
            sd = (self._form.prior.noise_precision * self.problem.dataset.summary.rows) ** -0.5
            drawn["intercept"] += rng.normal(0, sd, n)
        return drawn

    @property
    def covariance(self) -> Array:
        loadings = self._form.unit * self.problem.scaling.columns(np.eye(len(self.weights)))
        return self._factors.times_covariance(loadings) @ loadings.T

    def map(self) -> dict[str, Any]:
        """The most probable weights and intercept. At q = 1 they are the lasso's."""
        return self._form.variables(self.problem, self._best)
