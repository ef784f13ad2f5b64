import json
import re
from dataclasses import replace

import numpy as np
import pytest

import twinbayes as tb

HEADINGS = [
    "What was found",
    "Does the model fit the data?",
    "Would empirical Bayes have done?",
    "Do the twins agree?",
]


@pytest.fixture(scope="module")
def report():
    plant = tb.datasets.stackloss().rename(columns={"air_flow": "<b>air</b>"})
    return tb.analyze(tb.Regression.from_formula("stack_loss ~ .", plant), seed=0)


def test_the_default_prior_is_reported_and_all_three_fits_are_checked(report):
    assert dict(report.verdicts) == dict.fromkeys(
        ["full Bayes", "empirical Bayes", "own prior"], "pass"
    )
    broad = tb.solve(report.posterior.problem.with_prior(tb.Broad()))
    shared = tb.solve(report.posterior.problem.with_prior(tb.FullBayes()))
    found = json.loads(report.to_json())
    means = {row["name"]: row["mean"] for row in found["summary"]}
    assert means["weights[water_temp]"] == pytest.approx(broad.weights[1])
    assert found["reports"]["own prior"]["log_evidence"]["exact"] == broad.log_evidence
    assert found["full_vs_empirical"]["log_evidence"]["full"] == shared.log_evidence
    assert report.psis.sampled == pytest.approx(report.psis.exact, abs=0.5)


def test_the_page_leads_with_the_findings_and_keeps_names_as_text(report):
    page = report.to_html()
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", page) == HEADINGS
    assert "extra unit of &lt;b&gt;air&lt;/b&gt;" in page
    assert "<b>air" not in page
    assert page.count("<circle") == 3
    assert page.index(report.headline) > page.index(HEADINGS[-1])
    assert str(report).index(report.sentences[0]) < str(report).index("PASS")


def test_a_failed_check_comes_first(report):
    wrong = replace(report.reports["own prior"], verdict="fail", fault="evidence")
    failed = replace(report, verdict="fail", reports=report.reports | {"own prior": wrong})
    for text in (failed.to_html(), str(failed)):
        assert text.index("For the prior Broad()") < text.index("higher for each extra unit")


def test_with_too_few_rows_every_form_says_that_the_coefficients_are_shrunk():
    X = np.random.default_rng(0).normal(size=(12, 10))
    report = tb.analyze(tb.Regression(X[:, :9], X[:, 0] + X[:, 9]), seed=0)
    assert list(report.reports) == ["full Bayes", "empirical Bayes"]
    for text in (str(report), report.to_json(), report.to_html()):
        assert "should not be read one by one" in text
        assert "for each extra" not in text


def test_groups_and_smooths_are_set_against_their_own_maximum_and_drawn(report, monkeypatch):
    # NUTS on these models is tested with the catalogue. Here it is enough to see what it is given.
    judged = []
    monkeypatch.setattr(
        "twinbayes.validation.judge.judge",
        lambda exact, **_: judged.append(exact) or report.reports["own prior"],
    )
    plant = tb.datasets.stackloss().assign(shift=list("abc") * 7)
    problem = tb.Regression.from_formula("stack_loss ~ s(acid_conc, k=4) + (1 | shift)", plant)
    result = tb.analyze(problem, seed=0)
    expected = [tb.solve(each).log_evidence for each in (problem, problem.empirical())]
    assert [exact.log_evidence for exact in judged] == pytest.approx(expected)
    assert result.posterior is judged[0]
    drawn = re.findall(r'alt="(.*?)"', result.to_html())
    assert drawn[:2] == ["The fit along acid_conc", "The effects 1|shift"]
