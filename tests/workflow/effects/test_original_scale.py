import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import twinbayes as tb

KNOWN = tb.Gaussian(0, 1, 4)


def solved(formula, table, prior=None):
    return tb.solve(tb.Regression.from_formula(formula, table, prior))


@pytest.mark.parametrize(
    ("response", "rate", "shift"),
    [("log(y)", 1, 0), ("log2(y)", np.log(2), 0), ("log10(y)", np.log(10), 0), ("log1p(y)", 1, -1)],
)
def test_known_noise_gives_a_lognormal(people, response, rate, shift):
    fit = solved(f"{response} ~ x", people, KNOWN)
    z, found = fit.predictive(people[:3]), fit.predictive(people[:3], original_scale=True)
    expected = stats.lognorm(rate * z.std(), shift, np.exp(rate * z.mean()))
    for verb in ("mean", "var", "median"):
        np.testing.assert_allclose(getattr(found, verb)(), getattr(expected, verb)())
    for verb in ("cdf", "sf", "pdf"):
        at = [[-2.0], [0.5], [9.0]]
        np.testing.assert_allclose(getattr(found, verb)(at), getattr(expected, verb)(at))


@pytest.mark.parametrize("mean", [0.2, 30.0])
def test_a_squared_normal_is_a_noncentral_chi_squared(people, mean):
    fit = solved("sqrt(y) ~ x", people.assign(y=people["y"] * mean**2 / 8), KNOWN)
    z, found = fit.predictive(people[:2]), fit.predictive(people[:2], original_scale=True)
    expected = stats.ncx2(1, z.mean() ** 2 / z.var(), scale=z.var())
    np.testing.assert_allclose([found.mean(), found.var()], expected.stats())
    levels = [[0.05], [0.5], [0.99]]
    np.testing.assert_allclose(at := found.ppf(levels), expected.ppf(levels), rtol=1e-6)
    np.testing.assert_allclose([found.cdf(at), found.pdf(at)], [expected.cdf(at), expected.pdf(at)])


@pytest.mark.parametrize("prior", [None, tb.FullBayes(), tb.PowerExponential(1, 2, 9)], ids=repr)
@pytest.mark.parametrize(("response", "inverse"), [("log(y)", np.exp), ("sqrt(y)", np.square)])
def test_moments_equal_the_integrals_of_the_density(people, prior, response, inverse):
    fit = solved(f"{response} ~ x", people, prior)
    law, found = fit.predictive(people[:1]), fit.predictive(people[:1], original_scale=True)
    z = law.mean() + law.std() * np.linspace(-9, 9, 61)
    density = law.pdf(z[:, None])[:, 0]
    mean, square = (integrate.trapezoid(inverse(z) ** n * density, z) for n in (1, 2))
    np.testing.assert_allclose([found.mean(), found.var()], [[mean], [square - mean**2]], 1e-5)
    assert found.mean() > found.median()


@pytest.mark.parametrize("prior", [tb.Flat(), tb.NormalGamma(0, 1, tb.Gamma(2, 1))], ids=repr)
def test_a_log_student_t_is_said_to_have_no_mean(people, prior):
    fit = solved("log(y) ~ g", people, prior)
    law = fit.predictive(people[:2], original_scale=True)
    with pytest.warns(RuntimeWarning, match="mean does not exist"):
        assert np.isinf(law.mean()).all()
    np.testing.assert_allclose(law.median(), np.exp(fit.predict(people[:2])))
    with pytest.warns(RuntimeWarning, match="mean does not exist"):
        table = fit.effects("g", original_scale=True)
    assert table["mean"].isna().all()
    assert np.isfinite(table[["median", "eti90_lb", "eti90_ub"]]).all(axis=None)


def test_a_wide_response_has_a_mean_only_once_large_noise_is_ruled_out(people):
    wide = people.assign(y=people["y"] ** 3)
    with pytest.warns(RuntimeWarning, match="Strictly"):
        found = solved("log(y) ~ x", wide).predictive(wide[:1], original_scale=True).mean()
    assert np.isfinite(found)
    with pytest.warns(RuntimeWarning, match="^The mean does not exist"):
        found = solved("log(y) ~ x", wide[:8]).predictive(wide[:1], original_scale=True).mean()
    assert np.isinf(found)


def test_effects_on_the_mean_and_the_median_equal_differences_of_exact_predictions(people):
    fit = solved("log(y) ~ x * flag + g", people)

    def exact(noise, **changes):
        law = fit.predictive(people.assign(**changes), noise=noise, original_scale=True)
        return law.mean().mean()

    with warnings.catch_warnings(action="error"):
        for of, noise in [("mean", True), ("median", False)]:
            found = fit.effects("flag", original_scale=True, of=of).iloc[0]
            expected = exact(noise, flag=True) - exact(noise, flag=False)
            assert found["mean"] == pytest.approx(expected, abs=0.03 * found["sd"])
            law = fit.contrast(
                people.assign(flag=True), people.assign(flag=False), original_scale=True, of=of
            )
            assert law.mean() == pytest.approx(expected, abs=0.03 * found["sd"])
            found = fit.effects("x", original_scale=True, of=of).iloc[0]
            expected = exact(noise, x=people["x"] + 0.005) - exact(noise, x=people["x"] - 0.005)
            assert found["mean"] == pytest.approx(100 * expected, abs=0.03 * found["sd"])


def test_a_number_that_is_zero_or_one_is_a_difference_and_draws_stay_joint(people):
    fits = [solved("log(y) ~ flag", people.astype({"flag": kind})) for kind in (bool, int)]
    np.testing.assert_allclose(*(fit.effects("flag", original_scale=True) for fit in fits))
    twice = fits[0].predictive(people.iloc[[0, 0]], noise=False, original_scale=True).rvs(5, 0)
    np.testing.assert_allclose(twice[:, 0], twice[:, 1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflow_in_one_stratum_leaves_the_others_alone():
    x, z, noise = np.random.default_rng(1).normal(size=(3, 60))
    rows = pd.DataFrame({"x": x, "z": z, "g": ["a", "b"] * 30, "y": np.exp(x + z + noise / 10)})
    fit = tb.solve(tb.Regression.from_formula("log(y) ~ x + z + g", rows))
    usual = fit.effects("x", by="g", rows=rows, original_scale=True)
    rows.loc[0, "z"] = 5000
    found = fit.effects("x", by="g", rows=rows, original_scale=True)
    assert not np.isfinite(found.loc["a", "median"])
    quantiles = ["median", "eti90_lb", "eti90_ub"]
    np.testing.assert_allclose(found.loc["b", quantiles], usual.loc["b", quantiles], rtol=1e-6)
