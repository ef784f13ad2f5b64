import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.workflow.rates import compare_rates


def chance_above(a, b, other_a, other_b):
    """P(X > Y) as a finite sum, for a whole a."""
    terms = (
        mp.beta(other_a + i, b + other_b) / ((b + i) * mp.beta(1 + i, b)) for i in range(int(a))
    )
    return mp.fsum(terms) / mp.beta(other_a, other_b)


@pytest.mark.parametrize(
    ("a", "b", "prior"),
    [
        ((3, 7), (6, 4), (1, 1)),
        ((0, 10), (0, 25), (0.5, 0.5)),
        ((10, 0), (400, 30), (0.5, 0.5)),
        ((30, 370), (1, 9), (2, 5)),
    ],
)
def test_small_counts_match_high_precision(a, b, prior):
    test = compare_rates(tb.Coin(*a, tb.Beta(*prior)), tb.Coin(*b, tb.Beta(*prior)))
    x, y = np.add(a, prior).tolist(), np.add(b, prior).tolist()

    def mean(function, *kinks):
        """Of function(X), by X = sin²θ, which removes the poles at the ends."""
        cuts = {mp.asin(mp.sqrt(p)) for p in (0, 0.05, 0.1, 0.5, 0.9, 1, *kinks) if 0 <= p <= 1}

        def integrand(angle):
            density = 2 * mp.sin(angle) ** (2 * x[0] - 1) * mp.cos(angle) ** (2 * x[1] - 1)
            return function(mp.sin(angle) ** 2) * density / mp.beta(*x)

        return float(mp.quad(integrand, sorted(cuts), maxdegree=4))

    def below(value, more=0):
        return mp.betainc(y[0] + more, y[1], 0, min(max(value, 0), 1), regularized=True)

    assert test.probability_better == pytest.approx(1 - mean(below), abs=1e-9)
    loss = mean(lambda p: p * below(p) - y[0] / sum(y) * below(p, 1))
    assert test.expected_loss == pytest.approx(loss, abs=1e-9)
    assert test.expected_loss_of_a - loss == pytest.approx(test.difference.mean(), abs=1e-9)
    gap, ratio = test.difference.ppf(0.05), 1 + test.lift.ppf(0.9)
    assert mean(lambda p: below(p + gap), -gap, 1 - gap) == pytest.approx(0.05, abs=1e-8)
    assert mean(lambda p: below(p * ratio), 1 / ratio) == pytest.approx(0.9, abs=1e-8)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 7), (6, 4)),
        ((5_000_000, 95_000_000), (5_004_000, 94_996_000)),
        ((0, 10**8), (4, 10**8)),
    ],
)
def test_bayes_factor_matches_high_precision(a, b):
    with mp.workdps(40):
        own = mp.beta(a[0] + 2, a[1] + 3) * mp.beta(b[0] + 2, b[1] + 3) / mp.beta(2, 3)
        expected = float(own / mp.beta(a[0] + b[0] + 2, a[1] + b[1] + 3))
    coins = tb.Coin(*a, tb.Beta(2, 3)), tb.solve(tb.Coin(*b, tb.Beta(2, 3), "bernoulli"))
    assert compare_rates(*coins).bayes_factor == pytest.approx(expected, rel=1e-9)


def test_bayes_factor_matches_contingencytablebf_of_r_bayesfactor():
    test = compare_rates(tb.Coin(30, 370), tb.Coin(44, 356))
    assert test.bayes_factor == pytest.approx(0.218653422154)
    assert "the higher is 0.9555" in repr(test)


@pytest.mark.parametrize("b", [(44, 356), (300, 100), (3000, 100), (10**6, 10**4)])
def test_one_sided_factors_match_a_finite_sum(b):
    coins = tb.Coin(30, 370), tb.Coin(*b)
    both, less, greater = (
        compare_rates(*coins, alternative=side).log_bayes_factor
        for side in ("two-sided", "less", "greater")
    )
    with mp.workdps(30):
        chance = chance_above(31, 371, b[0] + 1, b[1] + 1)
        assert less == pytest.approx(both + float(mp.log(2 * chance)), abs=1e-7)
        assert greater == pytest.approx(both + float(mp.log(2 - 2 * chance)), abs=1e-7)


def test_a_hundred_million_trials_match_the_edgeworth_series():
    test = compare_rates(tb.Coin(5_000_000, 95_000_000), tb.Coin(1_501_500, 28_498_500))
    a, b = np.array([5_000_001.0, 1_501_501]), np.array([95_000_001.0, 28_498_501])
    variances = a * b / ((a + b) ** 2 * (a + b + 1))
    thirds = 2 * variances * (b - a) / ((a + b) * (a + b + 2))
    mean, sd = np.diff(a / (a + b))[0], np.sqrt(variances.sum())
    skew = np.diff(thirds)[0] / sd**3
    z = np.array([-mean / sd, -2, 0, 3])
    expected = stats.norm.cdf(z) - stats.norm.pdf(z) * skew * (z**2 - 1) / 6
    np.testing.assert_allclose(test.difference.cdf(mean + sd * z), expected, atol=1e-7)
    assert test.probability_better == pytest.approx(1 - expected[0], abs=1e-7)
    assert test.lift.sf(0) == pytest.approx(test.probability_better, abs=1e-9)
    loss = sd * stats.norm.pdf(z[0]) * (1 + skew * z[0] / 6) - mean * stats.norm.cdf(z[0])
    assert test.expected_loss == pytest.approx(loss, rel=1e-5)


def test_ten_trials_beside_a_hundred_million():
    few, many = tb.Coin(3, 7), tb.Coin(25_000_000, 75_000_000)
    expected = stats.beta(4, 8).interval(0.9)
    np.testing.assert_allclose(
        compare_rates(many, few).difference.interval() + np.array(0.25), expected, 1e-6
    )
    np.testing.assert_allclose(
        0.25 / np.add(compare_rates(few, many).lift.interval(), 1), expected[::-1], 1e-6
    )


@pytest.mark.parametrize("name", ["difference", "lift"])
def test_moments_density_and_draws_agree(name):
    law = getattr(compare_rates(tb.Coin(30, 370), tb.Coin(4, 36)), name)
    grid, step = np.linspace(*law.ppf([1e-12, 1 - 1e-12]), 200, retstep=True)
    masses = law.pdf(grid) * step
    assert masses @ grid == pytest.approx(law.mean(), rel=1e-4)
    assert masses @ (grid - law.mean()) ** 2 == pytest.approx(law.var(), rel=1e-4)
    assert stats.kstest(law.rvs(200, 0), law.cdf).pvalue > 0.01
    assert law.cdf([-np.inf, np.inf]).tolist() == [0, 1]


def test_a_lift_over_no_successes_has_no_mean():
    lift = compare_rates(tb.Coin(0, 10), tb.Coin(2, 8)).lift
    assert lift.mean() == lift.std() == np.inf
    assert lift.cdf(lift.median()) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("a", "message"), [((3, 7), "Coin"), (tb.Coin(3, 7, tb.Fixed(0.5)), "fixed")]
)
def test_bad_input_is_named(a, message):
    with pytest.raises(tb.InputError, match=message):
        compare_rates(a, tb.Coin(1, 1))
