import json
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
from real_tables import tables
from slips import SLIPS

import twinbayes as tb
from twinbayes.design import one_pass
from twinbayes.validation.judge import judge
from twinbayes.workflow.catalogue import CATALOGUE

RNG = np.random.default_rng(0)
X = RNG.normal(size=(25, 3))
X[:, 1] -= 0.4 * X[:, 0]
Y = X @ [1, -1, 0.5] + RNG.normal(size=25)
PROBLEM = tb.Regression(X, Y, tb.NormalGamma(0, 4, tb.Gamma(2, 1)), intercept=False)
EXACT = tb.solve(PROBLEM)


def test_the_whole_catalogue_passes(tmp_path):
    report = tb.validate_catalogue(seed=0)
    assert report.verdicts.to_dict() == dict.fromkeys(CATALOGUE, "pass")
    page = report.save(tmp_path / "catalogue.html").read_text(encoding="utf-8")
    assert page.index("<table") < page.index("<figure")


@pytest.mark.parametrize(("name", "rows"), [("mtcars", 10), ("Hitters", 10), ("College", 777)])
def test_real_tables_pass(name, rows):
    X, y = next(table[1:] for table in tables() if table[0] == name)
    assert tb.analyze(tb.Regression(X[:rows], y[:rows]), seed=0).verdict == "pass"


def test_a_hundred_thousand_rows_pass():
    X = RNG.normal(size=(100_000, 4)) + 50
    assert (
        tb.validate(tb.Regression(X, X[:, 0] + RNG.normal(size=100_000)), seed=0).verdict == "pass"
    )


@pytest.mark.parametrize("boundary", ["weight_precision", "noise_precision", None])
def test_empirical_bayes_passes_inside_and_on_either_boundary(boundary):
    wide = np.random.default_rng(1).normal(size=(6, 12))
    data = {
        "weight_precision": (X, Y - X @ np.linalg.lstsq(X, Y)[0]),
        "noise_precision": (wide, np.linalg.svd(wide)[0][:, 0]),
        None: (X, Y),
    }[boundary]
    problem = tb.Regression(*data, tb.EmpiricalBayes(), intercept=False)
    report = tb.validate(problem, seed=0)
    assert (tb.solve(problem).boundary, report.verdict) == (boundary, "pass")
    assert (report.checks["check"] == "identity").sum() == (0 if boundary else 2)


QUICK = {
    "model: the noise precision passed as an sd": "posterior",
    "model: a lost Jacobian": "posterior",
    "model: a lost binomial coefficient": "evidence",
    "model: empirical Bayes passed off as full": "posterior",
} | {name: None for name in SLIPS if name.startswith("closed form")}


@pytest.mark.parametrize("name", QUICK)
def test_slips_are_caught(name):
    report = judge(*SLIPS[name](), seed=0)
    assert report.verdict == "fail"
    assert QUICK[name] in (None, report.fault)


def test_a_wrong_summary_is_caught_by_the_rows(monkeypatch):
    right = one_pass._by_rows

    def wrong(*rows):
        summary = right(*rows)
        # A change that leaves the products with y alone, which a dataset checks by itself.
        factor = summary.factor
        factor[:2, 1] += 0.01 * np.array([factor[1, -1], -factor[0, -1]])
        return summary

    monkeypatch.setattr(one_pass, "_by_rows", wrong)
    report = tb.validate(tb.Regression(X, Y), seed=0)
    assert (report.verdict, report.fault) == ("fail", "posterior")
    assert [reason.check for reason in report.reasons] == ["summary"]


def tampered(change, count=8000):
    draws = EXACT.draw(count, seed=0)
    weights = draws["weights"]
    weights[:, 1] = change(weights[:, 1], EXACT.weights[1], EXACT.marginal("weights").std()[1])
    return draws


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda x, mean, sd: x - 0.15 * sd, "weights[x1]: the draws are too low by 0.1"),
        (lambda x, mean, sd: mean + 1.1 * (x - mean), "weights[x1]: the draws are too wide: 1."),
        (lambda x, mean, sd: x[::-1], "weights[x1]: their correlation is"),
    ],
    ids=["mean", "sd", "correlation"],
)
def test_small_faults_in_draws_are_named(change, finding):
    report = tb.validate(PROBLEM, draws=tampered(change), seed=0)
    assert (report.verdict, report.fault) == ("fail", "posterior")
    assert finding in str(report)


def test_right_draws_pass_in_any_form():
    draws = EXACT.draw(8000, seed=0)
    chains = {name: value.reshape(4, 2000, *value.shape[1:]) for name, value in draws.items()}
    backwards = az.from_dict(
        {"posterior": {"weights": chains["weights"][..., ::-1]}},
        dims={"weights": ["c"]},
        coords={"c": ["x2", "x1", "x0"]},
    )
    for form in (draws, chains, backwards, tb.sample(PROBLEM, seed=0)):
        report = tb.validate(PROBLEM, draws=form, seed=0)
        assert report.verdict == "pass"
        assert "evidence" in report.not_compared[-1]
    assert "noise_precision" in tb.validate(PROBLEM, draws=backwards, seed=0).not_compared[0]


def test_bad_sampling_is_inconclusive():
    draws = {name: np.stack(np.split(value, 4)) for name, value in EXACT.draw(8000, seed=0).items()}
    apart = draws | {"weights": draws["weights"] + 0.2 * np.arange(4)[:, None, None]}
    diverged = {"posterior": draws, "sample_stats": {"diverging": RNG.random((4, 2000)) < 0.01}}
    stuck = {name: np.ones_like(value) for name, value in draws.items()}
    for bad in (apart, az.from_dict(diverged), stuck, EXACT.draw(3, seed=0)):
        report = tb.validate(PROBLEM, draws=bad, seed=0)
        assert (report.verdict, report.fault) == ("inconclusive", "sampler")


def test_too_few_draws_are_inconclusive_and_say_what_they_could_see():
    report = tb.validate(PROBLEM, draws=EXACT.draw(900, seed=0), seed=0)
    assert report.verdict == "inconclusive"
    assert report.detectable["mean"] > 0.15
    assert "Too few draws" in report.findings[0]


def test_a_users_model_is_matched_by_a_mapping():
    with pm.Model() as model:
        sd = pm.Deterministic("sd", pm.Gamma("tau", 2, 1) ** -0.5)
        pm.Normal("obs", X @ pm.Normal("w", 0, 2 * sd, shape=3), sd, observed=Y)
    with pytest.raises(tb.InputError, match="no variable in common"):
        tb.validate(PROBLEM, model)
    names = {"weights": "w", "noise_precision": lambda values: values["sd"] ** -2}
    assert not tb.assert_agrees(PROBLEM, model, variables=names).not_compared
    other = PROBLEM.with_prior(tb.NormalGamma(0, 1, tb.Gamma(2, 1)))
    with pytest.raises(AssertionError, match="log evidence: the sampled one is too"):
        tb.assert_agrees(other, model, variables=names)


def test_a_broken_sampler_is_blamed_when_the_model_is_right():
    def tree(draws):
        return az.from_dict({"posterior": {k: np.stack(np.split(v, 4)) for k, v in draws.items()}})

    model = tb.build(PROBLEM)
    assert tb.validate(PROBLEM, model, tree(EXACT.draw(8000, seed=0)), seed=0).verdict == "pass"
    report = tb.validate(PROBLEM, model, tree(tampered(lambda x, mean, sd: x + 0.4 * sd)), seed=0)
    assert (report.verdict, report.fault) == ("fail", "sampler")


def test_noiseless_data_are_inconclusive():
    for y in (2 * X[:, 0] + 1, np.zeros(25)):
        report = tb.validate(tb.Regression(X, y), seed=0)
        assert report.verdict == "inconclusive"
        assert "rounding" in report.findings[0]


def test_repeated_and_constant_columns_are_not_taken_for_an_exact_fit():
    problem = tb.Regression(np.column_stack([X, X[:, 0], np.ones(25)]), Y)
    assert tb.validate(problem, seed=0).verdict == "pass"


def test_no_closed_form_points_to_calibrate():
    correlated = RNG.normal(size=(30, 12)) + RNG.normal(size=(30, 1))
    with pytest.raises(tb.NoClosedForm, match="calibrate"):
        tb.validate(tb.Regression(correlated, correlated[:, 0], tb.PowerExponential(1, 1, 1)))


def test_draws_stored_by_the_first_release_still_pass():
    stored = Path(__file__).parents[1] / "stored"
    formula = "price ~ area + rooms"
    problem = tb.Regression.from_formula(formula, stored / "flats.csv", tb.FullBayes())
    report = tb.validate(problem, tb.build(problem), az.from_netcdf(stored / "draws.nc"), seed=0)
    assert report.evidence.reliable
    assert all(row.status == "pass" for row in report.rows if "detectable" not in row.check)


def test_a_report_states_the_seed_that_repeats_it():
    report = tb.validate(PROBLEM)
    assert json.loads(report.to_json()) == tb.validate(PROBLEM, seed=report.seed).to_dict()


@pytest.mark.parametrize("call", [tb.validate, tb.calibrate, tb.analyze])
def test_too_many_unknowns_are_refused(call):
    with pytest.raises(tb.InputError, match="limited to 5,000 unknowns"):
        call(tb.Regression(RNG.normal(size=(5, 6000)), np.arange(5)))


def test_the_catalogues_two_modes_have_a_deep_valley_between_them():
    law = tb.solve(CATALOGUE["full Bayes, two modes"]()).marginal("weight_precision")
    grid = np.geomspace(*law.interval(0.99), 200)
    log = law.logpdf(grid) + np.log(grid)
    assert min(log[:100].max(), log[100:].max()) - log[50:150].min() > 4
