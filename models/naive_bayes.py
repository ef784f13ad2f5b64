"""Naive Bayes in PyMC, cell by cell. Missing cells are simply not observed.

The graph does not grow with the columns: all numeric cells are one variable, and so are the cells
of all the columns with the same number of levels.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.common.errors import InputError
from twinbayes.models.naive_bayes_form import TalliedForm, level_groups
from twinbayes.problems.count_priors import as_counts
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.naive_bayes.tally import Rows

#: The most rows × (levels + words + numeric columns).
MAX_CELLS = 50_000_000


def form(problem: NaiveBayes) -> TalliedForm:
    return TalliedForm(problem, build)


def build(problem: NaiveBayes) -> pm.Model:
    rows = problem.rows
    width = sum(counts.shape[1] for counts in problem.counted.values()) + len(problem.numeric.mean)
    if len(rows.y) * width > MAX_CELLS:
        raise InputError(
            f"the PyMC model of naive Bayes holds at most {MAX_CELLS:,} rows × (levels + words + "
            "numeric columns); solve has no such limit"
        )
    coords = {dim: labels for dims in problem.variables.values() for dim, labels in dims.items()}
    with pm.Model(coords=coords) as model:
        if "class_probabilities" in problem.variables:
            prior = pm.Data("class_concentration", problem.class_prior.over(problem.classes))
            shares = pm.Dirichlet("class_probabilities", prior, dims="class")
            _observe(pm.Categorical, "y", rows.y, rows, slice(None), p=shares)
        if problem.counted:
            concentration = pm.Data("concentration", problem.prior.concentration)
            (_words if problem.has_words else _levels)(problem, rows, concentration)
        if "means" in problem.variables:
            _numbers(problem, rows)
    return model


def _observe(law: Any, name: str, values: Any, rows: Rows, row: Any, **parameters: Any) -> None:
    """Observe `values`, which come from these rows. A row of weight w counts w − 1 more times."""
    data = pm.Data(f"{name}_data", values)
    seen = law(name, **parameters, observed=data, shape=data.shape)
    if rows.weights is not None:
        extra = pm.Data(f"{name}_repeats", rows.weights[row] - 1)
        pm.Potential(f"{name}_weighting", pt.sum(extra * pm.logp(seen, data)))


def _levels(problem: NaiveBayes, rows: Rows, concentration: Any) -> None:
    classes, tables, owners = len(problem.classes), [], []
    for size, places in level_groups(problem).items():
        prior = concentration * np.ones((classes * len(places), size))
        table = pm.Dirichlet(f"probabilities_of_{size}_levels", prior, shape=prior.type.shape)
        codes = np.column_stack([rows.cells[place] for place in places])
        row, column = np.nonzero(codes >= 0)
        which = pm.Data(f"tables_of_{size}_levels", rows.y[row] * len(places) + column)
        seen = codes[row, column].astype(int)
        _observe(pm.Categorical, f"cells_of_{size}_levels", seen, rows, row, p=table[which])
        tables.append(table.reshape((classes, -1)))
        owners.append(np.repeat(places, size))
    in_column_order = np.argsort(np.concatenate(owners), kind="stable")
    probabilities = pt.concatenate(tables, axis=1)[:, in_column_order]
    pm.Deterministic("level_probabilities", probabilities, dims=("class", "level"))


def _words(problem: NaiveBayes, rows: Rows, concentration: Any) -> None:
    counts = as_counts(rows.cells[0].toarray(), "for PyMC, the word counts in X").astype(int)
    prior = concentration * np.ones((len(problem.classes), counts.shape[1]))
    table = pm.Dirichlet("word_probabilities", prior, dims=("class", "word"))
    lengths, classes = pm.Data("lengths", counts.sum(axis=1)), pm.Data("document_classes", rows.y)
    _observe(pm.Multinomial, "documents", counts, rows, slice(None), n=lengths, p=table[classes])


def _numbers(problem: NaiveBayes, rows: Rows) -> None:
    prior, dims = problem.numeric, ("class", "feature")
    mean, strength, shape, rate = (
        pm.Data(f"prior_{name}", np.array(getattr(prior, name)), dims="feature")
        for name in ("mean", "strength", "shape", "rate")
    )
    # Both are sampled in the prior's own units, so that NUTS starts well in any units.
    scaled = pm.Gamma("scaled_precisions", shape, 1, dims=dims)
    offsets = pm.Normal("scaled_means", 0, tau=strength * scaled, dims=dims)
    precisions = pm.Deterministic("precisions", scaled / rate, dims=dims)
    means = pm.Deterministic("means", mean + offsets * pt.sqrt(rate), dims=dims)

    values = np.column_stack([rows.cells[place] for place in prior.columns])
    row, column = np.nonzero(~np.isnan(values))
    which = pm.Data("number_cells", rows.y[row] * len(prior.columns) + column)
    mu, tau = means.ravel()[which], precisions.ravel()[which]
    _observe(pm.Normal, "numbers", values[row, column], rows, row, mu=mu, tau=tau)
