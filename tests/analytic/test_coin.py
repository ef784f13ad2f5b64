import pickle
from fractions import Fraction
from math import comb

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.distributions.two_betas import exceeds

LIKELIHOODS = ["binomial", "bernoulli", "geometric", "negative_binomial"]


def precise_evidence(s, f, a, b, likelihood):
    with mp.workdps(60):
        s, f, a, b = map(mp.mpf, (s, f, a, b))
        g = mp.loggamma
        constant = {
            "binomial": g(s + f + 1) - g(s + 1) - g(f + 1),
            "negative_binomial": g(s + f) - g(s) - g(f + 1) if s else 0,
        }.get(likelihood, 0)
        return float(constant + g(a + s) + g(b + f) - g(a + b + s + f) - g(a) - g(b) + g(a + b))


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize(
    "case",
    [
        (3, 7, 2, 5),
        (1, 0, 0.5, 0.5),
        (0, 0, 2, 3),
        (3, 7, 1e15, 1e15),
        (3, 7, 1e-200, 1e-200),
        (4 * 10**14, 6 * 10**14, 1, 1),
        (10**12, 10**12 + 10**6, 1e13, 1e13),
        (10**15, 1, 0.1, 30),
    ],
)
def test_evidence_matches_high_precision(case, likelihood):
    s, f, a, b = case
    found = tb.solve(tb.Coin(s, f, tb.Beta(a, b), likelihood)).log_evidence
    assert found == pytest.approx(precise_evidence(*case, likelihood), rel=1e-11, abs=1e-10)


def test_published_evidences():
    fair, unknown = (tb.solve(tb.Coin(60, 40, p)) for p in (tb.Fixed(0.5), tb.Beta(2, 2)))
    assert np.exp(fair.log_evidence) == pytest.approx(0.010843866711637987, rel=1e-13)
    assert np.exp(unknown.log_evidence) == pytest.approx(0.014141848222515001, rel=1e-13)
    sharp = tb.solve(tb.Coin(3, 7, tb.Beta(1e15, 1e15)))
    assert sharp.log_evidence == pytest.approx(-2.143980, abs=1e-6)


def test_fixed_bias_on_the_boundary():
    assert tb.solve(tb.Coin(5, 0, tb.Fixed(1))).log_evidence == pytest.approx(0, abs=1e-14)
    assert tb.solve(tb.Coin(5, 1, tb.Fixed(1))).log_evidence == -np.inf
    assert "log evidence" in repr(tb.solve(tb.Coin(5, 1, tb.Fixed(0.5))))


def test_observed_tells_likelihood_constants_apart():
    seen = {name: tuple(tb.Coin(3, 7, likelihood=name).observed()) for name in LIKELIHOODS}
    assert seen["bernoulli"] == seen["geometric"]
    assert len(set(seen.values())) == 3
    assert tuple(tb.Coin(3, 8).observed()) != seen["binomial"]


def test_updates_equal_one_fit_and_evidences_chain():
    first = tb.solve(tb.Coin(3, 1, tb.Beta(2, 5), "bernoulli"))
    second = tb.solve(tb.Coin(4, 6, tb.Beta(5, 6), "bernoulli"))
    both = first.update(4, 6)
    assert both.log_evidence == pytest.approx(first.log_evidence + second.log_evidence)
    pd.testing.assert_frame_equal(both.summary(), second.summary())
    pooled = tb.solve(tb.Coin(3, 1)).update(4, 6).update(0, 0)
    assert pooled.log_evidence == pytest.approx(-np.log(15))
    with pytest.raises(tb.InputError, match="failures"):
        first.update(2, -1)


@pytest.mark.parametrize(
    ("prior", "arguments", "peer"),
    [
        (tb.Beta(2.5, 3), {"trials": 40}, stats.betabinom(40, 5.5, 10)),
        (tb.Beta(2.5, 3), {"successes": 3}, stats.betanbinom(3, 5.5, 10, loc=3)),
        (tb.Fixed(0.3), {"trials": 40}, stats.binom(40, 0.3)),
        (tb.Fixed(0.3), {"successes": 3}, stats.nbinom(3, 0.3, loc=3)),
    ],
)
def test_predictive_matches_scipy(prior, arguments, peer):
    ours = tb.solve(tb.Coin(3, 7, prior)).predictive(**arguments)
    k, q = np.arange(-2, 45, 0.5), [0.001, 0.05, 0.5, 0.95, 0.999]
    np.testing.assert_allclose(ours.pmf(k), peer.pmf(k), rtol=1e-10)
    np.testing.assert_allclose(ours.cdf(k), peer.cdf(np.floor(k)), atol=1e-12)
    np.testing.assert_allclose(ours.sf(k), peer.sf(np.floor(k)), atol=1e-12)
    np.testing.assert_array_equal(ours.ppf(q), peer.ppf(q))
    np.testing.assert_allclose([ours.mean(), ours.std()], [peer.mean(), peer.std()])
    assert abs(ours.rvs(20_000, seed=0).mean() - peer.mean()) < 4 * peer.std() / 20_000**0.5


def test_geometric_support_starts_at_one():
    wait = tb.solve(tb.Coin(0, 0, tb.Beta(2, 3), "geometric")).predictive()
    assert wait.pmf(0) == 0
    assert wait.pmf(1) == pytest.approx(0.4)
    assert wait.pmf(np.arange(100_000)).sum() == pytest.approx(1, abs=1e-8)
    assert wait.var() == np.inf


def test_a_billion_future_trials_follow_the_posterior():
    exact = tb.solve(tb.Coin(30, 70))
    shares = np.array(exact.predictive(trials=10**9).interval(0.9)) / 10**9
    np.testing.assert_allclose(shares, exact.marginal("probability").interval(0.9), rtol=1e-6)


def test_ten_heads_in_ten():
    exact = tb.solve(tb.Coin(10, 0, tb.Beta(2, 2)))
    assert exact.ml() == {"probability": 1}
    assert exact.map()["probability"] == pytest.approx(11 / 12)
    assert exact.predictive().pmf(1) == pytest.approx(12 / 14)
    assert exact.plug_in(trials=20).std() < exact.predictive(trials=20).std()
    assert pickle.loads(pickle.dumps(exact)).log_evidence == exact.log_evidence


def test_modes_on_the_boundary():
    assert tb.solve(tb.Coin(10, 0, tb.Beta(0.5, 0.5))).map() == {"probability": 1}
    assert tb.solve(tb.Coin(0, 4)).map() == {"probability": 0}
    assert tb.solve(tb.Coin(0, 0, tb.Beta(1, 0.5))).map() == {"probability": 1}
    with pytest.raises(tb.InputError, match="no single"):
        tb.solve(tb.Coin(0, 0)).ml()


def exact_exceeds(a, b, c, d):
    """For whole parameters, X > Y is an event about two merged, shuffled sets of uniforms."""
    n, m = a + b - 1, c + d - 1
    ways = sum(comb(k + c - 1, k) * comb(n - k + m - c, n - k) for k in range(a))
    return float(Fraction(ways, comb(n + m, n)))


@pytest.mark.parametrize(
    "case", [(1, 1, 1, 1), (3, 9, 5, 4), (121, 881, 101, 901), (1, 3000, 2, 1), (20, 400, 300, 90)]
)
def test_exceeds_matches_counting(case):
    assert exceeds(*case) == pytest.approx(exact_exceeds(*case), rel=1e-9, abs=0)


def test_exceeds_at_extreme_parameters():
    # Beta(a, 1) is U^(1/a), so P(X > Y) = a/(a + c).
    for a, c in [(1e-3, 2e-3), (1e-100, 3e-100), (0.3, 1e9), (1e15, 3e15), (2.5, 0.01)]:
        assert exceeds(a, 1, c, 1) == pytest.approx(a / (a + c), rel=1e-10, abs=0)
        assert exceeds(1, c, 1, a) == pytest.approx(a / (a + c), rel=1e-10, abs=0)
    n = 10**14
    one, other = tb.solve(tb.Coin(n + 10**7, n - 10**7)), tb.Coin(n, n)
    assert one.probability_exceeds(other) == pytest.approx(stats.norm.cdf(1), abs=1e-7)
    assert one.probability_exceeds(0.5) == pytest.approx(stats.norm.cdf(2**0.5), abs=1e-7)


def test_beta_matches_scipy_and_its_normal_limit():
    ours, peer = BetaDistribution([0.3, 1, 40], [2, 1, 7]), stats.beta([0.3, 1, 40], [2, 1, 7])
    x = np.array([-1, 0, 1e-9, 0.4, 1, 2])[:, None]
    np.testing.assert_allclose(ours.logpdf(x), peer.logpdf(x), atol=1e-12)
    np.testing.assert_allclose(ours.interval(0.9), peer.interval(0.9))
    sharp = BetaDistribution(1e15, 3e15)
    assert sharp.cdf(sharp.ppf(0.16)) == pytest.approx(0.16, abs=1e-7)
    assert sharp.logpdf(0.25) == pytest.approx(stats.norm(0, sharp.std()).logpdf(0))


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_simulation_keeps_the_stopping_rule_and_is_calibrated(likelihood):
    rng, problem, ranks = np.random.default_rng(0), tb.Coin(3, 7, tb.Beta(2, 3), likelihood), []
    for _ in range(400):
        truth, new = problem.simulate(rng)
        assert new.successes == 3 if problem.stops_on_success else new.counts.sum() == 10
        ranks.append(tb.solve(new).marginal("probability").cdf(truth["probability"]))
    assert stats.kstest(ranks, "uniform").pvalue > 0.001


@pytest.mark.parametrize("bad", [-1, 2.5, np.nan, np.inf, "3", None])
def test_impossible_counts_are_named(bad):
    for name, make in {
        "successes": lambda: tb.Coin(bad, 1),
        "failures": lambda: tb.Coin(1, bad),
        "counts": lambda: tb.Categories([1, bad] if bad != "3" else "3"),
    }.items():
        with pytest.raises(tb.InputError, match=name):
            make()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tb.build(tb.Coin(2**31, 1)), "cannot hold"),
        (lambda: tb.Beta(0, 1), "Beta's a"),
        (lambda: tb.Fixed(1.5), "Fixed's p"),
        (lambda: tb.Dirichlet([1, -1]), "concentration"),
        (lambda: tb.Dirichlet(np.nan), "concentration"),
        (lambda: tb.Categories([1, 2], tb.Dirichlet([1, 2, 3])), "concentration"),
        (lambda: tb.Coin(1, 1, likelihood="poisson"), "likelihood"),
        (lambda: tb.Coin(0, 4, likelihood="geometric"), "successes"),
        (lambda: tb.Coin(1, 1, tb.Dirichlet(1)), "prior"),
        (lambda: tb.solve(tb.Coin(1, 1)).predictive(trials=-1), "trials"),
        (lambda: tb.solve(tb.Categories({"a": 1, "b": 2})).update({"c": 1}), "'c'"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()


def test_categories_match_scipy_and_labels():
    prior = tb.Dirichlet({"c": 3, "a": 0.5, "b": 2})
    exact = tb.solve(tb.Categories(pd.Series({"a": 4, "b": 0, "c": 7}), prior))
    peer = stats.dirichlet_multinomial([0.5, 2, 3], 11)
    assert exact.log_evidence == pytest.approx(peer.logpmf([4, 0, 7]))
    posterior = stats.dirichlet([4.5, 2, 10])
    np.testing.assert_allclose(exact.marginal("probabilities").var(), posterior.var())
    np.testing.assert_allclose(exact.predictive().pmf(["a", "b", "c"]), posterior.mean())
    np.testing.assert_allclose(
        exact.predictive(trials=9).pmf(2)[0], stats.betabinom.pmf(2, 9, 4.5, 12)
    )
    np.testing.assert_allclose(
        exact.draw(9000, 0)["probabilities"].mean(0), posterior.mean(), atol=0.005
    )
    assert list(exact.update({"b": 2}).problem.counts) == [4, 2, 7]
    assert exact.predictive().mode() == "c"


def test_categories_map_is_ml_at_one_and_laplace_at_two():
    counts = np.array([4, 0, 7])
    flat, laplace = (tb.solve(tb.Categories(counts, tb.Dirichlet(c))) for c in (1, 2))
    np.testing.assert_allclose(flat.map()["probabilities"], counts / 11)
    np.testing.assert_allclose(laplace.ml()["probabilities"], counts / 11)
    np.testing.assert_allclose(laplace.plug_in().probabilities, (counts + 1) / 14)


@pytest.mark.parametrize("prior", [tb.Beta(0.5, 3), tb.Fixed(0.2)])
def test_a_coins_prior_gives_the_chance_of_each_sequence(prior):
    law = stats.binom(6, 0.2) if prior.known else stats.betabinom(6, 0.5, 3)
    chances = np.exp(prior.log_sequences(6)) * [1, 6, 15, 20, 15, 6, 1]
    np.testing.assert_allclose(chances, law.pmf(range(7)))
    assert 6 * prior.mean == pytest.approx(law.mean())
