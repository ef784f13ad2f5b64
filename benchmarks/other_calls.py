"""Every other public call, on a small and a large input; and beside a peer, where there is one.

python benchmarks/other_calls.py [frequentist] [other_calls]
"""

import sys

import pandas as pd
import statsmodels.api as sm
from closed_form_speed import data
from sklearn.linear_model import Lasso, Ridge
from timing import duration, heading, ratio, row, seconds

import twinbayes as tb


def frequentist():
    heading("Frequentist fits, against the peer", "rows × columns", "`OLS`", "`Ridge`", "`Lasso`")
    for shape in ((100, 10), (100_000, 50), (3000, 1000)):
        row(f"{shape[0]:,} × {shape[1]:,}", *_frequentist(*data(*shape)))


def _frequentist(X, y):
    pairs = [
        (lambda: tb.least_squares(X, y).standard_errors, lambda: sm.OLS(y, X).fit().bse),
        (lambda: tb.ridge(X, y, 1), lambda: Ridge(1).fit(X, y)),
        (lambda: tb.lasso(X, y, 0.02 * len(y)), lambda: Lasso(0.02).fit(X, y)),
    ]
    return [ratio(*seconds(theirs, ours, budget=0.3)) for ours, theirs in pairs]


def _calls(rows, columns):
    X, y = data(rows, columns)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    problem = tb.Regression(X, y)
    exact, report = tb.solve(problem), tb.analyze(problem, seed=0, progress=False)
    formulas = "y ~ x0", "y ~ x0 + x1", "y ~ ."
    model, draws = tb.build(problem), tb.sample(problem, 1000, seed=0, progress=False)
    calls = {
        "`solve`, empirical Bayes": lambda: tb.solve(tb.Regression(X, y, tb.EmpiricalBayes())),
        "`solve`, then `summary`": lambda: tb.solve(problem).summary(),
        "`draw(4000)`": lambda: exact.draw(4000, 0),
        "`update` by one row": lambda: exact.update(X[0], y[0]),
        "`build`": lambda: tb.build(problem),
        "`sample`": lambda: tb.sample(problem, seed=0, progress=False),
        "`validate`": lambda: tb.validate(problem, seed=0, progress=False),
        "`full_vs_empirical`": lambda: tb.full_vs_empirical(problem).verdict,
        "`check_fit`": lambda: tb.check_fit(problem),
        "`analyze`": lambda: tb.analyze(problem, seed=0, progress=False),
        "a report's page": report.to_html,
        "`compare`, three formulas": lambda: tb.compare(
            {f: tb.Regression.from_formula(f, table) for f in formulas}
        ),
        "`compare_sizes`, 11 degrees": lambda: tb.compare_sizes(X[:, 0], y),
        "`compare_means`": lambda: tb.compare_means(y, X[:, 0]).difference.interval(),
        "`compare_rates`": lambda: repr(tb.compare_rates(tb.Coin(5, rows), tb.Coin(9, rows))),
        "`compare_subsets`": lambda: tb.compare_subsets(problem).inclusion,
    }
    if rows < 1000:
        calls["`evidence`, 4,000 draws"] = lambda: tb.evidence(model, draws, seed=0)
    return {name: duration(*seconds(call, budget=0)) for name, call in calls.items()}


def other_calls():
    heading("Other calls, with compilation warm", "call", "40 × 5", "200,000 × 15")
    small, large = _calls(40, 5), _calls(200_000, 15)
    for name in small:
        row(name, small[name], large.get(name, ""))


if __name__ == "__main__":
    parts = {"frequentist": frequentist, "other_calls": other_calls}
    for name in sys.argv[1:] or parts:
        parts[name]()
