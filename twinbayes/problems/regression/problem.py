"""The regression problem: y = intercept + Φw + N(0, 1/β), and a prior."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.design.base import Design
from twinbayes.design.inputs import design_and_rows, read_rows
from twinbayes.design.rows import ArrayRows, Chunk, JoinedRows, Rows, gather
from twinbayes.design.summary import Summary
from twinbayes.problems.base import Problem
from twinbayes.problems.priors import (
    EmpiricalBayes,
    Flat,
    FullBayes,
    Gaussian,
    GPrior,
    HalfCauchySd,
    HalfNormalSd,
    Hyperprior,
    PowerExponential,
    RegressionPrior,
    ZellnerSiow,
)
from twinbayes.problems.regression import checks, simulation
from twinbayes.problems.regression.scaling import Scaling, standard_scale

DEFAULT_PRIOR = FullBayes()


class Regression(Problem):
    """Linear regression with Gaussian noise.

    Args:
        X: Rows by columns: an array, a pandas or Polars frame, or a Dask collection.
        y: One target a row.
        prior: The prior on the weights and the noise.
        intercept: Add an unshrunk intercept with a flat prior.
        standardize: Put the prior on columns scaled to unit variance. By default, only where
            the prior on the weights is given no numbers. Weights are reported in X's units.
        sample_weight: Row counts: weight 3 equals the row three times.
        basis: Expand X in this basis, whose columns then share one scale.
    """

    family = "regression"
    prior: RegressionPrior
    design: Design
    rows: Rows
    summary: Summary
    intercept: bool
    standardize: bool
    scaling: Scaling
    #: F with FᵀF the cross-products of [X y], about the means if there is an intercept.
    factor: Array
    #: The sums of squares of the factor's columns.
    squares: Array
    #: The problem whose data scale the prior, once that is frozen.
    _pinned: "Regression | None"
    _standardize: bool | None

    def __init__(
        self,
        X: Any,
        y: Any,
        prior: RegressionPrior = DEFAULT_PRIOR,
        *,
        intercept: bool = True,
        standardize: bool | None = None,
        sample_weight: Any = None,
        basis: Any = None,
    ) -> None:
        checks.require_prior(prior)
        design, rows = design_and_rows(X, y, sample_weight, basis, intercept)
        self._fill(design, rows, read_rows(rows), prior, intercept, standardize)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        prior: RegressionPrior = DEFAULT_PRIOR,
        *,
        standardize: bool | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """A regression such as "mpg ~ wt + hp", on a table or the path of a file.

        `sample_weight` is an array or a column's name. "- 1" removes the intercept.
        """
        from twinbayes.design.sources import from_formula

        checks.require_prior(prior)
        design, rows, intercept = from_formula(formula, data, sample_weight)
        return cls.from_summary(design, rows, read_rows(rows), prior, intercept, standardize)

    @classmethod
    def from_summary(
        cls,
        design: Design,
        rows: Rows,
        summary: Summary,
        prior: RegressionPrior,
        intercept: bool,
        standardize: bool | None,
    ) -> Self:
        """A regression on rows that are already summarised."""
        return cls.__new__(cls)._fill(design, rows, summary, prior, intercept, standardize)

    def _fill(
        self,
        design: Design,
        rows: Rows,
        summary: Summary,
        prior: RegressionPrior,
        intercept: bool,
        standardize: bool | None,
        pinned: "Regression | None" = None,
    ) -> Self:
        factor = summary.scatter_factor(intercept)
        free_of_units = isinstance(prior, EmpiricalBayes) or (
            isinstance(prior, FullBayes) and prior.weight_precision is None
        )
        self._set(
            design=design,
            rows=rows,
            summary=summary,
            prior=prior,
            intercept=bool(intercept),
            standardize=free_of_units if standardize is None else bool(standardize),
            factor=factor,
            squares=np.einsum("ij,ij->j", factor, factor),
            _pinned=pinned,
            _standardize=standardize,
        )
        checks.require_range(self)
        self._set(scaling=self._scaling())
        checks.require_fit(self)
        return self._set(notes=rows.notes + checks.constant_notes(self))

    def _scaling(self) -> Scaling:
        # These three priors do not change with the units of a column.
        if not self.standardize or isinstance(self.prior, Flat | GPrior | ZellnerSiow):
            return Scaling(np.ones(self.design.width))
        pinned = self._pinned and self._pinned.scaling
        mixing = pinned.mixing if pinned else self.design.mixing(self.summary.means[:-1])
        scale = standard_scale(self.design, mixing, self.factor[:, :-1], self.squares[:-1])
        scale /= math.sqrt(self.summary.rows)
        # A column that was constant when the prior was frozen is scaled once it varies.
        return Scaling(np.where(pinned.scale > 0, pinned.scale, scale) if pinned else scale, mixing)

    def _replace(self, **changes: Any) -> Self:
        current: dict[str, Any] = {
            "design": self.design,
            "rows": self.rows,
            "summary": self.summary,
            "prior": self.prior,
            "intercept": self.intercept,
            "standardize": self._standardize,
            "pinned": self._pinned,
        }
        return type(self).__new__(type(self))._fill(**current | changes)

    def with_prior(self, prior: RegressionPrior, *, standardize: bool | None = None) -> Self:
        """The same rows under another prior, with no new pass over them."""
        checks.require_prior(prior)
        standardize = self._standardize if standardize is None else standardize
        return self._replace(prior=prior, standardize=standardize, pinned=None)

    def with_rows(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """This problem and more rows. A formula's problem takes one table."""
        rows = self.design.rows(X, y, sample_weight)
        summary = self.summary.merge(read_rows(rows))
        return self._replace(rows=JoinedRows(self.rows, rows), summary=summary)

    def with_data(self, chunk: Chunk) -> Self:
        """The same design and prior on other rows of the design matrix."""
        rows = ArrayRows(*chunk[:3])
        return self._replace(rows=rows, summary=rows.summarise())

    def frozen(self) -> Self:
        if self._pinned or isinstance(self.prior, EmpiricalBayes):
            return self
        return self._replace(pinned=self)

    @property
    def reference(self) -> "Regression":
        """The problem whose data scale the prior: this one, unless it was frozen earlier."""
        return self._pinned or self

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    @property
    def dropped(self) -> int:
        """How many rows were left out for missing values."""
        return self.rows.dropped

    @property
    def freedom(self) -> float:
        """The rows, less one for an intercept."""
        return self.summary.rows - self.intercept

    @property
    def target_size(self) -> float:
        """The root mean square of y, or 1 if y is all zero."""
        spread = self.squares[-1] / self.summary.rows
        return math.sqrt(spread + self.intercept * self.summary.means[-1] ** 2) or 1.0

    @property
    def residual_floor(self) -> float:
        """The residual sum of squares that rounding alone would leave.

        Exactly noiseless data are given this much; with none, β would have no posterior.
        """
        return self.summary.rows * (32 * EPSILON * self.target_size) ** 2

    def hyperpriors(self) -> tuple[Hyperprior, Hyperprior]:
        """Full Bayes' priors on α and β, with the defaults worked out as numbers."""
        assert isinstance(self.prior, FullBayes)
        weight, noise = self.prior.weight_precision, self.prior.noise_precision
        if weight is None or noise is None:
            data = self.reference
            spread = math.sqrt(data.squares[-1] / data.freedom) or data.target_size
            weight = weight or HalfCauchySd(spread / math.sqrt(max(data.scaling.size, 1)))
            noise = noise or HalfNormalSd(spread)
        return weight, noise

    @cached_property
    def data(self) -> Chunk:
        """Every row, in memory."""
        return gather(list(checks.unchanged_chunks(self, whole=True)))

    @property
    def X(self) -> Array:
        return self.data.X

    @property
    def y(self) -> Array:
        return self.data.y

    def observed(self) -> Array:
        return np.concatenate([chunk.y for chunk in self.rows.chunks()], dtype=float)

    @property
    def variables(self) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
        found: dict[str, dict[str, tuple[Any, ...]]] = {"intercept": {}} if self.intercept else {}
        found["weights"] = {"column": self.names}
        if isinstance(self.prior, FullBayes | EmpiricalBayes):
            found["weight_precision"] = {}
        if isinstance(self.prior, ZellnerSiow):
            found["g"] = {}
        if not isinstance(self.prior, Gaussian | PowerExponential):
            found["noise_precision"] = {}
        return found

    @property
    def improper(self) -> tuple[str, ...]:
        parts = ["flat intercept"] if self.intercept else []
        if isinstance(self.prior, Flat | GPrior | ZellnerSiow):
            parts.append("p(noise_precision) = 1/noise_precision")
        if isinstance(self.prior, Flat) and self.names:
            parts.append(f"flat weights on {', '.join(sorted(self.names))}")
        return tuple(parts)

    def describe(self) -> str:
        model = f"Regression {self.design.formula or ''}".strip()
        size = f"{self.summary.rows:,.10g} rows × {self.design.width:,} columns"
        return f"{model}: {size}, {self.prior!r}"

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        values, chunk = simulation.simulate(self, rng)
        return values, self.frozen().with_data(chunk)

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        return simulation.log_likelihood(self, values)
