"""Priors that do not integrate to one."""

import math

import numpy as np
import pymc as pm
import pytest
from evidence_models.development import MODELS
from pymc.distributions import transforms
from scipy import special

import twinbayes as tb
from twinbayes.validation.evidence.prior_mass import _known_log_mass, prior_mass

RISING = np.array([0.2, 0.3, 0.5])
ORDERED = {"shape": 3, "transform": transforms.ordered}


@pytest.mark.parametrize(
    ("prior", "kept"),
    [
        (lambda s: pm.Normal("x", 1, s, **ORDERED), 1 / 6),
        (lambda s: pm.Uniform("x", 0, s, **ORDERED), 1 / 6),
        (lambda s: pm.MvNormal("x", 0, cov=1 + np.eye(3), **ORDERED), 1 / 6),
        (lambda s: pm.TruncatedNormal("x", lower=0, upper=s, shape=3), 1),
        (lambda s: pm.Dirichlet("x", np.ones(3)), 1),
        (lambda s: pm.LKJCholeskyCov("x", n=2, eta=1, sd_dist=pm.HalfNormal.dist()), 1),
        (lambda s: pm.Uniform("x", shape=3, default_transform=transforms.Interval(0, 0.6)), None),
        (lambda s: pm.Normal("x", shape=3, transform=transforms.Ordered(positive=True)), None),
        (lambda s: pm.Normal("x", [0, 1, 2], **ORDERED), None),
        (lambda s: pm.Normal("x", s, shape=3, transform=transforms.log), None),
        (lambda s: pm.Normal("x", shape=3, transform=transforms.simplex), None),
        (lambda s: pm.Dirichlet("x", np.ones(3), transform=transforms.ordered), None),
        (lambda s: pm.CAR("x", np.zeros(3), 1 - np.eye(3), 0.5, s), None),
    ],
)
def test_which_masses_are_known_without_an_integral(prior, kept):
    with pm.Model() as model:
        prior(pm.HalfNormal("s"))
    found = _known_log_mass(model, model["x"], {"s": np.array(2.0), "x": RISING})
    assert found is None if kept is None else math.exp(found) == pytest.approx(kept)


def test_every_other_mass_is_integrated():
    with pm.Model() as model:
        pm.Normal("a", pm.Normal("mean", 1), transform=transforms.log)
        pm.Exponential("b", 1, default_transform=transforms.logodds)
        pm.Normal("c", **ORDERED)
        pm.Normal("y", model["a"] + pm.Normal("below", model["b"]), observed=1)
    point = {"mean": 0.0, "a": 1.0, "b": 0.5, "c": RISING, "below": 0.0}
    point = {name: np.asarray(value) for name, value in point.items()}
    found = prior_mass(model, point, np.random.default_rng(1))
    # With its mean integrated out, a is N(1, 2).
    truth = special.log_ndtr(0.5**0.5) + math.log(1 - 1 / math.e) - math.log(6)
    assert found.reliable
    assert abs(found.log_value - truth) < 4 * found.error < 0.02
    assert "'a', 'b', 'c'" in found.notes[0]


def test_a_cut_below_an_improper_prior_has_no_mass():
    with pm.Model() as model:
        pm.Normal("x", pm.Flat("mean"), transform=transforms.log)
    found = prior_mass(model, {"mean": np.array(0.0), "x": np.array(1.0)}, np.random.default_rng(1))
    assert "improper" in found.causes[0]


@pytest.mark.parametrize("name", ["ordered logit", "LKJ with normal sds"])
def test_the_evidence_is_that_of_the_normalised_prior(name):
    model, truth = MODELS[name]()
    found = tb.evidence(model, seed=1)
    assert found.reliable, found.causes
    assert abs(found.log_value - truth()) < 4 * found.error < 0.03
