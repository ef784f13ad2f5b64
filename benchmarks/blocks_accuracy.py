"""The accuracy of the integral over three to ten unknowns, and of the search for the maximum.

python benchmarks/blocks_accuracy.py [integral] [dense] [maximum]
"""

import sys

import numpy as np
import pandas as pd
from dense_blocks import from_the_prior, table
from scipy import optimize
from simulated_blocks import run_r
from timing import heading, row

import twinbayes as tb
from twinbayes.analytic.blocks import lattice, lattice_points

MODELS = [
    "y ~ x + (x | b)",
    "y ~ x + (1 | a) + (1 | b) + (1 | d)",
    "y ~ s(x, k=8) + s(z, k=8) + s(w, k=8) + (1 | d)",
    "y ~ x + (x | b) + (1 | d) + s(z, k=8)",
    "y ~ x + (x + z | b)",
    "y ~ x + (x + z + w | b)",
]


def integral():
    columns = "Unknowns", "Nodes", "Evidence", "Its own estimate", "Means and sds", "Quantiles"
    heading("Errors against another lattice, of four to eight times the nodes", "Model", *columns)
    for seed, formula in enumerate(MODELS, 100):
        problem = tb.Regression.from_formula(formula, table(160, seed))
        fit, usual = tb.solve(problem), (lattice.FEWEST, lattice_points.SEED)
        nodes = len(fit.integral.mass)
        lattice.FEWEST, lattice_points.SEED = min(7 * nodes, 262_139), 1
        finer = tb.solve(problem)
        lattice.FEWEST, lattice_points.SEED = usual
        exact = finer.summary()
        errors = (fit.summary() - exact).div(exact["sd"], axis=0).abs().max()
        evidence = abs(fit.log_evidence - finer.log_evidence), fit.quadrature_error
        figures = f"{errors.iloc[:2].max():.2%}", f"{errors.iloc[2:5].max():.2%}"
        shown = formula.replace("|", r"\|")
        row(f"`{shown}`", fit.model.size, f"{nodes:,}", *(f"{e:.5f}" for e in evidence), *figures)


def dense():
    problem = tb.Regression.from_formula(
        "y ~ x + (x + z + w | d)", table(12), tb.Gaussian(0, 4, 0.25)
    )
    fit, rng = tb.solve(problem), np.random.default_rng(0)
    logs = np.concatenate([from_the_prior(problem, 200_000, rng)[0] for _ in range(10)])
    ratios = np.exp(logs - fit.log_evidence)
    error = ratios.std() / np.sqrt(len(ratios))
    print(f"\nTen unknowns, against dense sampling: {np.log(ratios.mean()):.4f} ± {error:.4f} nats")


def awkward(rng):
    """Few groups of very different sizes, with outlying ones: the evidence often has two hills."""
    sizes = rng.choice([1, 1, 2, 4, 25], rng.integers(7, 12))
    g = np.repeat(np.arange(len(sizes) + 1), [*sizes, 20])
    h, x = rng.integers(0, 5, len(g)), rng.normal(size=len(g))
    effects = rng.standard_t(2, (3, 12)) * rng.choice([0.1, 0.5, 1.5], (3, 1))
    y = effects[0, g] + effects[1, g] * x + effects[2, h] + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "h": h, "x": x, "y": y})


def many_starts(fit, rng):
    """SciPy's BFGS from random starts, on the same evidence."""
    size = fit.model.size

    def loss(x):
        values = -fit.model.peak(np.sinh(x + np.vstack([np.zeros(size), 1e-7 * np.eye(size)])))
        return values[0], (values[1:] - values[0]) / 1e-7

    with np.errstate(all="ignore"):
        found = [
            optimize.minimize(loss, x, jac=True, tol=1e-3) for x in rng.normal(0, 1.2, (5, size))
        ]
    return -np.nanmin([each.fun for each in found])


LMER = """suppressMessages(library(lme4)); for (part in split(d, d$table))
cat(-REMLcrit(suppressWarnings(suppressMessages(lmer({}, part)))) / 2, '')"""


def maximum(count=60):
    heading(
        f"The maximum on {count} awkward tables", "Terms", "Two hills", "We are lower", "lme4 is"
    )
    rng = np.random.default_rng(12)
    for terms in ("(1 | g)", "(1 | g) + (1 | h)", "(x | g)", "(x | g) + (1 | h)"):
        formula, parts = f"y ~ x + {terms}", [awkward(rng).assign(table=i) for i in range(count)]
        fits = [
            tb.solve(tb.Regression.from_formula(formula, p, tb.Flat()).empirical()) for p in parts
        ]
        ours = np.array([fit.log_evidence for fit in fits])
        theirs = run_r(LMER.format(formula), pd.concat(parts))
        best = np.max([ours, theirs, [many_starts(fit, rng) for fit in fits]], axis=0) - 5e-4
        hills = sum(len(fit.maxima) > 1 for fit in fits)
        row(terms.replace("|", r"\|"), hills, (ours < best).sum(), (theirs < best).sum())


if __name__ == "__main__":
    for part in sys.argv[1:] or ["integral", "maximum"]:
        {"integral": integral, "dense": dense, "maximum": maximum}[part]()
