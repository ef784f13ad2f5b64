"""What the full and the maximised posteriors of a model with blocks share."""

from abc import abstractmethod
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from twinbayes.analytic.blocks import backwards, functions, laws
from twinbayes.analytic.blocks.functions import Targets
from twinbayes.analytic.blocks.model import Model
from twinbayes.analytic.blocks.nodes import Components, Integral
from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array, Indices, keep, require_finite
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.problems.regression.problem import Regression


class BlockPosterior(RegressionPosterior):
    """A mixture, over values of the sds and correlations, of the normal posteriors given them."""

    #: The integral over those values, if they are not fixed at their best.
    integral: Integral | None = None

    def __init__(self, problem: Regression) -> None:
        assert problem.blocks is not None
        self.problem, self.model = problem, Model(problem.dataset, problem.blocks)

    @property
    @abstractmethod
    def components(self) -> Components:
        """The mixture's components."""

    @property
    @abstractmethod
    def mode(self) -> Components:
        """The one component at which `map` is taken."""

    @abstractmethod
    def _spread(self, name: str) -> Distribution:
        """The marginal of an sd, a correlation or the noise precision."""

    @abstractmethod
    def _draw_points(self, n: int, rng: np.random.Generator) -> tuple[Array, Indices, Array]:
        """Points; and for each draw, the number of its point and its noise variance."""

    def law(self, functions: LinearFunctions) -> Distribution:
        flat = functions._replace(constant=np.atleast_1d(functions.constant))
        return self._law(Targets(flat), np.shape(functions.constant))

    def _law(self, targets: Targets, shape: tuple[int, ...]) -> Distribution:
        return laws.BlockLaw(self.model, self.components, targets, shape, self.integral)

    def _targets(self, rows: NewRows, noise: bool) -> Targets:
        require_finite(rows.X, "X")
        return functions.of_rows(self.problem.design, rows._replace(X=keep(rows.X)), noise)

    def at(self, rows: NewRows, noise: bool = True) -> Distribution:
        return self._law(self._targets(rows, noise), (len(rows.X),))

    def _marginal(self, name: str) -> Distribution:
        design = self.problem.design
        linear = ["intercept", "weights", *(smooth.name for smooth in design.smooths)]
        if name in linear or any(name in term.names for term in design.group_terms):
            return self.law(functions.of_variable(design, name))
        return self._spread(name)

    def _mean_at(self, components: Components) -> backwards.Unknowns:
        system = self.model.system
        cells = sum(tier.size * tier.effects for tier in system.tiers)
        total = None
        for part in self.model.batches(len(components.mass), cells // 2):
            some = components.take(part)
            found = backwards.summed(system, self.model.factor(some.points), *some[1:3])
            total = found if total is None else total.plus(found)
        assert total is not None
        return total

    @cached_property
    def _mean(self) -> backwards.Unknowns:
        """The posterior mean of every weight and effect."""
        return self._mean_at(self.components)

    @cached_property
    def _ordinary(self) -> tuple[Array, Array]:
        """The weights' means, and the intercept's."""
        means = self._marginal("weights").mean()
        means.flags.writeable = False
        return means, self._marginal("intercept").mean()

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return self._ordinary[0]

    @property
    def intercept(self) -> float:
        return float(self._ordinary[1])

    @property
    def covariance(self) -> Array:
        """The posterior covariance matrix of the ordinary weights."""
        return laws.covariance(
            self.model, self.components, functions.of_variable(self.problem.design, "weights")
        )

    def predict(self, new: Any = None, *, groups: bool = True) -> Array:
        intercept, weights = self.model.system.columns.weights(self._mean.dense[None])
        targets = self._targets(self.coded(new, groups), noise=False)
        return np.asarray(targets.values(intercept, weights, self._mean.effects)[0])

    def _squared_error(self) -> float:
        """From the cross-products, with no pass over the rows."""
        system, dense = self.model.system, self._mean.dense
        total, working = dense @ system.columns.gram @ dense, []
        for term, effects in enumerate(self._mean.effects):
            working.append(effects.copy())
            working[term][:, 0] += effects @ system.sums.shifts[term]
            cross = system.sums.dense[term] @ (system.columns.seen @ dense)
            total += 2 * np.vdot(cross, working[term][: len(cross)])
        for s, t in product(range(len(working)), repeat=2):
            left, right, sums = system.sums.pair(s, t)
            total += np.einsum("la,lab,lb->", working[s][left], sums, working[t][right])
        return max(float(total), 0.0)

    def _linear_values(self, unknowns: backwards.Unknowns) -> dict[str, Array]:
        design = self.problem.design
        intercept, dense = self.model.system.columns.weights(unknowns.dense)
        found = {"intercept": intercept, "weights": dense[:, : design.ordinary_width]}
        found |= {smooth.name: dense[:, smooth.columns] for smooth in design.smooths}
        for term, effects in zip(design.group_terms, unknowns.effects, strict=True):
            found |= dict(zip(term.names, np.moveaxis(effects, -1, 0), strict=True))
        return found

    def _spread_values(self, points: Array, variance: Array) -> dict[str, Array]:
        found = {"noise_precision": 1 / variance}
        for name, (values, times_noise) in self.model.reported(points).items():
            # Beside an sd of zero, every correlation gives the same model.
            found[name] = values * np.sqrt(variance) if times_noise else np.nan_to_num(values)
        return found

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        points, node, variance = self._draw_points(n, rng)
        found = self._spread_values(points[node], variance)
        for some, drawn in laws.draws(self.model, points, node, variance, rng):
            for name, values in self._linear_values(drawn).items():
                if name not in found:
                    found[name] = np.empty((n, *values.shape[1:]))
                found[name][some] = values
        return {name: found[name] for name in self.problem.variables}

    def _footer(self) -> list[str]:
        exact = (
            "The model fits y exactly, or to within a millionth of its spread. The noise sd shown "
            "is the least that can be resolved, and the evidence depends on it."
        )
        return super()._footer() + [exact] * self.model.system.fits_exactly

    def map(self) -> dict[str, Any]:
        """The most probable weights and effects, at the mode of the log sds and atanh(r)."""
        dense, effects = self._mean_at(self.mode)
        found = self._linear_values(backwards.Unknowns(dense[None], [e[None] for e in effects]))
        found |= self._spread_values(self.mode.points, self.mode.variance[0])
        return {name: found[name][0] for name in self.problem.variables}
