"""Coordinates for a regression of one block, with no funnel between the weights and precisions.

Let θ = mean + root·φ, so that φ ~ N(0, I/α). Along a singular direction of the columns that φ
multiplies, with singular value s and target u, NUTS moves z in

    φ = β·s·u/P + z/√P,    P = α + β·s².
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.common.arrays import Array
from twinbayes.models import regression
from twinbayes.models.coordinates import precisions, rows
from twinbayes.models.coordinates.rotation import svd
from twinbayes.models.sampling.reparameterised import (
    Coordinates,
    Parts,
    Reparameterised,
    reparameterised,
)
from twinbayes.problems.priors import Hyperprior, RegressionPrior
from twinbayes.problems.regression.problem import Regression

#: For each free variable that can stand for a precision, its log as a multiple of the precision's.
NOISE = {"noise_sd": -0.5, "noise_precision": 1.0}
WEIGHT = {"weight_sd": -0.5, "weight_precision": 1.0, "g": -1.0}
#: Past this many columns, those directions that the rows do not see are never formed.
MAX_SQUARE = 200
EXACT_FIT = "the fit is exact to rounding error, so the noise is too small to sample"


def target(problem: Regression) -> Reparameterised:
    """`build`'s model in these coordinates, on the table's own rows or on its condensed ones."""
    dataset = problem.dataset
    data, shortfall = _rotation(problem)
    own = None if shortfall else rows.small_table(dataset)
    model = regression.build(problem, own or rows.condensed(dataset, shortfall))
    found = reparameterised(model, Coordinates(_graph, data | precisions.UNTABULATED))
    noise, weight = (_free(model, names) for names in (NOISE, WEIGHT))
    if noise:
        found = found.with_numbers(**_tabulate(problem, found, noise, weight, data["squares"]))
    if shortfall:
        return replace(found, caveat=EXACT_FIT)
    return replace(found, check_rows=partial(rows.check_rows, problem, found))


def _free(model: pm.Model, names: dict[str, float]) -> str | None:
    return next((rv.name for rv in model.free_RVs if rv.name in names), None)


def _graph(model: pm.Model, parts: Parts, data: Any) -> tuple[Parts, Any]:
    values, log_jacobian, log_beta = {}, data.log_determinant, data.log_beta
    noise, weight = (_free(model, names) for names in (NOISE, WEIGHT))
    if noise:
        # With two precisions, t = log(α/β) and u = log β.
        a, b = (parts[weight], parts[noise]) if weight else (parts[noise], None)
        t, log_beta, stretch = precisions.graph(a, b, data)
        values[noise] = NOISE[noise] * log_beta
        log_jacobian += stretch + math.log(abs(NOISE[noise]))
    if weight:
        alpha = pt.exp(t + log_beta)
        values[weight] = pt.log(data.rows) - t if weight == "g" else WEIGHT[weight] * (t + log_beta)
        log_jacobian += math.log(abs(WEIGHT[weight]))
    else:
        alpha = data.alpha * pt.exp(data.times_noise * log_beta)

    name = "scaled_weights" if "scaled_weights" in parts else "weights"
    z, beta = parts[name], pt.exp(log_beta)
    sd = (alpha + beta * data.squares) ** -0.5
    centre = beta * data.products * sd**2
    log_jacobian += pt.log(sd).sum()
    if hasattr(data, "root"):
        # z keeps its own axes. Across the directions that the rows do not see, P is α.
        turned = centre + (sd - alpha**-0.5) * (z @ data.directions)
        values[name] = data.mean + data.root * (z * alpha**-0.5 + data.directions @ turned)
        log_jacobian -= (z.size - sd.size) * pt.log(alpha) / 2
    else:
        values[name] = data.mean + data.directions @ (centre + sd * z)
    if "level" in parts:
        values["level"] = parts["level"] / pt.sqrt(beta * data.rows)
        log_jacobian -= (log_beta + pt.log(data.rows)) / 2
    return values, log_jacobian


def _rotation(problem: Regression) -> tuple[dict[str, Any], float]:
    """The numbers in `_graph`, and how much error the table lacks for its noise to be sampled."""
    prior, dataset, size = problem.prior, problem.dataset, problem.scaling.size
    assert isinstance(prior, RegressionPrior)
    sd, (centre, cov) = prior.weight_sd(problem.data_scale), prior.moments
    X, mean = problem.scaling.columns(dataset.factor[:, :-1]), np.full(size, centre)
    if problem.scaling.mixing is not None:
        # A mixture of columns that cancel is rounding error, and must not be fitted to y.
        terms = np.abs(problem.scaling.weights(np.eye(size))) @ np.sqrt(dataset.squares[:-1])
        X = X * (np.linalg.norm(X, axis=0) > dataset.rounding_level * terms)
    y = dataset.factor[:, -1] - X @ mean
    root = np.linalg.cholesky(cov) if cov.ndim == 2 else np.full(size, np.sqrt(cov))
    if sd is None:
        root = 1 / np.linalg.norm(X, axis=0)
    X = X @ root if root.ndim == 2 else X * root
    # A prior with corners, such as the lasso's, is easier to sample along its own axes.
    thin = root.ndim == 1 and (not prior.is_normal or size > max(len(X), MAX_SQUARE))
    left, singular, directions = svd(X, dataset.rounding_level, square=not thin)
    targets, turned = y @ left, root @ directions if root.ndim == 2 else root[:, None] * directions
    data = {
        "mean": mean,
        "squares": singular**2,
        "products": singular * targets,
        "directions": directions if thin else turned,
        "log_determinant": np.log(root.diagonal() if root.ndim == 2 else root).sum(),
        "rows": float(dataset.summary.rows),
        "alpha": sd**-2 if isinstance(sd, float) else 0.0,
        "times_noise": float(prior.times_noise),
        "log_beta": math.log(problem.noise) if isinstance(problem.noise, float) else 0.0,
    }
    seen = singular > 0
    weights = problem.scaling.weights(mean + turned[:, seen] @ (targets[seen] / singular[seen]))
    error = float(np.square(y - left[:, seen] @ targets[seen]).sum())
    spare = dataset.freedom > seen.sum() or not y.any()
    shortfall = _shortfall(problem, weights, error) if spare else 0.0
    return data | {"root": root} if thin else data, shortfall


def _shortfall(problem: Regression, weights: Array, error: float) -> float:
    """Below a least residual error, rounding would make the density too rough for NUTS."""
    noise, count = problem.noise, problem.dataset.summary.rows
    if isinstance(noise, float) or (isinstance(noise, Hyperprior) and noise.log_density().rate):
        return 0.0
    least_sd = 1e-14 * math.sqrt(max(count, 100)) * float(rows.cell_size(problem.dataset, weights))
    return max(count * least_sd**2 - error, 0.0)


def _tabulate(
    problem: Regression,
    untabulated: Reparameterised,
    noise: str,
    weight: str | None,
    squares: Array,
) -> dict[str, Any]:
    """The coordinates of the precisions, from the model's density where every z is 0."""
    density, second = untabulated.density, untabulated.place(noise)
    first = untabulated.place(weight or noise)

    def surface(t: Array, u: Array) -> tuple[Array, Array]:
        points = np.zeros((len(t), density.dim))
        points[:, second] = u
        points[:, first] = t
        logp, gradient = density.logp_and_gradient(points)
        return logp, gradient[:, second]

    log_beta = -2 * math.log(problem.dataset.target_sd)
    if weight is None:
        return precisions.tabulate(surface, log_beta, None)
    return precisions.tabulate(surface, math.log(squares.mean()) if squares.any() else 0, log_beta)
