"""Naive Bayes in closed form: one conjugate update for each class and feature.

Classes, levels and words are Dirichlet-categorical. A numeric column with m values in a class, of
mean x̄ and sum of squares S, turns the Normal-Gamma (μ, κ, a, b) into

    κ′ = κ + m,  μ′ = (κμ + m·x̄)/κ′,  a′ = a + m/2,  b′ = b + S/2 + κm(x̄ − μ)²/(2κ′),

with evidence Γ(a′)/Γ(a) · bᵃ/b′^a′ · √(κ/κ′) · (2π)^(−m/2).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbayes.analytic.naive_bayes import scores
from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.beta import BetaDistribution, dirichlet_draws, dirichlet_marginal
from twinbayes.distributions.categorical import Categorical
from twinbayes.distributions.gamma import GammaDistribution
from twinbayes.distributions.log_counts import log_rising, log_sequence
from twinbayes.distributions.student import StudentDistribution
from twinbayes.problems.count_priors import require_choice
from twinbayes.problems.naive_bayes.problem import NaiveBayes

#: Summaries longer than this are not printed.
_MOST_PRINTED = 5000


def solve(problem: NaiveBayes) -> "NaiveBayesPosterior":
    return NaiveBayesPosterior(problem)


class NaiveBayesPosterior(Posterior[NaiveBayes]):
    """Independent Dirichlet and Normal-Gamma posteriors, with classes along the first axis."""

    def __init__(self, problem: NaiveBayes) -> None:
        self.problem, self.classes = problem, problem.classes
        self._class_prior = problem.class_prior.over(problem.classes)
        prior, (count, mean, scatter) = problem.numeric, problem.moments
        self._strength = prior.strength + count
        gap, share = mean - prior.mean, count / self._strength
        self._mean = prior.mean + share * gap
        self._shape = prior.shape + count / 2
        self._gain = (scatter + prior.strength * share * gap**2) / 2
        self._rate = prior.rate + self._gain

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the counts and moments, and no rows."""
        return type(self), (self.problem.without_rows(),)

    def _concentrations(self) -> dict[int, Array]:
        prior = self.problem.prior.concentration
        return {place: counts + prior for place, counts in self.problem.counted.items()}

    @property
    def log_evidence(self) -> float:
        """log p(y, X), of the rows in their order, given which cells are missing."""
        problem, prior, count = self.problem, self.problem.numeric, self.problem.moments.rows
        total = problem.tally.log_constant + log_sequence(problem.tally.classes, self._class_prior)
        for counts in problem.counted.values():
            total += log_sequence(counts, problem.prior.concentration).sum()
        numeric = (
            log_rising(prior.shape, count / 2)
            - prior.shape * np.log1p(self._gain / prior.rate)
            - count / 2 * np.log(2 * np.pi * self._rate)
            - np.log1p(count / prior.strength) / 2
        )
        return float(total + numeric.sum())

    def _marginal(self, name: str) -> Distribution:
        if name == "class_probabilities":
            return dirichlet_marginal(self._class_prior + self.problem.tally.classes)
        if name == "means":
            return self._student(noise=False)
        if name == "precisions":
            return GammaDistribution(self._shape, self._rate)
        parts = [dirichlet_marginal(table) for table in self._concentrations().values()]
        return BetaDistribution(np.hstack([p.a for p in parts]), np.hstack([p.b for p in parts]))

    def _student(self, noise: bool) -> StudentDistribution:
        variance = self._rate / self._shape * (noise + 1 / self._strength)
        return StudentDistribution(2 * self._shape, self._mean, np.sqrt(variance))

    def _named(self, classes: Array, tables: Any, means: Array, taus: Array) -> dict[str, Array]:
        values = {"class_probabilities": classes, "means": means, "precisions": taus}
        if tables := list(tables):
            values[self.problem.counted_name] = np.concatenate(tables, axis=-1)
        return {name: values[name] for name in self.problem.variables}

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        classes = rng.dirichlet(self._class_prior + self.problem.tally.classes, n)
        tables = [dirichlet_draws(table, n, rng) for table in self._concentrations().values()]
        precisions = rng.gamma(self._shape, 1 / self._rate, (n, *self._rate.shape))
        means = rng.normal(self._mean, (self._strength * precisions) ** -0.5)
        return self._named(classes, tables, means, precisions)

    def _estimate(self, method: str) -> scores.PointEstimate:
        problem, counts = self.problem, self.problem.tally.classes
        if method == "map":
            tables = {j: np.maximum(table - 1, 0) for j, table in self._concentrations().items()}
            classes = np.maximum(counts + (self._class_prior - 1), 0)
            variances = self._rate / np.maximum(self._shape - 0.5, 1e-100)
            return scores.PointEstimate(classes, tables, self._mean, variances)
        # A class with no value in a column borrows the whole column's.
        moments = problem.moments
        own, pooled = np.stack(moments), np.stack(moments.pooled())
        count, mean, scatter = np.where(moments.rows, own, pooled[:, None])
        return scores.PointEstimate(
            counts, problem.counted, mean, scatter / np.where(count, count, 1)
        )

    def _point(self, method: str) -> dict[str, Array]:
        classes, tables, means, variances = self._estimate(method)
        with np.errstate(divide="ignore"):
            shares = [scores.shares(table) for table in tables.values()]
            return self._named(scores.shares(classes), shares, means, 1 / variances)

    def map(self) -> dict[str, Array]:
        """The joint mode. Concentration 2 gives Laplace smoothing."""
        return self._point("map")

    def ml(self) -> dict[str, Array]:
        """Each class's observed shares, means and precisions."""
        return self._point("ml")

    def predictive(self, X: Any, method: str = "predictive") -> Categorical:
        """The class of each new row. Missing cells and unseen levels are integrated out.

        By default so are the parameters; with `method` "map" or "ml", they are plugged in.
        """
        require_choice(method, "method", scores.METHODS)
        if method == "predictive":
            classes = self._class_prior + self.problem.tally.classes
            rule = scores.integrated(classes, self._concentrations(), self._student(noise=True))
        else:
            rule = scores.plugged_in(self._estimate(method), self.problem.numeric.rate)
        return Categorical(self.classes, scores.log_joint(self.problem, rule, X).T)

    def plug_in(self, X: Any) -> Categorical:
        """The class of each new row, as if the MAP were the truth."""
        return self.predictive(X, "map")

    def predict(self, X: Any, method: str = "predictive") -> NDArray[Any]:
        """The most probable class of each new row."""
        return self.predictive(X, method).mode()

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> "NaiveBayesPosterior":
        """The same as one fit to all the rows, so the default numeric prior is scaled afresh.

        To keep that prior as it is, solve `problem.frozen()`.
        """
        return solve(self.problem.with_rows(X, y, sample_weight))

    def describe(self, probability: float = 0.9) -> str:
        if sum(counts.size for counts in self.problem.counted.values()) > _MOST_PRINTED:
            return "\n".join([self.problem.describe(), *self._footer()])
        return super().describe(probability)
