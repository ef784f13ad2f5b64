"""A regression's data and prior as inputs to the fast models, and their draws as its variables."""

import math
from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import gammaln, ndtr

from twinbayes.common.arrays import Array
from twinbayes.design.rows import ArrayRows
from twinbayes.models import regression_fast as fast
from twinbayes.models.regression_audit import row_by_row
from twinbayes.models.regression_precisions import describe_precisions
from twinbayes.models.sampling.compiled import Density
from twinbayes.problems import priors
from twinbayes.problems.regression.problem import Regression

LOG_TAU = math.log(2 * math.pi)


def _rotate(X: Array, y: Array, rounding: float) -> tuple[Array, Array, Array, float]:
    """s, z = Uᵀy, V and the residual sum of squares, where X = U·diag(s)·Vᵀ."""
    norms = np.linalg.norm(X, axis=0)
    if len(X) >= X.shape[1] > 1 and norms.max() > 1e3 * norms.min() > 0:
        # Jacobi's method keeps the small singular values of badly scaled columns.
        singular, left, right, work, _, _ = lapack.dgejsv(X, joba=0, jobr=0)
        singular = singular * (work[0] / work[1])
    else:
        left, singular, right = np.linalg.svd(X, full_matrices=False)
        right = right.T
    singular[singular <= rounding * np.linalg.norm(right * norms[:, None], axis=0)] = 0
    z = y @ left
    residual = float(np.square(y - left @ z).sum()) if len(y) > len(z) else 0.0
    return singular, z, right, residual


class FastForm(ABC):
    """What both fast forms share: the intercept, the user's units and the audit."""

    problem: Regression
    density: Density

    @abstractmethod
    def _unpack(self, positions: Array) -> tuple[dict[str, Array], Array]:
        """The variables, and the log Jacobian from positions to those of `build`'s model."""

    def _variables(self, theta: Array, unit: Array, beta: Array) -> tuple[dict[str, Array], Array]:
        """The weights, and the intercept that a standard normal stands for."""
        problem, means = self.problem, self.problem.dataset.summary.means
        values = {"weights": problem.scaling.weights(theta)}
        if problem.scaling.mixing is not None or (problem.scaling.scale != 1).any():
            values["scaled_weights"] = theta
        if not problem.intercept:
            return values, (unit**2 + LOG_TAU) / -2
        sd = 1 / np.sqrt(beta * problem.dataset.summary.rows)
        intercept = means[-1] + unit * sd - values["weights"] @ means[:-1]
        return {"intercept": intercept, **values, "level": unit * sd}, np.log(sd)

    def start(self, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-2, 2, self.density.dim)

    def values(self, positions: Array) -> dict[str, Array]:
        return self._unpack(positions)[0]

    def observed(self) -> dict[str, Any]:
        rows = self.problem.dataset.rows
        return {"y": ("row", rows.chunk.y)} if isinstance(rows, ArrayRows) else {}

    def audit(self, positions: Array) -> tuple[Array, Array]:
        values, jacobian = self._unpack(positions)
        logp, rounding = row_by_row(self.problem, values)
        return self.density.logp(positions) - (logp + jacobian), rounding

    def _likelihood_constant(self) -> float:
        """What is left of the normal constants once the intercept is a standard normal."""
        problem = self.problem
        return (
            -(
                problem.dataset.freedom * LOG_TAU
                + problem.intercept * math.log(problem.dataset.summary.rows)
            )
            / 2
        )


class RotatedForm(FastForm):
    """θ = mean + root·φ, where φ ~ N(0, I/α)."""

    def __init__(self, problem: Regression) -> None:
        self.problem, prior = problem, problem.prior
        X = problem.scaling.columns(problem.dataset.factor[:, :-1])
        size = X.shape[1]
        self.mean = np.broadcast_to(getattr(prior, "mean", 0.0), size)
        self.root = self._root()
        y = problem.dataset.factor[:, -1] - X @ self.mean
        X = X @ self.root if self.root.ndim == 2 else X * self.root
        self.singular, self.z, self.directions, residual = _rotate(
            X, y, problem.dataset.rounding_level
        )

        unfitted = residual + np.square(self.z[self.singular == 0]).sum()
        spare = problem.dataset.freedom > np.count_nonzero(self.singular) or not y.any()
        if spare and unfitted <= problem.dataset.residual_floor:
            residual += problem.dataset.residual_floor - unfitted
        self.data = SimpleNamespace(**fast.NUMBERS, squares=self.singular**2, targets=self.z**2)
        self.data.residual, self.data.size = residual, size + 1
        self.data.constant = self._likelihood_constant()
        describe_precisions(problem, self.data)
        self.density = fast.rotated_density().with_data(vars(self.data), size + 3)

    def _root(self) -> Array:
        problem = self.problem
        match prior := problem.prior:
            case priors.Gaussian() | priors.NormalGamma() if prior.cov.ndim == 2:
                return np.linalg.cholesky(prior.cov)
            case priors.Gaussian() | priors.NormalGamma():
                return np.broadcast_to(np.sqrt(prior.cov), problem.scaling.size)
            case priors.GPrior() | priors.ZellnerSiow():
                return np.full(problem.scaling.size, problem.data_scale.rows**-0.5)
            case priors.Flat():
                return 1 / np.sqrt(problem.dataset.squares[:-1])
        return np.ones(problem.scaling.size)

    def _unpack(self, positions: Array) -> tuple[dict[str, Array], Array]:
        data, (a, b, level), unit = self.data, positions[:, :3].T, positions[:, 3:]
        t, log_q = fast.log_ratio(np, ndtr(a), data)
        u, stretch, _ = fast.precisions(np, t, b, data)
        ratio, beta = np.exp(t), np.exp(u)
        inverse = 1 / (ratio[:, None] + data.squares)
        sd, prior_sd = np.sqrt(inverse / beta[:, None]), np.exp(-(t + u) / 2)
        unseen = unit.shape[1] - len(self.z)
        along = unit @ self.directions if unseen else unit
        phi = (self.singular * self.z * inverse + sd * along) @ self.directions.T
        if unseen:
            phi += (unit - along @ self.directions.T) * prior_sd[:, None]
        theta = self.mean + (phi @ self.root.T if self.root.ndim == 2 else phi * self.root)

        values, jacobian = self._variables(theta, level, beta)
        # dt/da = N(a)/q(t). An idle coordinate brings its standard normal density instead.
        jacobian += stretch - log_q - (a**2 + LOG_TAU + (1 - data.u_free) * (b**2 + LOG_TAU)) / 2
        jacobian += np.log(sd).sum(axis=1) + unseen * np.log(prior_sd)
        jacobian += np.log(self.root.diagonal() if self.root.ndim == 2 else self.root).sum()
        found = {"weight_precision": ratio * beta, "noise_precision": beta, "g": 1 / ratio}
        values |= {name: found[name] for name in self.problem.variables if name in found}
        if isinstance(self.problem.prior, priors.FullBayes):
            for kind, prior in zip(
                ("weight", "noise"),
                (self.problem.prior.weight_sd(self.problem.data_scale), self.problem.noise),
                strict=True,
            ):
                if not isinstance(prior, priors.Gamma):
                    values[f"{kind}_sd"] = found[f"{kind}_precision"] ** -0.5
                    jacobian -= math.log(2)
        return values, jacobian


class WhitenedForm(FastForm):
    """Coordinates from the Gaussian prior that has the power-exponential prior's variance."""

    def __init__(self, problem: Regression) -> None:
        self.problem, prior = problem, problem.prior
        assert isinstance(prior, priors.PowerExponential)
        X, beta, q = (
            problem.scaling.columns(problem.dataset.factor[:, :-1]),
            prior.noise_precision,
            prior.q,
        )
        singular, z, directions, residual = _rotate(X, problem.dataset.factor[:, -1], 0)
        sd = (2 / prior.weight_precision) ** (1 / q) * math.exp(
            (gammaln(3 / q) - gammaln(1 / q)) / 2
        )
        narrowed = 1 / np.sqrt(sd**-2 + beta * singular**2)
        mean = np.broadcast_to(prior.mean, X.shape[1])
        pull = beta * singular * (z - singular * (mean @ directions))
        self.jacobian = np.log(narrowed / sd).sum() + X.shape[1] * math.log(sd)
        likelihood = (
            self._likelihood_constant()
            + (problem.dataset.freedom * math.log(beta) - beta * residual) / 2
        )
        self.data = SimpleNamespace(
            centre=mean + directions @ (pull * narrowed**2),
            sd=sd,
            narrowing=narrowed - sd,
            directions=directions,
            singular=singular,
            targets=z,
            mean=mean,
            weight_precision=prior.weight_precision,
            noise_precision=beta,
            q=q,
            constant=likelihood + self.jacobian,
        )
        self.density = fast.whitened_density().with_data(vars(self.data), X.shape[1] + 1)

    def _unpack(self, positions: Array) -> tuple[dict[str, Array], Array]:
        theta = fast.whitened_weights(positions[:, 1:], self.data)
        beta = np.full(len(theta), self.data.noise_precision)
        values, jacobian = self._variables(theta, positions[:, 0], beta)
        return values, jacobian + self.jacobian
