"""How often `check_fit` raises each concern about a right model, and about changing noise.

python benchmarks/fit_checks.py [tables for each case] [seed]
"""

import sys

import numpy as np
import pandas as pd

import twinbayes as tb

CONCERNS = {"outlier": "outlier", "shape": "not normal", "bend": "bend", "noise": "noise changes"}


def table(rng, rows):
    data = pd.DataFrame(rng.normal(size=(rows, 10)), columns=[f"x{n}" for n in range(10)])
    return data.assign(
        time=rng.uniform(size=rows),
        skewed=rng.lognormal(size=rows),
        kind=rng.choice(list("abcd"), rows, p=[0.5, 0.3, 0.15, 0.05]),
        store=rng.integers(max(rows // 8, 2), size=rows).astype(str),
    )


def stores(data, rng):
    codes = pd.factorize(data.store)[0]
    return rng.normal(size=codes.max() + 1)[codes]


def wave(data, rng):
    return 3 * np.sin(6 * data.time)


def line(data, rng):
    return data.x0 + 0.5 * data.skewed


TEN = "y ~ skewed + " + " + ".join(f"x{n}" for n in range(10))
#: Each case's rows, formula, prior, mean and noise sd.
CASES = {
    "2 columns, 20 rows": (20, "y ~ x0 + skewed", None, line, "1"),
    "11 columns, 40 rows": (40, TEN, None, line, "1"),
    "the same under FullBayes": (40, TEN, tb.FullBayes(), line, "1"),
    "a spline and a category, 100 rows": (100, "y ~ spline(time, 8) + kind", None, wave, "1"),
    "25 stores, 200 rows": (200, "y ~ x0 + store", None, stores, "1"),
    "the same as groups": (200, "y ~ x0 + (1 | store)", None, stores, "1"),
    "a smooth, 100 rows": (100, "y ~ s(time) + x0", None, wave, "1"),
    "sd from 1 to 3 along an input": (100, "y ~ x0 + skewed + time", None, line, "1 + 2 * time"),
    "sd 3 in its middle third": (
        100,
        "y ~ x0 + skewed + time",
        None,
        line,
        "1 + 2 * (abs(time - 0.5) < 1 / 6)",
    ),
    "sd 3 in one level": (100, "y ~ x0 + skewed + kind", None, line, "1 + 2 * (kind == 'b')"),
}


def main(count=200, seed=0):
    print(f"{'':36}", *(f"{name:>8}" for name in (*CONCERNS, "any")))
    for case, (rows, formula, prior, mean, sd) in CASES.items():
        rng, raised = np.random.default_rng([seed, *case.encode()]), []
        for _ in range(count):
            data = table(rng, rows)
            data["y"] = mean(data, rng) + data.eval(sd) * rng.normal(size=rows)
            said = " ".join(tb.check_fit(tb.Regression.from_formula(formula, data, prior)).concerns)
            raised.append([*(words in said for words in CONCERNS.values()), bool(said)])
        print(f"{case:36}", *(f"{share:8.1%}" for share in np.mean(raised, axis=0)), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
