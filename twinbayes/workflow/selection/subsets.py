"""Bayesian model averaging over every subset of a regression's terms."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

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

    Args:
        problem: A regression on all the terms. The columns of a category or a basis are one term.
        prior: Over the models. "uniform"; "beta-binomial", under which each number of terms is
            equally likely; or the chance that a term is in, as Beta(a, b) or Fixed(p).
        weight_prior: GPrior(g) or ZellnerSiow(scale), in place of the problem's own prior. The
            default FullBayes() is replaced by ZellnerSiow(), and the result says so.
    """
    problem, notes = setup.with_zellner_prior(problem, weight_prior)
    return Subsets(problem, prior, notes)


class Subsets(Shown):
    """The result of `compare_subsets`. It is exact, so it has no Monte Carlo error."""

    reliable = True

    def __init__(self, problem: Regression, prior: Any, notes: tuple[str, ...]) -> None:
        terms = setup.terms_of(problem)
        self.problem, self.terms, self.notes = problem, tuple(terms), notes + problem.notes
        self._prior_name, by_size = setup.log_prior_by_size(prior, len(terms))
        # The widest terms go first, where the tree has the fewest nodes.
        self._levels = sorted(terms, key=lambda term: -len(terms[term]))
        widths = tuple(len(terms[term]) for term in self._levels)
        order = np.array([column for term in self._levels for column in terms[term]], np.intp)
        scaled = (problem.dataset.factor / np.sqrt(problem.dataset.squares))[:, [*order, -1]]
        upper = np.linalg.qr(np.vstack([scaled, np.zeros(len(order) + 1)]), "r")[None]

        # Below rounding error every fit is equally perfect, and the smallest then wins.
        floor = max(
            problem.dataset.rounding_level,
            1e-15 * problem.dataset.target_size / setup.spread(problem),
        )
        unexplained = np.clip(subset_tree.residuals(upper, widths), floor**2, 1)
        columns = np.zeros(1, np.intp)
        for width in widths:
            columns = np.add.outer(columns, np.array([0, width], np.intp)).ravel()
        zellner = Zellner(problem.prior, problem.data_scale.rows, problem.dataset.freedom)  # type: ignore[arg-type]
        self._log_factors = zellner.log_bayes_factors(columns, unexplained)
        self._by_size = by_size
        joint = self._log_factors + by_size[np.bitwise_count(np.arange(len(columns)))]
        joint -= joint.max()
        self._log_posterior: Array = joint - logsumexp(joint)
        self._average = SubsetAverage(
            problem,
            zellner,
            order,
            widths,
            upper,
            columns,
            unexplained,
            np.exp(self._log_posterior),
        )

    def _bit(self, term: str) -> int:
        return 1 << (len(self._levels) - 1 - self._levels.index(term))

    def _label(self, subset: int) -> str:
        names = [term for term in self.terms if subset & self._bit(term)]
        return " + ".join(names) or str(int(self.problem.intercept))

    def _number(self, subset: Subset) -> int:
        names = setup.parse(subset, self.terms) if isinstance(subset, str) else set(subset)
        if unknown := names - set(self.terms):
            raise InputError(
                f"there is no term {unknown.pop()!r}; the terms are {list(self.terms)}"
            )
        return sum(map(self._bit, names))

    @cached_property
    def _ranking(self) -> Indices:
        return np.argsort(-self._log_posterior, kind="stable")

    @cached_property
    def probabilities(self) -> pd.Series:
        """Of every subset, the most probable first. The label "1" is the intercept alone."""
        labels, numbers = [""], np.zeros(1, np.intp)
        for term in self.terms:
            labels += [term, *(f"{label} + {term}" for label in labels[1:])]
            numbers = np.concatenate([numbers, numbers + self._bit(term)])
        labels[0] = self._label(0)
        index = pd.Index(labels, name="model")[np.argsort(numbers)[self._ranking]]
        return pd.Series(self._average.probabilities[self._ranking], index, name="probability")

    @property
    def inclusion(self) -> pd.Series:
        """Each term's posterior probability of being in the model."""
        shares = self._average.probabilities
        sums = [shares.reshape(-1, 2, self._bit(term))[:, 1].sum() for term in self.terms]
        return pd.Series(np.minimum(sums, 1), pd.Index(self.terms, name="term"), name="inclusion")

    @property
    def prior_inclusion(self) -> float:
        """Any one term's prior probability of being in the model."""
        others = len(self.terms) - 1
        return sum(math.comb(others, k) * math.exp(self._by_size[k + 1]) for k in range(others + 1))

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
        X = self.problem.X if new is None else self.problem.design.matrix(new)
        return SubsetPredictive(self._average, finite_array(X, "X"), noise)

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
            f"Most probable of {2 ** len(self.terms):,} subsets, under a {self._prior_name} prior: "
            f"{self.best} ({share})",
            self.top(5),
            "Averaged over all the subsets:",
            self.coefficients,
            *self.notes,
        ]
