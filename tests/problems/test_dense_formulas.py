"""From a raw table to the posterior and the evidence, by dense formulas written out here.

Both twins read the same design matrix, scaling and hyperpriors, so the judge cannot see a mistake
in those. Nothing in the expected values below comes from twinbayes.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

import twinbayes as tb

FORMULA = "log(y) ~ a * b + g"
RNG = np.random.default_rng(5)
TABLE = pd.DataFrame(
    {
        "a": RNG.normal(3, 2, 15),
        "b": RNG.normal(-1, 0.3, 15),
        "g": list("uvwuvwuvuuvwuuv"),
        "site": list("ppqqrrsspqrspqr"),
        "count": [1, 2, 1, 1, 3, 1, 1, 1, 2, 1, 1, 1, 1, 2, 1],
    }
).eval("y = exp(1 + 0.2 * a + 0.3 * a * b + @RNG.normal(0, 0.4, 15))", engine="python")
NEW = pd.DataFrame({"a": [0.5, 6.0], "b": [-1.2, -0.4], "g": ["w", "u"]})
NAMES = ["a", "b", "g[T.v]", "g[T.w]", "a:b"]

ROWS = TABLE.loc[TABLE.index.repeat(TABLE["count"])]
Y, N = np.log(ROWS["y"].to_numpy()), len(ROWS)
SD_Y = Y.std(ddof=1)


def columns(t):
    return np.column_stack([t.a, t.b, t.g == "v", t.g == "w", t.a * t.b]).astype(float)


PHI = columns(ROWS) - columns(ROWS).mean(axis=0)
ZELLNER = np.linalg.inv(PHI.T @ PHI)


def standardised_covariance():
    """The weights' covariance when each standardised, centred term has weights of variance 1."""
    a, b = ROWS.a.to_numpy(), ROWS.b.to_numpy()
    one_hot = pd.get_dummies(ROWS.g).to_numpy(float)
    product, level_sd = (a - a.mean()) * (b - b.mean()), np.sqrt(one_hot.var(axis=0).sum() / 2)
    terms = np.c_[a / a.std(), b / b.std(), one_hot / level_sd, product / product.std()]
    root = np.linalg.lstsq(PHI, terms - terms.mean(axis=0))[0]
    return root @ root.T


def dense(mean, covs, variances, log_masses, extra=0.0):
    """Average the Gaussian posteriors at these prior covariances and noise variances.

    The flat intercept leaves the N − 1 contrasts of y, and a factor 1/√N in the evidence.
    `extra` is a further covariance of the rows, such as that of the groups' effects.
    """
    contrasts = linalg.null_space(np.ones((1, N)))
    X, error = contrasts.T @ PHI, contrasts.T @ (Y - PHI @ np.broadcast_to(mean, 5))
    total = X @ covs @ X.T + variances[:, None, None] * np.eye(N - 1)
    total += contrasts.T @ (extra * np.ones((N, N))) @ contrasts
    inverse = np.linalg.inv(total)
    logs = -0.5 * (np.linalg.slogdet(2 * np.pi * total)[1] + error @ inverse @ error + np.log(N))
    evidence = special.logsumexp(logs + log_masses)
    mass = np.exp(logs + log_masses - evidence)
    gain = covs @ X.T @ inverse
    means, within = mean + gain @ error, covs - gain @ X @ covs
    weights = mass @ means
    cov = np.tensordot(mass, within, 1) + (means - weights).T * mass @ (means - weights)
    new = columns(NEW) - columns(ROWS).mean(axis=0)
    spread = np.diag(new @ cov @ new.T) + (mass @ variances) * (1 + 1 / N)
    return {
        "evidence": evidence,
        "weights": weights,
        "covariance": cov,
        "noise sd": mass @ np.sqrt(variances),
        "predictive mean": Y.mean() + new @ weights,
        "predictive sd": np.sqrt(spread),
    }


def over_sd(density, low=-5.0, high=3.0, step=0.08):
    """Values of an sd on a logarithmic grid, and the log mass that this density gives each."""
    sd = np.exp(np.arange(low, high, step))
    return sd, np.log(density(sd) * sd * step + 1e-300)


def gamma_precision(shape, rate):
    return lambda sd: stats.gamma(shape, scale=1 / rate).pdf(sd**-2) * 2 * sd**-3


def over_noise(density, cov, mean=0.0, times_noise=False):
    sd, logs = over_sd(density)
    scale = sd**2 if times_noise else np.ones(len(sd))
    return dense(mean, scale[:, None, None] * cov, sd**2, logs)


def grid(weight_density, noise_density):
    """Pairs of an sd and a noise sd, and the log mass of each pair."""
    (w, w_logs), (n, n_logs) = over_sd(weight_density, -22, 7, 0.15), over_sd(noise_density, -3, 2)
    w, n = (values.ravel() for values in np.meshgrid(w, n, indexing="ij"))
    return w, n, np.add.outer(w_logs, n_logs).ravel()


def over_both(weight_density, noise_density, cov, times_noise=False):
    w, n, logs = grid(weight_density, noise_density)
    scale = (w * n if times_noise else w) ** 2
    return dense(0.0, scale[:, None, None] * cov, n**2, logs)


def known(mean, cov, variance):
    return dense(mean, cov[None], np.array([variance]), np.zeros(1))


def jeffreys(sd):
    """p(β) = 1/β, as a density of the sd."""
    return 2 / sd


DEFAULT_NOISE = stats.halfnorm(scale=SD_Y).pdf
MEAN, SDS = np.array([0.1, 0, -0.2, 0, 0.3]), np.array([0.5, 1, 0.3, 0.3, 0.2])
FULL = np.diag(SDS**2) + 0.02
CASES = {
    "the default": (None, lambda: over_noise(DEFAULT_NOISE, SD_Y**2 * N * ZELLNER)),
    "Broad": (tb.Broad(), lambda: over_noise(DEFAULT_NOISE, SD_Y**2 * N * ZELLNER)),
    "FullBayes": (
        tb.FullBayes(),
        lambda: over_both(
            stats.halfcauchy(scale=SD_Y / np.sqrt(5)).pdf, DEFAULT_NOISE, standardised_covariance()
        ),
    ),
    "FullBayes, given numbers": (
        tb.FullBayes(tb.Gamma(2, 0.5), tb.HalfCauchySd(0.7)),
        lambda: over_both(gamma_precision(2, 0.5), stats.halfcauchy(scale=0.7).pdf, np.eye(5)),
    ),
    "FullBayes, a half-normal on the weights": (
        tb.FullBayes(tb.HalfNormalSd(0.4), tb.Gamma(3, 1)),
        lambda: over_both(stats.halfnorm(scale=0.4).pdf, gamma_precision(3, 1), np.eye(5)),
    ),
    "Gaussian": (tb.Gaussian(MEAN, FULL, 5), lambda: known(MEAN, FULL, 0.2)),
    "Gaussian, unknown noise": (
        tb.Gaussian(MEAN, sd=SDS),
        lambda: over_noise(DEFAULT_NOISE, np.diag(SDS**2), MEAN),
    ),
    "ridge": (tb.PowerExponential(2, 4, 5, 0.1), lambda: known(0.1, np.eye(5) / 4, 0.2)),
    "NormalGamma": (
        tb.NormalGamma(MEAN, SDS, tb.Gamma(3, 1)),
        lambda: over_noise(gamma_precision(3, 1), np.diag(SDS), MEAN, times_noise=True),
    ),
    "GPrior": (tb.GPrior(7), lambda: over_noise(jeffreys, 7 * ZELLNER, times_noise=True)),
    "ZellnerSiow": (
        tb.ZellnerSiow(0.6),
        lambda: over_both(gamma_precision(0.5, 0.36 * N / 2), jeffreys, ZELLNER, times_noise=True),
    ),
}


def solve(prior, formula=FORMULA, **options):
    problem = tb.Regression.from_formula(formula, TABLE, prior, sample_weight="count", **options)
    assert list(problem.names) == NAMES
    return tb.solve(problem)


def assert_matches(fit, expected, tolerance=1e-6):
    law = fit.predictive(NEW)
    found = {
        "evidence": fit.log_evidence,
        "weights": fit.weights,
        "covariance": fit.covariance,
        "noise sd": fit.marginal("noise_sd").mean(),
        "predictive mean": law.mean(),
        "predictive sd": law.std(),
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=tolerance), name


@pytest.mark.parametrize("case", CASES)
def test_each_prior(case):
    prior, expected = CASES[case]
    assert_matches(solve(prior), expected())


def test_a_prior_given_numbers_on_standardised_columns():
    expected = known(0.0, 0.3 * standardised_covariance(), 0.2)
    assert_matches(solve(tb.Gaussian(0, 0.3, 5), standardize=True), expected)


def test_empirical_bayes_is_the_gaussian_posterior_at_the_maximum():
    fit, cov = solve(tb.EmpiricalBayes()), standardised_covariance()
    alpha, beta = fit.weight_precision, fit.noise_precision
    assert_matches(fit, known(0.0, cov / alpha, 1 / beta))
    for a, b in [(1.02, 1), (0.98, 1), (1, 1.02), (1, 0.98)]:
        assert known(0.0, cov / (a * alpha), 1 / (b * beta))["evidence"] < fit.log_evidence


def test_flat():
    weights, (rss,), *_ = np.linalg.lstsq(PHI, Y - Y.mean())
    spare = N - 6
    evidence = special.gammaln(spare / 2) - spare / 2 * np.log(np.pi * rss)
    evidence += (np.linalg.slogdet(ZELLNER)[1] - np.log(N)) / 2
    expected = {"evidence": evidence, "weights": weights, "covariance": ZELLNER * rss / (spare - 2)}
    assert_matches(solve(tb.Flat()), expected)


def test_the_lassos_prior():
    prior = tb.PowerExponential(1, 6, 5, mean=0.05)
    fit = tb.solve(tb.Regression.from_formula("log(y) ~ a:b", TABLE, prior, sample_weight="count"))
    w = np.linspace(-2, 2, 400_001)
    squares = np.sum((Y - Y.mean()) ** 2) - 2 * w * (PHI[:, 4] @ Y) + w**2 * np.sum(PHI[:, 4] ** 2)
    logs = stats.laplace(0.05, 2 / 6).logpdf(w) - 5 / 2 * squares
    constant = (N - 1) / 2 * np.log(5 / (2 * np.pi)) - np.log(N) / 2 + np.log(w[1] - w[0])
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs) + constant, abs=1e-6)
    assert fit.weights[0] == pytest.approx(special.softmax(logs) @ w, abs=1e-6)


def test_a_prior_for_each_term():
    """a has numbers, g shrinks, and b and a:b keep the default, as one block."""
    prior = {"a": tb.Gaussian(0.3, sd=0.2), "g": tb.FullBayes(), "noise": tb.Gamma(3, 1)}
    stated, broad, shrunk = np.zeros((3, 5, 5))
    stated[0, 0], rest = 0.04, np.ix_([1, 4], [1, 4])
    broad[rest] = SD_Y**2 * N * np.linalg.inv((PHI.T @ PHI)[rest])
    shrunk[2:4, 2:4] = standardised_covariance()[2:4, 2:4]
    w, noise, logs = grid(stats.halfcauchy(scale=SD_Y / np.sqrt(2)).pdf, gamma_precision(3, 1))
    covs = stated + broad + w[:, None, None] ** 2 * shrunk
    assert_matches(solve(prior), dense(np.eye(5)[0] * 0.3, covs, noise**2, logs))


@pytest.mark.parametrize(("term", "column"), [("1", np.ones(N)), ("0 + a", ROWS.a.to_numpy())])
def test_the_default_prior_of_a_group_term(term, column):
    Z = pd.get_dummies(ROWS.site).to_numpy(float) * column[:, None]
    density = stats.halfnorm(scale=SD_Y / np.sqrt(np.mean(column**2))).pdf
    sd, noise, logs = grid(density, DEFAULT_NOISE)
    expected = dense(0.0, SD_Y**2 * N * ZELLNER, noise**2, logs, sd[:, None, None] ** 2 * (Z @ Z.T))
    fit = solve(None, f"{FORMULA} + ({term} | site)")
    assert fit.log_evidence == pytest.approx(expected["evidence"], abs=1e-6)
    assert fit.weights == pytest.approx(expected["weights"], abs=1e-6)


def test_the_default_prior_of_correlated_slopes_is_free_of_their_origin_and_units():
    fits = [solve(None, f"{FORMULA} + ({x} | site)") for x in ("a", "I(100 * a + 2000)")]
    assert fits[0].log_evidence == pytest.approx(fits[1].log_evidence, abs=0.004)
    assert fits[0].predict() == pytest.approx(fits[1].predict(), abs=0.002)


def test_a_prior_given_alone_is_that_of_the_ordinary_terms_and_the_noise():
    Z = pd.get_dummies(ROWS.site).to_numpy(float)
    sd, noise, logs = grid(stats.halfnorm(scale=SD_Y).pdf, jeffreys)
    covs, extra = noise[:, None, None] ** 2 * 7 * ZELLNER, sd[:, None, None] ** 2 * (Z @ Z.T)
    fit = solve(tb.GPrior(7), f"{FORMULA} + (1 | site)")
    expected = dense(0.0, covs, noise**2, logs, extra)
    assert fit.log_evidence == pytest.approx(expected["evidence"], abs=1e-6)
