"""The models that `build` returns, evaluated by NumPy against formulas from elsewhere."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import sparse, stats

import twinbayes as tb
from twinbayes.models.sampling.graphs import NUMPY
from twinbayes.workflow.catalogue import CATALOGUE

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(60, 4)), columns=["y", "a", "b", "c"]).assign(
    g=np.arange(60) % 6, f=RNG.choice(list("uvw"), 60), flag=RNG.random(60) < 0.5
)
COUNTS = np.linspace(0, 3, 60)


def likelihood_at_a_point(problem):
    """The problem's variables at a random point, and the model's log likelihood there."""
    model, rng = tb.build(problem), np.random.default_rng(1)
    with pytensor.config.change_flags(mode=NUMPY):
        point = {name: rng.normal(size=v.shape) / 3 for name, v in model.initial_point().items()}
    outputs = model.replace_rvs_by_values([model[name] for name in problem.variables])
    options = {"inputs": model.value_vars, "mode": NUMPY, "on_unused_input": "ignore"}
    *values, likelihood = model.compile_fn([*outputs, model.datalogp], **options)(point)
    return dict(zip(problem.variables, values, strict=True)), likelihood


@pytest.mark.parametrize("weights", [None, COUNTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "make",
    [
        lambda w: tb.NaiveBayes(TABLE[["a", "f", "flag"]], TABLE.g % 2, sample_weight=w),
        lambda w: tb.NaiveBayes(
            sparse.csr_array(TABLE.iloc[:, :4].abs() // 1), TABLE.f, sample_weight=w
        ),
        lambda w: tb.Regression.from_formula("y ~ a * f + offset(b)", TABLE, sample_weight=w),
        lambda w: tb.Regression.from_formula("y ~ 0", TABLE, sample_weight=w),
        lambda w: tb.Regression.from_formula(
            "y ~ s(c) + (a + b | g) + (1 | f)", TABLE, sample_weight=w
        ),
    ],
    ids=["table", "words", "offset", "nothing", "blocks"],
)
def test_the_likelihood_is_the_problems(make, weights):
    problem = make(weights)
    values, likelihood = likelihood_at_a_point(problem)
    assert problem.log_likelihood(values) == pytest.approx(likelihood)


@pytest.mark.parametrize("likelihood", ["bernoulli", "binomial", "geometric", "negative_binomial"])
def test_a_coins_density_is_posterior_times_evidence(likelihood):
    problem = tb.Coin(4, 7, tb.Beta(2, 3), likelihood)
    logp = tb.build(problem).compile_logp(jacobian=False, mode=NUMPY)
    joint = logp({"probability_logodds__": 0.0})
    assert joint == pytest.approx(tb.solve(problem).log_evidence + stats.beta(6, 10).logpdf(0.5))
    data = problem.log_likelihood({"probability": np.array([0.5])})
    assert joint == pytest.approx(data[0] + stats.beta(2, 3).logpdf(0.5))


@pytest.mark.parametrize("likelihood", ["multinomial", "categorical"])
def test_so_is_that_of_categories(likelihood):
    problem = tb.Categories([4, 0, 7], tb.Dirichlet([0.5, 2, 3]), likelihood)
    logp = tb.build(problem).compile_logp(jacobian=False, mode=NUMPY)
    joint, even = logp({"probabilities_simplex__": np.zeros(2)}), np.full(3, 1 / 3)
    posterior = stats.dirichlet([4.5, 2, 10]).logpdf(even)
    assert joint == pytest.approx(tb.solve(problem).log_evidence + posterior)
    prior = stats.dirichlet([0.5, 2, 3]).logpdf(even)
    assert joint == pytest.approx(problem.log_likelihood({"probabilities": even}) + prior)


def test_correlations_have_the_lkj_prior():
    """Under LKJ(1) on four effects, each (r + 1)/2 is Beta(2, 2)."""
    centred = TABLE.assign(**{name: TABLE[name] - TABLE[name].mean() for name in "abc"})
    model = tb.build(tb.Regression.from_formula("y ~ (a + b + c | g)", centred))
    draws = pm.draw(model["g_correlation"], 1000, random_seed=0, mode=NUMPY)
    assert stats.kstest((draws + 1) / 2, stats.beta(2, 2).cdf).pvalue.min() > 1e-3


def test_counts_too_large_for_pymc_are_refused():
    with pytest.raises(tb.InputError, match="cannot hold"):
        tb.build(tb.Coin(2**31, 1))


def test_no_call_disturbs_an_open_model():
    with pm.Model() as mine:
        for make in CATALOGUE.values():
            tb.build(make())
        problem = CATALOGUE["broad prior"]()
        tb.sample(problem, seed=0)
        assert tb.validate(problem, seed=0).verdict == "pass"
        assert pm.modelcontext(None) is mine
    assert not mine.named_vars
    assert not mine.coords
