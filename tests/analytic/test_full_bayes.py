"""Full Bayes against brute force: dense normal densities on a fine grid of the two precisions."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import twinbayes as tb


def log_prior(prior, x):
    """The density of x = log precision, through SciPy."""
    if isinstance(prior, tb.Gamma):
        return stats.gamma(prior.shape, scale=1 / prior.rate).logpdf(np.exp(x)) + x
    law = stats.halfnorm if isinstance(prior, tb.HalfNormalSd) else stats.halfcauchy
    return law(scale=prior.scale).logpdf(np.exp(-x / 2)) - x / 2 - np.log(2)


class BruteForce:
    """y ~ N(0, XXᵀ/α + I/β) in the space of the rows, with no intercept."""

    def __init__(self, X, y, weight, noise, step=0.08):
        self.v, self.u = np.arange(-36, 62, step)[:, None], np.arange(-30, 62, step)
        values, vectors = linalg.eigh(X @ X.T)
        values[values < 1e-13 * values.max()] = 0
        self.X, self.values, self.vectors, self.z = X, values, vectors, vectors.T @ y
        log = log_prior(weight, self.v) + log_prior(noise, self.u)
        for value, z in zip(values, self.z, strict=True):
            variance = value * np.exp(-self.v) + np.exp(-self.u)
            log = log - (np.log(2 * np.pi * variance) + z**2 / variance) / 2
        self.log_evidence = special.logsumexp(log) + 2 * np.log(step)
        self.mass = special.softmax(log)

    def function(self, x, noise):
        """The mass, mean and variance of xᵀw at each point of the grid, as a Gaussian process."""
        i, j = np.nonzero(self.mass > 1e-24)
        tau, sigma = np.exp(-self.v[i]), np.exp(-self.u[j, None])
        live = self.values > 0
        k, values = (self.vectors.T @ self.X @ x)[live], self.values[live]
        inverse = tau / (values * tau + sigma)
        outside = x @ x - (k**2 / values).sum()
        outside = outside if outside > 1e-12 * (x @ x) else 0
        variance = tau[:, 0] * outside + (sigma * inverse) @ (k**2 / values) + noise * sigma[:, 0]
        return self.mass[i, j], inverse @ (k * self.z[live]), variance


def make(kind):
    rng = np.random.default_rng(0)
    if kind == "two modes":
        X = rng.normal(size=(14, 3)) * [30, 0.3, 0.3]
        return X, X @ [0.1, 4, -4] + rng.normal(size=14) * 0.85
    X = rng.normal(size={"tall": (30, 4), "wide": (7, 15), "collinear": (15, 5)}[kind])
    if kind == "collinear":
        X[:, 4], X[:, 3] = X[:, 0] + X[:, 1], X[:, 2] + 1e-3 * X[:, 3]
    return X, X[:, :3] @ [1, -2, 0.5] + rng.normal(size=len(X)) * 0.7


PRIORS = {
    "gammas": (tb.Gamma(1.5, 0.5), tb.Gamma(2, 1)),
    "vague": (tb.Gamma(0.01, 0.01), tb.Gamma(0.01, 0.01)),
    "default": (tb.HalfCauchySd(0.8), tb.HalfNormalSd(2)),
    "swapped": (tb.HalfNormalSd(3), tb.HalfCauchySd(1)),
}


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("kind", ["tall", "wide", "collinear", "two modes"])
def test_matches_brute_force(kind, prior):
    X, y = make(kind)
    exact = tb.solve(tb.Regression(X, y, tb.FullBayes(*PRIORS[prior]), intercept=False))
    brute = BruteForce(X, y, *PRIORS[prior], step=0.12)
    assert exact.log_evidence == pytest.approx(brute.log_evidence, abs=1e-8)
    assert exact.quadrature_error < 1e-8

    new, first = np.linspace(-1, 2, X.shape[1]), np.eye(X.shape[1])[0]
    for law, x, noise in [(exact.predictive([new]), new, 1), (exact.marginal("weights"), first, 0)]:
        mass, mean, variance = brute.function(x, noise)
        centre = mass @ mean
        sd = np.sqrt(mass @ (variance + (mean - centre) ** 2))
        assert law.mean()[0] == pytest.approx(centre, abs=1e-8 * sd)
        assert law.std()[0] == pytest.approx(sd, rel=1e-8)
        parts = stats.norm(mean, np.sqrt(variance))
        for q in (0.001, 0.3, 0.95):
            point = law.ppf(q)[0]
            assert mass @ parts.cdf(point) == pytest.approx(q, abs=1e-8)
            assert law.logpdf(point)[0] == pytest.approx(np.log(mass @ parts.pdf(point)), abs=1e-7)

    for name, grid, mass in [
        ("weight_precision", brute.v[:, 0], brute.mass.sum(axis=1)),
        ("noise_precision", brute.u, brute.mass.sum(axis=0)),
    ]:
        law = exact.marginal(name)
        density = np.exp(law.logpdf(np.exp(grid)) + grid) * (grid[1] - grid[0])
        assert density == pytest.approx(mass, abs=1e-8)
        assert law.cdf(law.ppf([0.05, 0.5, 0.99])) == pytest.approx([0.05, 0.5, 0.99], abs=1e-8)


def test_the_two_mode_problem_has_two_modes():
    problem = tb.Regression(
        *make("two modes"), tb.EmpiricalBayes(), intercept=False, standardize=False
    )
    first, second = tb.solve(problem).maxima[:2]
    assert abs(np.log(first.ratio / second.ratio)) > 5
    assert first.log_evidence - second.log_evidence < 5


def test_a_flat_intercept_is_the_likelihood_of_the_contrasts():
    X, y = make("tall")
    contrasts = linalg.helmert(len(y))
    exact = tb.solve(tb.Regression(X + 5, y - 40, tb.FullBayes(*PRIORS["default"])))
    brute = BruteForce(contrasts @ X, contrasts @ y, *PRIORS["default"], step=0.15)
    assert exact.log_evidence == pytest.approx(brute.log_evidence - np.log(len(y)) / 2, abs=1e-8)


@pytest.mark.parametrize("kind", ["tall", "wide", "two modes"])
def test_exact_draws_follow_the_marginals(kind):
    exact = tb.solve(tb.Regression(*make(kind)))
    for name, values in exact.draw(4000, seed=1).items():
        levels = exact.marginal(name).cdf(values).reshape(4000, -1)
        assert stats.kstest(levels, "uniform").pvalue.min() > 1e-4, name


@pytest.mark.parametrize("kind", ["tall", "wide", "collinear", "two modes"])
def test_many_rows_at_once_get_the_intervals_of_each_alone(kind):
    X, y = make(kind)
    exact = tb.solve(tb.Regression(X, y, tb.FullBayes()))
    new = np.random.default_rng(2).standard_t(4, size=(1500, X.shape[1])) * X.std(axis=0)
    low, high = exact.predictive(new).interval(0.9)
    few = exact.predictive(new[::25])
    assert few.cdf(low[::25]) == pytest.approx(0.05, abs=1e-8)
    assert few.cdf(high[::25]) == pytest.approx(0.95, abs=1e-8)


@pytest.mark.parametrize("prior", [tb.FullBayes(), tb.Broad()], ids=repr)
def test_far_rows_among_very_many_get_the_intervals_of_each_alone(prior):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(14, 4))
    exact = tb.solve(tb.Regression(X, X[:, 0] + rng.normal(size=14), prior))
    new = 0.1 * rng.normal(size=(100_000, 4))
    # These rows are far out where the fit is level, so their means do not give them away.
    far = rng.choice(len(new), 12, replace=False)
    level = np.linalg.svd(exact.weights[None])[2][1:]
    new[far] = rng.normal(size=(12, 3)) @ level * np.geomspace(3, 3000, 12)[:, None]
    chosen = np.r_[far, :2]
    bounds = np.array(exact.predictive(new).interval(0.9))[:, chosen]
    below, above = exact.predictive(new[chosen]).cdf(bounds)
    assert below == pytest.approx(0.05, abs=1e-8)
    assert above == pytest.approx(0.95, abs=1e-8)


@pytest.mark.parametrize("outlier", [0.5, 8, 60])
@pytest.mark.parametrize("prior", [tb.FullBayes(), tb.Broad()], ids=repr)
def test_the_predictive_density_is_a_ratio_of_evidences(outlier, prior):
    X, y = make("tall")
    before = tb.solve(tb.Regression(X, y, prior).frozen())
    gain = before.update(X[:1], [outlier]).log_evidence - before.log_evidence
    assert before.predictive(X[:1]).logpdf(outlier)[0] == pytest.approx(gain, abs=1e-7)


def test_moments_that_do_not_exist_are_infinite():
    X, y = make("tall")
    assert (
        tb.solve(tb.Regression(X, y, tb.FullBayes())).marginal("weight_precision").mean() == np.inf
    )
    twice = tb.solve(tb.Regression(X[:, [0, 0]], y, tb.FullBayes()))
    assert np.isinf(twice.marginal("weights").std()).all()
    assert np.isfinite(twice.predictive(X[:, [0, 0]]).std()).all()
