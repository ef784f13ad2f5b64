"""What every basis shares. It speaks scikit-learn's protocol without importing it."""

import importlib
import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from twinbayes.common.arrays import Array, finite_array, require_finite
from twinbayes.common.errors import InputError
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.design.rows import MAX_RANK, as_matrix, as_weights


@dataclass(eq=False)
class Basis(ABC):
    """Functions of one number. Each column of X is expanded on its own.

    A subclass learns a state from the `GaussRule` of the training values, and expands values given
    that state. Formulas call those two steps directly.
    """

    @property
    def name(self) -> str:
        """What a formula calls this basis."""
        return type(self).__name__.lower()

    @property
    def nodes(self) -> int:
        """How much `learn` needs to know: see `GaussRule`."""
        return 0

    @property
    def sums_to_one(self) -> bool:
        """Whether the functions add up to a constant, as the indicators of a category do."""
        return False

    @abstractmethod
    def labels(self) -> list[str]:
        """A label for each function. Raises InputError if a parameter is invalid."""

    def observe(self, x: Array, weights: Array | None, state: Any = None) -> Any:
        """What `learn` needs of some values. It has a method `merge`."""
        return GaussRule.of(x, weights, self.nodes)

    @abstractmethod
    def learn(self, spread: Any) -> Any:
        """The training state."""

    def learn_what_it_can(self, spread: Any) -> Any:
        """The state of one column among several, where too few distinct values are no error."""
        return self.learn(spread)

    @abstractmethod
    def expand(self, x: Array, state: Any) -> Array:
        """Values by functions."""

    def whitening(self, state: Any) -> Array | None:
        """A matrix that turns the functions into ones that a prior may treat alike."""
        return None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the state of each column.

        Args:
            X: Rows by columns. Without y, a vector is one column.
            y: Not used. With it, X must have two dimensions, as scikit-learn requires.
            sample_weight: How many rows each row counts as.

        Returns:
            This basis, fitted.
        """
        self.labels()
        values = _checked(X)
        if y is not None and np.asarray(X).ndim == 1:
            raise InputError("with y, X must be rows by columns. Pass X[:, None], or leave y out")
        if not values.size:
            raise InputError(
                f"X has {len(values)} rows and {values.shape[1]} feature(s) "
                f"(shape={values.shape}) while a minimum of 1 is required."
            )
        weights = None if sample_weight is None else as_weights(sample_weight, len(values))
        if weights is not None:
            values, weights = values[weights > 0], weights[weights > 0]
        learn = self.learn if values.shape[1] == 1 else self.learn_what_it_can
        self.states_ = [learn(self.observe(x, weights)) for x in values.T]
        self.n_features_in_ = values.shape[1]
        vars(self).pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """Rows by functions. A frame's columns are matched by name."""
        self._require_fitted()
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            if absent := [name for name in self.feature_names_in_ if name not in X.columns]:
                raise InputError(f"X has no column {absent[0]!r}, which the fit had")
            X = X[list(self.feature_names_in_)]
        values = _checked(X)
        if values.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Reshape your data to rows by columns"
            )
        parts = [self.expand(*pair) for pair in zip(values.T, self.states_, strict=True)]
        matrix = np.hstack(parts) if len(parts) > 1 else parts[0]
        library = getattr(self, "_sklearn_output_config", {}).get("transform")
        if library is None and "sklearn" in sys.modules:
            library = sys.modules["sklearn"].get_config()["transform_output"]
        if library is None or library == "default":
            return matrix
        columns = dict(zip(self.get_feature_names_out(), matrix.T, strict=True))
        index = {"index": X.index} if library == "pandas" and hasattr(X, "iloc") else {}
        return importlib.import_module(library).DataFrame(columns, **index)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, None, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._require_fitted()
        if input_features is None:
            numbered = [f"x{column}" for column in range(self.n_features_in_)]
            input_features = getattr(self, "feature_names_in_", numbered)
        names = [f"{self.name}({x})[{label}]" for x in input_features for label in self.labels()]
        return np.array(names, dtype=object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or by "default" an array."""
        if transform not in (None, "default", "pandas", "polars"):
            raise InputError(f"transform must be 'default', 'pandas' or 'polars': {transform!r}")
        if transform:
            self._sklearn_output_config = {"transform": transform}
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())

    def _require_fitted(self) -> None:
        if not hasattr(self, "states_"):
            raise InputError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _numbered(self, count: int, first: int = 1) -> list[str]:
        if count > MAX_RANK:
            raise InputError(f"{self!r} is past the size limit of {MAX_RANK:,} functions")
        return [str(number) for number in range(first, first + count)]


def reference_whitening(size: int) -> Array:
    """(I + 11ᵀ)^½, for `size` columns that sum to 1 with one that is left out.

    An isotropic prior on the columns times this does not single out the one left out.
    """
    return np.eye(size) + (math.sqrt(size + 1) - 1) / size if size > 1 else np.eye(size)


class NotNumbers(InputError, TypeError):
    """An X that is no matrix of numbers. scikit-learn expects a TypeError of it."""


def _checked(X: Any) -> Array:
    try:
        values = as_matrix(X).astype(float, copy=False)
    except InputError as error:
        if "complex" in str(error):
            raise InputError("Complex data not supported: X must hold real numbers") from None
        raise NotNumbers(str(error)) from None
    require_finite(values, "X")
    return values


@dataclass(eq=False)
class RangeBasis(Basis):
    """Functions of u = (x − low)/(high − low), which makes them free of x's units.

    (low, high) is `domain`, or by default the range of the training values.
    """

    domain: tuple[float, float] | None = field(default=None, kw_only=True)

    @abstractmethod
    def functions(self, u: Array) -> Array:
        """Values of u by functions."""

    def learn(self, spread: GaussRule) -> tuple[float, float]:
        if self.domain is None:
            return spread.low, (spread.high - spread.low) or 1.0
        ends = finite_array(self.domain, "domain")
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError(f"domain must be (low, high) with low < high, not {self.domain!r}")
        return ends[0], ends[1] - ends[0]

    def expand(self, x: Array, state: tuple[float, float]) -> Array:
        low, span = state
        return self.functions((x - low) / span)
