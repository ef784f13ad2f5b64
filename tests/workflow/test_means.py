import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import simpson

import twinbayes as tb
from twinbayes.workflow.means import compare_means

X = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
Y = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        ((X, Y), {"paired": True}, 17.2588802678),
        ((X, Y), {}, 1.26592514958),
        ((X, Y), {"paired": True, "alternative": "less"}, 34.416936004706),
        ((X, Y), {"paired": True, "alternative": "greater"}, 0.100824564322),
        ((X, Y), {"alternative": "less"}, 2.357715312836),
        ((X, Y), {"alternative": "greater"}, 0.174134986581),
        ((X,), {"mu": 1.5, "scale": 1}, 0.498619176132),
        ((X[:4], Y), {"scale": 0.5}, 2.9609347195),
    ],
)
def test_matches_ttestbf_of_r_bayesfactor(samples, options, expected):
    assert compare_means(*samples, **options).bayes_factor == pytest.approx(expected, rel=1e-5)


def sample(rows, effect):
    values = np.random.default_rng(0).normal(size=rows)
    return (values - values.mean()) / values.std(ddof=1) + effect


@pytest.mark.parametrize(("rows", "effect"), [(2, 1), (5, 0), (30, 1e4), (200_000, 0.5)])
def test_matches_rouders_integral_in_high_precision(rows, effect):
    with mp.workdps(20):
        square, df = mp.mpf(effect) ** 2 * rows, rows - 1

        def integrand(log):
            g = mp.exp(log)
            spread = 1 + rows * g / 2
            ratio = (1 + square / (spread * df)) / (1 + square / df)
            return ratio ** (-rows / 2) * mp.exp(-1 / (2 * g)) / mp.sqrt(2 * mp.pi * g * spread)

        expected = float(mp.log(mp.quad(integrand, range(-8, 60, 4), maxdegree=3)))
    assert compare_means(sample(rows, effect)).log_bayes_factor == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("rows", "effect"), [(3, 0.1), (40, 8), (20_000, 1)])
def test_the_side_that_the_data_speak_against_matches_a_grid(rows, effect):
    """The likelihood is summed over the effect size δ < 0 and over log σ."""
    x = sample(rows, effect)
    log_sd = np.log(np.mean(x**2)) / 2 + np.linspace(-9, 18, 801)[:, None] / rows**0.5
    delta = -np.geomspace(1e-13, 100, 1201)
    null = -rows * log_sd - x @ x / 2 * np.exp(-2 * log_sd)
    shift = delta * x.sum() * np.exp(-log_sd) - rows * delta**2 / 2
    ratio = np.exp(null + shift - null.max()).sum(axis=0) / np.exp(null - null.max()).sum()
    expected = simpson(2 * stats.cauchy(0, 0.5**0.5).pdf(delta) * ratio * -delta, x=np.log(-delta))
    assert compare_means(x, alternative="less").bayes_factor == pytest.approx(expected, rel=1e-5)


def test_the_difference_matches_a_grid():
    gap, sd = np.linspace(-9, 7, 801), np.geomspace(0.5, 12, 401)[:, None]
    squares = 9 * (X.var(ddof=1) + Y.var(ddof=1)) + 5 * (X.mean() - Y.mean() - gap) ** 2
    joint = sd**-19 * np.exp(-squares / (2 * sd**2)) * stats.cauchy(0, sd * 0.5**0.5).pdf(gap)
    density, test = joint.sum(axis=0) / joint.sum() / 0.02, compare_means(X, Y)
    np.testing.assert_allclose(test.difference.pdf(gap[::50]), density[::50], atol=1e-6)
    assert test.t == pytest.approx(stats.ttest_ind(X, Y).statistic)
    assert "Bayes factor 1.266" in repr(test)


def test_units_origin_and_order_change_nothing():
    expected = compare_means(X, Y[:7]).bayes_factor
    assert compare_means(1e6 + Y[:7], 1e6 + X).bayes_factor == pytest.approx(expected)
    assert compare_means(1e-20 * X, 1e-20 * Y[:7]).bayes_factor == pytest.approx(expected)


@pytest.mark.parametrize(
    "x",
    [[None, *X[1:]], np.ma.masked_equal(X, 0.7), pd.Series([pd.NA, *X[1:]], dtype="Float64")],
)
def test_missing_values_are_dropped(x):
    for paired, y in [(True, Y[1:]), (False, Y)]:
        with pytest.warns(tb.DataWarning, match="Dropped 1"):
            found = compare_means(x, Y, paired).bayes_factor
        assert found == compare_means(X[1:], y, paired).bayes_factor


def test_series_are_paired_by_the_labels_that_they_share():
    for y in (pd.Series(Y)[::-1], pd.Series(Y, range(10, 20))):
        assert compare_means(pd.Series(X), y, True).t == compare_means(X, Y, True).t


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1],), "at least two values"),
        (([1, 2, 3], []), "a value in each"),
        (([2, 2, 2],), "constant"),
        ((X, X + 0.1, True), "x − y is constant"),
        ((X, Y[:3], True), "one length"),
        ((X, None, True), "second sample"),
        ((pd.Series(X), pd.Series(Y, range(1, 11)), True), "in doubt"),
        ((["a", "b"],), "numbers"),
        (([1, np.inf],), "infinite"),
        ((np.eye(3),), "one column"),
        ((X, Y, False, 0), "scale"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(tb.InputError, match=message):
        compare_means(*arguments)
