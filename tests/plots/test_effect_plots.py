import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import twinbayes as tb

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.uniform(0, 3, 60), "z": rng.normal(size=60), "g": list("abcd") * 15})
TABLE["y"] = np.exp(np.sin(TABLE["x"]) + TABLE["z"] + (TABLE["g"] == "b") + rng.normal(0, 0.2, 60))


def solved(formula):
    return tb.solve(tb.Regression.from_formula(formula, TABLE))


def test_with_one_column_the_plot_is_the_fit_and_its_band_over_the_data():
    fit, ax = solved("log(y) ~ poly(x, 2)"), Figure().add_subplot()
    assert tb.plots.effect(fit, "x", ax, original_scale=True) is ax
    (x, curve), points = (line.get_data() for line in ax.lines)
    law = fit.predictive({"x": x}, noise=False, original_scale=True)
    np.testing.assert_allclose(curve, law.median(), rtol=1e-4)
    np.testing.assert_allclose(x[[0, -1]], TABLE["x"].agg(["min", "max"]))
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([band.min(), band.max()], [law.ppf(0.05).min(), law.ppf(0.95).max()])
    np.testing.assert_allclose(np.sort(points), np.sort(TABLE[["x", "y"]].T), rtol=2e-3)
    assert ax.get_ylabel() == "y"


def test_points_are_adjusted_for_the_other_columns_and_levels_differ_by_their_effects():
    fit = solved("log(y) ~ poly(x, 3) + z + g")
    x, y = tb.plots.effect(fit, "x", Figure().add_subplot()).lines[1].get_data()
    assert np.std(y - np.sin(x)) < 0.25 < np.std(np.log(TABLE["y"]) - np.sin(TABLE["x"]))
    lines = tb.plots.effect(fit, "g", Figure().add_subplot()).collections[0].get_segments()
    heights = np.array([line[0, 1] for line in lines])
    np.testing.assert_allclose(heights[1:] - heights[0], fit.effects("g")["mean"])
    assert heights[0] == pytest.approx(fit.predict(TABLE.assign(g="a")).mean())
    split = tb.plots.effect(fit, "x", Figure().add_subplot(), by="g")
    assert [text.get_text() for text in split.get_legend().get_texts()] == list("abcd")
    with pytest.raises(tb.InputError, match="no column 'w'"):
        tb.plots.effect(fit, "x", by="w")


def test_groups_are_drawn_in_order():
    fit = solved("log(y) ~ z + (1 | g)")
    ax = tb.plots.groups(fit, ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[1].get_ydata(), np.sort(fit.marginal("1|g").mean()))
    assert ax.get_xticklabels()[-1].get_text() == "b"
    assert len(tb.plots.marginal(fit, "z", Figure().add_subplot()).lines) == 1
    with pytest.raises(tb.InputError, match="has none"):
        tb.plots.groups(solved("y ~ z"))
