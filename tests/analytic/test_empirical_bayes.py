import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import BayesianRidge

import twinbayes as tb


def fit(X, y):
    return tb.solve(tb.Regression(X, y, tb.EmpiricalBayes(), intercept=False, standardize=False))


def dense_evidence(X, y, alpha, beta):
    return stats.multivariate_normal(cov=X @ X.T / alpha + np.eye(len(y)) / beta).logpdf(y)


def noisy(rows=30, columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def test_the_lectures_equations_hold():
    X, y = noisy()
    exact = fit(X, y)
    alpha, beta, mean = exact.weight_precision, exact.noise_precision, exact.weights
    eigenvalues, vectors = (part[..., ::-1] for part in np.linalg.eigh(beta * X.T @ X))
    assert exact.eigenvalues == pytest.approx(eigenvalues)
    assert exact.gamma == pytest.approx((eigenvalues / (eigenvalues + alpha)).sum())
    assert alpha == pytest.approx(exact.gamma / (mean @ mean), rel=1e-10)
    assert 1 / beta == pytest.approx(np.square(y - X @ mean).sum() / (30 - exact.gamma), rel=1e-10)
    assert exact.shrinkage == pytest.approx(mean @ vectors / (np.linalg.lstsq(X, y)[0] @ vectors))
    assert exact.log_evidence == pytest.approx(dense_evidence(X, y, alpha, beta))
    assert "maximised log evidence" in repr(exact)


def test_the_iteration_and_scikit_learn_reach_the_same_point():
    X, y = noisy()
    exact = fit(X, y)
    precisions = exact.weight_precision, exact.noise_precision
    assert tuple(exact.path().iloc[-1, :2]) == pytest.approx(precisions)
    flat = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-12, **flat).fit(X, y)
    assert (peer.lambda_, peer.alpha_) == pytest.approx(precisions)


def test_the_maximum_is_global_where_the_iteration_stops_short():
    stopped_short = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=25)
        X, y = np.vander(x, 4), np.sin(2 * np.pi * x) + rng.normal(0, 0.1, 25)
        exact = fit(X, y)
        values, vectors = np.linalg.eigh(X @ X.T)
        alpha, beta = np.geomspace(1e-6, 1e6, 300)[:, None, None], np.geomspace(0.1, 1e4, 200)
        variance = np.maximum(values, 0) / alpha + 1 / beta[:, None]
        grid = stats.norm.logpdf(y @ vectors, 0, np.sqrt(variance)).sum(axis=-1)
        assert 0 <= exact.log_evidence - grid.max() < 0.02
        stopped_short += exact.path()["log_evidence"].iloc[-1] < exact.log_evidence - 1
    assert stopped_short


def test_no_signal_puts_the_weight_precision_at_infinity():
    X, y = noisy()
    y = y - X @ np.linalg.lstsq(X, y)[0] + 1e-3 * X[:, 0]
    exact = fit(X, y)
    assert (exact.boundary, exact.weight_precision, exact.gamma) == ("weight_precision", np.inf, 0)
    assert not np.any(exact.marginal("weights").interval(0.9))
    assert exact.log_evidence == pytest.approx(stats.norm(0, np.sqrt(y @ y / 30)).logpdf(y).sum())
    assert "weight_precision = ∞" in repr(exact)


def test_interpolation_puts_the_noise_precision_at_infinity():
    X = noisy(6, 12)[0]
    y = X @ np.linalg.svd(X)[2][0]
    exact = fit(X, y)
    assert (exact.boundary, exact.noise_precision) == ("noise_precision", np.inf)
    assert exact.weights == pytest.approx(np.linalg.pinv(X) @ y)
    limit = dense_evidence(X, y, exact.weight_precision, np.inf)
    assert exact.log_evidence == pytest.approx(limit)
    assert tb.solve(exact.twin_problem()).log_evidence == pytest.approx(limit, abs=1e-6)
