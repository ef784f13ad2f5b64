"""The NumPy core, on densities that integrate to one and can be drawn from exactly."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, special, stats

import twinbayes as tb
from twinbayes.validation.evidence.chains import autocorrelation_time
from twinbayes.validation.evidence.estimate import bridge
from twinbayes.validation.evidence.margins import fit_margins
from twinbayes.validation.evidence.sample import Sample
from twinbayes.validation.evidence.straightening import fit_funnel


def target(logp, draw):
    """With its gradient by central differences."""

    def logp_and_gradient(x):
        steps = 1e-6 * np.eye(x.shape[1])
        return logp(x), np.stack([(logp(x + h) - logp(x - h)) / 2e-6 for h in steps], axis=1)

    def chains(seed, n=1000):
        return draw(np.random.default_rng(seed), 4 * n).reshape(4, n, -1)

    return SimpleNamespace(logp=logp, logp_and_gradient=logp_and_gradient, chains=chains)


def independent(law, dim):
    return target(
        lambda x: law.logpdf(x).sum(axis=1), lambda rng, n: law.rvs(size=(n, dim), random_state=rng)
    )


def joint(law):
    return target(law.logpdf, lambda rng, n: law.rvs(n, rng))


def hierarchy_logp(x):
    groups = stats.norm.logpdf(x[:, 2:], x[:, :1], np.exp(x[:, 1:2]))
    return stats.norm.logpdf(x[:, :2]).sum(axis=1) + groups.sum(axis=1)


def hierarchy_draw(rng, n):
    top = rng.normal(size=(n, 2))
    return np.hstack([top, rng.normal(top[:, :1], np.exp(top[:, 1:]), (n, 4))])


NORMAL = independent(stats.norm, 3)
TARGETS = {
    "skewed": independent(stats.loggamma(0.5), 5),
    "Cauchy": independent(stats.cauchy, 3),
    "multivariate t": joint(stats.multivariate_t(np.zeros(5), 0.9 + 0.1 * np.eye(5), df=3)),
    "hard edges": independent(stats.uniform, 2),
    "funnel": target(hierarchy_logp, hierarchy_draw),
    "banana": target(
        lambda x: stats.norm.logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], x[:, 0] ** 2),
        lambda rng, n: (z := rng.normal(size=(n, 2))) + [0, 1] * z[:, :1] ** 2,
    ),
    "two modes": target(
        lambda x: special.logsumexp(stats.norm.logpdf(x, [-3, 3]), axis=1, b=0.5),
        lambda rng, n: rng.normal(rng.choice([-3, 3], n)),
    ),
}


@pytest.mark.parametrize("name", TARGETS)
def test_accurate_with_honest_errors(name):
    found = [bridge(TARGETS[name].chains(seed), TARGETS[name], 100 + seed) for seed in range(12)]
    misses, errors = np.array([(each.log_value, each.error) for each in found]).T
    assert all(each.reliable for each in found)
    assert errors.mean() < 0.005
    # The 0.1% and 99.9% points of the root mean square of twelve standard normals.
    assert 0.43 < np.sqrt(np.mean(np.square(misses / errors))) < 1.66


def test_a_badly_scaled_normal_is_exact_but_its_error_stays_above_rounding():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(200, 200)) * np.geomspace(1e-5, 1e5, 200)
    inverse, constant = np.linalg.inv(root), -1e6

    def both(x):
        z = x @ inverse
        return constant - np.square(z).sum(axis=1) / 2, -z @ inverse.T

    density = SimpleNamespace(logp=lambda x: both(x)[0], logp_and_gradient=both)
    found = bridge(rng.normal(size=(4, 500, 200)) @ root, density, 1)
    truth = constant + 100 * np.log(2 * np.pi) + np.linalg.slogdet(root)[1]
    assert found.reliable
    assert abs(found.log_value - truth) < found.error < 1e-4
    assert found.error > 1e6 * np.finfo(float).eps


def test_autocorrelated_draws_keep_honest_errors():
    law, scores = stats.loggamma(1), []
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(4, 1100, 3))
        chains = signal.lfilter([0.6], [1, -0.8], noise, axis=1)[:, 100:]
        found = bridge(law.ppf(special.ndtr(chains)), independent(law, 3), seed, proposals=1)
        scores.append(found.log_value / found.error)
    assert 0.54 < np.sqrt(np.mean(np.square(scores))) < 1.51
    assert autocorrelation_time(chains[..., 0]) == pytest.approx(1.8 / 0.2, rel=0.3)


@pytest.mark.parametrize("fit", [fit_margins, lambda points: fit_funnel(points, 1)])
def test_layers_invert_and_carry_the_gradient(fit):
    density = TARGETS["funnel"]
    layer, points = fit(density.chains(0).reshape(-1, 6)), density.chains(1)[0]
    moved = layer.forward(Sample(points[:50], *density.logp_and_gradient(points[:50])))

    def logp(latent):
        original, log_jacobian = layer.inverse(latent)
        return density.logp(original) + log_jacobian

    np.testing.assert_allclose(layer.inverse(moved.points)[0], points[:50], atol=1e-9)
    expected = target(logp, None).logp_and_gradient(moved.points)
    np.testing.assert_allclose(moved.logp, expected[0], atol=1e-8)
    np.testing.assert_allclose(moved.gradient, expected[1], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x + np.array([0.2, 0, 0]), "another model"),
        (lambda x: x * 1.1, "another model"),
        (lambda x: x + 30, "another model"),
        (
            lambda x: x @ np.linalg.cholesky([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]).T,
            "another model",
        ),
        (lambda x: x + np.array([0, 0, 0, 1.5])[:, None, None], "R-hat"),
        (lambda x: x * np.array([1, 1, 1, 0.1])[:, None, None], "R-hat"),
        (lambda x: x[:, :10], "not converged|too short"),
    ],
)
def test_spoilt_draws_are_unreliable(spoil, cause):
    found = bridge(spoil(NORMAL.chains(0)), NORMAL, 1)
    assert not found.reliable
    assert any(word in " ".join(found.causes) for word in cause.split("|"))


def test_more_dimensions_than_draws_is_unreliable():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(150, 150))
    found = bridge(
        rng.normal(size=(2, 60, 150)) @ root, joint(stats.multivariate_normal(cov=root.T @ root)), 1
    )
    assert "Poor overlap" in " ".join(found.causes)


def test_bad_positions_are_refused():
    chains = NORMAL.chains(0)
    for positions, message in [
        (np.where(chains == chains[1, 7, 2], np.nan, chains), "c is not finite at chain 1, draw 7"),
        (chains * [1, 0, 1], "b never moves"),
        (chains[:, :5], "at least 40 draws"),
        (chains[0], "chains × draws × dimensions"),
    ]:
        with pytest.raises(tb.InputError, match=message):
            bridge(positions, NORMAL, names="abc")
    with pytest.raises(tb.InputError, match="not from this model"):
        bridge(chains[..., :2], TARGETS["hard edges"])


def test_a_seed_repeats_and_a_tolerance_saves_work():
    skewed, evaluated = TARGETS["skewed"], []
    counting = SimpleNamespace(
        logp=lambda x: evaluated.append(len(x)) or skewed.logp(x),
        logp_and_gradient=skewed.logp_and_gradient,
    )
    assert bridge(skewed.chains(0), counting, 1) == bridge(skewed.chains(0), skewed, 1)
    assert sum(evaluated) == 40_000
    evaluated.clear()
    assert bridge(skewed.chains(0), counting, 1, tolerance=0.01).error < 0.015
    assert sum(evaluated) < 20_000
