"""Naive Bayes in PyMC, cell by cell. Missing cells are simply not observed.

The graph does not grow with the columns: all numeric cells are one variable, and so are the cells
of all the columns with the same number of levels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models.naive_bayes_cells import Cells, cells_of, level_groups
from twinbayes.models.sampling.graphs import new_model
from twinbayes.problems.naive_bayes.problem import NaiveBayes


def build(problem: NaiveBayes, cells: Mapping[str, Cells] | None = None) -> pm.Model:
    """The model of naive Bayes.

    Args:
        cells: What to observe, by variable; by default, every cell of the problem's rows.
    """
    cells = cells or cells_of(problem)
    coords = {dim: labels for dims in problem.variables.values() for dim, labels in dims.items()}
    with new_model(coords=coords) as model:
        if "class_probabilities" in problem.variables:
            prior = pm.Data("class_concentration", problem.class_prior.over(problem.classes))
            shares = pm.Dirichlet("class_probabilities", prior, dims="class")
            _observe(pm.Categorical, "y", cells, p=shares)
        if problem.counted:
            (_words if problem.has_words else _levels)(problem, cells)
        if "means" in problem.variables:
            _numbers(problem, cells)
    return model


def _observe(law: Any, name: str, cells: Mapping[str, Cells], **parameters: Any) -> None:
    """Observe a variable's cells. One with a count of c is observed c − 1 more times."""
    values, _, counts = cells[name]
    data = pm.Data(f"{name}_data", values)
    seen = law(name, **parameters, observed=data, shape=data.shape)
    if counts is not None:
        copies = pm.Data(f"{name}_counts", counts) - 1
        pm.Potential(f"{name}_copies", pt.sum(copies * pm.logp(seen, data)))


def _levels(problem: NaiveBayes, cells: Mapping[str, Cells]) -> None:
    classes, tables, owners = len(problem.classes), [], []
    for size, places in level_groups(problem).items():
        shape, name = (classes * len(places), size), f"cells_of_{size}_levels"
        prior = pm.Data(f"prior_of_{size}_levels", np.full(shape, problem.prior.concentration))
        table = pm.Dirichlet(f"probabilities_of_{size}_levels", prior)
        which = pm.Data(f"tables_of_{size}_levels", cells[name].which)
        _observe(pm.Categorical, name, cells, p=table[which])
        tables.append(table.reshape((pm.modelcontext(None).dim_lengths["class"], -1)))
        owners.append(np.repeat(places, size))
    in_column_order = pm.Data("level_order", np.argsort(np.concatenate(owners), kind="stable"))
    probabilities = pt.concatenate(tables, axis=1)[:, in_column_order]
    pm.Deterministic("level_probabilities", probabilities, dims=("class", "level"))


def _words(problem: NaiveBayes, cells: Mapping[str, Cells]) -> None:
    counts, classes, _ = cells["documents"]
    prior = np.full((len(problem.classes), counts.shape[1]), problem.prior.concentration)
    table = pm.Dirichlet("word_probabilities", pm.Data("word_prior", prior), dims=("class", "word"))
    lengths, which = pm.Data("lengths", counts.sum(axis=1)), pm.Data("document_classes", classes)
    _observe(pm.Multinomial, "documents", cells, n=lengths, p=table[which])


def _numbers(problem: NaiveBayes, cells: Mapping[str, Cells]) -> None:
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

    which = pm.Data("number_cells", cells["numbers"].which)
    _observe(pm.Normal, "numbers", cells, mu=means.ravel()[which], tau=precisions.ravel()[which])
