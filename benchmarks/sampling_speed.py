"""`tb.sample` against `pm.sample` on the textbook model, refitting on new data."""

import logging
import time
import warnings

import arviz as az
import numpy as np
import pymc as pm
from timing import duration, heading, ratio, row

import twinbayes as tb

GAMMAS = tb.FullBayes(tb.Gamma(1, 1), tb.Gamma(1, 1))
NAMES = ["weights", "weight_precision", "noise_precision"]


def data(rows, columns, seed, correlation):
    """Neighbouring columns have this correlation."""
    rng, index = np.random.default_rng(seed), np.arange(columns)
    root = np.linalg.cholesky(correlation ** np.abs(index[:, None] - index))
    X = rng.standard_normal((rows, columns)) @ root.T
    return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


def textbook(X, y, seed, shape=1.0):
    with pm.Model():
        alpha, beta = (pm.Gamma(name, shape, shape) for name in NAMES[1:])
        weights = pm.Normal("weights", 0, tau=alpha, shape=X.shape[1])
        pm.Normal("y", pm.Data("X", X) @ weights, tau=beta, observed=pm.Data("target", y))
        return pm.sample(random_seed=seed, progressbar=False)


def ours(X, y, seed):
    return tb.sample(tb.Regression(X, y, GAMMAS, intercept=False), seed=seed, progress=False)


def speed(sampler, X, y, seed):
    start = time.perf_counter()
    draws = sampler(X, y, seed)
    elapsed = time.perf_counter() - start
    sizes = az.ess(draws, var_names=NAMES)
    return min(float(sizes[name].min()) for name in NAMES) / elapsed, elapsed


def nuts():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    columns = "twinbayes", "pm.sample", "ratio", "time of `tb.sample`"
    heading(
        "NUTS: least bulk ESS per second, on a refit", "rows × columns", "correlation", *columns
    )
    for rows, width, correlations in ((30, 10, (0.0, 0.9)), (10_000, 50, (0.0,))):
        for correlation in correlations:
            runs = [
                [
                    speed(each, *data(rows, width, seed, correlation), seed)
                    for each in (ours, textbook)
                ]
                for seed in range(4)
            ]
            (mine, elapsed), (theirs, _) = np.median(runs[1:], axis=0)
            rates = f"{mine:,.0f}", f"{theirs:,.0f}", ratio(mine, theirs)
            row(f"{rows:,} × {width}", correlation, *rates, duration(elapsed))

    heading("Weak data sets (10 × 30) with no divergence", "sampler", "of 20")
    weak = [data(10, 30, seed, 0.0) for seed in range(20)]
    samplers = {
        "`tb.sample`, default prior": lambda X, y, seed: tb.sample(tb.Regression(X, y), seed=seed),
        "the same with no second try": lambda X, y, seed: tb.sample(
            tb.Regression(X, y), seed=seed, target_accept=0.8
        ),
        "`pm.sample`, Gamma(0.01, 0.01)": lambda X, y, seed: textbook(X, y, seed, 0.01),
    }
    for name, sampler in samplers.items():
        with warnings.catch_warnings(action="ignore"):
            runs = [sampler(X, y, seed) for seed, (X, y) in enumerate(weak)]
        row(name, sum(not run.sample_stats["diverging"].any() for run in runs))
