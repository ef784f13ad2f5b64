"""The PyMC twins of regression, and NUTS on their fast forms."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

import twinbayes as tb
from twinbayes.models.sampling.convergence import convergence
from twinbayes.models.sampling.run import form_of
from twinbayes.twins.dispatch import with_known_precisions

RNG = np.random.default_rng(0)
X = RNG.normal(size=(15, 3)) * [1, 30, 0.1] + 4
Y = X @ [1, 0.05, -3] + RNG.normal(size=15)
PRIORS = [
    tb.FullBayes(),
    tb.FullBayes(tb.Gamma(1, 2), tb.Gamma(3, 1)),
    tb.FullBayes(tb.HalfNormalSd(2), tb.HalfCauchySd(1)),
    tb.EmpiricalBayes(),
    tb.Gaussian([1, 0, -1], np.eye(3) + 0.5, 2),
    tb.NormalGamma(0.5, [1, 2, 3], tb.Gamma(2, 3)),
    tb.PowerExponential(1.5, 2, 3, mean=0.1),
    tb.Flat(),
    tb.GPrior(7),
    tb.ZellnerSiow(0.5),
]


def audit(problem):
    form = form_of(with_known_precisions(problem))
    return form.audit(np.array([form.start(seed) for seed in range(3)]))[0]


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_the_fast_density_is_the_row_by_row_density(prior):
    weighted = tb.Regression(X, Y, prior, intercept=False, sample_weight=np.arange(15) / 4)
    assert audit(tb.Regression(X, Y, prior)) == pytest.approx(0, abs=1e-9)
    assert audit(weighted) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "formula", ["stack_loss ~ 1", "stack_loss ~ air_flow * C(water_temp // 4)"]
)
@pytest.mark.parametrize("prior", [tb.FullBayes(), tb.Gaussian(0, 1, 1)], ids=repr)
def test_so_it_is_with_categories_and_with_no_columns(formula, prior):
    problem = tb.Regression.from_formula(formula, tb.datasets.stackloss(), prior)
    assert audit(problem) == pytest.approx(0, abs=1e-8)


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

    fast = tb.sample(problem, 5000, seed=0)
    pm.compute_log_likelihood(fast, model=model, progressbar=False)
    loo = az.loo(fast, pointwise=True)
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
