import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import simpson
from scipy.linalg import hadamard

import twinbayes as tb
from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.power_exponential import posterior as power_exponential
from twinbayes.analytic.power_exponential.map import minimise

RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 3)) + RNG.normal(size=(16, 1)) + 1
Y = X @ [1, 0, -0.3] + RNG.normal(size=16)
ORTHOGONAL = hadamard(16)[:, 1:] * np.linspace(0.1, 1, 15)
LEVELS = np.array([[0.001], [0.3], [0.9]])


def prior_law(q, alpha, mean=0.0):
    return stats.gennorm(q, mean, (2 / alpha) ** (1 / q))


@pytest.mark.parametrize("q", [1, 1.1, 1.5, 4])
def test_one_column_matches_mpmath(q):
    x, y, alpha, beta, mean = X[:4, 0], Y[:4], 3, 0.5, 0.2
    exact = tb.solve(
        tb.Regression(x, y, tb.PowerExponential(q, alpha, beta, mean), intercept=False)
    )

    def integral(f, end=15):
        def joint(w):
            prior = (
                q
                / 2
                * (alpha / 2) ** (1 / q)
                / mp.gamma(1 / q)
                * mp.exp(-alpha / 2 * abs(w - mean) ** q)
            )
            return prior * mp.fprod(
                mp.npdf(b, w * a, beta**-0.5) for a, b in zip(x, y, strict=True)
            )

        return float(mp.quad(lambda w: f(w) * joint(w), [-15, -2, mean, min(2, end), end]))

    total, law = integral(lambda w: 1), exact.marginal("weights")
    assert exact.log_evidence == pytest.approx(np.log(total), abs=1e-8)
    assert law.mean()[0] == pytest.approx(integral(lambda w: w) / total, abs=1e-8)
    assert law.cdf(0.5)[0] == pytest.approx(integral(lambda w: 1, 0.5) / total, abs=1e-8)
    predicted = integral(lambda w: mp.ncdf(1, -3 * w, beta**-0.5)) / total
    assert exact.predictive([-3]).cdf(1)[0] == pytest.approx(predicted, abs=1e-8)


@pytest.mark.parametrize("q", [1, 3])
def test_three_correlated_columns_match_a_grid(q):
    exact = tb.solve(tb.Regression(X, Y, tb.PowerExponential(q, 3, 1), intercept=False))
    axis = np.arange(-72, 101) * 0.025
    grid = np.stack(np.meshgrid(axis, axis, axis, indexing="ij", sparse=False), axis=-1)
    squares = Y @ Y - 2 * grid @ (Y @ X) + np.vecdot(grid @ (X.T @ X), grid)
    p = prior_law(q, 3).pdf(axis)
    joint = np.exp(-squares / 2) / (2 * np.pi) ** 8 * p * p[:, None] * p[:, None, None]

    def integral(values):
        return simpson(simpson(simpson(values * joint))) * 0.025**3

    total, new = integral(1), np.array([2.0, -4, 1])
    assert exact.log_evidence == pytest.approx(np.log(total), abs=1e-5)
    assert exact.weights[1] == pytest.approx(integral(grid[..., 1]) / total, abs=1e-5)
    for row in (new, new / 5):
        density = integral(np.exp(-((grid @ row - 1) ** 2) / 2)) / total / np.sqrt(2 * np.pi)
        assert exact.predictive([row]).pdf(1)[0] == pytest.approx(density, abs=1e-5)


@pytest.mark.parametrize(
    ("columns", "y", "beta"),
    [
        (X, Y, 1),
        (X[:, :1] + 0.01 * X, Y, 100),
        (X[:, [0, 0, 1]], Y, 1),
        (X[:2], Y[:2], 1e3),
        (X * [1e-4, 1, 1e4], Y, 1e4),
        (ORTHOGONAL, Y, 1),
        (np.c_[ORTHOGONAL[:, :5], ORTHOGONAL[:, 4:6].sum(axis=1), np.ones(16)], Y, 1),
    ],
)
def test_quadrature_at_q_two_matches_the_conjugate_answer(columns, y, beta):
    problem = tb.Regression(columns, y, tb.PowerExponential(2, 3, beta, 0.3))
    ours, conjugate = power_exponential.solve(problem), tb.solve(problem)
    new = np.r_[columns[:1], 30 * columns[:1]]
    assert ours.log_evidence == pytest.approx(conjugate.log_evidence, abs=1e-7)
    np.testing.assert_allclose(ours.covariance, conjugate.covariance, rtol=1e-7, atol=1e-10)
    for law in (
        lambda exact: exact.marginal("weights"),
        lambda exact: exact.marginal("intercept"),
        lambda exact: exact.predictive(new),
        lambda exact: exact.predictive(new, noise=False),
    ):
        found = law(conjugate).cdf(law(ours).ppf(LEVELS))
        np.testing.assert_allclose(found - LEVELS, 0, atol=1e-7)


@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize("columns", [X, ORTHOGONAL[:, :6]])
def test_outliers_keep_their_log_density(columns, noise):
    problem = tb.Regression(columns, Y, tb.PowerExponential(2, 3, 1))
    ours, conjugate = power_exponential.solve(problem), tb.solve(problem)
    ours, conjugate = (exact.predictive(columns[:1], noise=noise) for exact in (ours, conjugate))
    far = conjugate.mean() + conjugate.std() * np.array([[-300], [-30], [-29], [1], [9]])
    np.testing.assert_allclose(ours.logpdf(far), conjugate.logpdf(far), 1e-6)


@pytest.mark.parametrize("q", [1, 1.5, 4])
@pytest.mark.parametrize("columns", [X[:, :2], X[:, [0, 0]], X[:, :2] * [1, 0]])
def test_a_far_log_density_is_a_ratio_of_evidences(columns, q):
    prior, new = tb.PowerExponential(q, 3, 1), np.array([[3.0, -4]])
    exact = tb.solve(tb.Regression(columns, Y, prior, intercept=False))
    law = exact.predictive(new)
    for far in law.mean() + law.std() * np.array([[-40], [14]]):
        step = exact.update(new, far).log_evidence - exact.log_evidence
        assert law.logpdf(far)[0] == pytest.approx(step, abs=1e-5)


def test_each_linear_function_has_its_own_share_of_the_intercept():
    problem = tb.Regression(X[:, :2], Y, tb.PowerExponential(2, 3, 1))
    functions = LinearFunctions(np.ones(4), np.array([0, 1, -3, 0.5]), X[:4, :2])
    ours, conjugate = (
        solve(problem).law(functions) for solve in (power_exponential.solve, tb.solve)
    )
    np.testing.assert_allclose(ours.std(), conjugate.std(), 1e-7)
    np.testing.assert_allclose(ours.ppf(LEVELS), conjugate.ppf(LEVELS), atol=1e-5)


@pytest.mark.parametrize("columns", [X, ORTHOGONAL[:, :4] + 1])
def test_draws_follow_every_marginal_and_prediction(columns):
    exact = tb.solve(tb.Regression(columns, Y, tb.PowerExponential(1, 6, 0.5), standardize=True))
    exact = pickle.loads(pickle.dumps(exact))
    draws = exact.draw(5000, seed=0)
    pairs = [(values, exact.marginal(name)) for name, values in draws.items()]
    predictive = exact.predictive(columns[:2])
    for values, law in [
        *pairs,
        *exact.predictions(draws).values(),
        (predictive.rvs(3000, 1), predictive),
    ]:
        assert np.min(stats.kstest(law.cdf(values), "uniform").pvalue) > 1e-3


def test_updates_equal_one_fit_and_evidences_chain():
    prior = tb.PowerExponential(1.5, 3, 2)
    first, whole = (tb.solve(tb.Regression(X[:n, :2], Y[:n], prior)) for n in (15, 16))
    pd.testing.assert_frame_equal(first.update(X[15:, :2], Y[15:]).summary(), whole.summary())
    step = first.predictive(X[15:, :2]).logpdf(Y[15])[0]
    assert whole.log_evidence == pytest.approx(first.log_evidence + step, abs=1e-7)


def test_many_orthogonal_columns_soft_threshold():
    columns, y = hadamard(256)[:, 1:] / 16, np.random.default_rng(1).normal(0, 2, 256)
    exact = tb.solve(tb.Regression(columns, y, tb.PowerExponential(1, 2, 1)))
    z = y @ columns
    np.testing.assert_allclose(
        exact.map()["weights"], np.sign(z) * np.maximum(abs(z) - 1, 0), atol=1e-12
    )
    # Each posterior is two normal halves.
    negative, positive = np.exp(z) * stats.norm.cdf(-z - 1), np.exp(-z) * stats.norm.cdf(z - 1)
    np.testing.assert_allclose(
        exact.marginal("weights").cdf(0), negative / (negative + positive), atol=1e-9
    )


def test_many_correlated_columns_point_elsewhere():
    columns = np.random.default_rng(2).normal(size=(16, 9))
    problem = tb.Regression(columns, Y, tb.PowerExponential(1, 3, 1))
    with pytest.raises(tb.NoClosedForm, match=r"sample.*map_estimate"):
        tb.solve(problem)
    assert tb.map_estimate(problem)["weights"].shape == (9,)
    assert tb.map_estimate(tb.Coin(3, 1)) == {"probability": 0.75}
    with pytest.raises(tb.InputError, match="q"):
        tb.PowerExponential(0.5, 1, 1)


@pytest.mark.parametrize("q", [1, 1.01, 1.3, 1.5, 3, 8])
@pytest.mark.parametrize("design", ["tall", "wide", "powers", "duplicates"])
def test_map_closes_the_duality_gap(design, q):
    rng = np.random.default_rng(3)
    A = {
        "tall": rng.normal(size=(40, 20)) / 10 + rng.normal(size=(40, 1)),
        "wide": rng.normal(size=(15, 100)),
        "powers": np.vander(rng.random(20), 21) * 10,
        "duplicates": np.c_[X, X, 0 * Y],
    }[design]
    y = A[:, :3] @ [3, -2, 1] + rng.normal(size=len(A))
    x = minimise(A, y, q)
    residual = y - A @ x
    pull = np.abs(residual @ A)
    # Any residual gives a lower bound on the minimum, through the penalty's convex conjugate.
    conjugate = 0 if q == 1 else np.sum((q - 1) * (pull / q) ** (q / (q - 1)))
    assert q > 1 or pull.max() < 1 + 1e-9
    bound = residual @ y - residual @ residual / 2 - conjugate
    assert residual @ residual / 2 + np.sum(np.abs(x) ** q) == pytest.approx(bound, rel=1e-9)


@pytest.mark.parametrize("q", [10, 40])
def test_a_vanishing_penalty_still_chooses_among_exact_fits(q):
    rng = np.random.default_rng(4)
    A, y = rng.normal(size=(10, 60)), rng.normal(size=10)
    x = minimise(100 * A, 100 * y, q)
    slope = np.sign(x) * np.abs(x / np.abs(x).max()) ** (q - 1)
    np.testing.assert_allclose(A @ x, y, atol=1e-10)
    np.testing.assert_allclose(slope @ np.linalg.pinv(A) @ A, slope, atol=1e-6)
