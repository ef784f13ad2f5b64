"""Regression in PyMC, as the lecture writes it: y = intercept + Φw + N(0, 1/β), row by row.

Every number is `pm.Data`, so that one compilation serves all the problems of one structure.
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.stats import gennorm

from twinbayes.design.rows import Chunk
from twinbayes.models import blocks, hyperpriors
from twinbayes.models.names import storable
from twinbayes.models.sampling.graphs import new_model
from twinbayes.problems import priors
from twinbayes.problems.regression.problem import Regression


def build(problem: Regression, rows: Chunk | None = None) -> pm.Model:
    """The model of a regression.

    Args:
        problem: One whose precisions are known or have hyperpriors.
        rows: The rows to observe; by default, all of the problem's.
    """
    data = row_data(problem, rows or problem.dataset.whole)
    coords = {
        storable(dim): each for dims in problem.variables.values() for dim, each in dims.items()
    }
    with new_model(coords=coords) as model:
        columns = "dense_coefficient" if problem.design.smooths else "coefficient"
        X = pm.Data("X", data["X"], dims=("row", columns))
        y = pm.Data("target", data["target"], dims="row")

        noise_sd = hyperpriors.noise_sd(problem.noise)
        if problem.blocks:
            weights, group_fit = blocks.build(problem.blocks, data, noise_sd)
        else:
            weights, group_fit = _weights(problem, noise_sd), 0
        mean = X @ weights + group_fit
        if problem.intercept:
            # Flat about the mean of the data is flat about zero too, and far easier to sample.
            means = problem.dataset.summary.means
            level = pm.Flat("level") + pm.Data("target_mean", means[-1])
            intercept = level - pt.sum(pm.Data("X_means", means[:-1]) * weights)
            mean += pm.Deterministic("intercept", intercept)

        observed = pm.Normal("y", mu=mean, sigma=noise_sd, observed=y, dims="row")
        if "sample_weight" in data:
            copies = pm.Data("sample_weight", data["sample_weight"], dims="row") - 1
            pm.Potential("further_copies", pt.sum(copies * pm.logp(observed, y)))
    return model


def row_data(problem: Regression, rows: Chunk) -> dict[str, np.ndarray]:
    """Each of the model's `pm.Data` that has a value for every row, by its name."""
    data = {"X": np.asarray(rows.X, float), "target": np.asarray(rows.y, float)}
    if rows.weights is not None:
        data["sample_weight"] = rows.weights
    for term, (codes, columns) in zip(problem.design.group_terms, rows.groups, strict=True):
        names = [storable(name) for name in term.names]
        data[f"{names[0]}_codes"] = codes.astype(np.int32)
        for name, column in zip(names, columns.T, strict=True):
            data[f"{name}_column"] = column.astype(float)
    return data


def _weights(problem: Regression, noise_sd: Any) -> Any:
    """The weights in the user's units. Where the columns are scaled, the prior is on θ."""
    scaling = problem.scaling
    if scaling.mixing is None and (scaling.scale == 1).all():
        return _weight_prior(problem, noise_sd, "weights", "coefficient")
    kept = np.arange(len(problem.names))[scaling.kept]
    pm.modelcontext(None).add_coord("scaled_coefficient", [problem.names[place] for place in kept])
    theta = _weight_prior(problem, noise_sd, "scaled_weights", "scaled_coefficient")
    if scaling.mixing is not None:
        weights = pm.Data("scaling", scaling.weights(np.eye(scaling.size)).T) @ theta
    else:
        weights = theta / pm.Data("scaling", scaling.scale[kept])
        if len(kept) < len(problem.names):
            # A constant column has no unit to scale a prior by, and its weight is 0.
            places = np.where(scaling.scale > 0, np.cumsum(scaling.scale > 0), 0)
            weights = pt.concatenate([[0.0], weights])[pm.Data("scaled_places", places)]
    return pm.Deterministic("weights", weights, dims="coefficient")


def _weight_prior(problem: Regression, noise_sd: Any, name: str, dims: str) -> Any:
    """The one place where this twin asks which prior it has."""
    prior, size = problem.prior, problem.scaling.size
    assert isinstance(prior, priors.RegressionPrior)
    centre, cov = prior.moments
    sd = prior.weight_sd(problem.data_scale)
    if sd is None:
        return pm.Flat(name, dims=dims) if size else pm.Normal(name, dims=dims)
    mean = pm.Data("prior_mean", np.full(size, centre))
    match prior:
        case priors.PowerExponential():
            precision, q = (
                pm.Data("weight_precision", prior.weight_precision),
                pm.Data("q", prior.q),
            )
            laws = {"logp": power_exponential_logp, "random": _power_exponential_draw}
            return pm.CustomDist(name, mean, precision, q, **laws, dims=dims)
        case priors.ZellnerSiow():
            rows = pm.Data("rows", float(problem.data_scale.rows))
            g = pm.InverseGamma("g", 0.5, pm.Data("g_scale", prior.scale) ** 2 * rows / 2)
            spread = pt.sqrt(g / rows) * noise_sd
        case priors.FullBayes() if not isinstance(sd, float):
            spread = hyperpriors.standard_deviation("weight", sd, "weight_precision")
        case _:
            spread = pm.Data("prior_sd", sd) * (noise_sd if prior.times_noise else 1)
    if cov.ndim == 2:
        root = pm.Data("prior_root", np.linalg.cholesky(cov))
        return pm.MvNormal(name, mean, chol=spread * root, dims=dims)
    root = pm.Data("prior_root", np.full(size, np.sqrt(cov)))
    return pm.Normal(name, mean, spread * root, dims=dims)


def power_exponential_logp(weights: Any, mean: Any, precision: Any, q: Any) -> Any:
    """For each weight, p(w) = (q/2)·(α/2)^(1/q)/Γ(1/q) · exp(−α/2 · |w − mean|^q)."""
    constant = pt.log(q) - math.log(2) + pt.log(precision / 2) / q - pt.gammaln(1 / q)
    return constant - precision / 2 * pt.abs(weights - mean) ** q


def _power_exponential_draw(mean: Any, precision: Any, q: Any, rng: Any, size: Any) -> Any:
    return gennorm.rvs(q, mean, (2 / precision) ** (1 / q), size, rng)
