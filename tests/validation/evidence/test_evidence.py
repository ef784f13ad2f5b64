"""`evidence` on PyMC models. Compiling is slow, so models are shared where they can be."""

import json
import math
import pickle
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import special, stats

import twinbayes as tb
from twinbayes.validation.evidence import own_draws
from twinbayes.validation.evidence.density import model_density
from twinbayes.validation.evidence.improper import improper_parts
from twinbayes.validation.evidence.positions import unconstrain


def agrees(found, truth, most):
    assert found.reliable, found.causes
    assert abs(found.log_value - truth) < 4 * found.error < 4 * most


@pytest.fixture(scope="module")
def coin():
    with pm.Model() as model:
        p = pm.Beta("p", pm.Data("a", 1.0), 1)
        pm.Binomial("y", 10, p, observed=pm.Data("heads", np.array([3])))
    return model


@pytest.fixture(scope="module", params=["nutpie", "pymc"])
def coin_draws(coin, request):
    options = {"chains": 2, "cores": 1, "tune": 300, "random_seed": 1, "quiet": True}
    return pm.sample(model=coin, nuts_sampler=request.param, **options)


def test_either_sampler_and_netcdf(coin, coin_draws, tmp_path):
    found = tb.evidence(coin, coin_draws, seed=1)
    agrees(found, math.log(1 / 11), 0.002)
    coin_draws.to_netcdf(tmp_path / "draws.nc")
    assert tb.evidence(coin, az.from_netcdf(tmp_path / "draws.nc"), seed=1) == found
    assert pickle.loads(pickle.dumps(found)) == found
    result = tb.compare({"sampled": found, "exact": tb.Coin(3, 7)})
    assert result.log_bayes_factor("sampled", "exact").error == found.error
    with pytest.raises(tb.InputError, match="different data"):
        tb.compare({"sampled": found, "exact": tb.Coin(4, 6)})


def test_draws_of_other_data_or_another_prior(coin, coin_draws):
    compiled = model_density(coin).compiled.function
    try:
        pm.set_data({"heads": [4]}, coin)
        with pytest.raises(tb.InputError, match="other data for 'y'"):
            tb.evidence(coin, coin_draws)
        assert "another model" in tb.evidence(coin, coin_draws.posterior, seed=1).causes[0]
        pm.set_data({"heads": [3], "a": 1.01}, coin)
        assert "'a' has changed" in tb.evidence(coin, coin_draws, seed=1).causes[0]
        bare = coin_draws.drop_nodes("constant_data")
        assert "log density recorded" in tb.evidence(coin, bare, seed=1).causes[0]
        assert model_density(coin).compiled.function is compiled
    finally:
        pm.set_data({"heads": [3], "a": 1.0}, coin)


def test_divergences_that_matter_bring_in_importance_sampling(coin, coin_draws):
    distance = abs(coin_draws.posterior["p"] - 1 / 3)
    for diverged, note in [
        (distance >= distance.quantile(0.998), "diverged"),
        (distance >= distance.quantile(0.95), "importance sampling"),
        (distance <= distance.quantile(0.004), "importance sampling"),
    ]:
        draws = coin_draws.copy(deep=True)
        draws["sample_stats"]["diverging"] = diverged
        found = tb.evidence(coin, draws, seed=1)
        agrees(found, math.log(1 / 11), 0.003)
        assert note in str(found)


@pytest.mark.parametrize(("value", "fault"), [(0, "boundary"), (1.5, "outside"), (np.nan, "NaN")])
def test_a_bad_draw_names_its_variable(coin, value, fault):
    draws = np.random.default_rng(0).beta(4, 8, (4, 500))
    draws[2, 5] = value
    with pytest.raises(tb.InputError, match=f"'p' .*{fault}.* chain 2, draw 5"):
        tb.evidence(coin, {"p": draws})


def test_chains_that_disagree_spoil_every_result(coin):
    draws = np.random.default_rng(0).beta([[4], [4], [4], [9]], 8, (4, 500))
    found = tb.evidence(coin, {"p": draws}, seed=1)
    assert "R-hat" in found.causes[0]
    with pytest.warns(tb.ConvergenceWarning):
        result = tb.compare({"sampled": found, "fair": tb.Coin(3, 7, tb.Fixed(0.5))})
    assert not result.log_bayes_factor("sampled", "fair").reliable


def test_refusals(coin):
    with pm.Model() as discrete:
        pm.Normal("y", pm.Poisson("count", 3), observed=1)
    for model, draws, message in [
        (discrete, {}, "'count' is discrete"),
        (tb.Coin(1, 1), {}, "expected a PyMC model"),
        (coin, [0.3, 0.4], "result of pm.sample"),
        (coin, {"q": np.ones((4, 100))}, "no 'p'"),
        (coin, {"p": np.ones((4, 100, 2))}, "shape"),
    ]:
        with pytest.raises(tb.InputError, match=message):
            tb.evidence(model, draws)


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.Censored("x", pm.Normal.dist(), lower=-1, upper=None),
        lambda: pm.HurdleGamma("x", 0.5, 2, 1),
        lambda: pm.Mixture("x", [0.5, 0.5], [pm.Censored.dist(pm.Normal.dist(), 0, 1)] * 2),
        lambda: pm.CustomDist("x", dist=lambda size: pt.clip(pm.Normal.dist(size=size), -1, 9)),
    ],
)
def test_a_point_mass_is_refused_in_a_prior_only(prior):
    with pm.Model() as model:
        pm.Normal("y", prior(), observed=0.3)
    with pytest.raises(tb.InputError, match="'x' has a point mass"):
        tb.evidence(model)
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(), lower=-1, upper=None, observed=-1)
    assert tb.evidence(model).log_value == pytest.approx(special.log_ndtr(-1))


def test_sampling_is_tried_again_with_more_care(coin, monkeypatch):
    careless, careful = {"draws": 10, "tune": 5, "target_accept": 0.8}, own_draws.ATTEMPTS[1]
    monkeypatch.setattr(own_draws, "ATTEMPTS", (careless,))
    assert not tb.evidence(coin, seed=1).reliable
    monkeypatch.setattr(own_draws, "ATTEMPTS", (careless, careful))
    with pm.Model() as other:
        found = tb.evidence(coin, seed=1)
    agrees(found, math.log(1 / 11), 0.002)
    assert found == tb.evidence(coin, seed=1)
    assert not other.named_vars


def test_no_free_variable():
    problem = tb.Coin(60, 40, tb.Fixed(0.5))
    found = tb.evidence(tb.build(problem))
    assert (found.log_value, found.error) == pytest.approx((stats.binom.logpmf(60, 100, 0.5), 0))
    assert tb.compare({"a": found, "b": problem}).probabilities["a"] == pytest.approx(0.5)


RISING = np.array([0.2, 0.3, 0.5])


def test_positions_follow_a_bound_that_is_itself_a_variable():
    with pm.Model() as model:
        pm.Uniform("low", 0, pm.Exponential("top", 1), shape=2)
    top = np.random.default_rng(0).uniform(1, 2, (2, 5))
    positions = unconstrain(model, {"top": top, "low": top[..., None] * [0.2, 0.9]})
    np.testing.assert_allclose(positions[..., 0], np.log(top))
    np.testing.assert_allclose(positions[..., 1:] - special.logit([0.2, 0.9]), 0, atol=1e-12)


def test_an_angle_counts_one_turn():
    with pm.Model() as model:
        pm.VonMises("angle", 3, 1)
    draws = np.random.default_rng(0).vonmises(3, 1, (4, 1000))
    agrees(tb.evidence(model, {"angle": draws}, seed=1), 0, 0.005)


@pytest.mark.parametrize(("power", "shared"), [(0.5, True), (-0.5, True), (1, False)])
def test_improper_parts_are_known_by_their_role(power, shared):
    """1/v is one prior on a variance and on a precision, but twice that on a standard deviation."""
    with pm.Model() as model:
        v = pm.HalfFlat("v")
        pm.Potential("prior", -pt.log(v))
        pm.Normal("y", pm.Flat("a") + np.arange(3.0) * pm.Normal("b"), v**power, observed=RISING)
    by_role, by_name, others = improper_parts(model, dict.fromkeys("abv", np.array(1.5)))
    problem = tb.Regression(np.arange(3.0), RISING, tb.GPrior(1))
    assert (set(by_role) == set(problem.improper)) == shared
    assert (by_name, others) == (("p(v) = 1/v", "flat a"), [])


@pytest.mark.parametrize("prior", [tb.FullBayes(), tb.ZellnerSiow()], ids=repr)
def test_a_problem_compares_with_the_evidence_of_its_own_model(prior):
    data, counts = tb.datasets.stackloss(), np.resize([1, 2], 21)
    formula = "stack_loss ~ air_flow + water_temp"
    problem = tb.Regression.from_formula(formula, data, prior, sample_weight=counts)
    exact = tb.solve(problem)
    found = tb.evidence(tb.build(problem), tb.sample(problem, 1000, seed=1), seed=1)
    agrees(found, exact.log_evidence, 0.005)
    assert "improper" in str(found)
    assert tb.compare({"a": found, "b": exact}).probabilities["a"] == pytest.approx(0.5, abs=0.01)


def test_draws_stored_by_the_first_release():
    stored = Path(__file__).parents[2] / "stored"
    problem = tb.Regression.from_formula(
        "price ~ area + rooms", stored / "flats.csv", tb.FullBayes()
    )
    found = tb.evidence(tb.build(problem), az.from_netcdf(stored / "draws.nc"), seed=1)
    truth = json.loads((stored / "expected.json").read_text())["draws"]["log_evidence"]
    agrees(found, truth, 0.01)


def test_radiata_pine(reference):
    data = reference.table("radiata_pine.csv")
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180_000)
        w = pm.Normal("w", [3000, 185], tau=tau * np.array([0.06, 6]))
        pm.Normal("y", w[0] + w[1] * pm.Data("x", data.x.to_numpy()), tau=tau, observed=data.y)
    for column, name in ("x", "logml_M1"), ("z", "logml_M2"):
        pm.set_data({"x": (data[column] - data[column].mean()).to_numpy()}, model)
        published = reference.expected["radiata_pine"]["published"][name]
        agrees(tb.evidence(model, seed=1), published, 0.002)


def test_sleep(reference):
    found, expected = {}, reference.expected["sleep_ttest"]
    for name, effect in ("H0", None), ("H1", "any"), ("Hplus", "positive"):
        with pm.Model() as model:
            variance = pm.HalfFlat("variance")
            pm.Potential("prior", -pt.log(variance))
            cut = {"transform": transforms.log, "initval": 1} if effect == "positive" else {}
            delta = pm.Cauchy("delta", 0, 0.5**0.5, **cut) if effect else 0
            sd = pt.sqrt(variance)
            pm.Normal("y", delta * sd, sd, observed=reference.table("sleep.csv")["diff"])
        found[name] = tb.evidence(model, seed=1)
        agrees(found[name], expected["recomputed"][f"logml_{name}"], 0.002)
    factor = tb.compare(found).log_bayes_factor("H1", "H0")
    assert abs(factor - math.log(expected["published"]["BayesFactor"]["BF10"])) < 4 * factor.error


def test_turtles(reference):
    data = reference.table("turtles.csv")
    with pm.Model() as model:
        a, offsets = pm.Normal("a", 0, 10**0.5, shape=2), pm.Normal("offsets", shape=31)
        # If u is uniform, u/(1 − u) has the density (1 + v)⁻².
        u = pm.Uniform("u")
        score = (
            a[0]
            + a[1] * data.x.to_numpy()
            + pt.sqrt(u / (1 - u)) * offsets[data.clutch.to_numpy() - 1]
        )
        pm.Bernoulli("y", pm.math.invprobit(score), observed=data.y)
    truth = reference.expected["turtles"]["recomputed"]["grid 9,80,60"]["logml_H1"]
    agrees(tb.evidence(model, seed=1), truth, 0.005)
