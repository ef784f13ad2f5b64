import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import twinbayes as tb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = X @ [1, -2, 0.5] + 4 + RNG.normal(size=400)


@parametrize_with_checks(
    [tb.BayesianRegressor(), tb.BayesianRegressor(tb.NormalGamma(0, 10, tb.Gamma(2, 1)))]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_stands_in_for_bayesian_ridge():
    ours, peer = tb.BayesianRegressor().fit(X, Y), BayesianRidge().fit(X, Y)
    assert ours.coef_ == pytest.approx(peer.coef_, abs=0.01)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=0.01)
    assert ours.sigma_ == pytest.approx(peer.sigma_, abs=1e-4)
    found, expected = (np.array(model.predict(X, return_std=True)) for model in (ours, peer))
    assert found == pytest.approx(expected, abs=0.02)


def test_partial_fit_equals_fit_even_from_one_row():
    pieces = tb.BayesianRegressor()
    for rows in np.split(np.arange(400), [1, 2, 50]):
        pieces.partial_fit(X[rows], Y[rows])
    whole = tb.BayesianRegressor().fit(X, Y)
    assert np.array(pieces.predict(X, True)) == pytest.approx(np.array(whole.predict(X, True)))


def test_tables_match_by_name_and_pickles_hold_no_rows():
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=np.resize(["u", "v", "w"], 400))
    model = tb.BayesianRegressor().fit(frame, Y)
    stored = pickle.dumps(model)
    assert X[7, 1].tobytes() not in stored
    assert list(model.feature_names_in_) == ["a", "b", "c", "kind"]
    assert pickle.loads(stored).predict(frame.iloc[:, ::-1]) == pytest.approx(model.predict(frame))


def test_it_works_after_a_basis_in_cross_validation():
    y = np.sin(2 * X[:, 0]) + RNG.normal(0, 0.1, 400)
    pipeline = make_pipeline(tb.Spline(10), tb.BayesianRegressor())
    assert cross_val_score(pipeline, X[:, :1], y).min() > 0.9


@pytest.mark.parametrize("masked", ["X", "y", "sample_weight"])
def test_a_mask_is_not_ignored(masked):
    given = {"X": X[:6], "y": Y[:6], "sample_weight": np.ones(6)}
    given[masked] = np.ma.masked_equal(given[masked], given[masked].flat[2])
    with pytest.raises(tb.InputError, match=f"{masked} has masked"):
        tb.BayesianRegressor().fit(**given)


def test_the_rows_of_a_small_table_cannot_be_recovered_from_a_pickle():
    model = pickle.loads(pickle.dumps(tb.BayesianRegressor().fit(X[:40], Y[:40])))
    dataset = model.posterior_.problem.dataset
    assert dataset.summary.factor.shape == (4, 4)
    assert not dataset.has_rows


def test_the_lassos_prior_is_sampled_where_it_has_no_closed_form():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(25, 6)) + rng.normal(size=(25, 1))
    y = X[:, 0] + 3 + rng.normal(size=25)
    model = pickle.loads(pickle.dumps(tb.BayesianRegressor(tb.PowerExponential(1, 4, 1)).fit(X, y)))

    # Importance sampling: draws from the likelihood, weighted by the prior.
    centred = X - X.mean(axis=0)
    cov = np.linalg.inv(centred.T @ centred)
    draws = rng.multivariate_normal(cov @ centred.T @ y, cov, 400_000)
    mass = np.exp(-2 * np.abs(draws).sum(axis=1))
    assert model.coef_ == pytest.approx(np.average(draws, 0, mass), abs=0.02)
    fits = y.mean() + draws @ centred[:3].T
    mean, sd = model.predict(X[:3], return_std=True)
    assert mean == pytest.approx(np.average(fits, 0, mass), abs=0.04)
    assert sd**2 == pytest.approx(np.cov(fits.T, aweights=mass).diagonal() + 1.04, rel=0.03)
    assert model.predictive(X[:3]).ppf(0.95) == pytest.approx(mean + 1.645 * sd, abs=0.02)
    assert "draws of NUTS" in str(model.posterior_)
