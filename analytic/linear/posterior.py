"""What the posteriors of all regressions share, whatever the prior."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes.analytic import doorways
from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.posterior import Posterior, SummaryRows
from twinbayes.common.arrays import Array, require_finite
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import number
from twinbayes.common.threads import block_rows, map_blocks
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.base import element_labels
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.simulation import fitted, squared_error

if TYPE_CHECKING:
    import pandas as pd

PROBE_ROWS = 5
#: Up to this many columns, one distribution serves the intercept and the weights, which is quicker.
SUMMARISED_TOGETHER = 100
#: Joint draws of predictions hold at most this many drawn weights at once.
DRAWN_CELLS = 2**22


class RegressionPosterior(Posterior[Regression]):
    """The posterior of a regression.

    `intercept`, `predict`, `r_squared` and the joint draws of `predictive` are written here for
    ordinary columns alone. A posterior with groups or smooths has its own.

    Attributes:
        weights: The posterior means of the ordinary columns' weights, in the user's units.
    """

    weights: Array

    @abstractmethod
    def law(self, functions: LinearFunctions) -> Distribution:
        """The distribution of each linear function. It has the shape of `functions.constant`."""

    @abstractmethod
    def at(self, rows: NewRows, noise: bool = True) -> Distribution:
        """`predictive`, at rows that are already coded."""

    @property
    @abstractmethod
    def covariance(self) -> Array:
        """The posterior covariance matrix of the ordinary weights."""

    def kernel(self, new: Any, other: Any = None) -> Array:
        """The equivalent kernel, where all the weights share one normal prior."""
        raise InputError(
            f"there is no equivalent kernel under {self.problem.prior!r} with these terms"
        )

    @property
    def intercept(self) -> float:
        """The posterior mean of the intercept; 0 if there is none."""
        origin = self.problem.dataset.origin
        return float(origin[-1] - origin[:-1] @ self.weights)

    @property
    def coefficients(self) -> "pd.Series":
        """The posterior means of the intercept and the weights, by name."""
        import pandas as pd

        start = int(not self.problem.intercept)
        names, means = ("intercept", *self.problem.names), np.append(self.intercept, self.weights)
        return pd.Series(means[start:], list(names[start:]), name="mean")

    @property
    def r_squared(self) -> float:
        """1 − ‖y − mean fit‖²/‖y − ȳ‖², with ȳ = 0 if there is no intercept."""
        total = self.problem.dataset.squares[-1]
        return 1 - self._squared_error() / total if total else math.nan

    def _squared_error(self) -> float:
        means = {"weights": self.weights, "intercept": np.asarray(self.intercept)}
        return float(squared_error(self.problem.dataset, means))

    def marginal(self, name: str) -> Any:
        """The marginal distribution of a variable, of "noise_sd", or of one column's weight.

        Spaces in the name do not matter.
        """
        problem = self.problem
        if name == "noise_sd":
            known = problem.noise
            return Mixture(known**-0.5, 0.0) if isinstance(known, float) else self._marginal(name)
        if name in problem.variables:
            return super().marginal(name)
        names = self._marginal_names()
        alike = [known for known in names if known.replace(" ", "") == str(name).replace(" ", "")]
        if name not in names:
            return self.marginal(alike[0]) if len(alike) == 1 else super().marginal(name)
        loadings = np.zeros((1, problem.design.width))
        loadings[0, problem.names.index(name)] = 1
        return self.law(LinearFunctions(np.zeros(()), np.zeros(1), loadings))

    def _marginal_names(self) -> list[str]:
        return [*self.problem.variables, "noise_sd", *self.problem.names]

    def _summarised(self) -> Iterator[SummaryRows]:
        """Every variable but the levels' effects and the wiggles; and the noise sd."""
        design, shown = self.problem.design, dict(self.problem.variables)
        long = [smooth.name for smooth in design.smooths]
        for name in long + [name for term in design.group_terms for name in term.names]:
            del shown[name]
        if "noise_precision" in shown:
            shown["noise_sd"] = {}
        if self.problem.intercept and design.width <= SUMMARISED_TOGETHER:
            labels = [
                x
                for name in ("intercept", "weights")
                for x in element_labels(name, shown.pop(name))
            ]
            each = np.eye(len(labels), design.width + 1)
            functions = LinearFunctions(np.zeros(len(labels)), each[:, 0], each[:, 1:])
            yield SummaryRows(labels, self.law(functions), True)
        for name, dims in shown.items():
            signed = name in ("intercept", "weights") or "_correlation" in name
            yield SummaryRows(element_labels(name, dims), self._marginal(name), signed)

    def _footer(self) -> list[str]:
        rows, dropped = self.problem.dataset.summary.rows, self.problem.dropped
        used = f"{rows:,.10g} rows used" + f", {dropped:,} dropped" * bool(dropped)
        return [f"R² {number(round(self.r_squared, 12) + 0.0, 3)}; {used}", *super()._footer()]

    def _means(self, X: Array) -> Array:
        mean, intercept = np.empty(len(X)), self.intercept

        def fill(block: slice) -> None:
            with np.errstate(all="ignore"):
                np.add(X[block] @ self.weights, intercept, out=mean[block])

        map_blocks(fill, len(X), 4 * block_rows(X.shape[1]))
        if not np.isfinite(mean).all():
            require_finite(X, "X")
        return mean

    def coded(self, new: Any = None, groups: bool = True) -> NewRows:
        """New rows as the design codes them; by default, the training rows."""
        if new is not None:
            return self.problem.design.code(new, groups)
        return self.problem.dataset.coded(groups)

    def predictive(
        self,
        new: Any = None,
        *,
        noise: bool = True,
        groups: bool = True,
        original_scale: bool = False,
    ) -> Distribution:
        """The distribution of y at each new row.

        Args:
            new: A table or an array; by default, the training rows.
            noise: False gives the regression function, without the noise about it.
            groups: False predicts for the population, with the groups' effects left out.
            original_scale: Undo the logarithm or square root of the formula's response.

        Returns:
            One distribution for each row. Its `rvs` draws all the rows jointly.
        """
        rows = self.coded(new, groups)
        law = self.at(rows, noise)
        law.joint_draws = law.joint_draws or partial(self._draw_rows, rows, noise)
        return (
            doorways.effects().on_original_scale(self, law, rows, noise) if original_scale else law
        )

    def _draw_rows(self, rows: NewRows, noise: bool, n: int, rng: np.random.Generator) -> Array:
        result, step = np.empty((n, len(rows.X))), max(DRAWN_CELLS // (len(self.weights) + 1), 1)
        for start in range(0, n, step):
            values = self._draw(min(step, n - start), rng)
            drawn = fitted(self.problem.design, rows, values)
            if noise:
                precision = np.asarray(values.get("noise_precision", self.problem.noise))
                drawn += rng.standard_normal(drawn.shape) / np.sqrt(precision)[..., None]
            result[start : start + step] = drawn
        return result

    def predict(self, new: Any = None, *, groups: bool = True) -> Array:
        """The predictive means alone."""
        rows = self.coded(new, groups)
        means = self._means(rows.X)
        means += rows.offset
        return means

    def plug_in(self, new: Any = None) -> Mixture:
        """N(y | MAP fit, 1/β): the prediction that ignores what is unknown about the weights."""
        rows, best = self.coded(new), self.map()
        require_finite(rows.X, "X")
        precision: Any = best.get("noise_precision", self.problem.noise)
        return Mixture(fitted(self.problem.design, rows, best)[:, None], precision**-0.5)

    def update(self, X: Any, y: Any = None, sample_weight: Any = None) -> "RegressionPosterior":
        """The posterior after more rows, with the evidence of all the rows so far.

        A prior given no numbers is scaled afresh by all the rows, so that any pieces in any order
        equal one fit. A prior given numbers stays as the first rows fixed it.

        Args:
            X, y, sample_weight: As for `Regression`. A formula's posterior takes one table.
        """
        if getattr(X, "shape", ())[:1] == (0,) and (y is None or not len(y)):
            return self
        problem = self.problem if self.problem.prior.scaled_by_data else self.problem.frozen()
        updated: RegressionPosterior = doorways.regression().solve(
            problem.with_rows(X, y, sample_weight)
        )
        return updated

    def contrast(self, rows: Any, other_rows: Any = None, **options: Any) -> Distribution:
        """A linear combination of weights, or the difference between two sets of rows.

        Args:
            rows: A combination such as "a - 2*b"; or a table, whose mean fit is taken.
            other_rows: A table whose mean fit is subtracted.
            options: `groups` and `original_scale`, as for `predictive`; on the original scale,
                whether it is `of` the "mean" or the "median", and the `draws` and `seed`.

        Returns:
            The posterior distribution of that one number.
        """
        return doorways.effects().contrast(self, rows, other_rows, **options)  # type: ignore[no-any-return]

    def effects(self, column: str, by: str | None = None, **options: Any) -> "pd.DataFrame":
        """Average differences or slopes: how y changes with one column, other things equal.

        Args:
            column: A category, whose levels are each set against the first; or a number.
            by: A category, within each level of which the effect is averaged.
            options: The `probability` of the interval; the `rows` to average over, by default
                the fitted ones; the `values` of the column to compare; and those of `contrast`.

        Returns:
            A table with `mean`, `sd`, an interval and `p_positive`.
        """
        return doorways.effects().effects(self, column, by, **options)

    def predictions(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, Any]]:
        """The regression function at a few training rows."""
        design = self.problem.design
        needed = {*["intercept"] * self.problem.intercept, "weights"}
        needed |= {smooth.name for smooth in design.smooths}
        if not needed.union(*(term.names for term in design.group_terms)) <= {*values}:
            return {}
        chunk = next(self.problem.dataset.rows.chunks())
        chosen = np.unique(np.linspace(0, len(chunk.y) - 1, PROBE_ROWS).astype(int))
        rows = NewRows(chunk.X[chosen], tuple(group.take(chosen) for group in chunk.groups))
        return {"prediction": (fitted(design, rows, values), self.at(rows, noise=False))}
