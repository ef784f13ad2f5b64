"""Bambi's models, and the draws of its default `fit()`."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import twinbayes as tb
from twinbayes.validation.evidence.from_bambi import as_pymc

bmb = pytest.importorskip("bambi")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(5, 1, 36), "g": np.repeat(list("abcdef"), 6)})
TABLE["y"] = 1 + 0.5 * TABLE.x + np.repeat(RNG.normal(0, 0.7, 6), 6) + RNG.normal(size=36)
TABLE["kind"] = RNG.choice(list("pqr"), 36)
TABLE["h"] = np.resize(list("uvw"), 36)


def by_quadrature(model):
    """Given the two sds, y is normal. Bambi's prior for the intercept is at the mean of x."""
    terms = model.parameters["mu"].terms
    intercept, slope = terms["Intercept"].prior.args, terms["x"].prior.args
    x, same = TABLE.x.to_numpy() - TABLE.x.mean(), np.equal.outer(*[TABLE.g.to_numpy()] * 2)
    fixed = intercept["sigma"] ** 2 + slope["sigma"] ** 2 * np.outer(x, x)
    groups, noise = np.linspace(-12, 4, 81), np.linspace(-1.2, 1.2, 49)
    logs = []
    for group in groups:
        values, vectors = np.linalg.eigh(fixed + np.exp(2 * group) * same)
        sds = np.sqrt(values + np.exp(2 * noise)[:, None])
        logs.append(stats.norm.logpdf((TABLE.y - intercept["mu"]) @ vectors, 0, sds).sum(axis=1))
    scale = terms["1|g"].prior.args["sigma"].args["sigma"]
    logs += (stats.halfnorm.logpdf(np.exp(groups), scale=scale) + groups)[:, None]
    half_t = stats.t(4, scale=model.parameters["sigma"].prior.args["sigma"])
    logs += np.log(2) + half_t.logpdf(np.exp(noise)) + noise
    return special.logsumexp(logs) + np.log(0.2 * 0.05)


def test_the_default_fit_and_no_fit_give_the_evidence():
    model = bmb.Model("y ~ x + (1|g)", TABLE)
    with pm.Model() as other:
        alone = tb.evidence(model, seed=1)
    assert not other.named_vars
    draws = model.fit(chains=2, cores=1, random_seed=1, progressbar=False)
    before = draws.copy(deep=True)
    for found in alone, tb.evidence(model, draws, seed=1):
        assert found.reliable, found.causes
        assert abs(found.log_value - by_quadrature(model)) < 4 * found.error < 0.03
    assert draws.identical(before)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        (bmb.Formula("y ~ x + h + (h|g)", "sigma ~ x"), "gaussian"),
        (bmb.Formula("kind ~ x + (1|g)"), "categorical"),
        (bmb.Formula("kind ~ x + h + (x|g)"), "categorical"),
    ],
)
def test_what_bambi_does_to_its_draws_is_undone(formula, family):
    model = bmb.Model(formula, TABLE, family=family)
    model.set_alias({"x": "slope"} if family == "categorical" else {"mu": {"x": "slope"}})
    built, _ = as_pymc(model)
    effects = [each for each in built.deterministics if "|" in each.name]
    variables = [*built.free_RVs, *effects]
    values = pm.draw(variables, 6, random_seed=0, mode="FAST_COMPILE")
    sampled = xr.Dataset(
        {
            each.name: (
                ("chain", "draw", *built.named_vars_to_dims.get(each.name, ())),
                value.reshape(2, 3, *value.shape[1:]),
            )
            for each, value in zip(variables, values, strict=True)
        }
    )
    tree = xr.DataTree.from_dict({"posterior": sampled.copy(deep=True)})
    _, restored = as_pymc(model, model.backend._clean_results(tree, True, False))
    for rv in built.free_RVs:
        np.testing.assert_allclose(restored["posterior"][rv.name], sampled[rv.name], atol=1e-9)
