"""Bayesian model averaging over every subset of a regression's terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

from twinbayes.common.arrays import Array, Indices, finite_array, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable
from twinbayes.problems.regression.problem import Regression
from twinbayes.validation.evidence.result import Estimate
from twinbayes.workflow.selection import subset_setup as setup
from twinbayes.workflow.selection import subset_tree
from twinbayes.workflow.selection.display import Shown, percent
from twinbayes.workflow.selection.subset_average import SubsetAverage, SubsetPredictive
from twinbayes.workflow.selection.zellner import Zellner

#: A model's label, such as "a + b"; or the names of its terms.
type Subset = str | Iterable[str]


def compare_subsets(
    problem: Regression, prior: Any = "uniform", *, weight_prior: Any = None
) -> "Subsets":
    """Weigh every subset of a regression's terms. The intercept is in all of them.

    An interaction enters only with its lower terms, so no answer depends on a reference level.

    Args:
        problem: A regression on all the terms. The columns of a category or a basis are one term.
        prior: Over the models. "uniform"; "beta-binomial", under which each number of terms is
            equally likely; or the chance that a term is in, as Beta(a, b) or Fixed(p).
        weight_prior: GPrior(g) or ZellnerSiow(scale), in place of the problem's own prior. A
            default prior is replaced by ZellnerSiow(), and the result says so.

    Returns:
        The subsets' probabilities, each term's inclusion, and averaged weights and predictions.
    """
    problem, notes = setup.with_zellner_prior(problem, weight_prior)
    terms, dataset = setup.terms_of(problem), problem.dataset
    # The widest terms go first, where the tree has the fewest nodes.
    in_tree = sorted(terms, key=lambda term: -len(terms[term]))
    bits = {term: 1 << in_tree[::-1].index(term) for term in terms}
    lower = setup.lower_terms(problem)
    prior_name, log_prior = setup.log_prior(prior, bits, lower)
    if any(lower.values()):
        notes += ("An interaction enters only together with its lower terms.",)

    widths = tuple(len(terms[term]) for term in in_tree)
    order = np.array([column for term in in_tree for column in terms[term]], np.intp)
    scaled = (dataset.factor / np.sqrt(dataset.squares))[:, [*order, -1]]
    upper = np.linalg.qr(np.vstack([scaled, np.zeros(len(order) + 1)]), "r")[None]
    # Below rounding error every fit is equally perfect, and the smallest then wins.
    floor = max(dataset.rounding_level, 1e-15 * dataset.target_size / setup.spread(problem))
    unexplained = np.clip(subset_tree.residuals(upper, widths), floor**2, 1)
    columns = np.zeros(1, np.intp)
    for width in widths:
        columns = np.add.outer(columns, np.array([0, width], np.intp)).ravel()

    scale, each_prior = problem.data_scale, cast(Any, problem.prior)
    zellner = Zellner(each_prior.weight_sd(scale), scale.rows, dataset.freedom)
    log_factors = zellner.log_bayes_factors(columns, unexplained)
    log_posterior = log_softmax(log_factors + log_prior)
    average = SubsetAverage(
        problem, zellner, order, widths, upper, columns, unexplained, np.exp(log_posterior)
    )
    logs = log_prior, log_factors, log_posterior
    return Subsets(problem, notes + problem.notes, bits, prior_name, *logs, average)


@dataclass(frozen=True, repr=False, eq=False)
class Subsets(Shown):
    """The result of `compare_subsets`. It is exact, so it has no Monte Carlo error.

    The arrays hold a value for each subset, whose number is the sum of its terms' `_bits`.
    """

    problem: Regression
    notes: tuple[str, ...]
    _bits: dict[str, int]
    _prior_name: str
    _log_prior: Array
    _log_factors: Array
    _log_posterior: Array
    _average: SubsetAverage

    reliable = True

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self._bits)

    def _label(self, subset: int) -> str:
        names = [term for term in self.terms if subset & self._bits[term]]
        return " + ".join(names) or str(int(self.problem.intercept))

    def _number(self, subset: Subset) -> int:
        names = setup.parse(subset, self.terms) if isinstance(subset, str) else set(subset)
        if unknown := names - set(self.terms):
            raise InputError(
                f"there is no term {unknown.pop()!r}; the terms are {list(self.terms)}"
            )
        return sum(self._bits[name] for name in names)

    @cached_property
    def _ranking(self) -> Indices:
        """The subsets that the prior allows, the most probable first."""
        allowed = np.isfinite(self._log_prior).sum()
        return np.argsort(-self._log_posterior, kind="stable")[:allowed]

    @cached_property
    def probabilities(self) -> pd.Series:
        """Of every subset, the most probable first. The label "1" is the intercept alone."""
        labels, numbers = [""], np.zeros(1, np.intp)
        for term in self.terms:
            labels += [term, *(f"{label} + {term}" for label in labels[1:])]
            numbers = np.concatenate([numbers, numbers + self._bits[term]])
        labels[0] = self._label(0)
        index = pd.Index(labels, name="model")[np.argsort(numbers)[self._ranking]]
        return pd.Series(self._average.probabilities[self._ranking], index, name="probability")

    def _by_term(self, shares: Array, name: str) -> pd.Series:
        sums = [shares.reshape(-1, 2, bit)[:, 1].sum() for bit in self._bits.values()]
        return pd.Series(np.minimum(sums, 1), pd.Index(self.terms, name="term"), name=name)

    @property
    def inclusion(self) -> pd.Series:
        """Each term's posterior probability of being in the model."""
        return self._by_term(self._average.probabilities, "inclusion")

    @property
    def prior_inclusion(self) -> pd.Series:
        """Each term's prior probability of being in the model."""
        return self._by_term(np.exp(self._log_prior), "prior_inclusion")

    @property
    def best(self) -> str:
        """The label of the most probable subset."""
        return self._label(int(self._log_posterior.argmax()))

    def log_bayes_factor(self, a: Subset, b: Subset = ()) -> Estimate:
        """Of subset a against subset b, which by default has no terms."""
        return Estimate(self._log_factors[self._number(a)] - self._log_factors[self._number(b)])

    def log_odds(self, a: Subset, b: Subset | None = None) -> Estimate:
        """The log posterior odds of a against b; by default, against all the others together."""
        logs, own = self._log_posterior, self._number(a)
        rival = logsumexp(np.delete(logs, own)) if b is None else logs[self._number(b)]
        return Estimate(logs[own] - rival)

    def top(self, n: int = 10) -> pd.DataFrame:
        """The n most probable subsets. The Bayes factor is against the subset with no terms."""
        subsets = self._ranking[: whole(n, "n")]
        columns = {
            "terms": np.bitwise_count(subsets).astype(int),
            "r_squared": 1 - self._average.unexplained[subsets],
            "log_bayes_factor": self._log_factors[subsets],
            "probability": self._average.probabilities[subsets],
        }
        return pd.DataFrame(columns, pd.Index(list(map(self._label, subsets)), name="model"))

    @property
    def weights(self) -> Array:
        """The averaged weights: their posterior means, with zero where a term is left out."""
        return self._average.weights.copy()

    @property
    def intercept(self) -> float:
        return float(self._average.mean(np.zeros((1, len(self.weights))))[0])

    @property
    def coefficients(self) -> pd.DataFrame:
        """The averaged intercept and weights: posterior `mean`, `sd` and `inclusion`."""
        inclusion, width = np.zeros(len(self.weights)), len(self.weights)
        for term, share in self.inclusion.items():
            inclusion[list(self.problem.design.terms[term])] = share
        sd = np.sqrt(self._average.variance(np.eye(width), 0.0))
        rows, names = np.stack([self.weights, sd, inclusion], 1).tolist(), list(self.problem.names)
        if self.problem.intercept:
            level = SubsetPredictive(self._average, np.zeros((1, width)), noise=False)
            rows, names = [(self.intercept, level.std()[0], 1.0), *rows], ["intercept", *names]
        return pd.DataFrame(rows, names, ["mean", "sd", "inclusion"])

    def predictive(self, new: Any = None, *, noise: bool = True) -> SubsetPredictive:
        """The averaged distribution of y at each new row (by default, the training rows).

        With `noise=False`, that of the regression function.
        """
        rows = self.problem.dataset.coded() if new is None else self.problem.design.code(new)
        return SubsetPredictive(self._average, finite_array(rows.X, "X"), noise, rows.offset)

    def predict(self, new: Any = None) -> Array:
        """The predictive means alone."""
        return self.predictive(new).mean()

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON, with the ten most probable subsets."""
        found = {
            "best": self.best,
            "prior": self._prior_name,
            "weight_prior": repr(self.problem.prior),
            "inclusion": self.inclusion.to_dict(),
            "coefficients": self.coefficients.reset_index(names="name").to_dict("records"),
            "models": self.top().reset_index(names="name").to_dict("records"),
            "notes": self.notes,
        }
        return dict(jsonable(found))

    def _blocks(self) -> list[str | pd.DataFrame]:
        share = percent(self._average.probabilities.max())
        return [
            self.problem.describe(),
            f"Most probable of {len(self._ranking):,} subsets, under a {self._prior_name} prior: "
            f"{self.best} ({share})",
            self.top(5),
            "Averaged over all the subsets:",
            self.coefficients,
            *self.notes,
        ]
