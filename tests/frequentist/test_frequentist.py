import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from sklearn.linear_model import LassoLars, Ridge, RidgeCV

import twinbayes as tb
from twinbayes.frequentist.penalised import lasso_path
from twinbayes.problems.regression.dataset import Dataset

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 0, "NoInt2": 0, "Filip": 10, "Longley": 0}
NIST |= {f"Wampler{k}": 5 for k in range(1, 6)}


def data(rows=30, columns=5, correlation=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * (1 - correlation) + correlation * rng.normal(
        size=(rows, 1)
    )
    return X, 3 + X[:, :3] @ [2, -1, 0.5] + rng.normal(size=rows) / 2


@pytest.mark.parametrize("name", NIST)
def test_nist_digits(reference, name):
    case = reference.expected["nist"][name]
    table, published = reference.table(case["file"]), case["published"]
    X, size = table.drop(columns="y").to_numpy(float), NIST[name] + 1
    designs = [sm.add_constant(X) if name == "Longley" else X]
    if size > 1:
        designs = [X ** np.arange(size), np.vander(X[:, 0], size, increasing=True)]
    for design in designs:
        fit = tb.least_squares(design, table.y)
        np.testing.assert_allclose(fit.weights, np.array(published["coef"], float), rtol=1e-7)
        errors = np.array(published["coef_sd"], float)
        np.testing.assert_allclose(
            fit.standard_errors, errors, rtol=1e-6, atol=1e-12 * (not errors.any())
        )


@pytest.mark.parametrize("degree", [3, 8, 11])
def test_ill_conditioned_fit_matches_exact_arithmetic(degree):
    rng = np.random.default_rng(1)
    X, y = np.vander(rng.uniform(1, 3, 60), degree + 1), rng.normal(size=60)
    with mp.workdps(80):
        A = mp.matrix(X.tolist())
        exact = np.array(mp.lu_solve(A.T * A, A.T * mp.matrix(y.tolist())), float).ravel()
    np.testing.assert_allclose(tb.least_squares(X, y).weights, exact, rtol=1e-10)


@pytest.mark.parametrize("rows", [30, 250_000])
def test_least_squares_matches_statsmodels(rows):
    X, y = data(rows)
    X = sm.add_constant(X)
    fit, peer = tb.least_squares(X, y), sm.OLS(y, X).fit()
    np.testing.assert_allclose(fit.weights, peer.params, rtol=1e-9)
    np.testing.assert_allclose(fit.covariance, peer.cov_params(), rtol=1e-9)
    np.testing.assert_allclose(fit.project(y), peer.fittedvalues, atol=1e-10)
    assert fit.noise_precision == pytest.approx(rows / peer.ssr)
    assert fit.leverage.sum() == pytest.approx(6)


def test_projection_names_and_printing():
    X, y = data()
    frame = pd.DataFrame(X, columns=list("abcde")).assign(one=1.0)
    fit = pickle.loads(pickle.dumps(tb.least_squares(frame, y)))
    np.testing.assert_allclose(fit.projection @ y, fit.predict(frame.iloc[:, ::-1]))
    np.testing.assert_allclose(fit.projection @ fit.residuals, 0, atol=1e-12)
    assert list(fit.summary().index) == list(frame)
    assert "standard_error" in repr(fit)


def test_square_and_rank_deficient_designs():
    X, y = data(5)
    fit = tb.least_squares(X, y)
    np.testing.assert_allclose(fit.predict(), y)
    assert fit.noise_precision == np.inf
    X, y = data()
    for design in (np.c_[X, X[:, 0] / 3 + X[:, 1]], np.c_[X, 0 * y], np.tile(X, 7)):
        with pytest.raises(tb.InputError, match="rank-deficient"):
            tb.least_squares(design, y)
        shortest = tb.ridge(design, y, 0, intercept=False).weights
        np.testing.assert_allclose(shortest, np.linalg.pinv(design) @ y, atol=1e-10)


@pytest.mark.parametrize("penalty", [1e-16, 1e-300, 0])
@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_tiny_and_zero_penalty(method, penalty):
    x = np.arange(6.0)
    fit = getattr(tb, method)(np.c_[x, x**2], 1 + 2 * x - x**2, penalty)
    np.testing.assert_allclose([fit.intercept, *fit.weights], [1, 2, -1], rtol=1e-10)


@pytest.mark.parametrize("shape", [(30, 5), (12, 40), (60, 50, 0.9)])
def test_ridge_and_lasso_are_maps_and_match_scikit_learn(shape):
    (X, y), alpha, beta = data(*shape), 3.0, 4.0
    for fit, q, peer in [
        (tb.ridge(X, y, alpha / beta), 2, Ridge(alpha / beta)),
        (tb.lasso(X, y, alpha / beta / 2), 1, LassoLars(alpha / beta / 2 / len(y))),
    ]:
        best = tb.map_estimate(tb.Regression(X, y, tb.PowerExponential(q, alpha, beta)))
        peer.fit(X, y)
        for weights, intercept in [
            (best["weights"], best["intercept"]),
            (peer.coef_, peer.intercept_),
        ]:
            np.testing.assert_allclose(fit.weights, weights, atol=1e-9)
            assert fit.intercept == pytest.approx(intercept)
    np.testing.assert_array_equal(fit.weights == 0, np.abs(peer.coef_) < 1e-12)


@pytest.mark.parametrize("penalty", [1e-9, 1e-16, 1e-300])
def test_a_vanishing_lasso_is_the_exact_fit_of_least_absolute_weight(penalty):
    X, y = data(8, 25)
    parts = optimize.linprog(np.ones(50), A_eq=np.c_[X, -X], b_eq=y).x
    weights = tb.lasso(X, y, penalty, intercept=False).weights
    np.testing.assert_allclose(weights, parts[:25] - parts[25:], atol=1e-7)


@pytest.mark.parametrize(
    ("correlation", "penalty", "options"),
    [
        (0, 60, {}),
        (0, 60, {"intercept": False, "sample_weight": 1 + np.arange(600) % 3}),
        (0.9, 60, {}),
        (0.9, 0.1, {}),
    ],
)
def test_the_lasso_on_many_columns_is_the_active_sets(correlation, penalty, options):
    X, y = data(600, 520, correlation)
    y -= y.mean()
    fit, exact = tb.lasso(X, y, penalty, **options), Dataset.from_arrays(X, y, **options)
    np.testing.assert_allclose(fit.weights, lasso_path(exact)(penalty), atol=1e-10)
    np.testing.assert_array_equal(fit.weights == 0, lasso_path(exact)(penalty) == 0)
    assert fit.intercept == pytest.approx(exact.origin[-1] - exact.origin[:-1] @ fit.weights)
    # Descent, on the rows themselves, serves all but correlated columns under a slight penalty.
    assert (len(fit.data.factor) > len(exact.factor)) == (penalty == 60)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_wide_lasso_matches_lars_in_any_units(unit):
    X, y = data(60, 900, 0.2)
    fit = tb.lasso(X * unit, y, 4 * unit)
    np.testing.assert_allclose(fit.weights * unit, LassoLars(4 / 60).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(5, 5), (6, 5), (7, 5), (400, 30), (3, 9)])
@pytest.mark.parametrize("constant", [True, False])
def test_ridge_matches_a_stacked_least_squares_fit(shape, intercept, constant):
    X, y = data(*shape)
    X[:, 1] = 2 if constant else X[:, 1]
    stacked = np.vstack([X - intercept * X.mean(axis=0), 0.5 * np.eye(shape[1])])
    expected = np.linalg.lstsq(stacked, np.append(y, np.zeros(shape[1])))[0]
    np.testing.assert_allclose(
        tb.ridge(X, y, 0.25, intercept=intercept).weights, expected, atol=1e-11
    )


def test_a_chosen_model_keeps_its_offset_and_groups_are_refused():
    X, y = data()
    table = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "y": y, "g": np.arange(30) % 5})
    fit = tb.choose_model({"a": tb.Regression.from_formula("y ~ x + offset(z)", table)}).fit
    np.testing.assert_allclose(fit.predict(table), y - fit.residuals)
    np.testing.assert_allclose(fit.predict(), fit.predict(table))
    with pytest.raises(tb.InputError, match="groups"):
        tb.choose_model({"a": tb.Regression.from_formula("y ~ x + (1 | g)", table)})


def test_constrained_fit_matches_a_general_optimiser():
    X, y = data()
    fit = tb.constrained_least_squares(X, y, 0.4, intercept=False)
    peer = optimize.minimize(
        lambda w: np.square(y - X @ w).sum() / 2,
        np.zeros(5),
        constraints={"type": "ineq", "fun": lambda w: 0.4 - w @ w / 2},
        tol=1e-12,
    )
    np.testing.assert_allclose(fit.weights, peer.x, atol=1e-5)
    np.testing.assert_allclose(fit.residuals @ X, fit.penalty * fit.weights)
    assert tb.constrained_least_squares(X, y, 1e6).penalty == 0


def test_leave_one_out_choice_matches_scikit_learn():
    (X, y), penalties = data(20, 10), np.logspace(-2, 2, 9)
    choice = tb.choose_penalty(X, y, penalties, folds=20)
    peer = RidgeCV(penalties, store_cv_results=True).fit(X, y)
    np.testing.assert_allclose(choice.errors, peer.cv_results_.mean(axis=0))
    assert choice.best == peer.alpha_
    np.testing.assert_allclose(choice.fit.weights, peer.coef_)


def test_held_out_rows_choose_a_lasso_and_a_degree():
    X, y = data(60, 20)
    choice = tb.choose_penalty(X, y, method="lasso", held_out=np.arange(40, 60))
    misses = y[40:] - tb.lasso(X[:40], y[:40], choice.best).predict(X[40:])
    assert choice.errors.min() == pytest.approx(np.mean(misses**2))
    assert choice.errors.index.min() < choice.best < choice.errors.index.max()

    x = np.linspace(-1, 1, 30)
    y = x**3 - x + np.random.default_rng(0).normal(0, 0.05, 30)
    models = {d: tb.Regression(x, y, basis=tb.Polynomial(d)) for d in (1, 3, 18)}
    assert tb.choose_model(models).best == 3
    with pytest.raises(tb.InputError, match="same y"):
        tb.choose_model(models | {"other": tb.Regression(x, -y)})


def test_bootstrap_of_a_coin():
    found = tb.bootstrap(tb.Coin(60, 40), resamples=20_000, seed=0)
    assert found.estimate == 0.6
    assert found.standard_error == pytest.approx(np.sqrt(0.24 / 100), rel=0.02)
    assert tb.bootstrap(tb.Coin(10, 0), seed=0).interval() == (1, 1)


def test_bootstrap_of_any_statistic_matches_scipy():
    X, y = data()

    def slope(x, y):
        return np.cov(x, y)[0, 1] / np.var(x, ddof=1)

    peer = stats.bootstrap((X[:, 0], y), slope, paired=True, n_resamples=3000, rng=1)
    ours = tb.bootstrap((pd.Series(X[:, 0]), y), slope, resamples=3000, seed=0)
    assert ours.standard_error == pytest.approx(peer.standard_error, rel=0.08)
    means = tb.bootstrap(pl.DataFrame(X), resamples=1000, seed=0)
    np.testing.assert_allclose(means.standard_error, X.std(axis=0) / 30**0.5, rtol=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tb.ridge(*data(), -1), "penalty"),
        (lambda: tb.lasso(*data(), np.nan), "penalty"),
        (lambda: tb.constrained_least_squares(*data(), 0), "bound"),
        (lambda: tb.least_squares([[1], [np.nan]], [1, 2]), "NaN"),
        (lambda: tb.choose_penalty(*data(), folds=31), "folds"),
        (lambda: tb.choose_penalty(*data(), held_out=[99]), "held_out"),
        (lambda: tb.bootstrap([]), "rows"),
        (lambda: tb.bootstrap([1, np.nan]), "NaN"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()


@pytest.mark.parametrize("summary", [np.mean, np.median, np.std])
def test_a_summary_of_whole_blocks_of_resamples_equals_one_at_a_time(summary):
    y = data(90)[1]
    together = tb.bootstrap(y, summary, seed=4)
    singly = tb.bootstrap(y, lambda values: summary(values.tolist()), seed=4)
    np.testing.assert_allclose(together.replicates, singly.replicates, rtol=1e-13)
