"""`sample`, and the draws that it returns."""

import threading

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims
import pytensor
import pytensor.tensor as pt
import pytest

import twinbayes as tb
from twinbayes.models.sampling.convergence import convergence
from twinbayes.models.sampling.target import model_target
from twinbayes.workflow.catalogue import CATALOGUE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(15, 3)) * [1, 30, 0.1] + 4
Y = X @ [1, 0.05, -3] + RNG.normal(size=15)


def test_the_built_model_serves_the_usual_workflow():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(80, 3))
    problem = tb.Regression(X, X @ [3, -2, 1] + rng.normal(size=80))
    with tb.build(problem) as model:
        draws = pm.sample(1000, chains=2, random_seed=0, progressbar=False, target_accept=0.95)
        pm.sample_posterior_predictive(draws, extend_inferencedata=True, progressbar=False)
    assert draws.posterior_predictive["y"].shape == (2, 1000, 80)
    summary = az.summary(draws, var_names=["weights"], round_to="none")
    assert (abs(summary["mean"] - tb.solve(problem).weights) < 4 * summary["mcse_mean"]).all()

    ours = tb.sample(problem, 5000, seed=0)
    pm.compute_log_likelihood(ours, model=model, progressbar=False)
    loo = az.loo(ours, pointwise=True)
    exact = tb.check_fit(problem).rows["log_density"].to_numpy()
    assert loo.elpd_i.values == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize(
    "problem",
    [tb.Regression(X, Y), tb.Regression(X, Y, tb.EmpiricalBayes()), tb.Categories({"甲": 3, 2: 1})],
    ids=["full", "empirical", "categories"],
)
def test_draws_survive_netcdf(problem, tmp_path):
    draws = tb.sample(problem, seed=0)
    draws.to_netcdf(tmp_path / "draws.nc")
    assert az.from_netcdf(tmp_path / "draws.nc").posterior.equals(draws.posterior)


def test_a_seed_repeats_the_draws():
    first, again, other = (
        tb.sample(tb.Regression(X, Y), seed=seed).posterior for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_sample_checks_convergence_itself():
    with pytest.warns(tb.ConvergenceWarning, match="effective sample size"):
        tb.sample(tb.Regression(X, Y), draws=20, seed=0)


def test_the_diagnostics_are_arvizs():
    values = RNG.normal(size=(4, 501, 2)).cumsum(axis=1).round() / 9 + RNG.integers(
        0, 6, (4, 501, 2)
    )
    ours = convergence({"x": values}, {"x": {"i": (0, 1)}}, 0)
    tree = az.from_dict({"posterior": {"x": values}})
    assert ours.rhat == pytest.approx(az.rhat(tree)["x"].values)
    assert ours.bulk == pytest.approx(az.ess(tree)["x"].values)
    tail = az.ess(tree, method="tail", prob=(0.05, 0.95))["x"].values
    assert ours.tail == pytest.approx(tail, rel=0.02)


def test_weak_data_do_not_diverge():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        draws = tb.sample(tb.Regression(rng.normal(size=(10, 30)), rng.normal(size=10)), seed=seed)
        assert not draws.sample_stats["diverging"].any()


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(tb.InputError, match="past the limit"):
        tb.sample(tb.Regression(X, Y), draws=10**9)


def test_progress_is_shown_when_asked_for(capsys):
    tb.sample(tb.Regression(X, Y), seed=0)
    assert not capsys.readouterr().err
    tb.sample(tb.Regression(X, Y), seed=0, progress=True)
    assert "NUTS" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["broad prior", "flat prior", "Normal-Gamma prior", "groups"])
def test_draws_have_the_noise_sd(name):
    posterior = tb.sample(CATALOGUE[name](), seed=0).posterior
    np.testing.assert_allclose(posterior["noise_sd"] ** -2, posterior["noise_precision"])


def test_maximised_precisions_are_recorded():
    for name, variable in ("empirical Bayes", "weight_precision"), ("groups, REML", "1|school_sd"):
        problem = CATALOGUE[name]()
        known, best = tb.sample(problem, seed=0).constant_data, tb.solve(problem).map()
        for each in (variable, "noise_precision"):
            assert float(known[each]) == pytest.approx(best[each])


def test_names_with_a_slash_survive(tmp_path):
    table = pd.DataFrame({"y": Y, "x": X[:, 0], "in/out": np.arange(15) % 5})
    problem = tb.Regression.from_formula("y ~ x + (1 | `in/out`)", table)
    tb.sample(problem, seed=0).to_netcdf(tmp_path / "draws.nc")
    draws = az.from_netcdf(tmp_path / "draws.nc")
    assert {name.replace("/", "∕") for name in problem.variables} <= set(draws.posterior)
    report = tb.validate(problem, draws=draws, seed=0)
    assert (report.verdict, set(report.values)) == ("pass", set(problem.variables))


def test_an_exact_fit_gives_its_weights_and_a_warning():
    with pytest.warns(tb.ConvergenceWarning, match="exact to rounding error"):
        draws = tb.sample(tb.Regression(X, X @ [1, 2, 3]), seed=0)
    assert np.abs(draws.posterior["weights"] - [1, 2, 3]).max() < 1e-6


def test_single_precision_and_no_standard_error_do_no_harm(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    with pytensor.config.change_flags(floatX="float32"):
        for name in ("broad prior", "coin, binomial", "groups"):
            assert tb.validate(CATALOGUE[name](), seed=0).verdict == "pass"
        assert tb.sample(tb.Regression(X, Y), progress=True).posterior["weights"].dtype == float


def test_a_model_of_labelled_tensors_gives_its_variables():
    with pm.Model(coords={"i": range(2)}) as model:
        pymc.dims.Deterministic("twice", 2 * pymc.dims.Normal("m", 0, 1, dims="i"))
    positions = np.arange(6.0).reshape(3, 2)
    np.testing.assert_allclose(model_target(model).values(positions)["twice"], 2 * positions)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_a_users_python_code_is_called_from_one_thread():
    threads = set()

    @pytensor.wrap_py([pt.dscalar], [pt.dscalar])
    def black_box(x):
        threads.add(threading.get_ident())
        return np.asarray(-x * x)

    with pm.Model() as model:
        pm.Potential("tilt", black_box(pm.Normal("x")))
    points = np.linspace(-2, 2, 10_000)
    found = model_target(model).density.logp(points[:, None])
    np.testing.assert_allclose(found, -1.5 * points**2 - np.log(2 * np.pi) / 2)
    assert len(threads) == 1
