"""Every other public call, on a small and a large input, beside what people would use instead.

python benchmarks/other_calls.py [frequentist] [other_calls] [checks]

Most peers give a point estimate or a p-value, where twinbayes gives a posterior.
"""

import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from closed_form_speed import data
from formulaic.transforms import poly
from scipy import stats
from sklearn.linear_model import BayesianRidge, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.proportion import confint_proportions_2indep
from timing import duration, heading, ratio, row, seconds

import twinbayes as tb

SHAPES = (60, 4), (150_000, 12)


def frequentist():
    heading("Frequentist fits, against the peer", "rows × columns", "`OLS`", "`Ridge`", "`Lasso`")
    for shape in ((100, 10), (100_000, 50), (3000, 1000), (300, 4000)):
        row(f"{shape[0]:,} × {shape[1]:,}", *_frequentist(*data(*shape, seed=7)))


def _frequentist(X, y):
    pairs = [
        (lambda: tb.least_squares(X, y).standard_errors, lambda: sm.OLS(y, X).fit().bse),
        (lambda: tb.ridge(X, y, 1), lambda: Ridge(1).fit(X, y)),
        (lambda: tb.lasso(X, y, 0.02 * len(y)), lambda: Lasso(0.02).fit(X, y)),
    ]
    wide = len(X) < X.shape[1]
    return [""] * wide + [ratio(*seconds(b, a, budget=0.3)) for a, b in pairs[wide:]]


def _fits(X, y):
    """Each case is a name, our call, the peer's name and its call."""
    exact, peer = tb.solve(tb.Regression(X, y)), BayesianRidge().fit(X, y)
    problem = partial(tb.Regression, X, y)
    refit = lambda: BayesianRidge().fit(X, y)  # noqa: E731
    yield (
        "empirical Bayes",
        lambda: tb.solve(problem(tb.EmpiricalBayes())),
        "`BayesianRidge`",
        refit,
    )
    yield "`update` by one row", lambda: exact.update(X[0], y[0]), "the same, afresh", refit
    yield "`predict`", lambda: exact.predict(X), "its `predict`", lambda: peer.predict(X)
    yield (
        "`draw(4000)`",
        lambda: exact.draw(4000, 0),
        "a normal about its fit",
        lambda: stats.multivariate_normal(peer.coef_, peer.sigma_).rvs(4000, 0),
    )
    yield (
        "`map_estimate`, lasso prior",
        lambda: tb.map_estimate(problem(tb.PowerExponential(1, 2.0, 1.0))),
        "`Lasso`",
        lambda: Lasso(1 / len(y)).fit(X, y),
    )
    yield (
        "`Spline(8)`",
        lambda: tb.Spline(8).fit_transform(X[:, :1]),
        "`SplineTransformer`",
        lambda: SplineTransformer(6).fit_transform(X[:, :1]),
    )
    yield (
        "`Polynomial(5)`",
        lambda: tb.Polynomial(5).fit_transform(X[:, :1]),
        "formulaic's `poly`",
        lambda: poly(X[:, 0], 5),
    )


def _choices(X, y):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    formulas = "y ~ x0", "y ~ x0 + x1", "y ~ " + " + ".join(table.columns[:-1])
    yield (
        "`compare`, three formulas",
        lambda: tb.compare({f: tb.Regression.from_formula(f, table) for f in formulas}),
        "statsmodels' BIC",
        lambda: [smf.ols(f, table).fit().bic for f in formulas],
    )
    curves = [make_pipeline(PolynomialFeatures(k), LinearRegression()) for k in range(11)]
    yield (
        "`compare_sizes`, 11 degrees",
        lambda: tb.compare_sizes(X[:, 0], y),
        "`cross_val_score`",
        lambda: [cross_val_score(curve, X[:, :1], y) for curve in curves],
    )
    four = sm.add_constant(X[:, :4])
    subsets = [[0, *kept] for size in range(5) for kept in combinations(range(1, 5), size)]
    yield (
        "`compare_subsets`, four terms",
        lambda: tb.compare_subsets(tb.Regression(X[:, :4], y)).inclusion,
        "statsmodels' BIC",
        lambda: [sm.OLS(y, four[:, kept]).fit().bic for kept in subsets],
    )
    penalties = np.geomspace(1e-3, 1e3, 30)
    yield (
        "`choose_penalty`, ridge",
        lambda: tb.choose_penalty(X, y, penalties),
        "`RidgeCV`",
        lambda: RidgeCV(penalties).fit(X, y),
    )
    yield (
        "`choose_penalty`, lasso",
        lambda: tb.choose_penalty(X, y, penalties, method="lasso"),
        "`LassoCV`",
        lambda: LassoCV(alphas=penalties / len(y)).fit(X, y),
    )


def _tests(X, y):
    def diagnostics():
        fit = sm.OLS(y, sm.add_constant(X)).fit()
        tests = linear_reset(fit), het_breuschpagan(fit.resid, fit.model.exog)
        return tests, stats.shapiro(fit.resid[:5000]), fit.get_influence().cooks_distance

    yield (
        "`check_fit`",
        lambda: tb.check_fit(tb.Regression(X, y)),
        "statsmodels and SciPy",
        diagnostics,
    )
    yield (
        "`compare_means`",
        lambda: tb.compare_means(y, X[:, 0]).difference.interval(),
        "`ttest_ind`",
        lambda: stats.ttest_ind(y, X[:, 0]).confidence_interval(),
    )
    rows, heads = len(y), (int(np.sum(y > 0)), int(np.sum(X[:, 0] > 0.1)))
    yield (
        "`compare_rates`",
        lambda: repr(tb.compare_rates(*(tb.Coin(k, rows - k) for k in heads))),
        "`fisher_exact`, a score interval",
        lambda: (
            stats.fisher_exact([[k, rows - k] for k in heads]),
            confint_proportions_2indep(heads[0], rows, heads[1], rows, method="score"),
        ),
    )
    yield (
        "a `Coin`'s interval",
        lambda: tb.solve(tb.Coin(heads[0], rows - heads[0])).marginal("probability").interval(),
        "`binomtest`",
        lambda: stats.binomtest(heads[0], rows).proportion_ci(),
    )
    some = y[:5000]
    yield (
        "`bootstrap`, up to 5,000 values",
        lambda: tb.bootstrap(some, np.mean, seed=0),
        "SciPy's",
        lambda: stats.bootstrap([some], np.mean, n_resamples=2000, method="percentile"),
    )


def _files(X, y, folder):
    table = pd.DataFrame(X.round(5)).add_prefix("x").assign(g=np.where(y > 0, "up", "down"), y=y)
    csv, parquet, book, ours, theirs = (
        folder / name for name in ("t.csv", "t.parquet", "t.xlsx", "fit.tb", "fit.joblib")
    )
    table.to_csv(csv, index=False)
    table.to_parquet(parquet)
    table[:5000].to_excel(book, index=False)
    for name, path, read in (
        ("CSV", csv, pd.read_csv),
        ("Parquet", parquet, pd.read_parquet),
        ("a workbook of up to 5,000 rows", book, pd.read_excel),
    ):
        yield f"`read_table`, {name}", partial(tb.read_table, path), "pandas", partial(read, path)
    formula = "y ~ " + " + ".join(table.columns[:-1])
    yield (
        "a fit from that CSV",
        lambda: tb.solve(tb.Regression.from_formula(formula, csv)),
        "pandas and statsmodels",
        lambda: smf.ols(formula, pd.read_csv(csv)).fit(),
    )
    exact, peer = (
        tb.solve(tb.Regression.from_formula(formula, table)),
        smf.ols(formula, table).fit(),
    )
    yield (
        "`save` and `load`",
        lambda: tb.load(exact.save(ours)),
        "statsmodels' by joblib",
        lambda: joblib.load(*joblib.dump(peer, theirs)),
    )


def _beside_peers(rows, columns):
    X, y = data(rows, columns, seed=rows)
    with tempfile.TemporaryDirectory() as folder:
        for cases in _fits(X, y), _choices(X, y), _tests(X, y), _files(X, y, Path(folder)):
            for name, ours, peer, theirs in cases:
                mine, other = seconds(ours, theirs, budget=0)
                yield name, peer, f"{duration(mine)}: {ratio(other, mine)}"


def other_calls():
    sizes = [f"{rows:,} × {columns}" for rows, columns in SHAPES]
    heading("Other calls: our time, and the ratio", "call", "peer", *sizes)
    for small, large in zip(*(list(_beside_peers(*shape)) for shape in SHAPES), strict=True):
        row(*small, large[-1])


def _checks(rows, columns):
    problem = tb.Regression(*data(rows, columns, seed=rows))
    report = tb.analyze(problem, seed=0, progress=False)
    calls = {
        "`build`": lambda: tb.build(problem),
        "`sample`": lambda: tb.sample(problem, seed=0, progress=False),
        "`validate`": lambda: tb.validate(problem, seed=0, progress=False),
        "`full_vs_empirical`": lambda: tb.full_vs_empirical(problem).verdict,
        "`prior_sensitivity`": lambda: tb.prior_sensitivity(problem),
        "`analyze`": lambda: tb.analyze(problem, seed=0, progress=False),
        "a report's page": report.to_html,
    }
    return {name: duration(*seconds(call, budget=0)) for name, call in calls.items()}


def checks():
    sizes = [f"{rows:,} × {columns}" for rows, columns in SHAPES]
    heading("Calls that have no peer, with compilation warm", "call", *sizes)
    small, large = (_checks(*shape) for shape in SHAPES)
    for name in small:
        row(name, small[name], large[name])


if __name__ == "__main__":
    parts = {"frequentist": frequentist, "other_calls": other_calls, "checks": checks}
    for name in sys.argv[1:] or parts:
        parts[name]()
