"""How often the judge is wrong: false alarms on right pairs, and misses on planted faults.

Run `python benchmarks/error_rates.py [right] [faults] [slips] [calibration] --seeds N`.
Each case gets N seeds.
"""

import argparse
import time
from dataclasses import replace
from functools import cache

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy.stats import binomtest
from slips import SLIPS
from timing import heading, row

import twinbayes as tb
from twinbayes.validation import comparison
from twinbayes.validation.findings import SAMPLER_CHECKS
from twinbayes.validation.judge import judge
from twinbayes.workflow.catalogue import CATALOGUE

LARGE = "full Bayes, 200 parameters"


@cache
def solved(name):
    if name != LARGE:
        return tb.solve(CATALOGUE[name]())
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 197)) + 0.3 * rng.normal(size=(500, 1))
    X[:, 1] += 0.35 * X[:, 0]
    return tb.solve(
        tb.Regression(X, X @ rng.normal(0, 0.1, 197) + rng.normal(size=500), tb.FullBayes())
    )


def rate(flags):
    low, high = binomtest(int(np.sum(flags)), len(flags)).proportion_ci()
    return f"{np.sum(flags)} of {len(flags):,} ({np.mean(flags):.1%}; {low:.1%} to {high:.1%})"


def over(function, name, seeds, *more):
    return Parallel()(delayed(function)(name, seed, *more) for seed in seeds)


def right_pair(name, seed):
    report = judge(solved(name), seed=seed)
    return report.verdict, report.findings[:1]


def right(seeds):
    heading("Right pairs that did not pass", "model", "reports (95% interval)", "findings")
    pooled = []
    for index, name in enumerate([*CATALOGUE, LARGE]):
        results = over(right_pair, name, range(index * seeds, (index + 1) * seeds))
        pooled += (flags := [verdict != "pass" for verdict, _ in results])
        row(name, rate(flags), [result for result in results if result[0] != "pass"] or "")
    row("all", rate(pooled), "")


class Tampered:
    """A twin whose draws of one element are altered."""

    def __init__(self, target, exact, fault, rng):
        self.target, self.fault = replace(target, check_rows=None), fault
        names = [name for name in exact.twin_problem().variables if not name.endswith("precision")]
        self.name = "weights" if "weights" in names else names[0]
        law = exact.marginal(self.name)
        self.index, self.sign = rng.integers(np.size(law.mean())), rng.choice([-1, 1])
        self.mean, self.sd = (np.ravel(figure)[self.index] for figure in (law.mean(), law.std()))

    def __getattr__(self, name):
        return getattr(self.target, name)

    def values(self, positions):
        values = self.target.values(positions)
        flat = values[self.name].reshape(len(positions), -1).copy()
        column = flat[:, self.index]
        if self.fault == "mean":
            column += self.sign * 0.15 * self.sd
        elif self.fault == "sd":
            column += self.sign * 0.1 * (column - self.mean)
        else:
            # Only the one element is shuffled in time, which keeps its marginal.
            flat[:, 0] = np.roll(flat[:, 0], len(flat) // 8)
        return values | {self.name: flat.reshape(values[self.name].shape)}


@cache
def correlated_pair(size):
    """Weights that are independent but for the first two, whose correlation is 0.3."""
    cov = np.eye(size)
    cov[0, 1] = cov[1, 0] = 0.3
    X = np.linalg.cholesky(np.linalg.inv(cov) - np.eye(size) / 2).T
    return tb.solve(tb.Regression(X, np.ones(size), tb.Gaussian(0, 2, 1), intercept=False))


class OffByATenth:
    def __init__(self, exact, sign):
        self.exact, self.log_evidence = exact, exact.as_sampled().log_evidence + sign * 0.1

    def as_sampled(self):
        return self

    def __getattr__(self, name):
        return getattr(self.exact, name)


def planted(name, seed, fault):
    rng, original = np.random.default_rng(seed), comparison.twin_target
    exact = correlated_pair(name) if fault == "correlation" else solved(name)
    if fault == "evidence":
        return judge(OffByATenth(exact, rng.choice([-1, 1])), seed=seed).verdict == "fail"
    comparison.twin_target = lambda problem: Tampered(original(problem), exact, fault, rng)
    try:
        return judge(exact, seed=seed).verdict == "fail"
    finally:
        comparison.twin_target = original


def faults(seeds):
    heading(
        "Small faults that were caught", "fault", "models", "reports (95% interval)", "missed in"
    )
    models = [name for name in CATALOGUE if solved(name).problem.variables]
    for fault in ("mean", "sd", "evidence"):
        caught = {name: over(planted, name, range(max(seeds // 5, 1)), fault) for name in models}
        missed = [name for name, flags in caught.items() if not all(flags)]
        row(fault, "the catalogue", rate(np.concatenate(list(caught.values()))), missed or "")
        row(fault, "200 parameters", rate(over(planted, LARGE, range(seeds), fault)), "")
    for size, count in ((2, 5 * seeds), (200, seeds)):
        row(
            "correlation",
            f"{size} parameters",
            rate(over(planted, size, range(count), "correlation")),
            "",
        )


def slipped(name, seed, wrong):
    report = judge(*SLIPS[name](wrong), seed=seed)
    alone = any(check.status != "pass" for check in report.rows if check.check in SAMPLER_CHECKS)
    return report.verdict, report.fault, alone


def slips(seeds):
    columns = (
        "caught (95% interval)",
        "blamed on",
        "caught by R-hat, ESS or divergences",
        "mended: passes",
    )
    heading("Slips", "slip", *columns)
    for name in SLIPS:
        verdicts, blame, alone = zip(*over(slipped, name, range(seeds), True), strict=True)
        mended = [verdict == "pass" for verdict, _, _ in over(slipped, name, [0], False)]
        blamed = " or ".join(sorted({fault for fault in blame if fault}))
        row(name, rate(np.array(verdicts) == "fail"), blamed, sum(alone), all(mended))


def calibration(seeds):
    heading("Calibration of right models", "model", "not passed (95% interval)", "seconds each")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 10))
    problem = tb.Regression(X, X @ rng.normal(size=10) + rng.normal(size=30), tb.FullBayes())
    lasso = problem.with_prior(tb.PowerExponential(1, 2, 1))
    cases = {
        "full Bayes, 10 columns, NUTS": (problem, "sampled", seeds),
        "lasso prior, 10 columns, NUTS": (lasso, "sampled", seeds),
        "Normal-Gamma, 10 columns, exact draws": (
            problem.with_prior(tb.NormalGamma(0, 1, tb.Gamma(2, 2))),
            "analytic",
            25 * seeds,
        ),
    }
    for name, (case, twin, count) in cases.items():
        start = time.perf_counter()
        flags = [
            tb.calibrate(case, seed=seed, twin=twin).verdict != "pass" for seed in range(count)
        ]
        row(name, rate(flags), f"{(time.perf_counter() - start) / count:.2g}")


if __name__ == "__main__":
    # Workers find the study's functions by importing this file under its own name.
    import error_rates

    parts = "right", "faults", "slips", "calibration"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with parallel_config(n_jobs=options.jobs):
        for part in options.parts:
            getattr(error_rates, part)(options.seeds)
