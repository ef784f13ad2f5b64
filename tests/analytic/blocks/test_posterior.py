"""What is built on the engine: many predictions, rows left out, updates, limits and odd data."""

import numpy as np
import pandas as pd
import pytest
from dense_blocks import table

import twinbayes as tb
from twinbayes.analytic.blocks import laws
from twinbayes.analytic.blocks.leave_one_out import left_out_errors, residuals
from twinbayes.common.errors import InputError


def solved(formula, data, prior=None, **options):
    return tb.solve(tb.Regression.from_formula(formula, data, prior, **options))


@pytest.mark.parametrize(("groups", "error"), [("(1 | b) + (1 | d)", 1e-5), ("(x | b)", 2e-3)])
@pytest.mark.parametrize("stored", [2**23, 0])
def test_thinning_keeps_the_laws_of_rows_it_did_not_probe(groups, error, stored, monkeypatch):
    fit, new = solved(f"y ~ x + {groups}", table()), table(2000, seed=5)
    new["b"] %= 10
    monkeypatch.setattr(laws, "THINNED_FROM", 0)
    monkeypatch.setattr(laws, "STORED_CELLS", stored)
    monkeypatch.setattr(laws, "BLOCK_FUNCTIONS", 30)
    many, few = fit.predictive(new, noise=False), fit.predictive(new[:50], noise=False)
    for verb in (lambda law: law.mean(), lambda law: law.std(), lambda law: law.ppf(0.95)):
        assert (verb(many)[:50] - verb(few)) / few.std() == pytest.approx(0, abs=error)
    assert many._thinned.components.mass.size < fit.components.mass.size / 3


def test_rows_of_one_new_group_share_its_effects():
    fit = solved("y ~ x + (x | d)", table())
    new = pd.DataFrame({"x": [2.0] * 4, "d": [77, 77, 88, 0]})
    law = fit.predictive(new, noise=False)
    draws = law.rvs(20_000, seed=0)
    assert draws[:, 0] == pytest.approx(draws[:, 1])
    assert draws.std(axis=0) == pytest.approx(law.std(), rel=0.05)
    population = fit.predictive(new, noise=False, groups=False)
    assert np.cov(draws[:, 1:3].T)[0, 1] == pytest.approx(
        population.var()[0], abs=0.05 * law.var()[0]
    )
    noisy = fit.predictive(new)
    assert noisy.rvs(20_000, seed=1).std(axis=0) == pytest.approx(noisy.std(), rel=0.05)


@pytest.fixture(scope="module", params=[("(1 | b) + (1 | d)", 1e-4), ("(x | b)", 5e-3)], ids=str)
def left_out(request):
    """For four rows, the error's law, a refit's predictive and y; and the tolerance."""
    groups, error = request.param
    data, formula = table().assign(n=1.0), f"y ~ x + {groups}"
    data.loc[1, "y"] += 4
    data.loc[2:3, "n"] = 3, 0.5
    problem = tb.Regression.from_formula(formula, data, sample_weight="n")
    errors, rows = left_out_errors(tb.solve(problem), problem.dataset.whole), []
    for row in range(4):
        rest = data.assign(n=np.maximum(data.n - (data.index == row), 0))
        refit = solved(formula, rest, problem.blocks, sample_weight="n")
        rows.append((errors[row], refit.predictive(data[row : row + 1]), data.y[row]))
    return rows, error


def test_leaving_a_row_out_equals_a_fit_without_it(left_out):
    rows, error = left_out
    for found, law, y in rows:
        assert found.error.mean() == pytest.approx(law.mean()[0] - y, abs=error)
        assert found.below == pytest.approx(law.cdf(y)[0], abs=error)


@pytest.mark.parametrize("row", range(4))
def test_a_left_out_log_density_is_right_in_absolute_terms(left_out, row):
    rows, error = left_out
    found, law, y = rows[row]
    assert found.log_density == pytest.approx(law.logpdf(y)[0], abs=error)


@pytest.mark.parametrize("level", [3, 99], ids=["among others", "alone in its level"])
@pytest.mark.parametrize("slip", [-8, 30])
def test_a_gross_outlier_is_predicted_as_by_a_fit_without_it(slip, level):
    data, formula = table(), "y ~ x + (1 | b) + (1 | d)"
    data.loc[1, ["y", "b"]] = data.y[1] + slip, level
    prior = {"x": tb.Gaussian(0, sd=3)} | dict.fromkeys(["1|b", "1|d", "noise"], tb.HalfNormalSd(4))
    fit, refit = solved(formula, data, prior), solved(formula, data.drop(index=1), prior)
    found = left_out_errors(fit, fit.problem.dataset.whole)[1]
    law, y = refit.predictive(data[1:2]), data.y[1]
    assert found.error.mean() == pytest.approx(law.mean()[0] - y, abs=1e-4)
    assert found.log_density == pytest.approx(fit.log_evidence - refit.log_evidence, abs=1e-4)
    if level == 3:  # A new level's far tail rests on sds beyond the refit's grid.
        assert found.log_density == pytest.approx(law.logpdf(y)[0], abs=1e-4)
        beyond, weights = np.polynomial.legendre.leggauss(40)
        tail = weights @ law.pdf(y + slip * (1 + beyond[:, None]))[:, 0] * abs(slip)
        assert (found.above if slip > 0 else found.below) == pytest.approx(tail, rel=1e-3)


def test_residuals_and_leverages_are_those_of_the_fitted_values():
    data = table()
    fit = tb.solve(tb.Regression.from_formula("y ~ x + (1 | b)", data).empirical())
    scores, slack = residuals(fit, fit.problem.dataset.whole)
    assert scores * fit.marginal("noise_sd").mean() == pytest.approx(data.y - fit.predict())
    moved = solved(
        "y ~ x + (1 | b)", data.assign(y=data.y + (data.index == 7)), fit.twin_problem().blocks
    )
    assert 1 - slack[7] == pytest.approx((moved.predict() - fit.predict())[7])


def test_counts_updates_and_origins_change_nothing():
    data, formula = table().assign(n=np.arange(60) % 3 + 1), "y ~ x + (1 | a) + (1 | d)"
    whole = data.loc[data.index.repeat(data.n)].sort_values("a")
    fit = solved(formula, whole)
    for other in (
        solved(formula, data, sample_weight="n"),
        solved(formula, whole[:70]).update(whole[70:]),
        solved(formula, whole.assign(x=whole.x + 1e7, y=whole.y + 1e8)),
    ):
        assert other.log_evidence == pytest.approx(fit.log_evidence, abs=1e-6)
        assert other.summary()[1:].to_numpy() == pytest.approx(
            fit.summary()[1:].to_numpy(), rel=1e-5, nan_ok=True
        )


def test_moments_that_do_not_exist_are_infinite():
    data = table().assign(two=np.arange(60) % 2)
    fit = solved("y ~ x + (1 | two)", data, {"1|two": tb.HalfCauchySd(1)})
    assert np.isfinite([fit.marginal("1|two_sd").mean(), fit.marginal("x").std()]).all()
    assert fit.marginal("1|two_sd").std() == fit.marginal("intercept").std() == np.inf
    few = solved("y ~ x + (1 | two)", data[:4], tb.Flat())
    assert few.marginal("noise_sd").std() == few.marginal("x").std() == np.inf


def test_an_exact_fit_keeps_its_group_sd():
    data = table().assign(y=lambda d: np.sin(d.b))
    fit = solved("y ~ (1 | b)", data)
    assert "fits y exactly" in repr(fit)
    noisy = solved("y ~ (1 | b)", data.assign(y=data.y + 1e-3 * data.w))
    assert fit.marginal("1|b_sd").mean() == pytest.approx(noisy.marginal("1|b_sd").mean(), rel=0.02)


def test_more_weights_than_rows():
    from dense_blocks import integrated

    data = table(20).join(
        pd.DataFrame(np.random.default_rng(0).normal(size=(20, 25))).add_prefix("c")
    )
    formula = f"y ~ {' + '.join(f'c{i}' for i in range(25))} + (1 | d)"
    fit = solved(formula, data, {".": tb.Gaussian(0, sd=0.2)})
    expected = integrated(fit.problem, [(0, 12, 0.3)] * 2, [40, 40])[0]
    assert fit.log_evidence == pytest.approx(expected, abs=1e-4)


def test_sizes_past_the_limits_are_refused():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 6000, (30_000, 2)), columns=["a", "b"]).assign(y=1.0)
    with pytest.raises(InputError, match=r"limit is 5,000\. Use `sample`"):
        solved("y ~ (1 | a) + (1 | b)", data.assign(y=rng.normal(size=len(data))))
    terms = " + ".join(f"(x + z + w | {factor})" for factor in "abde")
    with pytest.raises(InputError, match=r"40 unknown sds and correlations.*`sample`"):
        solved(f"y ~ {terms}", table(400))
