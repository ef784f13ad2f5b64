"""Full Bayes with three or more unknowns, against brute force."""

import numpy as np
import pytest
from dense_blocks import from_the_prior, integrated, table
from scipy import stats

import twinbayes as tb
from twinbayes.analytic.blocks import lattice
from twinbayes.analytic.blocks.lattice_points import PRIMITIVE_ROOTS, generator


def test_three_ratios_match_a_dense_product_rule():
    formula = "y ~ s(z, k=6) + (1 | a) + (1 | d)"
    problem = tb.Regression.from_formula(formula, table(20), {"s(z)": tb.HalfNormalSd(2)})
    fit = tb.solve(problem)
    ranges = [(0, 10, 0.5), (0, 8, 0.5), (0, 8, 0.5), (0.25, 3.5, 0.1)]
    evidence, points, mass = integrated(problem, ranges, [13, 13, 13, 18])
    assert fit.log_evidence == pytest.approx(evidence, abs=0.002)
    assert fit.quadrature_error < 0.002
    for name, values in points.items():
        sd = np.sqrt(mass @ (values - mass @ values) ** 2)
        assert fit.marginal(name).mean() == pytest.approx(mass @ values, abs=0.005 * sd)
        assert fit.marginal(name).std() == pytest.approx(sd, rel=0.005)


@pytest.mark.parametrize("slopes", ["x", "x + z + w"])
def test_correlated_effects_match_sampling_from_the_prior(slopes):
    problem = tb.Regression.from_formula(f"y ~ x + ({slopes} | d)", table(16), tb.Gaussian(0, 4, 1))
    fit = tb.solve(problem)
    logs, values = from_the_prior(problem, 60_000, np.random.default_rng(0))
    weights = np.exp(logs - fit.log_evidence)
    error = weights.std() / np.sqrt(len(weights))
    assert error < 0.015
    assert weights.mean() == pytest.approx(1, abs=4 * error + 0.002)
    weights /= weights.sum()
    for name, drawn in values.items():
        law, error = fit.marginal(name), 4 * np.linalg.norm(weights) + 0.005
        assert (weights @ drawn - law.mean()) / law.std() == pytest.approx(0, abs=error)
        assert weights @ (drawn < law.ppf(0.8)) == pytest.approx(0.8, abs=0.4 * error)


@pytest.mark.parametrize("groups", ["(1 | d)", "(1 | b) + (1 | d)", "(x | b)"])
def test_draws_are_continuous_and_follow_the_marginals(groups):
    fit = tb.solve(tb.Regression.from_formula(f"y ~ x + {groups}", table()))
    for name, values in fit.draw(3000, seed=0).items():
        first = fit.marginal(name).cdf(values).reshape(3000, -1)[:, 0]
        assert stats.kstest(first, "uniform").pvalue > 1e-3, name
        assert len(np.unique(values)) > 0.99 * values.size


def test_a_fit_that_runs_out_of_nodes_says_so(monkeypatch):
    monkeypatch.setattr(lattice, "PATIENCE", 0)
    fit = tb.solve(tb.Regression.from_formula("y ~ x + (x + z + w | b)", table()))
    assert fit.quadrature_error > 0.002
    assert "stopped at its limit of 1,021 nodes" in repr(fit)


def test_the_roots_are_primitive_and_the_generator_is_the_best():
    for prime, root in PRIMITIVE_ROOTS.items():
        orders = np.arange(1, prime - 1)
        assert pow(root, prime - 1, prime) == 1
        assert all(pow(root, int(k), prime) != 1 for k in orders[(prime - 1) % orders == 0])
    x = np.outer(np.arange(257), np.arange(257)) % 257 / 257
    kernel, z = 1 + 0.6 * np.pi**2 * (x * x - x + 1 / 6), generator(3, 257)
    errors = kernel @ (kernel[z[0]] * kernel[z[1]])
    assert errors[z[2]] == pytest.approx(errors.min())
