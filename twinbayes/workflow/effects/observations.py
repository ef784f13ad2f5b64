"""For each kind of problem: its observations, their log likelihoods, and new ones like them."""

import math
from collections.abc import Callable, Mapping
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem
from twinbayes.problems.categories import Categories
from twinbayes.problems.coin import Coin
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.simulation import fitted

type Values = Mapping[str, Array]
#: Given how many values each draw will hold, raises `InputError` if that is too many.
type SizeCheck = Callable[[float], None]


class ObservedVariable(NamedTuple):
    """One observed variable. Draws run along the first axis of the last two fields."""

    name: str
    dim: str
    observed: Any
    log_likelihood: Array
    replicated: Any


@singledispatch
def observations(
    problem: Problem, values: Values, n: int, rng: np.random.Generator, require: SizeCheck
) -> ObservedVariable:
    """The problem's observations under `n` draws of its variables."""
    raise InputError(f"a {type(problem).__name__} has no pointwise log likelihood")


def _copies(counts: Array | None, rows: int) -> Indices:
    """Each row as many times as it counts, since leaving one out leaves out one copy."""
    if counts is not None and (counts % 1).any():
        raise InputError("a row whose sample_weight is not whole is not a number of observations")
    return np.arange(rows) if counts is None else np.arange(rows).repeat(counts.astype(int))


@observations.register
def _regression(
    problem: Regression, values: Values, n: int, rng: np.random.Generator, require: SizeCheck
) -> ObservedVariable:
    dataset = problem.dataset
    require(dataset.summary.rows)
    index = _copies(dataset.whole.weights, len(dataset.whole.y))
    rows = dataset.coded().take(index)
    y, mean = dataset.whole.y[index] + rows.offset, fitted(problem.design, rows, values)
    sd = np.reshape(values.get("noise_precision", problem.noise), (-1, 1)) ** -0.5  # type: ignore[arg-type]
    with np.errstate(divide="ignore", invalid="ignore"):
        log = -0.5 * np.square((y - mean) / sd) - np.log(sd * math.sqrt(2 * math.pi))
    return ObservedVariable("y", "row", y, log, rng.normal(mean, sd))


@observations.register
def _coin(
    problem: Coin, values: Values, n: int, rng: np.random.Generator, require: SizeCheck
) -> ObservedVariable:
    prior, successes, kind = problem.prior, problem.successes, problem.likelihood
    p = values["probability"][:, None] if prior.known is None else np.full((n, 1), prior.known)
    name, law = {
        "bernoulli": ("flips", stats.bernoulli(p)),
        "geometric": ("waits", stats.geom(p)),
        "binomial": ("successes", stats.binom(successes + problem.failures, p)),
        "negative_binomial": ("failures", stats.nbinom(max(successes, 1), p)),
    }[kind]
    require(len(seen := problem.recorded()))
    return ObservedVariable(name, "record", seen, law.logpmf(seen), law.rvs((n, len(seen)), rng))


@observations.register
def _categories(
    problem: Categories, values: Values, n: int, rng: np.random.Generator, require: SizeCheck
) -> ObservedVariable:
    counts, p = problem.counts, values["probabilities"]
    if problem.likelihood == "multinomial":
        replicated = rng.multinomial(int(counts.sum()), p)
        return ObservedVariable(
            "counts", "category", counts, problem.log_likelihood(values), replicated
        )
    require(counts.sum())
    seen = _copies(counts, len(counts))
    with np.errstate(divide="ignore"):
        return ObservedVariable(
            "draws", "record", seen, np.log(p)[:, seen], _choose(p[:, None], len(seen), rng)
        )


def _choose(p: Array, rows: int, rng: np.random.Generator) -> Indices:
    """For each draw and row, a category with the probabilities on the last axis."""
    uniform, chosen = rng.random((len(p), rows)), np.zeros((len(p), rows), np.intp)
    for below in np.moveaxis(p.cumsum(axis=-1)[..., :-1], -1, 0):
        chosen += below < uniform
    return chosen


@observations.register
def _naive_bayes(
    problem: NaiveBayes, values: Values, n: int, rng: np.random.Generator, require: SizeCheck
) -> ObservedVariable:
    """The log likelihood is of each whole row. What is replicated is its class, given the rest."""
    classes = len(problem.classes)
    require(problem.tally.classes.sum() * classes)
    y, counts, cells = problem.rows
    with np.errstate(divide="ignore"):
        shares = np.log(values.get("class_probabilities", np.ones((n, 1))))
        tables = np.log(values[problem.counted_name]) if problem.counted else None
    # log p(row, class), as draws × classes × rows.
    joint, start = np.repeat(shares[..., None], len(y), axis=2), 0
    for place, tallied in problem.counted.items():
        assert tables is not None
        table, column = tables[..., start : start + tallied.shape[1]], cells[place]
        start += tallied.shape[1]
        if problem.has_words:
            joint += (column @ table.reshape(n * classes, -1).T).T.reshape(joint.shape)
            factorials = column.copy()
            factorials.data = special.gammaln(column.data + 1)
            joint += np.ravel(special.gammaln(column.sum(axis=1) + 1) - factorials.sum(axis=1))
        else:
            joint += np.where(column >= 0, table[..., column], 0)
    for feature, place in enumerate(problem.numeric.columns):
        mean, precision = (values[name][..., feature, None] for name in ("means", "precisions"))
        each = np.log(precision / (2 * math.pi)) - precision * (cells[place] - mean) ** 2
        joint += np.where(np.isnan(cells[place]), 0, each / 2)
    index = _copies(counts, len(y))
    given_row = special.softmax(joint, axis=1).transpose(0, 2, 1)[:, index]
    log = joint[:, y[index], index]
    return ObservedVariable("y", "row", y[index], log, _choose(given_row, len(index), rng))
