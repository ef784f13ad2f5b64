"""Dirichlet-categorical: the prior Dirichlet(a) and counts n give Dirichlet(a + n).

The evidence is c·B(a + n)/B(a), where B is the multivariate beta function.
"""

from typing import Any, overload

import numpy as np

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.beta import BetaDistribution, dirichlet_draws, dirichlet_marginal
from twinbayes.distributions.categorical import Categorical
from twinbayes.distributions.flips import Successes
from twinbayes.distributions.log_counts import log_dirichlet_multinomial, log_sequence
from twinbayes.problems.categories import Categories
from twinbayes.problems.count_priors import as_count


def solve(problem: Categories) -> "CategoriesPosterior":
    return CategoriesPosterior(problem)


def mode(counts: Array, concentration: Any) -> Array:
    """The MAP (nₖ + aₖ − 1)/Σ, which is ML at a = 1. A category that would be negative gets 0."""
    excess = counts + (concentration - 1)
    if excess.max() <= 0:
        if np.count_nonzero(excess == 0) != 1:
            raise InputError(
                "there are no data, so there is no single most probable value; "
                "the posterior mean and the predictive still exist"
            )
        return np.asarray(excess == 0, dtype=float)
    return np.asarray(np.maximum(excess, 0) / np.maximum(excess, 0).sum())


class CategoriesPosterior(Posterior[Categories]):
    """probabilities ~ Dirichlet(concentration)."""

    def __init__(self, problem: Categories) -> None:
        self.problem = problem
        self.concentration = problem.concentration + problem.counts

    @property
    def log_evidence(self) -> float:
        problem = self.problem
        law = log_dirichlet_multinomial if problem.likelihood == "multinomial" else log_sequence
        return float(law(problem.counts, problem.concentration))

    def _marginal(self, name: str) -> BetaDistribution:
        return dirichlet_marginal(self.concentration)

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return {"probabilities": dirichlet_draws(self.concentration, n, rng)}

    @overload
    def predictive(self, trials: None = None) -> Categorical: ...
    @overload
    def predictive(self, trials: int) -> Successes: ...
    def predictive(self, trials: int | None = None) -> Categorical | Successes:
        """The label of the next draw; or each category's count in the next `trials` draws."""
        if trials is None:
            return Categorical(self.problem.labels, np.log(self.concentration))
        return Successes(as_count(trials, "trials"), dirichlet_marginal(self.concentration))

    def plug_in(self, trials: int | None = None) -> Categorical | Successes:
        """The same prediction, as if the MAP were the truth."""
        probabilities = self.map()["probabilities"]
        if trials is None:
            with np.errstate(divide="ignore"):
                return Categorical(self.problem.labels, np.log(probabilities))
        return Successes(as_count(trials, "trials"), probabilities)

    def map(self) -> dict[str, Array]:
        """The most probable probabilities. Concentration 2 gives Laplace smoothing."""
        return {"probabilities": mode(self.problem.counts, self.problem.concentration)}

    def ml(self) -> dict[str, Array]:
        """The maximum-likelihood probabilities: the observed shares."""
        return {"probabilities": mode(self.problem.counts, 1)}

    def update(self, counts: Any) -> "CategoriesPosterior":
        """The posterior and evidence of the pooled counts."""
        return solve(self.problem.with_counts(counts))
