"""Do 90% intervals for single coefficients hold the truth in 90% of simulations?

The designs are four awkward synthetic ones, and random rows of real tables. On a real table the
truth is its least-squares fit on all the rows, and the noise is normal with that fit's residual sd.
"""

import argparse
from functools import partial

import numpy as np
from real_tables import tables
from timing import heading, row

import twinbayes as tb

SIZES = (20, 40, 100, 300, 1000)
PRIORS = {"default": None, "FullBayes()": tb.FullBayes()}


def many_weak_columns(rng):
    """A fair coin with effect 0.3, beside 200 stores with effects of sd 0.1."""
    stores = np.eye(200)[rng.permutation(1000) % 200][:, 1:]
    return np.c_[rng.integers(2, size=1000), stores], np.r_[0.3, rng.normal(0, 0.1, 199)], 1


def confounders(rng):
    """A treatment with no effect, which 30 other columns help to assign."""
    Z = rng.normal(size=(200, 30))
    treated = 2 * Z.sum(axis=1) / np.sqrt(30) + rng.normal(size=200) > 0
    return np.c_[treated, Z], np.r_[0, np.full(30, 30**-0.5)], 1


def correlated_columns(rng):
    """Two columns with correlation 0.99 and opposite weights."""
    X = rng.normal(size=(60, 6))
    X[:, 1] = 0.99 * X[:, 0] + np.sqrt(1 - 0.99**2) * X[:, 1]
    return X, np.array([3, -3, 0.2, 0, 0, 0]), 1


def one_dominant_column(rng):
    """One weight of 5 among 19 of zero, on 40 rows."""
    return rng.normal(size=(40, 20)), np.r_[5, np.zeros(19)], 1


def real_rows(X, weights, noise_sd, size, rng):
    """Rows of a real table, drawn until no column is a combination of the others."""
    while True:
        rows = X[rng.choice(len(X), size, replace=False)]
        if np.linalg.matrix_rank(rows - rows.mean(axis=0)) == X.shape[1]:
            return rows, weights, noise_sd


def coverage(design, prior, runs, seed):
    """For each column, the share of intervals that hold its weight."""
    rng, held = np.random.default_rng(seed), []
    for _ in range(runs):
        X, weights, noise_sd = design(rng)
        y = X @ weights + rng.normal(0, noise_sd, len(X))
        level = tb.solve(tb.Regression(X, y, prior)).marginal("weights").cdf(weights)
        held.append(np.abs(level - 0.5) < 0.45)
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs

    heading("The first column of four awkward designs", "design", *PRIORS)
    synthetic = many_weak_columns, confounders, correlated_columns, one_dominant_column
    for seed, design in enumerate(synthetic):
        shares = (coverage(design, prior, runs, seed)[0] for prior in PRIORS.values())
        row(design.__doc__, *(f"{share:.1%}" for share in shares))

    heading("Real designs", "rows", "tables", "all columns", "worst table", "best table", "columns")
    for size in SIZES:
        found = {}
        for name, X, y in tables():
            if 1.5 * X.shape[1] <= size <= len(X):
                fit = np.linalg.lstsq(np.c_[np.ones(len(y)), X], y)[0]
                noise_sd = np.std(y - fit[0] - X @ fit[1:], ddof=X.shape[1] + 1)
                design = partial(real_rows, X, fit[1:], noise_sd, size)
                found[name] = coverage(design, None, runs, [size, len(found)])
        means, each = (
            [shares.mean() for shares in found.values()],
            np.concatenate([*found.values()]),
        )
        figures = (f"{share:.1%}" for share in (each.mean(), min(means), max(means)))
        row(size, len(found), *figures, f"{each.min():.1%} to {each.max():.1%}")


if __name__ == "__main__":
    main()
