import numpy as np
import pymc as pm
import pytest

import twinbayes as tb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 4)) + RNG.normal(size=(12, 1))
Y = X[:, 0] + RNG.normal(size=12)
KNOWN = tb.Regression(X, Y, tb.Gaussian(0, 1, 4), intercept=False)
QUICK = {"seed": 0, "replicates": 120, "n_jobs": 1}


def hand_written(noise_sd, rows=X):
    with pm.Model() as model:
        pm.Normal("obs", rows @ pm.Normal("w", shape=4), noise_sd, observed=Y)
    return model


@pytest.mark.parametrize(
    "problem",
    [
        tb.Regression(X, Y),
        tb.Regression(X, Y, tb.EmpiricalBayes()),
        tb.Coin(7, 3),
        tb.Categories([3, 1, 0]),
    ],
    ids=["default", "empirical", "coin", "categories"],
)
@pytest.mark.parametrize("twin", ["sampled", "analytic"])
def test_both_twins_are_calibrated(problem, twin):
    report = tb.calibrate(problem, twin=twin, **QUICK)
    assert report.verdict == "pass"
    assert "log likelihood" in report.ranks


def test_the_lasso_prior_on_correlated_columns(tmp_path):
    problem = tb.Regression(X, Y, tb.PowerExponential(1, 2, 1))
    report = tb.calibrate(problem, seed=0, replicates=120, n_jobs=2)
    assert report.verdict == "pass"
    assert "flat" in report.notes[0]
    assert "<img" in report.save(tmp_path / "ranks.html").read_text(encoding="utf-8")


def test_a_precision_passed_as_an_sd_fails():
    names = {"weights": "w"}
    assert tb.calibrate(KNOWN, hand_written(0.5), variables=names, **QUICK).verdict == "pass"
    report = tb.calibrate(KNOWN, hand_written(4), variables=names, **QUICK)
    assert report.verdict == "fail"
    assert "log likelihood" in report.findings[0]


def test_only_the_log_likelihood_catches_a_model_that_ignores_the_data():
    report = tb.calibrate(KNOWN, hand_written(0.5, 0 * X), variables={"weights": "w"}, **QUICK)
    assert [check.variable for check in report.reasons] == ["log likelihood"]


def test_workers_give_the_same_ranks():
    one, two = (
        tb.calibrate(KNOWN, seed=0, replicates=45, n_jobs=n, twin="analytic") for n in (1, 2)
    )
    assert one.verdict == "inconclusive"
    assert np.array_equal(one.ranks["weights[x0]"], two.ranks["weights[x0]"])


def test_it_runs_on_a_dask_cluster():
    import joblib
    from distributed import Client

    options = {"seed": 0, "replicates": 45, "twin": "analytic"}
    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with Client(**cluster) as client, joblib.parallel_config(backend="dask"):
        there = tb.calibrate(KNOWN, **options)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    here = tb.calibrate(KNOWN, n_jobs=1, **options)
    assert np.array_equal(there.ranks["log likelihood"], here.ranks["log likelihood"])


@pytest.mark.parametrize("prior", [tb.Flat(), tb.GPrior(4), tb.ZellnerSiow()], ids=repr)
def test_an_improper_prior_is_refused(prior):
    with pytest.raises(tb.InputError, match="not a proper prior"):
        tb.calibrate(tb.Regression(X, Y, prior))


def test_a_model_of_other_data_is_refused():
    with pytest.raises(tb.InputError, match="'obs' does not hold the problem's data"):
        tb.calibrate(tb.Regression(X, Y + 1), hand_written(1), variables={"weights": "w"})


def test_the_closed_form_of_groups_and_smooths_is_calibrated():
    rng = np.random.default_rng(0)
    data = {"x": rng.uniform(size=24), "g": np.resize(list("abcd"), 24), "y": rng.normal(size=24)}
    problem = tb.Regression.from_formula("y ~ s(x, k=5) + (1 | g)", data)
    report = tb.calibrate(problem, twin="analytic", **QUICK)
    assert report.verdict == "pass"
    assert {"1|g[a]", "1|g_sd", "s(x)_sd", "log likelihood"} < set(report.ranks)
