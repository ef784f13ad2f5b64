"""Naive Bayes as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from twinbayes.analytic.naive_bayes.posterior import NaiveBayesPosterior, solve
from twinbayes.analytic.naive_bayes.scores import METHODS
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.categorical import Categorical, label_array
from twinbayes.problems.categories import UNIFORM
from twinbayes.problems.count_priors import Dirichlet, require_choice
from twinbayes.problems.naive_bayes.columns import Layout
from twinbayes.problems.naive_bayes.inputs import as_table, is_frame, require_same_index, unmasked
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.training import Training
from twinbayes.problems.priors import NormalGamma


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`solve(NaiveBayes(X, y))`, for tables as they are, or sparse word counts.

    Args:
        prior: The Dirichlet prior on classes, levels and words; Dirichlet(1) by default.
        method: "predictive" integrates the parameters out; "map" and "ml" plug them in.
        categorical, class_prior, numeric_prior: As in `NaiveBayes`.

    Attributes:
        posterior_: The posterior. It keeps counts and moments, and no training rows.
        classes_: The sorted class labels.
    """

    posterior_: NaiveBayesPosterior

    def __init__(
        self,
        prior: Dirichlet | None = None,
        *,
        method: str = "predictive",
        categorical: Any = None,
        class_prior: Dirichlet | None = None,
        numeric_prior: NormalGamma | None = None,
    ) -> None:
        self.prior = prior
        self.method = method
        self.categorical = categorical
        self.class_prior = class_prior
        self.numeric_prior = numeric_prior

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit afresh. `sample_weight` counts rows."""
        return self._start(X, y, sample_weight, ())

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. Any number of pieces equals one fit, and later ones may bring new classes."""
        if not hasattr(self, "posterior_"):
            return self._start(X, y, sample_weight, () if classes is None else classes)
        require_same_index(X, y, sample_weight)
        training = self.posterior_.problem.training
        training = training.extended(self._table(X), _target(y), sample_weight)
        return self._keep(self.posterior_.problem.with_training(training))

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        require_choice(self.method, "method", METHODS)
        require_same_index(X, y, sample_weight)
        table = self._table(X, reset=True)
        training = Training.empty(Layout.of(table, self.categorical), classes, keep_rows=False)
        problem = NaiveBayes(
            training.extended(table, _target(y), sample_weight),
            prior=UNIFORM if self.prior is None else self.prior,
            class_prior=self.class_prior,
            numeric_prior=self.numeric_prior,
        )
        return self._keep(problem)

    def _keep(self, problem: NaiveBayes) -> Self:
        self.posterior_, self.classes_ = solve(problem), label_array(problem.classes)
        return self

    def _table(self, X: Any, reset: bool = False) -> Any:
        X = unmasked(X)
        if is_frame(X):
            X = as_table(X)
            # After the fit, named columns are matched by name, in any order.
            by_name = not reset and hasattr(self, "feature_names_in_")
            return X if by_name else validate_data(self, X, reset=reset, skip_check_array=True)
        X = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else X
        options = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
        return as_table(validate_data(self, X, reset=reset, **options))

    def predictive(self, X: Any) -> Categorical:
        """The distribution of each row's class."""
        check_is_fitted(self, "posterior_")
        return self.posterior_.predictive(self._table(X), self.method)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.predictive(X).mode()

    def predict_proba(self, X: Any) -> Array:
        return self.predictive(X).probabilities

    def predict_log_proba(self, X: Any) -> Array:
        return self.predictive(X).log_probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _target(y: Any) -> Any:
    if y is None:
        raise InputError("NaiveBayesClassifier requires y to be passed, but the target y is None")
    y = unmasked(y)
    return column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) > 1 else y
