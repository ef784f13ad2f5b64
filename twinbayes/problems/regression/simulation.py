"""A regression read forwards: data from its prior, and the likelihood of given parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import Chunk
from twinbayes.problems.priors import (
    FullBayes,
    Gamma,
    Gaussian,
    HalfNormalSd,
    Hyperprior,
    NormalGamma,
    PowerExponential,
)

if TYPE_CHECKING:
    from twinbayes.problems.regression.problem import Regression


def simulate(problem: "Regression", rng: np.random.Generator) -> tuple[dict[str, Array], Chunk]:
    """Variables from the prior, and targets given them, at the problem's own X.

    A flat intercept cannot be drawn, and need not be: the posterior moves with y, so any fixed
    value gives the same ranks. The mean of y is used.
    """
    prior, size = problem.prior, problem.scaling.size
    drawn: dict[str, Array | float] = {}
    if isinstance(prior, FullBayes):
        alpha, beta = (_precision(hyperprior, rng) for hyperprior in problem.hyperpriors())
        drawn = {"weight_precision": alpha, "noise_precision": beta}
        theta = rng.standard_normal(size) / np.sqrt(alpha)
    elif isinstance(prior, NormalGamma):
        drawn["noise_precision"] = beta = _precision(prior.noise_precision, rng)
        theta = prior.mean + _normal(prior.cov, size, rng) / np.sqrt(beta)
    elif isinstance(prior, Gaussian):
        beta, theta = prior.noise_precision, prior.mean + _normal(prior.cov, size, rng)
    elif isinstance(prior, PowerExponential):
        beta = prior.noise_precision
        length = rng.gamma(1 + 1 / prior.q, 2 / prior.weight_precision, size) ** (1 / prior.q)
        theta = prior.mean + length * rng.uniform(-1, 1, size)
    else:
        raise InputError(
            f"{prior!r} is not a proper prior, so no data can be simulated from it. "
            "Use validate, or a proper prior such as FullBayes() or NormalGamma"
        )
    X, _, counts, _ = problem.data
    if counts is not None:
        if (counts % 1).any():
            raise InputError("data can be simulated only where every sample_weight is whole")
        X = np.repeat(X, counts.astype(int), axis=0)
    drawn["weights"] = weights = problem.scaling.weights(theta)
    y = X @ weights + rng.standard_normal(len(X)) / np.sqrt(beta)
    if not np.abs(y).max() * np.sqrt(beta) < 1e9:
        raise InputError("the prior is so wide that the simulated noise is lost in rounding")
    if problem.intercept:
        drawn["intercept"] = problem.reference.summary.means[-1]
        y += drawn["intercept"]
    return {name: np.asarray(value) for name, value in drawn.items()}, Chunk(X, y)


def _precision(prior: Hyperprior, rng: np.random.Generator) -> float:
    if isinstance(prior, Gamma):
        return np.float64(rng.gamma(prior.shape, 1 / prior.rate))
    unit = rng.standard_normal() if isinstance(prior, HalfNormalSd) else rng.standard_cauchy()
    return (prior.scale * unit) ** -2


def _normal(cov: Array, size: int, rng: np.random.Generator) -> Array:
    unit = rng.standard_normal(size)
    return np.linalg.cholesky(cov) @ unit if cov.ndim == 2 else np.sqrt(cov) * unit


def squared_error(problem: "Regression", values: Mapping[str, Array]) -> Array:
    """‖y − intercept − Φw‖² for each draw, from the summary."""
    summary, weights = problem.summary, values["weights"]
    within = summary.factor[:, -1] - weights @ summary.factor[:, :-1].T
    between = summary.means[-1] - weights @ summary.means[:-1] - values.get("intercept", 0.0)
    return np.asarray(np.square(within).sum(axis=-1) + summary.rows * between**2)


def log_likelihood(problem: "Regression", values: Mapping[str, Array]) -> Array:
    """m/2 · log(β/2π) − β/2 · ‖y − intercept − Φw‖²."""
    known = isinstance(problem.prior, Gaussian | PowerExponential)
    beta = getattr(problem.prior, "noise_precision", None) if known else values["noise_precision"]
    constant = problem.summary.rows * np.log(np.asarray(beta) / (2 * np.pi))
    return np.asarray(constant - np.asarray(beta) * squared_error(problem, values)) / 2
