"""The posterior of a regression whose weights are Gaussian given the precisions."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.one_block.linear_law import LinearLaw, Loadings, Rotated
from twinbayes.common.arrays import Array, Indices, keep, require_finite
from twinbayes.common.errors import InputError
from twinbayes.design.base import NewRows
from twinbayes.design.rows import MAX_RANK
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inverse_power import InversePower
from twinbayes.distributions.mixture import times
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.scaling import Scaling


class LinearPosterior(RegressionPosterior):
    """weights = centre + T·θ, where θ has an isotropic prior and `rotated` is its posterior."""

    def __init__(
        self,
        problem: Regression,
        coordinates: Scaling,
        rotated: Rotated,
        log_evidence: float,
        centre: Array | None = None,
    ) -> None:
        self.problem, self.coordinates, self.rotated = problem, coordinates, rotated
        self._log_evidence, self._centre = log_evidence, centre
        #: How each weight loads on each eigen-direction.
        self._along = coordinates.weights(rotated.spectrum.directions.T).T
        self.weights = self._along @ rotated.mean
        if centre is not None:
            self.weights += centre
        self.weights.flags.writeable = False

    @property
    def log_evidence(self) -> float:
        return self._log_evidence

    def _weight_loadings(self, index: slice | Indices) -> Loadings:
        along, null = self._along[index], None
        if self.rotated.spectrum.has_null_space:
            total = self._prior_norms[index]
            null = total - np.vecdot(along, along)
            null[null < 1e-13 * total] = 0
        return Loadings(0.0 if self._centre is None else self._centre[index], along, null)

    @cached_property
    def _prior_norms(self) -> Array:
        """The diagonal of T·Tᵀ."""
        scale, mixing = self.coordinates.scale, self.coordinates.mixing
        inverse = np.divide(1, scale**2, out=np.zeros_like(scale), where=scale > 0)
        return inverse if mixing is None else mixing**2 @ inverse

    def _centred_loadings(
        self, offset: Array | float, centred: Array, share: Array | float
    ) -> Loadings:
        """offset + centred·weights + share·(the fit at the data's origin, less its mean)."""
        dataset, null = self.problem.dataset, None
        offset = offset if self._centre is None else offset + centred @ self._centre
        along = centred @ self._along
        if self.rotated.spectrum.has_null_space:
            rest = self.coordinates.columns(centred) - along @ self.rotated.spectrum.directions.T
            null = np.vecdot(rest, rest)
            null[null < 1e-18 * np.vecdot(along, along)] = 0
        return Loadings(offset, along, null, share**2 * (dataset.intercept / dataset.summary.rows))

    def row_loadings(self, X: Array, offset: Array | float = 0.0) -> Loadings:
        """The regression function at rows of the design matrix."""
        origin = self.problem.dataset.origin
        return self._centred_loadings(offset + origin[-1], X - origin[:-1], 1.0)

    def _checked_loadings(self, rows: NewRows, mean: Array, index: slice | Indices) -> Loadings:
        X = rows.X[index]
        offset = rows.offset[index] if isinstance(rows.offset, np.ndarray) else rows.offset
        if rows.X.base is not None:
            # Large arrays are not copied, so see that they still give the same means.
            with np.errstate(all="ignore"):
                moved = np.abs(X @ self.weights + (self.intercept + offset) - mean[index])
            if not (moved <= 1e-9 * (np.abs(mean[index]) + self._fit_size)).all():
                raise InputError("X has changed since `predictive` was called; call it again")
        return self.row_loadings(X, offset)

    @cached_property
    def _fit_size(self) -> float:
        """The size of the terms that add up to a fitted value, which sets its rounding error."""
        dataset = self.problem.dataset
        return float(dataset.target_size + np.abs(dataset.origin[:-1]) @ np.abs(self.weights))

    def at(self, rows: NewRows, noise: bool = True) -> LinearLaw:
        rows = rows._replace(X=keep(rows.X))
        mean = self.predict(rows)
        return LinearLaw(self.rotated, partial(self._checked_loadings, rows, mean), mean, noise)

    def law(self, functions: LinearFunctions) -> LinearLaw:
        origin, share = self.problem.dataset.origin, functions.intercept
        offset = np.ravel(functions.constant) + share * origin[-1]
        centred = functions.weights - share[:, None] * origin[:-1]
        mean = (offset + centred @ self.weights).reshape(np.shape(functions.constant))
        return LinearLaw(
            self.rotated, partial(self._some_loadings, offset, centred, share), mean, 0
        )

    def _some_loadings(
        self, offset: Array, centred: Array, share: Array, index: slice | Indices
    ) -> Loadings:
        return self._centred_loadings(offset[index], centred[index], share[index])

    def _marginal(self, name: str) -> Distribution:
        if name == "weights":
            return LinearLaw(self.rotated, self._weight_loadings, self.weights, 0.0)
        if name == "intercept":
            nothing = np.zeros((1, len(self.weights)))
            return self.law(LinearFunctions(np.zeros(()), np.ones(1), nothing))
        if name == "noise_sd":
            moments = self.rotated.nodes.noise_sd_moments()
            return InversePower(self._precision("noise_precision"), 0.5, *moments)
        return self._precision(name)

    def _precision(self, name: str) -> Distribution:
        raise NotImplementedError

    def _draw_precisions(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.rotated.nodes.draw(n, rng)

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        ratio, variance = self._draw_precisions(n, rng)
        spectrum, problem = self.rotated.spectrum, self.problem
        inverse = 1 / (ratio[:, None] + spectrum.squares)
        unit = rng.standard_normal(inverse.shape)
        rotated = inverse * spectrum.pull + unit * np.sqrt(inverse * variance[:, None])
        weights = rotated @ self._along.T + (0 if self._centre is None else self._centre)
        if spectrum.has_null_space:
            free = rng.standard_normal((n, len(spectrum.directions)))
            free -= free @ spectrum.directions @ spectrum.directions.T
            weights += self.coordinates.weights(free * np.sqrt(variance / ratio)[:, None])
        level = rng.normal(
            self.problem.dataset.origin[-1], np.sqrt(variance / problem.dataset.summary.rows)
        )
        drawn = {
            "intercept": level - weights @ self.problem.dataset.origin[:-1],
            "weights": weights,
        }
        drawn |= self._precision_values(ratio, variance)
        return {name: drawn[name] for name in problem.variables}

    def _precision_values(self, ratio: Array, variance: Array) -> dict[str, Array]:
        with np.errstate(divide="ignore"):
            return {
                "noise_precision": 1 / variance,
                "weight_precision": ratio / variance,
                "g": self.problem.data_scale.rows / ratio,
            }

    @property
    def covariance(self) -> Array:
        """The posterior covariance matrix of the weights."""
        if len(self.weights) > MAX_RANK:
            raise InputError(f"a covariance matrix is formed for at most {MAX_RANK:,} columns")
        _, within, between, null = self.rotated.covariance
        root = np.hstack([self._along * np.sqrt(within), self._along @ between])
        cov = root @ root.T
        if self.rotated.spectrum.has_null_space:
            rest = self.coordinates.columns(np.eye(len(cov)))
            norms = np.linalg.norm(rest, axis=1)
            rest -= self._along @ self.rotated.spectrum.directions.T
            outside = rest @ rest.T
            outside[np.abs(outside) < 1e-13 * np.outer(norms, norms)] = 0
            cov += np.sign(outside) * times(np.abs(outside), null)
        return cov if self.rotated.nodes.noise_has_mean else np.full_like(cov, math.inf)

    def kernel(self, new: Any, other: Any = None) -> Array:
        """The equivalent kernel k(x, x′) = β·φ(x)ᵀΣφ(x′), by default against the training rows.

        Under a prior of mean zero the prediction at x is Σᵢ k(x, xᵢ)·yᵢ.
        """
        matrices = self.coded(new).X, self.coded(other).X
        for matrix in matrices:
            require_finite(matrix, "X")
        left, right = (self.row_loadings(matrix).along for matrix in matrices)
        kernel = (left * (self.rotated.inverse @ self.rotated.mass)) @ right.T
        if self.rotated.spectrum.has_null_space and other is not None:
            a, b = (
                self.coordinates.columns(matrix - self.problem.dataset.origin[:-1])
                for matrix in matrices
            )
            kernel += (a @ b.T - left @ right.T) * (
                self.rotated.mass @ (1 / self.rotated.nodes.ratio)
            )
        return np.asarray(kernel + self.problem.intercept / self.problem.dataset.summary.rows)

    def _mode(self) -> tuple[float, float]:
        nodes = self.rotated.nodes
        return float(nodes.ratio[0]), float(nodes.unit[0])

    def map(self) -> dict[str, Any]:
        """The most probable weights, at the mode of the posterior of the log precisions."""
        ratio, variance = self._mode()
        spectrum, origin = self.rotated.spectrum, self.problem.dataset.origin
        weights = self._along @ (spectrum.pull / (ratio + spectrum.squares))
        weights += 0 if self._centre is None else self._centre
        found = {"weights": weights, "intercept": origin[-1] - origin[:-1] @ weights}
        found |= self._precision_values(np.asarray(ratio), np.asarray(variance))
        return {name: found[name] for name in self.problem.variables}
