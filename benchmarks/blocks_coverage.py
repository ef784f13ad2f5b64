"""How often 90% intervals hold the truth: a treatment given to whole groups, and smooths.

python benchmarks/blocks_coverage.py groups [tables] [seed]
python benchmarks/blocks_coverage.py hyperpriors [tables] [seed]
python benchmarks/blocks_coverage.py smooths [tables] [seed]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from simulated_blocks import FOUR_SMOOTHS, four_curves, run_r
from timing import heading, row

import twinbayes as tb

FORMULA, EFFECT = "y ~ treated + (1 | g)", 0.5


def trial(groups, sd, rng):
    """Half the groups are treated. They have 5, 10 or 30 rows each, and the noise sd is 1."""
    g = np.repeat(np.arange(groups), rng.choice([5, 10, 30]))
    y = EFFECT * (g % 2) + rng.normal(0, sd, groups)[g] + rng.normal(size=len(g))
    table = pd.DataFrame({"g": g, "treated": g % 2, "y": y})
    return tb.Regression.from_formula(FORMULA, table)


def with_hyperprior(kind, scale):
    """The treatment's prior is flat, since that is the harder case."""
    return lambda p: p.with_prior({".": tb.Flat(), "1|g": kind(scale * p.dataset.target_sd)})


DEFAULTS = {
    "Default": lambda problem: problem,
    "`Flat()`": lambda problem: problem.with_prior(tb.Flat()),
    "REML": lambda problem: problem.with_prior(tb.Flat()).empirical(),
}
HYPERPRIORS = {
    f"{kind.__name__}({scale} sd y)": with_hyperprior(kind, scale)
    for kind, scale in [(tb.HalfNormalSd, 1), (tb.HalfNormalSd, 2), (tb.HalfCauchySd, 1)]
}


def groups(methods, sizes, sds, tables, seed):
    heading(f"Coverage (and mean width), {tables} tables a row", "Groups", "Group sd", *methods)
    for count, sd in product(sizes, sds):
        rng, found = np.random.default_rng([seed, count, int(100 * sd)]), []
        for _ in range(tables):
            problem = trial(count, sd, rng)
            laws = (tb.solve(method(problem)).marginal("treated") for method in methods.values())
            found.append([law.interval(0.9) for law in laws])
        low, high = np.transpose(found)
        held, widths = ((low < EFFECT) & (high > EFFECT)).mean(axis=1), (high - low).mean(axis=1)
        row(count, sd, *(f"{h:.1%} ({w:.2f})" for h, w in zip(held, widths, strict=True)))


def one_curve(f, rows, noise):
    def table(seed):
        rng = np.random.default_rng(seed)
        x = rng.random(rows)
        return pd.DataFrame({"x": x, "f": f(x), "y": f(x) + rng.normal(0, noise, rows)})

    return "y ~ s(x{0})", table


CURVES = {
    "sine, 100 rows": one_curve(lambda x: np.sin(2 * np.pi * x), 100, 0.3),
    "four cycles, 300 rows": one_curve(lambda x: np.sin(8 * np.pi * x), 300, 0.3),
    "bump, 200 rows": one_curve(lambda x: np.exp(-(((x - 0.4) / 0.08) ** 2)), 200, 0.2),
    "gentle bend, 100 rows": one_curve(lambda x: np.exp(x), 100, 0.3),
    "straight line, 100 rows": one_curve(lambda x: 2 * x, 100, 0.3),
    "four curves, 400 rows": (FOUR_SMOOTHS, lambda seed: four_curves(400, seed)),
}
MGCV = """suppressMessages(library(mgcv)); for (part in split(d, d$table)) {{
    p <- predict(gam({}, data = part, method = 'REML'), se.fit = TRUE); e <- p$fit - part$f
    cat(sqrt(mean(e^2)), mean(abs(e) < qnorm(0.95) * p$se.fit), '') }}"""


def smooths(tables, seed):
    columns = "Error", "mgcv's", "Ratio", "Bands hold", "mgcv's"
    heading(f"Root mean squared error of the fit, {tables} tables a row", "Truth", "k", *columns)
    for (name, (formula, make)), k in product(CURVES.items(), (20, 40)):
        count = tables // 5 if formula == FOUR_SMOOTHS else tables
        formula = formula.format(f", k={k}")
        parts, ours = [make([seed, index]).assign(table=index) for index in range(count)], []
        for part in parts:
            law = tb.solve(tb.Regression.from_formula(formula, part)).predictive(noise=False)
            held = np.abs(law.cdf(part.f.to_numpy()) - 0.5) < 0.45
            ours.append([np.sqrt(np.mean((law.mean() - part.f) ** 2)), held.mean()])
        error, held = np.mean(ours, axis=0)
        other, theirs = run_r(MGCV.format(formula), pd.concat(parts)).reshape(-1, 2).mean(axis=0)
        errors = f"{error:.4f}", f"{other:.4f}", f"{error / other:.3f}"
        row(name, k, *errors, f"{held:.1%}", f"{theirs:.1%}")


if __name__ == "__main__":
    study, *numbers = sys.argv[1:] or ["groups"]
    tables, seed = [*map(int, numbers), *[50 if study == "smooths" else 400, 0][len(numbers) :]]
    if study == "smooths":
        smooths(tables, seed)
    elif study == "hyperpriors":
        groups(HYPERPRIORS, [6], [1, 2], tables, seed)
    else:
        groups(DEFAULTS, [6, 10], [0.3, 1, 2], tables, seed)
