"""Coordinates for naive Bayes in which its unknowns are nearly independent standard normals.

Each Dirichlet is broken into sticks: level k takes the share expit(xₖ) of what is left. A mean is
measured from its class's own, in standard errors at the current precision. Every log precision
and every xₖ is then shifted and scaled by its rough posterior mean and sd.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.models import naive_bayes
from twinbayes.models.naive_bayes_cells import Cells, cells_of, condensed, level_counts, row_width
from twinbayes.models.sampling.reparameterised import Coordinates, Parts, reparameterised
from twinbayes.models.sampling.target import RowCheck, Target
from twinbayes.problems.naive_bayes.problem import NaiveBayes

#: Up to this many rows × (levels + words + numeric columns), NUTS runs on the table's own cells.
SMALL = 500


def target(problem: NaiveBayes) -> Target:
    """`build`'s model in these coordinates, on the table's own cells or on its condensed ones."""
    small = problem.tally.classes.sum() * row_width(problem) <= SMALL
    if small or (cells := condensed(problem)) is None:
        return _on(problem, cells_of(problem))
    lost = 0.0
    if "documents" in cells:
        # One long document has another multinomial coefficient than the short ones together.
        words = cells["documents"].values
        coefficient = gammaln(words.sum(axis=1) + 1).sum() - gammaln(words + 1).sum()
        lost = problem.tally.log_constant - coefficient
    found = _on(problem, cells, lost)
    return replace(found, check_rows=partial(_check_rows, problem, found))


def _on(problem: NaiveBayes, cells: Mapping[str, Cells], constant: float = 0.0) -> Target:
    # With a count for every cell, weighted and condensed tables need no other structure.
    counted = {
        name: each._replace(counts=np.ones(len(each.which))) if each.counts is None else each
        for name, each in cells.items()
    }
    data = _sticks(problem) | _normals(problem) | {"constant": float(constant)}
    return reparameterised(naive_bayes.build(problem, counted), Coordinates(_graph, data))


def _check_rows(problem: NaiveBayes, short: Target, positions: Array) -> RowCheck:
    logp = _on(problem, cells_of(problem)).density.logp(positions)
    count, mean, _ = problem.moments
    precisions = short.values(positions).get("precisions", np.zeros((1, *mean.shape)))
    cells = (32 * EPSILON * count * np.abs(mean) * np.sqrt(precisions)).sum(axis=(1, 2))
    rounding = 1e-7 + 1e-10 * (np.abs(logp) + problem.tally.classes.sum()) + cells
    return RowCheck(short.density.logp(positions) - logp, rounding)


def _sticks(problem: NaiveBayes) -> dict[str, Array]:
    """The centre and the width of each stick, for each Dirichlet in the model's order."""
    tables = problem.counted if problem.has_words else level_counts(problem)
    totals = [counts + problem.prior.concentration for counts in tables.values()]
    if len(problem.classes) > 1:
        totals.insert(0, problem.tally.classes + problem.class_prior.over(problem.classes))
    data = {}
    for index, total in enumerate(totals):
        taken, left = total[..., :-1], np.cumsum(total[..., :0:-1], axis=-1)[..., ::-1]
        data[f"centre_{index}"] = np.log(taken / left)
        data[f"width_{index}"] = np.sqrt(1 / taken + 1 / left)
    return data


def _normals(problem: NaiveBayes) -> dict[str, Array]:
    """Where each class's mean and log precision lie, in the prior's units."""
    prior, (count, mean, scatter) = problem.numeric, problem.moments
    mean, strength = (mean - prior.mean) / np.sqrt(prior.rate), prior.strength + count
    misfit = scatter / prior.rate + prior.strength * count / strength * mean**2
    shape = prior.shape + count / 2
    return {
        "mean": count * mean / strength,
        "strength": strength,
        "log_precision": np.log(shape / (1 + misfit / 2)),
        "log_precision_width": shape**-0.5,
    }


def _graph(model: pm.Model, parts: Parts, data: Any) -> tuple[Parts, Any]:
    values, log_jacobian = {}, data.constant
    for index, name in enumerate(name for name in parts if "probabilities" in name):
        centre, width = getattr(data, f"centre_{index}"), getattr(data, f"width_{index}")
        x = centre + width * parts[name]
        left = -pt.cumsum(pt.softplus(x), axis=-1)
        logs, size = left + x, x.shape[-1] + 1
        # PyMC's coordinates are the log shares less their mean, without the last.
        values[name] = logs - (logs.sum(axis=-1) + left[..., -1])[..., None] / size
        log_jacobian += pt.log(width).sum() - x[..., 0].size * pt.log(size.astype("float64"))
    if "scaled_means" in parts:
        log_precision = data.log_precision + data.log_precision_width * parts["scaled_precisions"]
        log_error = -(log_precision + pt.log(data.strength)) / 2
        values["scaled_precisions"] = log_precision
        values["scaled_means"] = data.mean + pt.exp(log_error) * parts["scaled_means"]
        log_jacobian += (log_error + pt.log(data.log_precision_width)).sum()
    return values, log_jacobian
