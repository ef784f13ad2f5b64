"""Fits from a frame and from a formula, beside scikit-learn and statsmodels.

Each time is the least of calls that take turns. A ratio over 1 favours twinbayes.
"""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from closed_form_speed import means_and_sds
from sklearn.linear_model import BayesianRidge
from timing import duration, heading, processor_seconds, ratio, row, seconds

import twinbayes as tb


def table(rows, width, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{n}": rng.normal(n, 1, rows) for n in range(width)})
    y = frame.to_numpy() @ rng.normal(size=width) + rng.normal(size=rows)
    return frame, y, frame.assign(y=y, g=rng.choice(list("abcde"), rows))


def compare(case, ours, peer, theirs):
    calls = lambda: means_and_sds(ours()), theirs
    (mine, other), (work, their_work) = seconds(*calls, budget=0.5), processor_seconds(*calls)
    row(case, duration(mine), peer, ratio(other, mine), ratio(their_work, work))


def formulas():
    heading("Frames and formulas", "case", "twinbayes", "peer", "ratio", "in processor time")
    for rows, width in ((70, 9), (300, 12), (1_000, 5)):
        X, y, _ = table(rows, width, seed=rows)
        for case, frame in (("floats", X), ("mixed types", X.assign(x0=X.x0 > 0, x1=X.x1 // 1))):
            frame = frame.astype({"x1": int}) if case != "floats" else frame
            compare(
                f"frame of {case}, {rows:,} × {width}",
                lambda frame=frame, y=y: tb.Regression(frame, pd.Series(y)),
                "BayesianRidge",
                lambda frame=frame, y=y: BayesianRidge().fit(frame, pd.Series(y)),
            )
    for rows, width in ((50, 3), (300, 12), (200_000, 40)):
        X, _, data = table(rows, width, seed=rows)
        total = " + ".join(X.columns)
        for case, formula in (
            ("sum", f"y ~ {total}"),
            ("with a category, a product and code", f"y ~ {total} + g * x0 + I(x1**2)"),
        ):
            compare(
                f"formula, {case}, {rows:,} × {width}",
                lambda formula=formula, data=data: tb.Regression.from_formula(formula, data),
                "statsmodels",
                lambda formula=formula, data=data: smf.ols(formula, data).fit().bse,
            )


if __name__ == "__main__":
    formulas()
