"""`effects` and `contrast` against marginaleffects on statsmodels, from a finished fit to a table.

Run as `python benchmarks/effects.py [ROWS ...]`. Times are the least seconds of several
rounds, in which the two take turns. Both sides give an estimate and a 90% interval.
marginaleffects needs a version of Polars below 2.
"""

import sys
import warnings
from functools import partial

import marginaleffects as me
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from timing import duration, heading, ratio, row, seconds

import twinbayes as tb

FORMULA = "y ~ x * g + I(x**2) + h * z + a + b + c"


def table(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("xzabc"))
    for name, levels in {"g": "pqr", "h": "stuvw"}.items():
        frame[name] = pd.Categorical(rng.choice(list(levels), rows))
    signal = frame["x"] * (1 + (frame["g"] == "q")) + frame["z"] + (frame["h"] == "t")
    return frame.assign(y=signal + rng.normal(size=rows))


def cases(fit, model):
    """Each question, as a call of ours and a call of theirs."""
    slopes = partial(me.avg_slopes, model, conf_level=0.9)

    def combination():
        law = fit.contrast("a - 2*b")
        return law.mean(), law.std(), law.interval(0.9)

    return {
        "levels": (
            lambda: fit.effects("h"),
            lambda: me.avg_comparisons(model, variables="h", conf_level=0.9),
        ),
        "slope": (lambda: fit.effects("x"), lambda: slopes(variables="x")),
        "slope by a category": (
            lambda: fit.effects("x", by="g"),
            lambda: slopes(variables="x", by="g"),
        ),
        "`a - 2*b`": (combination, lambda: me.hypotheses(model, "a - 2*b = 0", conf_level=0.9)),
    }


def main(sizes):
    warnings.simplefilter("ignore")
    heading(
        "Effects", "rows", "question", "twinbayes", "marginaleffects", "ratio", "gap under `Flat()`"
    )
    for rows in sizes:
        frame = table(rows)
        problem, model = tb.Regression.from_formula(FORMULA, frame), smf.ols(FORMULA, frame).fit()
        flat = cases(tb.solve(problem.with_prior(tb.Flat())), model)
        for name, (ours, theirs) in cases(tb.solve(problem), model).items():
            mine, peer = seconds(ours, theirs, budget=0.5)
            found, expected = flat[name][0](), theirs()
            means = found[0] if isinstance(found, tuple) else found["mean"].to_numpy()
            gaps = (means - expected["estimate"].to_numpy()) / expected["std_error"].to_numpy()
            gap = f"{np.abs(gaps).max():.0e} se"
            row(f"{rows:,}", name, duration(mine), duration(peer), ratio(peer, mine), gap)


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [200, 5_000, 100_000])
