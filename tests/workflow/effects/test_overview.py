"""What a report says that a regression found."""

import numpy as np
import pandas as pd
import pytest

import twinbayes as tb
from twinbayes.reports.forest import forest
from twinbayes.workflow.effects.overview import overview
from twinbayes.workflow.effects.sentences import sentences


def found(formula, table):
    return overview(tb.solve(tb.Regression.from_formula(formula, table)))


def test_a_logged_response_is_told_in_percentages(people):
    result = found("log(y) ~ flag + (1 | school)", people.eval("y = y * (1 + flag)"))
    law = result.posterior.marginal("flag")
    mean, low, high = (f"{100 * np.expm1(x):.3g}%" for x in (law.mean(), *law.interval(0.9)))
    first, groups, _ = sentences(result)
    assert first == (
        f"y is {mean} higher where flag is True than where it is False "
        f"(90% interval {low} to {high})."
    )
    assert f"{result.posterior.marginal('1|school_sd').median():.3f}" in groups


def test_a_curve_with_no_average_slope_is_still_found():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.linspace(-1, 1, 201), "dollars": rng.normal(0, 3e4, 201)})
    table["y"] = 5 * table["x"] ** 2 - 2e-5 * table["dollars"] + rng.normal(0, 0.1, 201)
    result = found("y ~ poly(x, 2) + dollars", table)
    (curve,), (slope,) = result.effects["x"], result.effects["dollars"]
    assert abs(curve.mean) == pytest.approx(5 * 0.96**2, rel=0.03)
    assert slope.mean == pytest.approx(-2e-5 * table["dollars"].std(), rel=0.06)
    assert "lower for each extra 10,000 of dollars" in " ".join(sentences(result))


def test_among_many_columns_luck_is_named_and_the_forest_stays_short():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 60))
    result = overview(tb.solve(tb.Regression(X, X[:, 7] + rng.normal(size=200))))
    said = sentences(result)
    assert "x7" in said[0]
    assert "chance" not in said[0]
    assert "could arise by chance" in said[3]
    assert "Of the 56 other effects" in said[4]
    assert (len(forest(result).effects), len(result.to_records())) == (20, 60)


def test_a_treatment_is_not_crowded_out_by_the_levels_of_a_control():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"store": np.arange(400) % 50, "treated": rng.integers(0, 2, 400)})
    table["y"] = table["store"] + 0.3 * table["treated"] + rng.normal(size=400)
    shown = forest(found("y ~ C(store) + treated", table)).effects
    assert shown[-1].column == "treated"
