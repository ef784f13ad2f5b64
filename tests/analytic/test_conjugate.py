"""Conjugate regression against dense formulas, statsmodels and published values."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, linalg, stats

import twinbayes as tb

RNG = np.random.default_rng(0)
SHAPES = {"tall": (90, 4), "few rows": (12, 4), "wide": (3, 4)}
ROOT = RNG.normal(size=(4, 4))
MEAN, COV, NEW = RNG.normal(size=4), ROOT @ ROOT.T + 0.1 * np.eye(4), RNG.normal(size=(5, 4))


def data(shape):
    rng = np.random.default_rng(1)
    X = rng.normal(size=SHAPES[shape]) + 1
    return X, X @ [1, -1, 0.5, 0] + 3 + rng.normal(size=len(X))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cov", [2.0, [1, 2, 3, 4], COV], ids=["scalar", "diagonal", "matrix"])
def test_gaussian_prior(shape, cov):
    X, y = data(shape)
    exact = tb.solve(tb.Regression(X, y, tb.Gaussian(MEAN, cov, 2.5), intercept=False))
    prior = cov if np.ndim(cov) == 2 else np.eye(4) * cov
    posterior = linalg.inv(linalg.inv(prior) + 2.5 * X.T @ X)
    mean = posterior @ (linalg.solve(prior, MEAN) + 2.5 * X.T @ y)
    assert exact.weights == pytest.approx(mean, abs=1e-10)
    assert exact.covariance == pytest.approx(posterior, abs=1e-10)
    assert exact.marginal("weights").var() == pytest.approx(posterior.diagonal(), abs=1e-10)
    assert exact.predictive(NEW).var() == pytest.approx(0.4 + np.diag(NEW @ posterior @ NEW.T))
    assert exact.plug_in(NEW).var() == pytest.approx(0.4)
    assert exact.kernel(NEW, NEW) == pytest.approx(2.5 * NEW @ posterior @ NEW.T)
    marginal = stats.multivariate_normal(X @ MEAN, X @ prior @ X.T + 0.4 * np.eye(len(y)))
    assert exact.log_evidence == pytest.approx(marginal.logpdf(y), abs=1e-9)
    assert np.cov(exact.draw(200_000, seed=0)["weights"].T) == pytest.approx(
        posterior, abs=0.02 * posterior.max()
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_normal_gamma_prior(shape):
    X, y = data(shape)
    prior = tb.NormalGamma(MEAN, COV, tb.Gamma(3, 2))
    exact = tb.solve(tb.Regression(X, y, prior, intercept=False))

    def evidence(X, y):
        spread = 2 / 3 * (np.eye(len(y)) + X @ COV @ X.T)
        return stats.multivariate_t(X @ MEAN, spread, df=6).logpdf(y)

    assert exact.log_evidence == pytest.approx(evidence(X, y), abs=1e-9)
    joint = evidence(np.r_[X, NEW[:1]], np.r_[y, 7.0])
    assert exact.predictive(NEW[:1]).logpdf(7.0) == pytest.approx(joint - evidence(X, y))


def test_a_flat_intercept_is_the_limit_of_a_wide_prior():
    X, y = data("few rows")
    exact = tb.solve(tb.Regression(X, y, tb.Gaussian(0, 1, 2)))
    prior = tb.Gaussian(0, [1e12, 1, 1, 1, 1], 2)
    wide = tb.solve(tb.Regression(np.c_[np.ones(12), X], y, prior, intercept=False))
    assert exact.log_evidence == pytest.approx(wide.log_evidence + np.log(2e12 * np.pi) / 2)
    assert exact.marginal("intercept").std() == pytest.approx(wide.marginal("weights").std()[0])
    assert exact.predictive(NEW).std() == pytest.approx(
        wide.predictive(np.c_[np.ones(5), NEW]).std()
    )


def test_the_lectures_two_points():
    exact = tb.solve(tb.Regression([0, 1], [0, 1], tb.Gaussian(0, 1, 1), intercept=False))
    assert (exact.weights[0], exact.covariance[0, 0]) == pytest.approx((0.5, 0.5))
    assert (exact.predictive(2).mean()[0], exact.predictive(2).var()[0]) == pytest.approx((1, 3))


def test_the_kernel_smooths_the_targets():
    X, y = data("wide")
    for prior in (tb.Gaussian(0, 1, 2), tb.FullBayes()):
        exact = tb.solve(tb.Regression(X, y, prior))
        assert exact.kernel(NEW) @ y == pytest.approx(exact.predict(NEW))


def test_the_flat_prior_gives_classical_intervals():
    X, y = data("few rows")
    exact, peer = tb.solve(tb.Regression(X, y, tb.Flat())), sm.OLS(y, sm.add_constant(X)).fit()
    assert exact.summary().iloc[:5, 3:5].to_numpy() == pytest.approx(peer.conf_int(0.1))
    predicted = peer.get_prediction(sm.add_constant(NEW)).conf_int(obs=True, alpha=0.1)
    assert np.transpose(exact.predictive(NEW).interval(0.9)) == pytest.approx(predicted)


def test_zellners_priors_give_the_textbook_bayes_factors():
    X, y = data("few rows")
    r2 = sm.OLS(y, sm.add_constant(X)).fit().rsquared

    def factor(g):
        return (1 + g) ** ((12 - 1 - 4) / 2) / (1 + g * (1 - r2)) ** (11 / 2)

    mixed = integrate.quad(lambda g: factor(g) * stats.invgamma.pdf(g, 0.5, scale=6), 0, np.inf)[0]
    for prior, expected in [(tb.GPrior(5), factor(5)), (tb.ZellnerSiow(), mixed)]:
        full, null = (tb.solve(tb.Regression(columns, y, prior)) for columns in (X, X[:, :0]))
        assert full.log_evidence - null.log_evidence == pytest.approx(np.log(expected), abs=1e-7)


def test_badly_scaled_columns_keep_their_digits():
    mpmath = pytest.importorskip("mpmath")
    X, y = data("tall")
    X = X * [1e9, 1, 1e-4, 1e3]
    exact = tb.solve(tb.Regression(X, y, tb.Gaussian(0, 1e6, 1), intercept=False))
    with mpmath.workdps(60):
        A = mpmath.matrix(X)
        weights = mpmath.lu_solve(A.T * A + mpmath.eye(4) / 10**6, A.T * mpmath.matrix(y))
    assert exact.weights == pytest.approx([float(weight) for weight in weights], rel=1e-9, abs=0)


@pytest.mark.parametrize(("column", "model"), [("x", "logml_M1"), ("z", "logml_M2")])
def test_radiata_pine(reference, column, model):
    table = reference.table("radiata_pine.csv")
    X = np.c_[np.ones(len(table)), table[column] - table[column].mean()]
    prior = tb.NormalGamma([3000, 185], [1 / 0.06, 1 / 6], tb.Gamma(3, 180_000))
    found = tb.solve(tb.Regression(X, table["y"], prior, intercept=False)).log_evidence
    assert round(found, 8) == reference.expected["radiata_pine"]["published"][model]


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("kidiq-kidscore_momiq", "kid_score ~ mom_iq"),
        (
            "mesquite-logmesquite",
            "log(weight) ~ log(diam1) + log(diam2) + log(canopy_height) + log(total_height)"
            " + log(density) + group",
        ),
    ],
)
def test_posteriordb_means(reference, name, formula):
    entry = reference.expected["posteriordb"][name]
    exact = tb.solve(tb.Regression.from_formula(formula, reference.table(entry["file"]), tb.Flat()))
    means, errors = (np.array(entry["published"][key][:-1]) for key in ("mean", "mcse_mean"))
    assert (np.abs(np.r_[exact.intercept, exact.weights] - means) < 3 * errors).all()


@pytest.mark.parametrize("name", ["Filip", "Longley", "Pontius"])
def test_the_flat_prior_keeps_nist_digits(reference, name):
    entry = reference.expected["nist"][name]
    table, published = reference.table(entry["file"]), np.array(entry["published"]["coef"], float)
    X = table.drop(columns="y").to_numpy(float)
    X = X if name == "Longley" else X ** np.arange(1, len(published))
    exact = tb.solve(tb.Regression(X, table["y"], tb.Flat()))
    assert np.r_[exact.intercept, exact.weights] == pytest.approx(published, rel=1e-6, abs=0)
