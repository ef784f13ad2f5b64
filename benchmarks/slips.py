"""Realistic mistakes, each planted in one twin. The judge should call every one a failure.

A slip is a function that returns the exact side and the model to sample (None for the twin).
Called with `wrong=False` it returns the same pair without the mistake.
"""

import math
from copy import copy
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import gammaln

import twinbayes as tb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 3))
Y = X @ [1.0, -0.5, 0.2] + RNG.normal(0, 0.5, 20)
ORTHOGONAL = 2 * np.linalg.qr(X)[0]
ALPHA, BETA = 9.0, 4.0
FULL = tb.FullBayes(tb.Gamma(2, 3), tb.Gamma(3, 0.5))
SLIPS = {}


def slip(name):
    def register(function):
        SLIPS[name] = cache(function)
        return function

    return register


def exact(prior, X=X, y=Y):
    return tb.solve(tb.Regression(X, y, prior, intercept=False))


def known(X=X, y=Y, alpha=ALPHA):
    return exact(tb.Gaussian(0, 1 / alpha, BETA), X, y)


def with_evidence(posterior, change):
    """The right posterior with a wrong evidence."""
    wrong = copy(posterior)
    wrong._log_evidence = posterior.log_evidence + change
    return wrong


def known_model(weight_sd=ALPHA**-0.5, noise_sd=BETA**-0.5, rows=slice(None)):
    with pm.Model() as model:
        weights = pm.Normal("weights", 0, weight_sd, shape=3)
        pm.Normal("y", X[rows] @ weights, noise_sd, observed=Y[rows])
    return model


def full_model(noise_precision):
    with pm.Model() as model:
        weights = pm.Normal("weights", 0, tau=pm.Gamma("weight_precision", 2, 3), shape=3)
        pm.Normal("y", X @ weights, tau=noise_precision(), observed=Y)
    return model


@slip("model: the noise precision passed as an sd")
def _(wrong=True):
    return known(), known_model(noise_sd=BETA if wrong else BETA**-0.5)


@slip("model: the prior variance passed as an sd")
def _(wrong=True):
    return known(), known_model(weight_sd=1 / ALPHA if wrong else ALPHA**-0.5)


@slip("model: a lost row")
def _(wrong=True):
    return known(), known_model(rows=slice(int(wrong), None))


@slip("model: a Gamma's scale passed as its rate")
def _(wrong=True):
    return exact(FULL), full_model(lambda: pm.Gamma("noise_precision", 3, 2 if wrong else 0.5))


@slip("model: a lost Jacobian")
def _(wrong=True):
    def noise_precision():
        log = pm.Flat("log_noise_precision")
        pm.Potential("prior", pm.logp(pm.Gamma.dist(3, 0.5), pt.exp(log)) + (0 if wrong else log))
        return pm.Deterministic("noise_precision", pt.exp(log))

    return exact(FULL), full_model(noise_precision)


@slip("model: empirical Bayes passed off as full")
def _(wrong=True):
    problem = tb.Regression(X, Y, tb.FullBayes())
    return tb.solve(problem), tb.build(problem.with_prior(tb.EmpiricalBayes())) if wrong else None


@slip("model: a lost binomial coefficient")
def _(wrong=True):
    model = tb.build(tb.Coin(7, 3, tb.Beta(2, 3), "bernoulli" if wrong else "binomial"))
    return tb.solve(tb.Coin(7, 3, tb.Beta(2, 3))), model


@slip("model: a Beta's parameters swapped")
def _(wrong=True):
    prior = tb.Beta(3, 2) if wrong else tb.Beta(2, 3)
    return tb.solve(tb.Coin(7, 3, tb.Beta(2, 3))), tb.build(tb.Coin(7, 3, prior))


@slip("model: the geometric's support off by one")
def _(wrong=True):
    with pm.Model() as model:
        pm.Geometric("waits", pm.Beta("probability", 2, 3), observed=np.array([3, 2, 4]) - wrong)
    return tb.solve(tb.Coin(3, 6, tb.Beta(2, 3), "geometric")), model


@slip("model: a prior cut off at zero and not renormalised")
def _(wrong=True):
    with pm.Model() as model:
        sd = pm.Normal("sd", 0, 2, default_transform=pm.distributions.transforms.log, initval=1)
        pm.Potential("half", pt.constant(0.0 if wrong else math.log(2)))
        weights = pm.Normal("weights", 0, tau=pm.Gamma("weight_precision", 2, 3), shape=3)
        pm.Normal("y", X @ weights, tau=pm.Deterministic("noise_precision", sd**-2), observed=Y)
    return exact(tb.FullBayes(tb.Gamma(2, 3), tb.HalfNormalSd(2))), model


@slip("model: Normal-Gamma weights that do not scale with the noise")
def _(wrong=True):
    with pm.Model() as model:
        beta = pm.Gamma("noise_precision", 3, 0.5)
        weights = pm.Normal("weights", 0, tau=1 if wrong else beta, shape=3)
        pm.Normal("y", X @ weights, tau=beta, observed=Y)
    return exact(tb.NormalGamma(0, 1, tb.Gamma(3, 0.5))), model


@slip("model, misprint: Γ(1/q) under the root of the normaliser")
def _(wrong=True):
    q, alpha = 4, 3
    constant = math.log(q / 2) + math.log(alpha / 2) / q - gammaln(1 / q) / (q if wrong else 1)
    with pm.Model() as model:
        weights = pm.Flat("weights", shape=3)
        pm.Potential("prior", (constant - alpha / 2 * weights**q).sum())
        pm.Normal("y", ORTHOGONAL @ weights, tau=BETA, observed=Y)
    return exact(tb.PowerExponential(q, alpha, BETA), ORTHOGONAL), model


def _own_likelihood(log_precision, log_two_pi):
    with pm.Model() as model:
        beta = pm.Gamma("noise_precision", 14, 3)
        weights = pm.Normal("weights", 0, tau=beta, shape=3)
        constants = len(Y) / 2 * (log_precision * pt.log(beta) - log_two_pi * math.log(2 * math.pi))
        pm.Potential("likelihood", constants - beta / 2 * pt.square(Y - X @ weights).sum())
    return exact(tb.NormalGamma(0, 1, tb.Gamma(14, 3))), model


@slip("model, misprint: −(N/2) ln β for +(N/2) ln β")
def _(wrong=True):
    return _own_likelihood(-1 if wrong else 1, 1)


@slip("model, misprint: ND/2 for N/2")
def _(wrong=True):
    return _own_likelihood(1, 3 if wrong else 1)


def _closed_form(posterior, problem):
    """A wrong closed form, set against the right problem's twin."""
    wrong = copy(posterior)
    wrong.twin_problem = lambda: problem
    return wrong, None


@slip("closed form, misprint: the ridge penalty without its ½")
def _(wrong=True):
    return _closed_form(known(alpha=ALPHA * (1 + wrong)), known().problem)


@slip("closed form, misprint: the sign of βwᵀΦᵀy")
def _(wrong=True):
    return _closed_form(known(y=-Y if wrong else Y), known().problem)


@slip("closed form, misprint: φᵀφ for φφᵀ")
def _(wrong=True):
    """One row's update, with the scalar φᵀφ added to the diagonal of the precision."""
    row, target = X[0], Y[0]
    if not wrong:
        return known(X[:1], Y[:1]), None
    length = np.linalg.norm(row)
    return _closed_form(
        known(length * np.eye(3), row * target / length), known(X[:1], Y[:1]).problem
    )


def _intercept(variance, noise_precision):
    return exact(tb.Gaussian(0, variance, noise_precision), np.ones(6), Y[:6] + 2)


@slip("closed form, misprint: α read as a precision where it is a variance")
def _(wrong=True):
    return _closed_form(_intercept(1 / 4 if wrong else 4, BETA), _intercept(4, BETA).problem)


@slip("closed form, misprint: a log density without its ½")
def _(wrong=True):
    factor = 1 + wrong
    return _closed_form(_intercept(4 / factor, BETA * factor), _intercept(4, BETA).problem)


@slip("closed form: a lost row")
def _(wrong=True):
    return _closed_form(exact(FULL, X[int(wrong) :], Y[int(wrong) :]), exact(FULL).problem)


@slip("closed form: an evidence that counts columns for rows")
def _(wrong=True):
    return with_evidence(known(), wrong * (20 - 3) / 2 * math.log(2 * math.pi)), None


@slip("closed form: Dirichlet counts with the MAP's −1")
def _(wrong=True):
    counts = [12, 5, 1, 3]
    right = tb.Categories(counts, tb.Dirichlet(2))
    return _closed_form(tb.solve(tb.Categories(counts, tb.Dirichlet(2 - wrong))), right)
