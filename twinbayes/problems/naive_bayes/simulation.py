"""Naive Bayes read forwards: data from its prior, and the likelihood of given parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from twinbayes.common.arrays import Array
from twinbayes.problems.count_priors import as_counts
from twinbayes.problems.naive_bayes.tally import LabelledRows

if TYPE_CHECKING:
    from twinbayes.problems.naive_bayes.problem import NaiveBayes


def simulate(
    problem: "NaiveBayes", rng: np.random.Generator
) -> tuple[dict[str, Array], LabelledRows]:
    """Variables from the prior, and rows with the same missing cells and document lengths."""
    old, size, prior = problem.rows, len(problem.classes), problem.numeric
    index = np.arange(len(old.y))
    if old.weights is not None:
        index = index.repeat(as_counts(old.weights, "to simulate, sample_weight").astype(int))
    shares = rng.dirichlet(problem.class_prior.over(problem.classes))
    y = rng.choice(size, len(index), p=shares)
    cells: list[Any] = [None] * len(old.cells)

    tables = [np.empty((size, 0))]
    for place, counts in problem.counted.items():
        table = rng.dirichlet(np.full(counts.shape[1], problem.prior.concentration), size)
        tables.append(table)
        if problem.has_words:
            lengths = as_counts(old.cells[place].sum(axis=1), "to simulate, X").astype(int)
            cells[place] = sparse.csr_array(rng.multinomial(lengths[index], table[y]), dtype=float)
        else:
            drawn = (table.cumsum(axis=1)[y, :-1] < rng.random((len(y), 1))).sum(axis=1)
            cells[place] = np.where(old.cells[place][index] < 0, -1, drawn)

    precisions = rng.gamma(prior.shape, 1 / prior.rate, (size, len(prior.columns)))
    means = rng.normal(prior.mean, (prior.strength * precisions) ** -0.5)
    for place, drawn in zip(
        prior.columns, rng.normal(means[y], precisions[y] ** -0.5).T, strict=True
    ):
        cells[place] = np.where(np.isnan(old.cells[place][index]), np.nan, drawn)

    values = {"class_probabilities": shares, "means": means, "precisions": precisions}
    values[problem.counted_name] = np.hstack(tables)
    return {name: values[name] for name in problem.variables}, LabelledRows(y, None, cells)


def log_likelihood(problem: "NaiveBayes", values: Mapping[str, Array]) -> Array:
    """log p(y, X | variables), from the counts and moments."""
    classes = xlogy(problem.tally.classes, values.get("class_probabilities", 1.0))
    total = problem.tally.log_constant + classes.sum(axis=-1)
    if problem.counted:
        counts = np.hstack(list(problem.counted.values()))
        total = total + xlogy(counts, values[problem.counted_name]).sum(axis=(-2, -1))
    if len(problem.numeric.columns):
        (count, mean, scatter), precisions = problem.moments, values["precisions"]
        squares = scatter + count * (mean - values["means"]) ** 2
        terms = count * np.log(precisions / (2 * np.pi)) - precisions * squares
        total = total + terms.sum(axis=(-2, -1)) / 2
    return np.asarray(total)
