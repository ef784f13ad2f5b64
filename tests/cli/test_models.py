"""Priors, groups and smooths, and the options for reading, as the commands pass them on."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import twinbayes as tb
from twinbayes.cli import main

fit = tb.Regression.from_formula
rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"x": rng.uniform(0, 5, 60), "z": rng.normal(size=60), "g": list("abcdef") * 10}
)
DATA["y"] = np.exp(np.sin(DATA.x) + np.tile(rng.normal(size=6), 10) + rng.normal(0, 0.3, 60))
NEW = pd.DataFrame({"x": [1.5, 2.5, np.nan], "z": 0.5, "g": ["a", "new", "b"]})
MIXED = "log(y) ~ z + s(x) + (1 | g)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    NEW.to_csv("new.csv", index=False)


@pytest.fixture
def output(capsys):
    def run(*arguments):
        assert main(arguments) == 0
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in arguments else text

    return run


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        (None, None),
        ("broad", tb.Broad()),
        ("full", tb.FullBayes()),
        ("empirical", tb.EmpiricalBayes()),
        ("flat", tb.Flat()),
        ("zellner-siow", tb.ZellnerSiow()),
    ],
)
def test_each_prior(output, name, prior):
    result = output("fit", "data.csv", "y ~ x + z", "--json", *["--prior", name] * bool(name))
    expected = tb.solve(fit("y ~ x + z", DATA, prior))
    assert result["prior"] == repr(expected.problem.prior)
    assert result["log_evidence"] == pytest.approx(expected.log_evidence)


def test_empirical_maximises_over_groups_and_smooths(output):
    result = output("fit", "data.csv", MIXED, "--json", "--prior", "empirical")
    assert result["evidence_is_maximised"]
    expected = tb.solve(fit(MIXED, DATA).empirical())
    assert result["log_evidence"] == pytest.approx(expected.log_evidence)


@pytest.mark.parametrize(
    ("option", "how", "column"),
    [
        ([], {}, "log(y)_mean"),
        (["--population"], {"groups": False}, "log(y)_mean"),
        (["--original-scale"], {"original_scale": True}, "y_mean"),
    ],
)
def test_predictions_with_groups_and_a_smooth(output, option, how, column):
    text = output("fit", "data.csv", MIXED, "--predict", "new.csv", *option)
    printed = pd.read_csv(io.StringIO(text))
    expected = tb.solve(fit(MIXED, DATA)).predictive(NEW[:2], **how)
    assert printed.columns[3] == column
    assert_allclose(printed.iloc[:2, -2:].T, expected.interval(0.9))
    assert printed.iloc[2, 3:].isna().all()


def test_groups_and_smooths_are_compared(output):
    formulas = [MIXED, "log(y) ~ z + x + (1 | g)", "log(y) ~ z + s(x)"]
    text = output("compare", "data.csv", *formulas)
    assert min(formulas, key=text.index) == MIXED


def test_no_header_and_codes_for_missing(output):
    DATA.assign(z=[9999, -1, *DATA.z[2:]]).to_csv("bare.csv", index=False, header=False)
    codes = ["--missing", "9999", "--missing", "-1"]
    result = output("fit", "bare.csv", "V4 ~ V2", "--json", "--header-line", "0", *codes)
    assert (result["rows"], result["dropped_rows"]) == (58, 2)


@pytest.mark.parametrize("formula", ["y ~ x + z", MIXED])
def test_a_saved_fit_predicts_as_the_fit_did(output, formula):
    printed = output("fit", "data.csv", formula, "--save", "fit.tb", "--predict", "new.csv")
    Path("data.csv").unlink()
    again = output("predict", "fit.tb", "new.csv")
    assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (printed, again)))
    result = output("predict", "fit.tb", "new.csv", "--json", "--probability", "0.5")
    expected = tb.load("fit.tb").predictive(NEW[:1]).ppf(0.25)
    assert_allclose(result["predictions"][0]["lower"], expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "data.csv", "new.csv"], "data.csv"),
        (["predict", "absent.tb", "new.csv"], "absent.tb"),
        (["predict", "arrays.tb", "new.csv"], "only a regression on a formula or a frame"),
        (["predict", "arrays.tb", "new.csv", "--out", "arrays.tb"], "is an input"),
    ],
)
def test_a_bad_model_is_named(capsys, arguments, cause):
    tb.solve(tb.Regression(DATA.x.to_numpy(), DATA.y.to_numpy())).save("arrays.tb")
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_analyze_takes_a_prior(output):
    result = output("analyze", "data.csv", "y ~ x", "--prior", "flat", "--json")
    assert result["verdict"] == "pass"
    assert "Flat()" in json.dumps(result)
