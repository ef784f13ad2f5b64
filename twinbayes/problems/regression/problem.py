"""The regression problem: y = intercept + Φw + N(0, 1/β), and a prior."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design
from twinbayes.problems.base import Problem
from twinbayes.problems.priors import (
    DataScale,
    EmpiricalBayes,
    Hyperprior,
    Prior,
    RegressionPrior,
)
from twinbayes.problems.priors.automatic import default_prior
from twinbayes.problems.regression import checks, notes, simulation
from twinbayes.problems.regression.blocks import Blocks, Dimensions
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.repeats import without_repeats, without_rows
from twinbayes.problems.regression.scaling import Scaling, scaling_for, standardizes
from twinbayes.problems.regression.term_priors import resolve_blocks

type PriorChoice = RegressionPrior | Mapping[str, Prior] | Blocks | None

#: The columns of [X y] that are X.
COLUMNS = slice(-1)


class Regression(Problem):
    """Linear regression with Gaussian noise.

    Args:
        X: Rows by columns: an array, a pandas or Polars frame, or a Dask collection. Or another
            problem's `dataset`, which has its own y.
        y: One target a row.
        prior: The prior on the weights and the noise, or a dict with a prior for each term. The
            default is `Broad()` with 1.5 rows or more for each column, and otherwise `FullBayes()`.
        intercept: Add an unshrunk intercept with a flat prior.
        standardize: Put the prior on columns scaled to unit variance. By default, only where
            the prior on the weights is given no numbers. Weights are reported in X's units.
        sample_weight: Row counts: weight 3 equals the row three times.
        basis: Expand X in this basis, whose columns then share one scale.
        maximised: Set the unknown precisions to the evidence's maximum; see `empirical`.
        scaled_by: The dataset from which the prior takes its scale, if not this one.

    Attributes:
        dataset: The rows that are fitted, their design and their summary.
        prior: The prior in force. With groups, smooths or a dict it is a `Blocks`.
        blocks: That `Blocks`, or None for the lectures' model of one block.
        scaling: For one block, the map from the weights that the prior sees to the user's.
        arguments: What the problem was made from, as this constructor takes it.
    """

    family = "regression"
    dataset: Dataset
    prior: RegressionPrior | Blocks
    blocks: Blocks | None
    scaling: Scaling
    arguments: Mapping[str, Any]

    def __init__(
        self,
        X: Any,
        y: Any = None,
        prior: PriorChoice = None,
        *,
        intercept: bool = True,
        standardize: bool | None = None,
        sample_weight: Any = None,
        basis: Any = None,
        maximised: bool = False,
        scaled_by: Dataset | None = None,
    ) -> None:
        checks.require_prior(prior)
        if not isinstance(X, Dataset):
            if y is None:
                raise InputError("y is missing: pass X and y, or use Regression.from_formula")
            X = Dataset.from_arrays(
                X, y, intercept=intercept, sample_weight=sample_weight, basis=basis
            )
        prior = prior if prior is None or isinstance(prior, Prior) else dict(prior)
        options = {"standardize": standardize, "maximised": maximised, "scaled_by": scaled_by}
        dataset, design = without_repeats(X, prior), X.design
        self._set(dataset=dataset, arguments={"X": X, "prior": prior, **options})

        if isinstance(prior, Blocks):
            self._set(prior=prior, blocks=prior)
        elif isinstance(prior, dict) or design.group_terms or design.smooths or maximised:
            blocks = resolve_blocks(dataset, prior, standardize, scaled_by or dataset, maximised)
            self._set(prior=blocks, blocks=blocks)
        else:
            prior = prior or default_prior(dataset.summary.rows, design.width)
            checks.require_fit(dataset, prior, COLUMNS)
            scaling = scaling_for(dataset, prior, standardize, COLUMNS, scaled_by)
            if prior.has_moments:
                prior = prior.matched_to(np.array(design.names, object)[scaling.kept].tolist())
            self._set(prior=prior, blocks=None, scaling=scaling)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        prior: PriorChoice = None,
        *,
        standardize: bool | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """A regression such as "mpg ~ wt + s(hp) + (1 | maker)".

        Args:
            formula: The response and the terms. "- 1" removes the intercept.
            data: A table, or the path of a file.
            prior, standardize: As for `Regression`.
            sample_weight: Row counts, as an array or a column's name.
        """
        checks.require_prior(prior)
        dataset = Dataset.from_formula(formula, data, sample_weight)
        return cls(dataset, prior=prior, standardize=standardize)

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{**self.arguments, **changes})

    def with_prior(self, prior: PriorChoice, *, standardize: bool | None = None) -> Self:
        """The same rows under another prior, with no new pass over them."""
        standardize = self.arguments["standardize"] if standardize is None else standardize
        return type(self)(self.arguments["X"], prior=prior, standardize=standardize)

    def with_rows(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """This problem and more rows. A formula's problem takes one table."""
        data = self.arguments["X"].extended(X, y, sample_weight)
        rescaled = self.prior.scaled_by_data and not self.arguments["scaled_by"]
        return self._replace(X=data.with_knots_covering() if rescaled else data)

    def empirical(self) -> Self:
        """The same problem, with every unknown precision and correlation at the evidence's maximum.

        Under `Flat()` that is REML.
        """
        prior = self.prior
        if prior.maximised or not ("noise_precision" in self.variables or self.blocks):
            return self
        if isinstance(prior, RegressionPrior) and prior.shrinks_together:
            return self._replace(prior=EmpiricalBayes(), standardize=self.standardize)
        return self._replace(maximised=True)

    def frozen(self) -> Self:
        """The same problem, with the prior's scale held as these rows fix it."""
        if self.arguments["scaled_by"] or self.prior.maximised:
            return self
        # Which prior is the default depends on the rows too.
        prior = self.arguments["prior"] if self.blocks else self.prior
        return self._replace(prior=prior, scaled_by=without_rows(self.dataset))

    @property
    def design(self) -> Design:
        return self.dataset.design

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the ordinary columns, whose weights are the variable `weights`."""
        return self.design.names[: self.design.ordinary_width]

    @property
    def intercept(self) -> bool:
        return self.dataset.intercept

    @property
    def standardize(self) -> bool:
        return standardizes(
            self.arguments["prior"] if self.blocks else self.prior, self.arguments["standardize"]
        )

    @property
    def dropped(self) -> int:
        """How many rows were left out for missing values."""
        return self.dataset.rows.dropped

    @property
    def X(self) -> Array:
        return self.dataset.whole.X

    @property
    def y(self) -> Array:
        return self.dataset.whole.y

    @property
    def data_scale(self) -> DataScale:
        """What a prior given no numbers takes from the data, as in `prior.noise(data_scale)`."""
        data = self.arguments["scaled_by"] or self.dataset
        columns = self.design.ordinary_width if self.blocks else self.scaling.size
        return DataScale(data.target_sd, data.summary.rows, columns)

    @property
    def noise(self) -> Hyperprior | float | None:
        """The noise precision β, or its hyperprior. None is the improper p(β) = 1/β."""
        prior = self.prior
        return prior.noise if isinstance(prior, Blocks) else prior.noise(self.data_scale)

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        given, prior = self.arguments["X"], self.prior
        said = [*given.rows.notes, *[notes.REPEATED] * (given is not self.dataset)]
        if isinstance(prior, Blocks):
            said += prior.notes
        else:
            said += [notes.SHRUNK] * (prior.shrinks_together and self.arguments["prior"] is None)
            said += notes.about_columns(self.dataset, self.scaling, self.names, COLUMNS)
        return *said, *notes.about_target(self.dataset)

    @cached_property
    def variables(self) -> Mapping[str, Dimensions]:
        found: dict[str, Dimensions] = {"intercept": {}} if self.intercept else {}
        return found | {"weights": {"coefficient": self.names}} | self.prior.variables

    @property
    def improper(self) -> tuple[str, ...]:
        return ("flat intercept",) * self.intercept + self.prior.improper(self.names)

    def describe(self) -> str:
        model = f"Regression {self.design.formula or ''}".strip()
        columns = f"{len(self.names):,} column{'s' * (len(self.names) != 1)}"
        size = f"{self.dataset.summary.rows:,.10g} rows × {columns}"
        levels = {term.factor: len(term.levels) for term in self.design.group_terms}
        groups = [f"{count:,} levels of {factor}" for factor, count in levels.items()]
        return f"{model}: {', '.join([size, *groups, repr(self.prior)])}"

    def observed(self) -> Array:
        return np.concatenate([chunk.y for chunk in self.dataset.rows.chunks()], dtype=float)

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        """Variables from the prior, and this problem with targets drawn given them.

        A flat intercept cannot be drawn, and need not be: the posterior moves with y, so any
        fixed value gives the same ranks. The mean of y is used.
        """
        prior, frozen = self.prior, self.frozen()
        if prior.maximised or prior.improper(self.names):
            raise InputError(
                f"{prior!r} is not a proper prior, so no data can be simulated from it. "
                "Use validate, or a proper prior such as Broad(), FullBayes() or NormalGamma"
            )
        if isinstance(prior, Blocks):
            values = simulation.draw_blocks(prior, self.dataset, rng)
        else:
            values = simulation.draw_one_block(prior, self.data_scale, self.scaling, rng)
        values["intercept"] = np.asarray(frozen.arguments["scaled_by"].origin[-1])
        data = self.dataset.with_rows(simulation.simulated_rows(self.dataset, values, rng))
        return {name: values[name] for name in self.variables}, frozen._replace(X=data)

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        """rows/2 · log(β/2π) − β/2 · ‖y − fit‖²."""
        beta = np.asarray(
            self.noise if isinstance(self.noise, float) else values["noise_precision"]
        )
        constant = self.dataset.summary.rows * np.log(beta / (2 * np.pi))
        return np.asarray(constant - beta * simulation.squared_error(self.dataset, values)) / 2
