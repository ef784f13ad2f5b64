"""The checks, limits and priors of `compare_subsets`."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import comb, logsumexp

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.count_priors import Beta, CoinPrior, Fixed
from twinbayes.problems.priors import Broad, FullBayes, RegressionPrior, ZellnerSiow
from twinbayes.problems.regression.problem import Regression
from twinbayes.workflow.selection.subset_tree import operations

MAX_TERMS = 22
MAX_OPERATIONS = 2e10
NAMED_PRIORS: dict[str, CoinPrior] = {"uniform": Fixed(0.5), "beta-binomial": Beta(1, 1)}


def with_zellner_prior(problem: Any, prior: Any) -> tuple[Regression, tuple[str, ...]]:
    """The problem under the prior that its subsets will have, and a note if that was assumed."""
    if not isinstance(problem, Regression):
        raise InputError(f"compare_subsets needs a Regression, not {type(problem).__name__}")
    if problem.design.group_terms or problem.design.smooths:
        raise InputError(
            "compare_subsets takes ordinary terms only, not groups or smooths; list the formulas "
            "for compare"
        )
    terms_of(problem)
    notes: tuple[str, ...] = ()
    if prior is None and problem.prior in (Broad(), FullBayes()):
        prior = ZellnerSiow()
        notes = (f"Each subset's weights have the prior {prior!r}, in place of {problem.prior!r}.",)
    prior = problem.prior if prior is None else prior
    if not (
        isinstance(prior, RegressionPrior) and prior.columns == "whitened" and prior.times_noise
    ):
        raise InputError(
            f"compare_subsets needs the prior GPrior(g) or ZellnerSiow(), not {prior!r}; give one "
            "as weight_prior, or list the models for compare"
        )
    if not spread(problem) > 1e-14 * problem.dataset.target_size:
        raise InputError(f"{problem.design.target!r} is constant, so no term can explain it")
    return problem.with_prior(prior), notes


def spread(problem: Regression) -> float:
    """The root mean square of y about the fit with no terms."""
    return math.sqrt(problem.dataset.squares[-1] / problem.dataset.summary.rows)


def terms_of(problem: Regression) -> dict[str, tuple[int, ...]]:
    """The terms that have columns, if they are within the limits."""
    terms = {name: columns for name, columns in problem.design.terms.items() if columns}
    if not terms:
        raise InputError("there are no terms to choose among")
    if len(terms) > MAX_TERMS:
        raise InputError(
            f"{len(terms):,} terms are past compare_subsets' limit of {MAX_TERMS} "
            f"({2**MAX_TERMS:,} subsets). Drop terms, or let FullBayes() shrink them all"
        )
    if operations(sorted(map(len, terms.values()), reverse=True)) > MAX_OPERATIONS:
        raise InputError(
            f"the subsets of {len(terms)} terms with {problem.design.width:,} columns are past "
            f"compare_subsets' limit of {MAX_OPERATIONS:.0e} operations. Use narrower terms"
        )
    return terms


def lower_terms(problem: Regression) -> dict[str, list[str]]:
    """For each term, those without which its meaning would depend on a reference level or origin.

    They are the terms whose factors are all among its own. With no intercept, a category that
    has a column for every level stands in for the intercept, and so is lower than every term.
    """
    terms, summary = terms_of(problem), problem.dataset.summary
    factors = {term: set(problem.design.term_factors[term]) for term in terms}
    lower = {upper: [x for x in terms if factors[x] < factors[upper]] for upper in terms}
    for term, columns in ({} if problem.intercept else terms).items():
        mean = summary.means[[*columns]].sum()
        sd = np.linalg.norm(summary.factor[:, columns].sum(axis=1)) / math.sqrt(summary.rows)
        if len(columns) > 1 and math.hypot(mean - 1, sd) < 1e-9:
            lower = {upper: [*lower[upper], term] for upper in terms} | {term: lower[term]}
    return lower


def log_prior(
    prior: Any, bits: Mapping[str, int], lower: Mapping[str, Sequence[str]]
) -> tuple[str, Array]:
    """The prior's name, and the log probability of each subset.

    A subset that lacks a term's lower terms is ruled out. Under a Beta, its probability goes to
    the other subsets of its size; under a fixed chance, to all the others.
    """
    name = prior.replace("_", "-") if isinstance(prior, str) else repr(prior)
    chance, subsets = NAMED_PRIORS.get(name, prior), np.arange(1 << len(bits))
    if not isinstance(chance, CoinPrior):
        raise InputError(
            'the prior over subsets must be "uniform", "beta-binomial", Beta(a, b) or Fixed(p), '
            f"not {prior!r}; the prior on the weights goes in weight_prior"
        )
    allowed, sizes = np.ones(len(subsets), bool), np.bitwise_count(subsets)
    for term, needs in lower.items():
        if needed := sum(bits[each] for each in set(needs)):
            allowed &= (subsets & bits[term] == 0) | (subsets & needed == needed)
    counts = np.bincount(sizes[allowed], minlength=len(bits) + 1)
    by_size = chance.log_sequences(len(bits))
    if chance.known is None:
        by_size = by_size + np.log(comb(len(bits), np.arange(len(counts))) / counts)
    return name, np.where(allowed, (by_size - logsumexp(by_size, b=counts))[sizes], -np.inf)


def parse(label: str, terms: Collection[str]) -> set[str]:
    """The terms in a label such as "a + I(b + c)". A term may itself hold a plus sign."""
    names, pending = set(), []
    for piece in label.split("+"):
        pending.append(piece)
        if (name := "+".join(pending).strip()) in terms:
            names.add(name)
            pending = []
    return names | ({"+".join(pending).strip()} - {"", "0", "1"})
