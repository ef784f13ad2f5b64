"""Regression in PyMC, as the lecture writes it: y = intercept + Φw + N(0, 1/β), row by row."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.common.arrays import Array
from twinbayes.design.rows import Chunk
from twinbayes.models.sampling.form import Form
from twinbayes.problems import priors
from twinbayes.problems.regression.problem import Regression


def build(problem: Regression, rows: Chunk | None = None) -> pm.Model:
    """The model on all of the problem's rows, or on some."""
    X, y, counts, _ = rows or problem.dataset.whole
    with pm.Model(coords={"column": problem.names}) as model:
        X = pm.Data("X", X, dims=("row", "column"))
        y = pm.Data("target", y, dims="row")

        noise_precision = _noise_precision(problem)
        weights = _weights(problem, noise_precision)
        mean = X @ weights
        if problem.intercept:
            # Flat about the mean of the data is flat about zero too, and far easier to sample.
            means = problem.dataset.summary.means
            level = pm.Flat("level") + means[-1]
            mean += pm.Deterministic("intercept", level - pt.dot(means[:-1], weights))

        pm.Normal("y", mu=mean, tau=noise_precision, observed=y, dims="row")
        if counts is not None:
            copies = pm.Data("sample_weight", counts, dims="row") - 1
            one_copy = pm.logp(pm.Normal.dist(mu=mean, tau=noise_precision), y)
            pm.Potential("further_copies", (copies * one_copy).sum())
    return model


def _noise_precision(problem: Regression) -> Any:
    match prior := problem.prior:
        case priors.Gaussian() | priors.PowerExponential():
            return pm.Data("noise_precision", prior.noise_precision)
        case priors.NormalGamma():
            return _precision("noise", prior.noise_precision)
        case priors.FullBayes():
            return _precision("noise", problem.noise)
    precision = pm.HalfFlat("noise_precision")
    pm.Potential("noise_prior", -pt.log(precision))
    return precision


def _precision(kind: str, prior: priors.Hyperprior) -> Any:
    if isinstance(prior, priors.Gamma):
        return pm.Gamma(f"{kind}_precision", np.float64(prior.shape), np.float64(prior.rate))
    half = pm.HalfNormal if isinstance(prior, priors.HalfNormalSd) else pm.HalfCauchy
    return pm.Deterministic(f"{kind}_precision", half(f"{kind}_sd", np.float64(prior.scale)) ** -2)


def _weights(problem: Regression, noise_precision: Any) -> Any:
    """The weights in the user's units. Under `standardize` the prior is on `scaled_weights`."""
    scaling = problem.scaling
    if scaling.mixing is None and (scaling.scale == 1).all():
        return _weight_prior(problem, noise_precision, "weights", "column")
    model = pm.modelcontext(None)
    model.add_coord("scaled_column", np.array(problem.names, object)[scaling.kept].tolist())
    scaled = _weight_prior(problem, noise_precision, "scaled_weights", "scaled_column")
    weights = scaled / scaling.scale[scaling.kept]
    if not isinstance(scaling.kept, slice):
        weights = pt.zeros(len(scaling.scale))[scaling.kept].set(weights)
    if scaling.mixing is not None:
        weights = pt.dot(scaling.mixing, weights)
    return pm.Deterministic("weights", weights, dims="column")


def _weight_prior(problem: Regression, noise_precision: Any, name: str, dims: str) -> Any:
    match prior := problem.prior:
        case priors.FullBayes():
            weight_precision = _precision("weight", problem.prior.weight_sd(problem.data_scale))
            return pm.Normal(name, 0, tau=weight_precision, dims=dims)
        case priors.Gaussian():
            return _normal(name, prior.mean, prior.cov, dims)
        case priors.NormalGamma():
            return _normal(name, prior.mean, prior.cov / noise_precision, dims)
        case priors.PowerExponential():
            parameters = prior.mean, np.float64(prior.weight_precision), np.float64(prior.q)
            laws = {"logp": power_exponential_logp, "random": _power_exponential_draw}
            return pm.CustomDist(name, *parameters, **laws, dims=dims)
        case priors.GPrior() | priors.ZellnerSiow():
            if isinstance(prior, priors.GPrior):
                g = np.float64(prior.g)
            else:
                half_rows = np.float64(problem.data_scale.rows / 2)
                g = pm.InverseGamma("g", np.float64(0.5), prior.scale**2 * half_rows)
            sd = pt.sqrt(g / problem.data_scale.rows / noise_precision)
            return pm.Normal(name, 0, sd, dims=dims)
    return pm.Flat(name, dims=dims) if problem.names else pm.Normal(name, dims=dims)


def _normal(name: str, mean: Array, cov: Any, dims: str) -> Any:
    if cov.ndim == 2:
        return pm.MvNormal(name, mean * pt.ones(cov.shape[0]), cov=cov, dims=dims)
    return pm.Normal(name, mean, sigma=pt.sqrt(cov), dims=dims)


def power_exponential_logp(weights: Any, mean: Any, precision: Any, q: Any) -> Any:
    """For each weight, p(w) = (q/2)·(α/2)^(1/q)/Γ(1/q) · exp(−α/2 · |w − mean|^q)."""
    constant = pt.log(q) - math.log(2) + pt.log(precision / 2) / q - pt.gammaln(1 / q)
    return constant - precision / 2 * pt.abs(weights - mean) ** q


def _power_exponential_draw(mean: Any, precision: Any, q: Any, rng: Any, size: Any) -> Any:
    from scipy.stats import gennorm

    return gennorm.rvs(q, mean, (2 / precision) ** (1 / q), size, rng)


def form(problem: Regression) -> Form:
    """What NUTS samples in place of `build`'s model."""
    from twinbayes.models.regression_forms import RotatedForm, WhitenedForm

    lasso_like = isinstance(problem.prior, priors.PowerExponential)
    return WhitenedForm(problem) if lasso_like else RotatedForm(problem)
