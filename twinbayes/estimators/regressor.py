"""A scikit-learn regressor over `solve`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from twinbayes.common.arrays import Array, real_array
from twinbayes.common.errors import NoClosedForm
from twinbayes.estimators.sampled import SampledPosterior
from twinbayes.problems.priors import FullBayes, RegressionPrior
from twinbayes.problems.regression.checks import require_prior
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.repeats import without_rows
from twinbayes.twins.dispatch import solve

_NO_TARGET = "no_validation"


class BayesianRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian linear regression; by default, exact full Bayes.

    It keeps a summary of its training rows and not the rows, so `partial_fit` in any number of
    pieces gives what `fit` gives on them all. With no more distinct rows than weights, that
    summary must hold the rows themselves.

    Args:
        prior: Any regression prior. None is `FullBayes()`. Where a `PowerExponential` has no
            closed form, the posterior is sampled by NUTS.
        fit_intercept: Add an unshrunk intercept.
        standardize: As for `Regression`.

    Attributes:
        posterior_: The whole posterior.
        coef_, intercept_, sigma_: The posterior means, and the covariance of `coef_`.
    """

    def __init__(
        self,
        prior: RegressionPrior | None = None,
        *,
        fit_intercept: bool = True,
        standardize: bool | None = None,
    ) -> None:
        self.prior, self.fit_intercept, self.standardize = prior, fit_intercept, standardize

    def _checked(self, X: Any, y: Any = _NO_TARGET, *, reset: bool) -> Any:
        """Tables go on as they are, to be matched by name. Finite cells are checked later."""
        # scikit-learn's validation would drop a mask, and fit the values beneath it.
        for name, value in (("X", X), ("y", y)):
            if np.ma.isMaskedArray(value):
                real_array(value, name)
        if hasattr(X, "columns") and y is not None:
            if reset:
                validate_data(self, X, skip_check_array=True)
            return X if y is _NO_TARGET else (X, y)
        if reset and _is_float(X, 2) and _is_float(y, 1) and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
            return X, y
        numeric = {} if y is _NO_TARGET else {"y_numeric": True}
        return validate_data(self, X, y, reset=reset, ensure_all_finite=False, **numeric)

    def _absorb(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> None:
        require_prior(self.prior)
        X, y = self._checked(X, y, reset=reset)
        if reset:
            data = Dataset.from_arrays(
                X, y, intercept=self.fit_intercept, sample_weight=sample_weight
            )
        else:
            data = self._dataset.extended(X, y, sample_weight)
        self._dataset: Dataset = without_rows(data)
        self._solved: list[Any] = []

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._absorb(X, y, sample_weight, reset=True)
        self.posterior_  # noqa: B018
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The posterior is worked out when it is next needed."""
        self._absorb(X, y, sample_weight, reset=not self.__sklearn_is_fitted__())
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_dataset")

    @property
    def posterior_(self) -> Any:
        check_is_fitted(self)
        if not self._solved:
            prior = FullBayes() if self.prior is None else self.prior
            problem = Regression(self._dataset, prior=prior, standardize=self.standardize)
            try:
                self._solved.append(solve(problem))
            except NoClosedForm:
                if problem.blocks:
                    raise
                self._solved.append(SampledPosterior(problem))
        return self._solved[0]

    @property
    def coef_(self) -> Array:
        return np.array(self.posterior_.weights)

    @property
    def intercept_(self) -> float:
        return float(self.posterior_.intercept)

    @property
    def sigma_(self) -> Array:
        return np.asarray(self.posterior_.covariance)

    def predictive(self, X: Any) -> Any:
        """The whole predictive distribution, with `interval`, `cdf`, `logpdf` and the rest."""
        return self.posterior_.predictive(self._checked(X, reset=False))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive means; and their sds, noise included, if asked for."""
        if not return_std:
            return self.posterior_.predict(self._checked(X, reset=False))
        law = self.predictive(X)
        return law.mean(), law.std()


def _is_float(value: Any, ndim: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.ndim == ndim
        and value.dtype.kind == "f"
        and value.size > 0
    )
