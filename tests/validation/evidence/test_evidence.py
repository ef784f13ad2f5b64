"""`evidence` on PyMC models. Compiling is slow, so most draws are exact and models are shared."""

import math
import pickle

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import special, stats

import twinbayes as tb
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.plain_form import PlainForm
from twinbayes.validation.evidence.density import model_density
from twinbayes.validation.evidence.improper import improper_parts
from twinbayes.validation.evidence.normalisers import normalisers
from twinbayes.validation.evidence.positions import unconstrain


def agrees(found, truth, most):
    assert found.reliable, found.causes
    assert abs(found.log_value - truth) < 4 * found.error < 4 * most


def sampled(model):
    """NUTS on the density that `evidence` compiles anyway."""
    form = PlainForm(model)
    settings = {"draws": 1000, "tune": 500, "chains": 4, "seed": 1, "target_accept": 0.9}
    positions, _ = nuts(model_density(model).compiled, form.start, **settings)
    values = form.values(positions.reshape(4000, -1))
    return {name: value.reshape(4, 1000, *value.shape[1:]) for name, value in values.items()}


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


def test_divergences(coin, coin_draws):
    distance = abs(coin_draws.posterior["p"] - 1 / 3)
    for diverged, reliable in [
        (distance >= distance.quantile(0.998), True),
        (distance >= distance.quantile(0.95), False),
        (distance <= distance.quantile(0.004), False),
    ]:
        draws = coin_draws.copy(deep=True)
        draws["sample_stats"]["diverging"] = diverged
        found = tb.evidence(coin, draws, seed=1)
        assert found.reliable == reliable
        assert "diverged" in str(found)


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


def test_no_free_variable():
    problem = tb.Coin(60, 40, tb.Fixed(0.5))
    found = tb.evidence(tb.build(problem))
    assert (found.log_value, found.error) == pytest.approx((stats.binom.logpmf(60, 100, 0.5), 0))
    assert tb.compare({"a": found, "b": problem}).probabilities["a"] == pytest.approx(0.5)


def test_an_ordered_prior_is_normalised():
    with pm.Model() as model:
        m = pm.Normal("m", shape=2, transform=transforms.ordered, initval=[-1, 1])
        pm.Normal("y", m, observed=[0.0, 2.0])
    pairs = np.random.default_rng(0).normal([0, 1], math.sqrt(0.5), (6000, 2))
    draws = pairs[pairs[:, 0] < pairs[:, 1]][:4000].reshape(4, 1000, 2)
    truth = stats.norm.logpdf([0, 2], 0, math.sqrt(2)).sum() + math.log(2 * special.ndtr(1))
    assert truth == pytest.approx(-3.0106, abs=1e-4)
    agrees(tb.evidence(model, {"m": draws}, seed=1), truth, 0.003)


RISING = np.array([0.2, 0.3, 0.5])
ORDERED = {"shape": 3, "transform": transforms.ordered}


@pytest.mark.parametrize(
    ("prior", "kept"),
    [
        (lambda s: pm.Normal("x", 1, s, **ORDERED), 1 / 6),
        (lambda s: pm.Uniform("x", 0, s, **ORDERED), 1 / 6),
        (lambda s: pm.MvNormal("x", 0, cov=1 + np.eye(3), **ORDERED), 1 / 6),
        (lambda s: pm.Normal("x", shape=3, transform=transforms.Ordered(positive=True)), 1 / 48),
        (lambda s: pm.Normal("x", 1, shape=3, transform=transforms.log), special.ndtr(1) ** 3),
        (
            lambda s: pm.Exponential("x", 1, shape=3, default_transform=transforms.logodds),
            (1 - 1 / math.e) ** 3,
        ),
        (lambda s: pm.Gamma("x", 2, s, shape=3, default_transform=transforms.log_exp_m1), 1),
        (lambda s: pm.TruncatedNormal("x", lower=0, upper=s, shape=3), 1),
        (lambda s: pm.Dirichlet("x", np.ones(3)), 1),
        (lambda s: pm.Normal("x", [0, 1, 2], **ORDERED), None),
        (lambda s: pm.Normal("x", s, shape=3, transform=transforms.log), None),
        (lambda s: pm.Normal("x", shape=3, transform=transforms.simplex), None),
        (lambda s: pm.Dirichlet("x", np.ones(3), transform=transforms.ordered), None),
        (lambda s: pm.CAR("x", np.zeros(3), 1 - np.eye(3), 0.5, s), None),
    ],
)
def test_what_a_transform_keeps_of_the_prior(prior, kept):
    with pm.Model() as model:
        prior(pm.HalfNormal("s"))
    found = normalisers(model, {"s": np.array(2.0), "x": RISING})
    if kept is None:
        assert "'x'" in found.causes[0]
    else:
        assert not found.causes
        assert math.exp(-found.correction) == pytest.approx(kept)


def test_positions_follow_a_bound_that_is_itself_a_variable():
    with pm.Model() as model:
        pm.Uniform("low", 0, pm.Exponential("top", 1), shape=2)
    top = np.random.default_rng(0).uniform(1, 2, (2, 5))
    positions = unconstrain(model, {"top": top, "low": top[..., None] * [0.2, 0.9]})
    np.testing.assert_allclose(positions[..., 0], np.log(top))
    np.testing.assert_allclose(positions[..., 1:] - special.logit([0.2, 0.9]), 0, atol=1e-12)


def test_chains_in_one_of_two_mirror_images_are_unreliable():
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 0, 5, shape=2), 1, observed=[-9.0, 9.0])
    draws = np.random.default_rng(0).normal(np.array([-9, 9]) / 1.04, 1.04**-0.5, (4, 1000, 2))
    (cause,) = tb.evidence(model, {"mu": draws}, seed=1).causes
    assert "relabelling 'mu'" in cause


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


def test_radiata_pine(reference):
    data = reference.table("radiata_pine.csv")
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180_000)
        w = pm.Normal("w", [3000, 185], tau=tau * np.array([0.06, 6]))
        pm.Normal("y", w[0] + w[1] * pm.Data("x", data.x.to_numpy()), tau=tau, observed=data.y)
    for column, name in ("x", "logml_M1"), ("z", "logml_M2"):
        pm.set_data({"x": (data[column] - data[column].mean()).to_numpy()}, model)
        published = reference.expected["radiata_pine"]["published"][name]
        agrees(tb.evidence(model, sampled(model), seed=1), published, 0.002)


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
        found[name] = tb.evidence(model, sampled(model), seed=1)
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
    agrees(tb.evidence(model, sampled(model), seed=1), truth, 0.005)
