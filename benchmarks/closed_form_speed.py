"""Exact full Bayes against the peers' approximations: fitting, and predicting."""

import numpy as np
import pandas as pd
from fastridge import RidgeEM
from sklearn.linear_model import BayesianRidge
from timing import duration, heading, peak_bytes, ratio, row, seconds

import twinbayes as tb

SHAPES = ((50, 8), (10_000, 100), (1_000_000, 50), (20_000, 1000), (200, 3000))


def data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    return X, X @ rng.standard_normal(columns) / np.sqrt(columns) + rng.standard_normal(rows)


def means_and_sds(problem):
    weights = tb.solve(problem).marginal("weights")
    return weights.mean(), weights.std()


def _fit_row(case, X, y, ours=None):
    ours = ours or (lambda: means_and_sds(tb.Regression(X, y)))
    array = np.asarray(X)
    calls = [ours, lambda: BayesianRidge().fit(X, y), lambda: RidgeEM().fit(X, y)]
    mine, ridge, em, gram = seconds(*calls, lambda: array.T @ array)
    memory = peak_bytes(ours)
    held = f"{memory / 1e6:.3g} MB ({memory / array.nbytes:.0%} of X)"
    row(case, duration(mine), ratio(ridge, mine), ratio(em, mine), f"{mine / gram:.3g}", held)


def fitting():
    columns = "twinbayes", "BayesianRidge", "RidgeEM", "time ÷ `X.T @ X`", "peak memory"
    heading("Fitting, from arrays to the weights' means and sds", "rows × columns", *columns)
    for rows, width in SHAPES:
        _fit_row(f"{rows:,} × {width:,}", *data(rows, width))


def interfaces():
    columns = "twinbayes", "BayesianRidge", "RidgeEM", "time ÷ `X.T @ X`", "peak memory"
    heading("Other inputs and interfaces", "case", *columns)
    for rows, width in ((300, 12), (200_000, 40)):
        X, y = data(rows, width, seed=1)
        frame = pd.DataFrame(X).add_prefix("x")
        table, formula = frame.assign(y=y), "y ~ " + " + ".join(frame.columns)
        cases = {
            "columns far from zero": (X + 1000, y),
            "condition number 1e7": (X * np.geomspace(1, 1e-7, width) @ data(width, width)[0], y),
            "Fortran order": (np.asfortranarray(X), y),
            "float32": (X.astype(np.float32), y),
            "DataFrame": (frame, y),
            "formula": (
                frame,
                y,
                lambda f=formula, t=table: means_and_sds(tb.Regression.from_formula(f, t)),
            ),
            "estimator": (X, y, lambda X=X, y=y: tb.BayesianRegressor().fit(X, y)),
        }
        for name, case in cases.items():
            _fit_row(f"{rows:,} × {width}, {name}", *case)


def predicting():
    columns = (
        "means and sds",
        "BayesianRidge",
        "90% intervals",
        "÷ BayesianRidge's time",
        "peak memory",
    )
    heading("Predicting a million rows", "training rows × columns", *columns)
    for rows, width in ((10_000, 50), (1000, 20), (50, 8)):
        X, y = data(rows, width)
        new = data(1_000_000, width, seed=1)[0]
        _predict_row(
            f"{rows:,} × {width}", tb.solve(tb.Regression(X, y)), BayesianRidge().fit(X, y), new
        )


def _predict_row(case, exact, peer, new):
    def moments():
        law = exact.predictive(new)
        return law.mean(), law.std()

    def intervals():
        return exact.predictive(new).interval(0.9)

    mine, theirs, exactly = seconds(moments, lambda: peer.predict(new, return_std=True), intervals)
    memory = f"{peak_bytes(intervals) / 1e6:.0f} MB"
    row(
        case,
        duration(mine),
        ratio(theirs, mine),
        duration(exactly),
        f"{exactly / theirs:.2g}",
        memory,
    )
