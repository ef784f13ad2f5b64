"""Modes and funnels that the draws miss."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest
from evidence_models import development
from scipy import special, stats

import twinbayes as tb
from twinbayes.validation.evidence import modes
from twinbayes.validation.evidence.ascent import ascend
from twinbayes.validation.evidence.copula import Copula
from twinbayes.validation.evidence.integral import Integrator
from twinbayes.validation.evidence.labels import possible_labels


def normals(shares, centres, sds=1.0):
    """A normalised mixture of spherical normals."""
    centres, sds = np.array(centres, dtype=float), np.broadcast_to(sds, len(shares))[:, None]

    def both(x):
        z = (x[:, None] - centres) / sds
        terms = np.log(shares) + (stats.norm.logpdf(z) - np.log(sds)).sum(axis=2)
        gradient = -(special.softmax(terms, axis=1)[..., None] * z / sds).sum(axis=1)
        return special.logsumexp(terms, axis=1), gradient

    def draws(labels):
        noise = np.random.default_rng(0).normal(size=(4, 1000, centres.shape[1]))
        return centres[labels] + sds[labels] * noise

    return SimpleNamespace(logp=lambda x: both(x)[0], logp_and_gradient=both, draws=draws)


def integrate(positions, density, starts=None):
    names = [f"x{index}" for index in range(positions.shape[2])]
    return Integrator(np.random.default_rng(1), names).integrate(positions, density, None, starts)


def agrees(found, truth, most):
    assert found.reliable, found.causes
    assert abs(found.log_value - truth) < min(4 * found.error, most)


TWO = normals([0.8, 0.2], [[-2] * 5, [4, 3, -6, 2, 5]])


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(np.zeros((4, 1), int), id="every chain in the larger"),
        pytest.param(np.ones((4, 1), int), id="every chain in the smaller"),
        pytest.param(np.array([[0], [1], [1], [0]]), id="chains in each"),
        pytest.param(np.arange(4000).reshape(4, 1000) // 3970, id="one short visit"),
        pytest.param(np.random.default_rng(0).binomial(1, 0.2, (4, 1000)), id="exact draws"),
    ],
)
def test_two_unequal_modes(labels):
    agrees(integrate(TWO.draws(labels), TWO), 0, 0.01)


def test_a_narrow_mode_in_many_dimensions_is_found_from_the_priors_draws():
    """No dispersed start falls in its basin: far from all three, the widest mode is highest."""
    centres = np.random.default_rng(0).normal(0, 4, (3, 40))
    density = normals([0.3, 0.3, 0.4], centres, [1, 0.7, 2])
    starts = np.random.default_rng(1).normal(centres[1], 0.7, (2, 40))
    agrees(integrate(density.draws(np.zeros((4, 1), int)), density, starts), 0, 0.01)


def test_a_search_that_does_not_run_out_of_modes_is_unreliable(monkeypatch):
    monkeypatch.setattr(modes, "MAX_MODES", 5)
    density = normals(np.full(12, 1 / 12), 10 * np.arange(12)[:, None])
    found = integrate(density.draws(np.zeros((4, 1), int)), density)
    assert "still turning up" in found.causes[-1]


def test_draws_of_another_density_stay_unreliable():
    density = normals([1.0], [[0, 0, 0]])
    assert not integrate(density.draws(np.zeros((4, 1), int)) + 0.3, density).reliable


def test_draws_that_stop_short_of_a_neck():
    def both(x):
        z = x[:, 1:] * np.exp(-x[:, :1])
        logp = stats.norm.logpdf(x[:, 0]) + (stats.norm.logpdf(z) - x[:, :1]).sum(axis=1)
        along = (z**2 - 1).sum(axis=1) - x[:, 0]
        return logp, np.column_stack([along, -z * np.exp(-x[:, :1])])

    points = np.random.default_rng(0).normal(size=(6000, 6))
    points[:, 1:] *= np.exp(points[:, :1])
    cut = points[points[:, 0] > -0.8][:4000].reshape(4, 1000, 6)
    found = integrate(cut, SimpleNamespace(logp=lambda x: both(x)[0], logp_and_gradient=both))
    agrees(found, 0, 0.01)
    assert "funnel in x0." in found.notes[0]


def test_a_neck_with_no_end_is_unreliable():
    """A flat prior on a log sd, whose likelihood levels off as it falls: no finite integral."""

    def both(x):
        z = x[:, 1:] * np.exp(-x[:, :1])
        logp = (stats.norm.logpdf(z) - x[:, :1] - x[:, 1:] ** 2 / 2).sum(axis=1)
        return logp, np.column_stack([(z**2 - 1).sum(axis=1), -z * np.exp(-x[:, :1]) - x[:, 1:]])

    rng = np.random.default_rng(0)
    logs = rng.uniform(-3, 0, (4, 1000, 1))
    draws = np.concatenate([logs, np.exp(logs) * rng.normal(size=(4, 1000, 4))], axis=2)
    found = integrate(draws, SimpleNamespace(logp=lambda x: both(x)[0], logp_and_gradient=both))
    assert not found.reliable


def test_every_climb_reaches_the_top_of_rosenbrocks_ridge():
    def both(x):
        a, b = x.T
        gradient = np.column_stack([2 * (1 - a) + 400 * a * (b - a**2), -200 * (b - a**2)])
        return -((1 - a) ** 2) - 100 * (b - a**2) ** 2, gradient

    ends, _, flat = ascend(both, np.random.default_rng(0).normal(size=(20, 2)))
    assert flat.all()
    np.testing.assert_allclose(ends, 1, atol=0.05)


def test_a_copula_draws_from_the_density_that_it_states():
    rng = np.random.default_rng(0)
    points = np.log(rng.dirichlet([1, 1, 3], 2000)[:, :2])
    copula = Copula.fit(points, np.ones(2000))
    drawn = copula.from_uniforms(rng.random((50_000, 4)))
    ratios = np.exp(stats.norm.logpdf(drawn, -2, 0.5).sum(axis=1) - copula.logp(drawn))
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))


def test_scalars_weights_and_simplexes_are_relabelled_together():
    with pm.Model() as model:
        pm.Beta("w", 1, 1), pm.Normal("mu1"), pm.Normal("mu2"), pm.Dirichlet("p", np.ones(2))
    labels = possible_labels(model)
    images = labels.swapped(np.array([[1.0, 2, 3, 4]]), [t for t in labels.tables if len(t) == 2])
    assert [-1, 3, 2, -4] in images[0].tolist()


@pytest.mark.parametrize(
    ("make", "note"),
    [
        (development.two_components, "2 copies"),
        (lambda: development.separate_components([-12, 0, 12], np.zeros(3)), "6 copies"),
        (development.MODELS["five components"], "120 copies"),
        (development.MODELS["eight schools, centred"], "funnel in spread."),
        (development.binomial_groups, "funnel in sd."),
        (development.crossed, "funnel in row_sd, column_sd"),
    ],
)
def test_pymc_models(make, note):
    model, truth = make()
    found = tb.evidence(model, seed=1)
    agrees(found, truth(), 0.01)
    assert note in str(found)
