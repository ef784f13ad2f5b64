"""Calibration of users' own models, on their own simulations."""

import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from calibration import custom, eight_schools

import twinbayes as tb
from twinbayes.models.sampling import target

QUICK = {"seed": 0, "replicates": 100, "n_jobs": 1}


def test_a_right_model_passes_and_is_compiled_once_and_left_as_it_was(monkeypatch):
    model, compiled, compile_density = eight_schools(), [], target.compile_density
    monkeypatch.setattr(
        target, "compile_density", lambda *args: compiled.append(1) or compile_density(*args)
    )
    before = dict(model.rvs_to_values)
    with pm.Model() as outer:
        report = tb.calibrate(model, **QUICK)
    assert report.verdict == "pass"
    assert list(report.ranks) == ["mu", "tau", *(f"z[{x}]" for x in "ABCDEFGH"), "log likelihood"]
    assert (len(compiled), model.rvs_to_values, outer.named_vars) == (1, before, {})
    assert json.loads(report.to_json())["replicates"] == 100


def test_the_bias_of_a_centred_funnel_is_caught():
    report = tb.calibrate(eight_schools(centred=True), **QUICK | {"replicates": 150})
    assert report.verdict == "fail"
    assert report.findings[0].startswith("tau: the posterior is too")


def test_a_logp_and_a_random_that_disagree_are_caught():
    assert tb.calibrate(custom(), **QUICK).verdict == "pass"
    report = tb.calibrate(custom(simulated_sd=2), **QUICK)
    assert report.verdict == "fail"
    assert "too narrow" in " ".join(report.findings)


def test_data_that_the_logp_rules_out_are_caught():
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("m"),
            logp=lambda value, m: pm.logp(pm.Uniform.dist(m - 1, m + 1), value),
            random=lambda m, rng=None, size=None: rng.uniform(m + 2, m + 3, size),
            observed=[0.0],
        )
    report = tb.calibrate(model, **QUICK | {"replicates": 5})
    assert report.verdict == "fail"
    assert "ruled out data" in report.findings[0]


def test_an_ordered_prior_is_simulated_as_it_is_sampled_with_data_in_a_container():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("means", shape=2, transform=ordered, initval=[-1, 1])
        observed = pm.Data("observed", [0.5, 1.5])
        pm.Normal("y", means, 1, observed=observed)
    assert tb.calibrate(model, **QUICK).verdict == "pass"
    assert observed.get_value().tolist() == [0.5, 1.5]


def test_workers_give_the_same_ranks():
    one, two = (tb.calibrate(custom(), seed=0, replicates=25, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.ranks["mean"], two.ranks["mean"])


def test_a_bambi_model():
    import bambi

    x, noise = np.random.default_rng(0).normal(size=(2, 20))
    model = bambi.Model("y ~ x", pd.DataFrame({"x": x, "y": x + noise}))
    report = tb.calibrate(model, **QUICK)
    assert report.verdict == "pass"
    assert {"x", "Intercept", "sigma"} < set(report.ranks)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: pm.Normal("y", pm.Flat("m"), observed=[1.0]), "Every prior must be proper"),
        (lambda: pm.Potential("pull", -(pm.Normal("m") ** 2)), "Potential"),
        (lambda: pm.Normal("y", pm.Poisson("k", 3), observed=[1.0]), "'k' is discrete"),
        (lambda: pm.Normal("m"), "no observed variable"),
        (lambda: pm.Normal("y", observed=[1.0]), "no free variables"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_calibrated_is_refused(write, message):
    with pm.Model() as model:
        write()
    with pytest.raises(tb.InputError, match=message):
        tb.calibrate(model, **QUICK)


def test_compare_samples_models_itself():
    y = np.array([0.3, 1.1, 0.8, 1.9])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m"), 1, observed=y)
    twin = tb.Regression(np.ones(4), y, tb.Gaussian(0, 1, 1), intercept=False)
    result = tb.compare({"sampled": model, "exact": twin}, seed=0)
    assert result.reliable
    assert result.log_bayes_factor("sampled", "exact") == pytest.approx(0, abs=0.02)
