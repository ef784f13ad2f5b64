"""NUTS samples `build`'s own model: the change of coordinates is all that is added to it."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import twinbayes as tb
from twinbayes.models import regression
from twinbayes.models.sampling.graphs import NUMPY
from twinbayes.models.targets import twin_target
from twinbayes.twins.dispatch import with_known_precisions
from twinbayes.workflow.catalogue import CATALOGUE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3)) * [1, 30, 0.1] + 4
Y = X @ [1, 0.05, -3] + RNG.normal(size=3000)
GROUPED = pd.DataFrame({"y": Y, "x": X[:, 0], "g": RNG.integers(0, 8, 3000), "h": X[:, 1] // 40})


def assert_density_is_builds(problem):
    """Against `build`'s logp on the real rows, plus a Jacobian from finite differences."""
    target, model = twin_target(with_known_precisions(problem)), tb.build(problem)
    position, density = target.start(0), target.density
    steps = 1e-5 * np.eye(density.dim)
    jacobian = density.unconstrained(position + steps) - density.unconstrained(position - steps)
    edges = np.cumsum([np.prod(shape, dtype=int) for shape in target.shapes])
    parts = np.split(density.unconstrained(position[None])[0], edges[:-1])
    found = zip(model.value_vars, parts, target.shapes, strict=True)
    logp = model.compile_logp(mode=NUMPY)({var.name: x.reshape(shape) for var, x, shape in found})
    expected = logp + np.linalg.slogdet(jacobian / 2e-5)[1]
    assert density.logp(position[None])[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", [name for name in CATALOGUE if "coin" not in name])
def test_the_density_is_builds_plus_the_jacobian(name):
    assert_density_is_builds(CATALOGUE[name]())


def tall_naive_bayes():
    table = pd.DataFrame(
        {"x": X[:, 0], "flag": X[:, 1] > 4, "kind": np.digitize(X[:, 2], [3.9, 4])}
    )
    return tb.NaiveBayes(
        table.mask(RNG.random((3000, 3)) < [0.1, 0, 0]), Y > -4, categorical=["kind"]
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: tb.Regression(X, Y),
        lambda: tb.Regression(X, Y, tb.FullBayes(), sample_weight=np.linspace(0, 3e-3, 3000)),
        lambda: tb.Regression(X, Y, tb.Gaussian(1, [1, 2, 3], 2), intercept=False),
        lambda: tb.Regression.from_formula("y ~ x + (1 | h) + (1 | g)", GROUPED),
        tall_naive_bayes,
        lambda: tb.NaiveBayes(sparse.csr_array(RNG.poisson(1, (3000, 4))), Y > -4),
    ],
    ids=["broad", "tiny weights", "no intercept", "groups", "naive Bayes", "words"],
)
def test_so_it_is_where_a_tall_table_is_condensed(make):
    problem = make()
    assert max(array.size for array in twin_target(problem).density.data) < 3000
    assert_density_is_builds(problem)
    assert tb.validate(problem, seed=0).verdict == "pass"


def edit_build(monkeypatch, right, wrong):
    source = inspect.getsource(regression.build)
    assert source.count(right) == 1
    scope = dict(vars(regression))
    exec(source.replace(right, wrong), scope)
    monkeypatch.setattr(regression, "build", scope["build"])


def test_an_error_in_builds_intercept_is_blamed_on_the_model(monkeypatch):
    problem = tb.Regression(X[:30], Y[:30])
    before = tb.sample(problem, seed=0).posterior["intercept"]
    right = 'mean += pm.Deterministic("intercept", intercept)'
    edit_build(monkeypatch, right, 'mean += pm.Deterministic("intercept", intercept + 5) - 5')
    assert (tb.sample(problem, seed=0).posterior["intercept"] - before).mean() == pytest.approx(
        5, abs=0.5
    )
    report = tb.validate(problem, seed=0)
    assert (report.verdict, report.fault) == ("fail", "posterior")
    assert "intercept: the draws are too high" in str(report)


def test_so_is_an_error_in_its_likelihood(monkeypatch):
    edit_build(monkeypatch, "sigma=noise_sd", "tau=noise_sd")
    for rows in (30, 3000):
        report = tb.validate(tb.Regression(X[:rows], 3 * Y[:rows]), seed=0)
        assert (report.verdict, report.fault) == ("fail", "posterior")
        assert "noise_precision" in str(report)
