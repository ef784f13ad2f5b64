"""What the posteriors of all regressions share, whatever the prior."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from twinbayes.analytic.one_block.linear_law import block_rows
from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array, require_finite
from twinbayes.common.threads import map_blocks
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.regression.problem import Regression

PROBE_ROWS = 5


class RegressionPosterior(Posterior[Regression]):
    #: The posterior mean of the weights, in the user's units.
    weights: Array

    @abstractmethod
    def at(self, X: Array, noise: bool = True) -> Distribution:
        """`predictive`, at rows of the design matrix."""

    @abstractmethod
    def map(self) -> dict[str, Any]:
        """The most probable value of each variable."""

    @abstractmethod
    def _mode(self) -> tuple[float, float]:
        """λ and the noise variance at which `map` is taken."""

    @property
    def intercept(self) -> float:
        """The posterior mean of the intercept; 0 if there is none."""
        means = self._origin
        return float(means[-1] - means[:-1] @ self.weights)

    @property
    def _origin(self) -> Array:
        """The point [x y] through which the fit passes, on average."""
        return self.problem.summary.means * self.problem.intercept

    def _means(self, X: Array) -> Array:
        mean, intercept = np.empty(len(X)), self.intercept

        def fill(block: slice) -> None:
            with np.errstate(all="ignore"):
                np.add(X[block] @ self.weights, intercept, out=mean[block])

        map_blocks(fill, len(X), 4 * block_rows(X.shape[1]))
        if not np.isfinite(mean).all():
            require_finite(X, "X")
        return mean

    def predictive(self, new: Any = None, *, noise: bool = True) -> Distribution:
        """The distribution of y at each new row (by default, the training rows).

        With `noise=False`, that of the regression function.
        """
        return self.at(self._matrix(new), noise)

    def predict(self, new: Any = None) -> Array:
        """The predictive means alone."""
        return self._means(self._matrix(new))

    def _matrix(self, new: Any) -> Array:
        return self.problem.X if new is None else self.problem.design.matrix(new)

    def plug_in(self, new: Any = None) -> Mixture:
        """N(y | MAP fit, 1/β): the prediction that ignores what is unknown about the weights."""
        X, best = self._matrix(new), self.map()
        require_finite(X, "X")
        mean = X @ best["weights"] + best.get("intercept", 0)
        return Mixture(mean[:, None], math.sqrt(self._mode()[1]))

    def update(self, X: Any, y: Any = None, sample_weight: Any = None) -> Posterior[Regression]:
        """The posterior after more rows. A prior scaled by the data keeps the scale it has."""
        from twinbayes.analytic.regression import solve

        if getattr(X, "shape", ())[:1] == (0,) and (y is None or not len(y)):
            return self
        return solve(self.problem.frozen().with_rows(X, y, sample_weight))

    def predictions(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, Any]]:
        """The regression function at a few training rows."""
        if "weights" not in values or (self.problem.intercept and "intercept" not in values):
            return {}
        X = next(self.problem.rows.chunks()).X
        X = X[np.unique(np.linspace(0, len(X) - 1, PROBE_ROWS).astype(int))]
        fitted = values["weights"] @ X.T + np.asarray(values.get("intercept", 0.0))[..., None]
        return {"prediction": (fitted, self.at(X, noise=False))}
