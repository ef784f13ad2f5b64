"""Do 90% predictive intervals cover 90% of unseen rows? Random splits of real tables.

Also: does the verdict of `full_vs_empirical` tell where empirical Bayes under-covers?
Run `python benchmarks/intervals.py`; it redraws docs/images/coverage.png.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib import pyplot
from real_tables import tables
from scipy import stats
from sklearn.linear_model import BayesianRidge
from sklearn.preprocessing import StandardScaler

import twinbayes as tb
from twinbayes.plots.style import DATA, PALETTE, axes

SIZES = (10, 15, 20, 40, 80, 320)
TEST_ROWS = 60
METHODS = ("the default", "FullBayes()", "EmpiricalBayes()", "BayesianRidge, scaled columns")


def split(name, X, y, size, seed, with_verdict):
    order = np.random.default_rng([size, seed]).permutation(len(y))
    train, test = order[:size], order[size : size + TEST_ROWS]
    problem = tb.Regression(X[train], y[train])
    scaler = StandardScaler().fit(X[train])
    peer = BayesianRidge().fit(scaler.transform(X[train]), y[train])
    laws = (
        tb.solve(problem).predictive(X[test]),
        tb.solve(problem.with_prior(tb.FullBayes())).predictive(X[test]),
        tb.solve(problem.with_prior(tb.EmpiricalBayes())).predictive(X[test]),
        stats.norm(*peer.predict(scaler.transform(X[test]), return_std=True)),
    )
    verdict = tb.full_vs_empirical(problem).verdict if with_verdict else None
    for method, law in zip(METHODS, laws, strict=True):
        scores = law.logpdf(y[test]) + np.log(y.std())
        covered = np.mean(np.abs(law.cdf(y[test]) - 0.5) <= 0.45)
        yield name, size, method, covered, scores.mean(), verdict


def study(name, X, y, size, splits):
    return [row for seed in range(splits) for row in split(name, X, y, size, seed, seed < 20)]


def draw(coverage):
    ax = axes(None)
    ax.axhline(90, color=DATA, lw=0.8, ls=":")
    for method, color in zip(METHODS, (*PALETTE[:3], PALETTE[-1]), strict=True):
        ax.plot(coverage.index, 100 * coverage[method], "o-", color=color, label=method)
    ax.set(xscale="log", xlabel="training rows", ylabel="unseen rows inside 90% intervals, %")
    ax.set_xticks(SIZES, map(str, SIZES))
    ax.minorticks_off()
    ax.legend(frameon=False, loc="lower right")
    pyplot.savefig(Path(__file__).parents[1] / "docs/images/coverage.png", dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=100)
    splits = parser.parse_args().splits
    jobs = [(*table, size) for table in tables() for size in SIZES if len(table[2]) >= size + 10]
    rows = Parallel(-1)(delayed(study)(*job, splits) for job in jobs)
    columns = ["table", "rows", "method", "coverage", "log score", "verdict"]
    results = pd.DataFrame([row for part in rows for row in part], columns=columns)

    def by(index, values, part=results, how="mean"):
        return part.pivot_table(values, index, "method", how)[list(METHODS)]

    with pd.option_context("display.width", 160, "display.max_columns", 20, "display.precision", 3):
        print("Coverage of 90% intervals", by("rows", "coverage"), sep="\n")
        print("\nMean log score, in sds of y", by("rows", "log score"), sep="\n")
        print("\nMedian over splits of that score", by("rows", "log score", how="median"), sep="\n")
        print("\nCoverage by table", by(["rows", "table"], "coverage").loc[[10, 20]], sep="\n")
        print("\nCoverage by verdict", by("verdict", "coverage"), sep="\n")
        print(results.groupby("verdict").size() // len(METHODS))
        print("\nBy verdict and rows", by(["rows", "verdict"], "coverage"), sep="\n")
    draw(by("rows", "coverage"))


if __name__ == "__main__":
    main()
