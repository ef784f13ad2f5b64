"""The checks, limits and priors of `compare_subsets`."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.count_priors import Beta, Fixed
from twinbayes.problems.priors import FullBayes, GPrior, ZellnerSiow
from twinbayes.problems.regression.problem import Regression
from twinbayes.workflow.selection.subset_tree import operations

MAX_TERMS = 22
MAX_OPERATIONS = 2e10
NAMED_PRIORS: dict[str, Beta | Fixed] = {"uniform": Fixed(0.5), "beta-binomial": Beta(1, 1)}


def with_zellner_prior(problem: Any, prior: Any) -> tuple[Regression, tuple[str, ...]]:
    """The problem under the prior that its subsets will have, and a note if that was assumed."""
    if not isinstance(problem, Regression):
        raise InputError(f"compare_subsets needs a Regression, not {type(problem).__name__}")
    terms_of(problem)
    notes: tuple[str, ...] = ()
    if prior is None and problem.arguments["prior"] in (None, FullBayes()):
        prior = ZellnerSiow()
        notes = ("Each subset's weights have the prior ZellnerSiow(), in place of FullBayes().",)
    prior = problem.prior if prior is None else prior
    if not isinstance(prior, GPrior | ZellnerSiow):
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


def log_prior_by_size(prior: Any, terms: int) -> tuple[str, Array]:
    """The prior's name, and the log probability of one subset with 0, 1, 2, ... terms."""
    name = prior.replace("_", "-") if isinstance(prior, str) else repr(prior)
    chance, taken = NAMED_PRIORS.get(name, prior), np.arange(terms + 1)
    if isinstance(chance, Fixed):
        return name, xlogy(taken, chance.p) + xlog1py(terms - taken, -chance.p)
    if isinstance(chance, Beta):
        a, b, both = (
            np.append(0, np.log(start + taken[:-1]).cumsum())
            for start in (chance.a, chance.b, chance.a + chance.b)
        )
        return name, a + b[::-1] - both[-1]
    raise InputError(
        'the prior over subsets must be "uniform", "beta-binomial", Beta(a, b) or Fixed(p), '
        f"not {prior!r}; the prior on the weights goes in weight_prior"
    )


def parse(label: str, terms: Collection[str]) -> set[str]:
    """The terms in a label such as "a + I(b + c)". A term may itself hold a plus sign."""
    names, pending = set(), []
    for piece in label.split("+"):
        pending.append(piece)
        if (name := "+".join(pending).strip()) in terms:
            names.add(name)
            pending = []
    return names | ({"+".join(pending).strip()} - {"", "0", "1"})
