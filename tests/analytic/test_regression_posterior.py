"""What a regression's posterior offers under every prior: names, the noise sd and joint draws."""

import io

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, stats

import twinbayes as tb

RNG = np.random.default_rng(3)
X = RNG.normal(size=(12, 2)) + 5
Y = X @ [1, -0.2] + RNG.normal(size=12)
UNKNOWN_NOISE = [None, tb.FullBayes(), tb.Flat(), tb.ZellnerSiow(), tb.Gaussian(sd=2)]
PRIORS = [*UNKNOWN_NOISE, tb.EmpiricalBayes(), tb.PowerExponential(1, 1, 2)]


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize("noise", [False, True])
def test_rows_are_drawn_jointly(prior, noise):
    fit = tb.solve(tb.Regression(X, Y, prior))
    law = fit.predictive([[9, 0], [10, 0]], noise=noise)
    draws, sigma = law.rvs(20_000, seed=0), fit.marginal("noise_sd")
    variance = fit.marginal("x0").var() + 2 * noise * (sigma.var() + sigma.mean() ** 2)
    assert np.diff(draws).var() == pytest.approx(variance, rel=0.06)
    assert draws.std(axis=0) == pytest.approx(law.std(), rel=0.03)


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_a_columns_name_gives_its_weight(prior):
    fit = tb.solve(tb.Regression(X, Y, prior))
    one, both = fit.marginal("x 1"), fit.marginal("weights")
    assert one.shape == ()
    assert one.interval(0.9) == pytest.approx(np.array(both.interval(0.9))[:, 1])


@pytest.mark.parametrize("prior", UNKNOWN_NOISE, ids=repr)
def test_the_noise_sd_has_the_moments_of_its_density(prior):
    law = tb.solve(tb.Regression(X, Y, prior)).marginal("noise_sd")
    sd = np.geomspace(0.05, 200, 4001)
    total, mean, square = (integrate.simpson(law.pdf(sd) * sd**k, x=sd) for k in range(3))
    assert [total, mean, square - mean**2] == pytest.approx([1, law.mean(), law.var()], rel=1e-6)
    assert law.cdf(law.ppf([0.05, 0.9])) == pytest.approx([0.05, 0.9])


def test_the_summary_under_a_flat_prior_is_the_classical_one():
    fit, peer = tb.solve(tb.Regression(X, Y, tb.Flat())), sm.OLS(Y, sm.add_constant(X)).fit()
    table = fit.summary()
    assert table["p_positive"][:3].to_numpy() == pytest.approx(stats.t(9).cdf(peer.tvalues))
    assert table.loc["noise_sd", "median"] == pytest.approx(
        np.sqrt(peer.ssr / stats.chi2(9).median())
    )
    assert f"R² {peer.rsquared:.3f}; 12 rows used" in str(fit)
    assert fit.coefficients.to_dict() == pytest.approx(
        dict(zip(["intercept", "x0", "x1"], peer.params, strict=True))
    )
    assert "x1" in repr(fit.marginal("weights"))


@pytest.mark.parametrize(
    ("y", "phrase"),
    [
        (Y.mean() < Y, "probability"),
        (np.arange(12) % 4, "counts"),
        (Y.round() + 50, None),
        (Y, None),
    ],
)
def test_a_target_of_zeros_and_ones_or_small_counts_gets_a_note(y, phrase):
    notes = tb.Regression(X, y).notes
    assert [phrase in note for note in notes] == [True] * bool(phrase)


def test_a_model_with_no_terms_has_only_its_noise():
    fit = tb.solve(tb.Regression(X[:, :0], Y, tb.Flat(), intercept=False))
    expected = stats.gamma(6, scale=2 / (Y @ Y)).median()
    assert fit.marginal("noise_precision").median() == pytest.approx(expected)
    assert "noise_sd" in str(tb.solve(fit.problem.with_prior(None)))


def test_rows_shuffled_in_place_are_noticed():
    X = np.random.default_rng(0).normal(size=(100_000, 4))
    problem = tb.Regression(X, X[:, 0] + np.random.default_rng(1).normal(size=len(X)))
    np.random.default_rng(2).shuffle(X)
    with pytest.raises(tb.InputError, match="data have changed"):
        tb.solve(problem).predict()


def test_a_fit_prints_on_a_terminal_without_greek(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr("sys.stdout", terminal)
    print(tb.solve(tb.Regression(X, Y, tb.EmpiricalBayes())), flush=True)
    assert b"gamma = " in terminal.buffer.getvalue()
