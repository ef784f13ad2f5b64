"""Exact Bayes against the peers' approximations: fitting, and predicting."""

import numpy as np
import statsmodels.api as sm
from fastridge import RidgeEM
from sklearn.linear_model import BayesianRidge
from timing import duration, heading, peak_bytes, ratio, row, seconds

import twinbayes as tb

PRIORS = None, tb.FullBayes()
SHAPES = ((50, 8), (70, 9), (10_000, 100), (1_000_000, 50), (20_000, 1000), (200, 3000))


def data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    return X, X @ rng.standard_normal(columns) / np.sqrt(columns) + rng.standard_normal(rows)


def means_and_sds(problem):
    weights = tb.solve(problem).marginal("weights")
    return weights.mean(), weights.std()


def _fit_row(case, X, y):
    fits = [lambda p=prior: means_and_sds(tb.Regression(X, y, p)) for prior in PRIORS]
    peers = lambda: BayesianRidge().fit(X, y), lambda: RidgeEM().fit(X, y)
    *ours, ridge, em = seconds(*fits, *peers, budget=1)
    cells = (f"{duration(mine)}: {ratio(ridge, mine)}, {ratio(em, mine)}" for mine in ours)
    row(case, *cells, f"{peak_bytes(fits[0]) / 1e6:.2g} MB")


def fitting():
    title = "Fitting: our time, and the ratios against BayesianRidge and RidgeEM"
    heading(title, "rows × columns", "the default", "`FullBayes()`", "peak memory")
    for rows, width in SHAPES:
        _fit_row(f"{rows:,} × {width:,}", *data(rows, width))
    X, y = data(200_000, 40, seed=1)
    _fit_row("200,000 × 40, columns far from zero", X + 1000, y)
    mixed = X * np.geomspace(1, 1e-7, 40) @ data(40, 40)[0]
    _fit_row("200,000 × 40, condition number 1e7", mixed, y)
    _fit_row("200,000 × 40, float32", X.astype(np.float32), y)


def interfaces():
    heading("Other interfaces", "case", "twinbayes", "peer", "ratio")
    for rows, width in ((300, 12), (200_000, 40)):
        X, y = data(rows, width, seed=1)
        fits = (
            lambda k=kind, X=X, y=y: k().fit(X, y) for kind in (tb.BayesianRegressor, BayesianRidge)
        )
        mine, theirs = seconds(*fits, budget=0.5)
        case = f"`BayesianRegressor`, {rows:,} × {width}"
        row(case, duration(mine), "`BayesianRidge`", ratio(theirs, mine))
    X, y = data(40, 5)
    for prior in PRIORS:
        mine, theirs = seconds(
            lambda p=prior: tb.solve(tb.Regression(X, y, p)).summary(),
            lambda: sm.OLS(y, sm.add_constant(X)).fit().summary(),
            budget=0.5,
        )
        case = f"fit and `summary()`, 40 × 5, {prior or 'the default'}"
        row(case, duration(mine), "statsmodels' `OLS`", ratio(theirs, mine))


def predicting():
    columns = (
        "means and sds",
        "BayesianRidge",
        "90% intervals",
        "÷ BayesianRidge's time",
        "peak memory",
    )
    heading("Predicting a million rows", "training rows × columns", *columns)
    cases = [(10_000, 50, None), (1000, 20, None), (50, 8, None), (25, 4, None), (50, 8, PRIORS[1])]
    for rows, width, prior in cases:
        X, y = data(rows, width)
        new, exact = data(1_000_000, width, seed=1)[0], tb.solve(tb.Regression(X, y, prior))
        case = f"{rows:,} × {width}" + f", `{prior}`" * bool(prior)
        _predict_row(case, exact, BayesianRidge().fit(X, y), new)


def _predict_row(case, exact, peer, new):
    def moments():
        law = exact.predictive(new)
        return law.mean(), law.std()

    def intervals():
        return exact.predictive(new).interval(0.9)

    mine, theirs, exactly = seconds(
        moments, lambda: peer.predict(new, return_std=True), intervals, budget=0.5
    )
    memory = f"{peak_bytes(intervals) / 1e6:.0f} MB"
    row(
        case,
        duration(mine),
        ratio(theirs, mine),
        duration(exactly),
        f"{exactly / theirs:.2g}",
        memory,
    )
