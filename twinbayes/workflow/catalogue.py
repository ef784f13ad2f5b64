"""Every model, on data small enough to check at once. A new model adds one entry here.

Each new structure of model takes seconds to compile, so entries share one where they can.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import twinbayes as tb
from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.io.progress import progress
from twinbayes.problems.base import Problem
from twinbayes.validation.results.collection import Collection
from twinbayes.validation.results.report import fixed_seed


def _coin(likelihood: str) -> Problem:
    return tb.Coin(7, 3, tb.Beta(2, 3), likelihood=likelihood)


def _naive_bayes() -> Problem:
    days = tb.datasets.stackloss()
    features = days[["water_temp"]].assign(strong_acid=days["acid_conc"] > 86)
    features["flow"] = np.select(
        [days["air_flow"] < 58, days["air_flow"] < 62], ["slow", "usual"], "fast"
    )
    return tb.NaiveBayes(features, np.where(days["stack_loss"] >= 15, "high", "low"))


def _word_counts() -> Problem:
    from scipy.sparse import csr_array

    counts = csr_array([[3, 0, 1, 0], [2, 1, 0, 0], [0, 2, 0, 3], [0, 1, 1, 4], [1, 0, 0, 2]])
    return tb.NaiveBayes(counts, ["a", "a", "b", "b", "b"])


def _unknown_intercept() -> Problem:
    x = np.linspace(0, 1, 8)
    y = 1.5 + 2 * x + np.random.default_rng(0).normal(0, 0.5, 8)
    return tb.Regression(np.ones(8), y - 2 * x, tb.Gaussian(0, 4, 0.5**-2), intercept=False)


def _stackloss(prior: Any, formula: str = tb.datasets.STACKLOSS_FORMULA) -> Problem:
    return tb.Regression.from_formula(formula, tb.datasets.stackloss(), prior)


def _orthogonal(q: float) -> Problem:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 6))
    X = 3 * np.linalg.qr(X - X.mean(axis=0))[0]
    y = X @ [2, -1, 0.3, 0, 0, 0] + rng.normal(size=20)
    return tb.Regression(X, y, tb.PowerExponential(q, 3, 1))


def _wide() -> Problem:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 15))
    return tb.Regression(X, X[:, :3] @ [2, -1, 1] + rng.normal(size=10), tb.FullBayes())


def _two_modes() -> Problem:
    """One column in far larger units than the rest: the prior fits it, or fits them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4)) * [3e5, 1, 1, 1]
    y = X @ [1e-5, 0.65, -0.65, 0.65] + rng.normal(size=60)
    return tb.Regression(X, y, tb.FullBayes(tb.Gamma(1e-12, 1e-12)))


def _groups(formula: str, prior: Any = None) -> Any:
    """Eight schools of three classes each, whose pupils are marked by five raters."""
    import pandas as pd

    rng, row = np.random.default_rng(0), np.arange(96)
    school, room, rater, x = row // 12, row // 4, row % 5, rng.uniform(0, 3, 96)
    effects = rng.normal(size=(4, 24))
    y = effects[0, school] + 0.5 * (effects[1, room] + effects[2, rater] + rng.normal(size=96))
    y += np.sin(2 * x) + 0.3 * effects[3, school] * x
    table = pd.DataFrame({"y": y, "x": x, "school": school, "room": room, "rater": rater})
    return tb.Regression.from_formula(formula, table, prior)


CATALOGUE: dict[str, Callable[[], Problem]] = {
    "coin, Bernoulli": partial(_coin, "bernoulli"),
    "coin, binomial": partial(_coin, "binomial"),
    "coin, geometric": partial(_coin, "geometric"),
    "coin, negative binomial": partial(_coin, "negative_binomial"),
    "coin of fixed bias": lambda: tb.Coin(60, 40, tb.Fixed(0.5)),
    "categories": lambda: tb.Categories([12, 5, 0, 3], tb.Dirichlet(2)),
    "naive Bayes, table": _naive_bayes,
    "naive Bayes, word counts": _word_counts,
    "unknown intercept": _unknown_intercept,
    "Gaussian prior": lambda: _stackloss(tb.Gaussian(0, 1, 0.1)),
    "Gaussian prior, unknown noise": lambda: _stackloss(tb.Gaussian(0, sd=1)),
    "Normal-Gamma prior": lambda: _stackloss(tb.NormalGamma(0, 0.1, tb.Gamma(2, 20))),
    "ridge prior": lambda: _stackloss(tb.PowerExponential(2, 4, 0.1)),
    "lasso prior, orthogonal columns": partial(_orthogonal, 1),
    "lasso prior, correlated columns": lambda: _stackloss(
        tb.PowerExponential(1, 4, 0.1), "stack_loss ~ air_flow + water_temp"
    ),
    "power-exponential prior, q = 4": partial(_orthogonal, 4),
    "broad prior": lambda: _stackloss(tb.Broad()),
    "flat prior": lambda: _stackloss(tb.Flat()),
    "g-prior": lambda: _stackloss(tb.GPrior(21)),
    "Zellner-Siow prior": lambda: _stackloss(tb.ZellnerSiow()),
    "empirical Bayes": lambda: _stackloss(tb.EmpiricalBayes()),
    "full Bayes": lambda: _stackloss(tb.FullBayes()),
    "full Bayes, Gamma priors": lambda: _stackloss(tb.FullBayes(tb.Gamma(1, 1), tb.Gamma(2, 20))),
    "full Bayes, more columns than rows": _wide,
    "full Bayes, two modes": _two_modes,
    "a prior for each term": lambda: _stackloss(
        {"acid_conc": tb.FullBayes(), ".": tb.Gaussian(0.5, sd=0.5)}
    ),
    "smooth": partial(_groups, "y ~ s(x, k=10)"),
    "groups": partial(_groups, "y ~ x + (1 | school)"),
    "groups, nested": partial(_groups, "y ~ x + (1 | school/room)"),
    "groups, crossed": partial(_groups, "y ~ x + (1 | rater) + (1 | school)"),
    "groups, independent slopes": partial(_groups, "y ~ x + (x || school)"),
    "groups, correlated slopes": partial(_groups, "y ~ x + (x | school)"),
    "groups, REML": lambda: _groups("y ~ x + (1 | school)", tb.Flat()).empirical(),
}


def validate_catalogue(names: Iterable[str] | None = None, seed: Seed = None) -> Collection:
    """Check the catalogue's models against their twins.

    Args:
        names: The models to check; by default, all.
        seed: Makes the report repeatable.

    Returns:
        One report, with a verdict for each model.
    """
    names, seed = list(CATALOGUE if names is None else names), fixed_seed(seed)
    if unknown := [name for name in names if name not in CATALOGUE]:
        raise InputError(f"the catalogue has no {unknown[0]!r}; it has: {'; '.join(CATALOGUE)}")
    reports = {}
    with progress("Validating", len(names), "model") as reach:
        for name in names:
            reports[name] = tb.validate(CATALOGUE[name](), seed=seed, progress=False)
            reach(len(reports))
    return Collection.of("Every model against its twin", reports, seed)
