import arviz as az
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import sparse, stats

import twinbayes as tb
from twinbayes.problems.regression.repeats import without_rows

WORDS = sparse.csr_array(np.random.default_rng(0).poisson(1, (90, 5)))
PROBLEMS = {
    "weighted": lambda t: tb.Regression.from_formula("y ~ x + g", t, sample_weight="count"),
    "offset": lambda t: tb.Regression.from_formula("y ~ g + offset(x)", t, tb.FullBayes()),
    "blocks": lambda t: tb.Regression.from_formula("y ~ s(x, k=5) + (1 | school)", t),
    "known noise": lambda t: tb.Regression(t[["x"]], t["y"], tb.Gaussian(0, 1, 1)),
    "empirical": lambda t: tb.Regression(t[["x"]], t["y"], tb.EmpiricalBayes()),
    "binomial": lambda t: tb.Coin(3, 4),
    "bernoulli": lambda t: tb.Coin(3, 4, likelihood="bernoulli"),
    "geometric": lambda t: tb.Coin(3, 4, likelihood="geometric"),
    "negative binomial": lambda t: tb.Coin(3, 4, likelihood="negative_binomial"),
    "counts": lambda t: tb.Categories({"a": 3, "b": 0, "c": 5}),
    "draws": lambda t: tb.Categories({"a": 3, "b": 0, "c": 5}, likelihood="categorical"),
    "naive Bayes": lambda t: tb.NaiveBayes(
        t[["x", "school", "flag"]].mask(t["z"] > 9), t["g"], sample_weight=t["count"]
    ),
    "words": lambda t: tb.NaiveBayes(WORDS, t["g"]),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_pointwise_log_likelihood_adds_up_to_the_problems_own(name, people, tmp_path):
    problem = PROBLEMS[name](people)
    tree = tb.solve(problem).to_datatree(draws=200, seed=0, chains=2)
    values = {name: tree["posterior"][name].to_numpy()[0] for name in problem.variables}
    (log,) = tree["log_likelihood"].data_vars.values()
    np.testing.assert_allclose(
        log[0].to_numpy().reshape(200, -1).sum(1), problem.log_likelihood(values)
    )
    observed, replicated = (
        tree[group][log.name] for group in ("observed_data", "posterior_predictive")
    )
    assert replicated.shape == (2, 200, *observed.shape)
    means = replicated.mean(observed.dims)
    assert abs(means.mean() - observed.mean()) <= 0.5 * means.std() + 1e-12
    tree.to_netcdf(tmp_path / "draws.nc")
    assert xr.load_datatree(tmp_path / "draws.nc")["posterior"].equals(tree["posterior"])


def test_arviz_loo_equals_refitting_without_each_row(people):
    def fit(rows):
        return tb.solve(tb.Regression.from_formula("log(y) ~ x", rows, tb.Flat()))

    table = people[:40]
    tree = fit(table).to_datatree(seed=0)
    X, y = np.c_[np.ones(40), table["x"]], np.log(table["y"].to_numpy())
    exact = 0.0
    for row in range(40):
        others, targets = np.delete(X, row, 0), np.delete(y, row)
        weights, (squares,), *_ = np.linalg.lstsq(others, targets)
        variance = squares / 37 * (1 + X[row] @ np.linalg.solve(others.T @ others, X[row]))
        exact += stats.t.logpdf(y[row], 37, X[row] @ weights, variance**0.5)
    assert az.loo(tree).elpd == pytest.approx(exact, abs=0.15)
    assert {"weights[x]", "noise_sd"} <= set(az.summary(tree).index)
    for plot in (az.plot_forest, az.plot_trace_dist):
        pyplot.close(plot(tree, var_names=["weights"]).viz["figure"].item())
    assert tree.equals(fit(table).to_datatree(seed=0))


def test_without_rows_or_room_only_the_posterior_is_made(people):
    problem = tb.Regression.from_formula("y ~ x", people)
    many = tb.Regression(people[["x"]], people["y"], sample_weight=np.full(90, 1e6))
    for each in (tb.Regression(without_rows(problem.dataset)), many):
        with pytest.warns(tb.DataWarning, match="Only the posterior"):
            assert list(tb.solve(each).to_datatree().children) == ["posterior"]
        with pytest.raises(tb.InputError):
            tb.solve(each).to_datatree(pointwise=True)


def test_a_slash_in_a_name_is_not_a_path(people):
    fit = tb.solve(tb.Regression.from_formula("y ~ (0 + I(x / 2) | school)", people))
    assert "I(x ∕ 2)|school_sd" in fit.to_datatree(10)["posterior"]
