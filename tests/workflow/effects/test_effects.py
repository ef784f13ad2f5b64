"""Effects and contrasts, against least squares on columns that are written out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import twinbayes as tb
from twinbayes.design import table_rows
from twinbayes.problems.regression.repeats import without_rows

FORMULA = "y ~ x * g + I(x**2) + log(z) * flag"


def columns(x, g, z, flag):
    b, c, one = g == "b", g == "c", np.ones(len(x))
    return np.column_stack([one, x, b, c, x * b, x * c, x**2, np.log(z), flag, np.log(z) * flag])


def coded(table, **changes):
    return columns(*(table.assign(**changes)[name] for name in ("x", "g", "z", "flag")))


def classical(table, loadings):
    """The estimate, the 90% t interval and one less the one-sided p-value."""
    X, y, loadings = coded(table), table["y"].to_numpy(), np.atleast_2d(loadings)
    weights, (squares,), *_ = np.linalg.lstsq(X, y)
    df = len(y) - X.shape[1]
    errors = np.sqrt(squares / df * np.diag(loadings @ np.linalg.solve(X.T @ X, loadings.T)))
    law = stats.t(df, loadings @ weights, errors)
    return np.column_stack([law.mean(), *law.interval(0.9), law.sf(0)])


def solved(formula, table, prior=None, **options):
    return tb.solve(tb.Regression.from_formula(formula, table, prior, **options))


def assert_classical(found, table, loadings):
    shown = found[["mean", "eti90_lb", "eti90_ub", "p_positive"]]
    np.testing.assert_allclose(shown, classical(table, loadings), rtol=1e-6)


@pytest.fixture(scope="module")
def flat(people):
    return solved(FORMULA, people, tb.Flat())


def test_each_level_is_set_against_the_first(flat, people):
    means = [coded(people, g=level).mean(axis=0) for level in "abc"]
    assert_classical(found := flat.effects("g"), people, [means[1] - means[0], means[2] - means[0]])
    assert list(found.index) == ["b", "c"]
    assert_classical(flat.effects("g", values=["c", "b"]), people, means[1] - means[2])
    change = coded(people, flag=True) - coded(people, flag=False)
    by_g = [change[people["g"] == level].mean(axis=0) for level in "abc"]
    assert_classical(flat.effects("flag", by="g"), people, by_g)


def test_slopes_are_averaged_through_interactions_and_curves(flat, people):
    # A central difference of any width is exact for a quadratic.
    slopes = (coded(people, x=people["x"] + 1) - coded(people, x=people["x"] - 1)) / 2
    assert_classical(flat.effects("x"), people, slopes.mean(axis=0))
    by_g = [slopes[people["g"] == level].mean(axis=0) for level in "abc"]
    assert_classical(flat.effects("x", by="g"), people, by_g)
    in_z = np.zeros(10)
    in_z[[7, 9]] = (1 / people["z"]).mean(), (people["flag"] / people["z"]).mean()
    assert_classical(flat.effects("z"), people, in_z)
    first = people["school"] == "p"
    assert_classical(flat.effects("x", rows=people[first]), people, slopes[first].mean(axis=0))
    by_school = flat.effects("x", by="school", rows=people)
    assert_classical(by_school.loc[["p"]], people, slopes[first].mean(axis=0))


def test_a_contrast_of_rows(flat, people):
    law, loading = flat.contrast(people[:3], people[5:9]), coded(people)
    expected = classical(people, loading[:3].mean(axis=0) - loading[5:9].mean(axis=0))[0]
    np.testing.assert_allclose([law.mean(), *law.interval(0.9), law.sf(0)], expected)
    alone = flat.contrast(people[:3]).interval(0.9)
    np.testing.assert_allclose(alone, classical(people, loading[:3].mean(axis=0))[0, 1:3])


@pytest.mark.parametrize(
    ("text", "factors"),
    [
        ("g[T.b] - 2*x", {2: 1, 1: -2}),
        ("(x:g[T.b] + x:g[T.c])/2 + x*1e1", {4: 0.5, 5: 0.5, 1: 10}),
        ("-`I(x**2)` + intercept - weights[log(z)]", {6: -1, 0: 1, 7: -1}),
        ("I(x**2)-x+x+x", {6: 1, 1: 1}),
    ],
)
def test_a_contrast_in_words(flat, people, text, factors):
    loading = np.bincount(list(factors), list(factors.values()), 10)
    np.testing.assert_allclose(
        flat.contrast(text).interval(0.9), classical(people, loading)[0, 1:3]
    )
    assert flat.contrast(f"{text} + 3").mean() == pytest.approx(flat.contrast(text).mean() + 3)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "3",
        "x*x",
        "x**2",
        "1/x",
        "x/0",
        "x +",
        "x x",
        "x(2)",
        "1e999*x",
        "xx",
        "g",
        "x.real",
        "open('made', 'w')",
        "(" * 5000 + "x" + ")" * 5000,
        "-" * 9000 + "x",
    ],
    ids=lambda text: text[:12],
)
def test_other_text_is_refused_and_never_run(flat, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tb.InputError, match="the contrast"):
        flat.contrast(text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "prior",
    [
        None,
        tb.FullBayes(),
        tb.EmpiricalBayes(),
        tb.Gaussian(0.1, 1, 2),
        tb.NormalGamma(0, 1, tb.Gamma(2, 1)),
        tb.ZellnerSiow(),
        tb.PowerExponential(1, 2, 1),
    ],
    ids=repr,
)
def test_every_prior_agrees_with_its_own_draws(people, prior):
    fit = solved("y ~ x * flag", people, prior)
    weights = fit.draw(20_000, 0)["weights"]
    drawn = weights[:, 1] + people["x"].mean() * weights[:, 2]
    found = fit.effects("flag").iloc[0]
    expected = drawn.mean(), drawn.std(), *np.quantile(drawn, [0.5, 0.05, 0.95])
    np.testing.assert_allclose(found[:5], expected, atol=0.06 * drawn.std())


def test_weights_count_rows_and_streaming_changes_nothing(people, monkeypatch):
    repeated = solved(FORMULA, people.loc[people.index.repeat(people["count"])])
    monkeypatch.setattr(table_rows, "KEPT_CELLS", 10)
    monkeypatch.setattr(table_rows, "CHUNK_CELLS", 200)
    weighted = solved(FORMULA, people, sample_weight="count")
    assert len(list(weighted.problem.dataset.rows.frames())) > 2
    for column, by in [("x", "g"), ("g", None), ("flag", "g")]:
        pd.testing.assert_frame_equal(weighted.effects(column, by), repeated.effects(column, by))


def test_arrays_frames_bases_offsets_and_dates(people):
    X, y = people[["x", "z"]], people["y"]
    for data, name in [(X, "z"), (X.to_numpy(), "x1")]:
        fit = tb.solve(tb.Regression(data, y))
        assert fit.effects(name).loc[name, "mean"] == pytest.approx(fit.weights[1])
    fit, x = tb.solve(tb.Regression(X["x"].to_numpy(), y, basis=tb.Spline(6))), X["x"].to_numpy()
    slope = np.mean(fit.predict(x + 1e-4) - fit.predict(x - 1e-4)) / 2e-4
    assert fit.effects("x0")["mean"].item() == pytest.approx(slope, rel=1e-4)
    fit = solved("y ~ z + offset(2*z)", people)
    assert fit.effects("z")["mean"].item() == pytest.approx(fit.weights[0] + 2)
    dated = people.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(people.index * 3, "D"))
    per_row = np.polyfit(people.index, y, 1)[0]
    for table in (dated, dated.assign(day=dated["day"].dt.tz_localize("Asia/Tokyo"))):
        for formula in ("y ~ day", "y ~ poly(day, 1)"):
            found = solved(formula, table, tb.Flat()).effects("day")
            assert found["mean"].item() == pytest.approx(per_row / 3, rel=1e-6)


def test_a_fit_without_rows_gives_the_effects_that_need_none(people):
    problem = tb.Regression.from_formula("y ~ scale(x) * g + flag + log(z)", people)
    fit, bare = tb.solve(problem), tb.solve(tb.Regression(without_rows(problem.dataset)))
    for column, by in [("flag", None), ("x", "g")]:
        pd.testing.assert_frame_equal(
            bare.effects(column, by), fit.effects(column, by, rows=people)
        )
    for column in ("g", "x", "z"):
        with pytest.raises(tb.InputError, match="rows="):
            bare.effects(column)
        pd.testing.assert_frame_equal(bare.effects(column, rows=people), fit.effects(column))


@pytest.mark.parametrize(
    ("formula", "arguments", "says"),
    [
        ("y ~ x", {"column": "w"}, "no column 'w'"),
        ("y ~ x", {"column": "x", "by": "g"}, "rows="),
        ("y ~ x * z", {"column": "x", "by": "z"}, "not a category"),
        ("y ~ I(count > 2)", {"column": "count"}, "jumps"),
        ("y ~ I(x > 10)", {"column": "x"}, "values="),
        ("y ~ sqrt(count - 1)", {"column": "count"}, "no slope"),
        ("y ~ g", {"column": "g", "values": ["a", "d"]}, "has not seen"),
        ("y ~ g", {"column": "g", "values": "a"}, "two or more"),
        ("y ~ g", {"column": "g", "probability": 90}, "probability"),
        ("I(1/y) ~ g", {"column": "g", "original_scale": True}, "cannot undo"),
    ],
)
def test_a_question_with_no_answer_is_refused(people, formula, arguments, says):
    with pytest.raises(tb.InputError, match=says):
        solved(formula, people).effects(**arguments)


def test_effects_go_through_groups_and_smooths(people):
    fit = solved("y ~ s(x, k=6) + z + (0 + z | school)", people)
    drawn, x = fit.draw(20_000, 0), people["x"]
    slopes = drawn["weights"][:, [fit.problem.names.index("z")]] + drawn["z|school"]
    shares = people["school"].value_counts(normalize=True).sort_index().to_numpy()
    for found, expected in [
        (fit.effects("z", by="school"), slopes),
        (fit.effects("z"), slopes @ shares[:, None]),
        (fit.effects("school"), (slopes[:, 1:] - slopes[:, :1]) * people["z"].mean()),
    ]:
        tolerance = 0.04 * expected.std(axis=0).max()
        np.testing.assert_allclose(found["mean"], expected.mean(axis=0), atol=tolerance)
        np.testing.assert_allclose(found["sd"], expected.std(axis=0), atol=tolerance)
    population = fit.effects("z", groups=False)["sd"].item()
    assert population == pytest.approx(fit.marginal("z").std())
    own = fit.contrast("z + z|school[q]").std()
    assert own == pytest.approx(fit.effects("z", by="school").loc["q", "sd"])

    law = fit.contrast(people.assign(x=x + 1e-4), people.assign(x=x - 1e-4))
    found = fit.effects("x").iloc[0]
    np.testing.assert_allclose(found[["mean", "sd"]] * 2e-4, [law.mean(), law.std()], rtol=1e-4)
    with pytest.raises(tb.InputError, match="groups=False"):
        fit.contrast(people.assign(school="new"), people)


def test_flat_gives_the_intervals_of_emmeans():
    """emmeans 1.8.4: emtrends(m, ~hot, "Air.Flow") and pairs(emmeans(m, ~hot)), at level 0.9."""
    plant = tb.datasets.stackloss().eval("hot = water_temp > 20")
    fit, ends = (
        solved("stack_loss ~ air_flow * hot + acid_conc", plant, tb.Flat()),
        ["eti90_lb", "eti90_ub"],
    )
    slopes = [[0.1660039, 0.7249912], [0.9111308, 1.3031644]]
    np.testing.assert_allclose(fit.effects("air_flow", by="hot")[ends], slopes, atol=1e-7)
    np.testing.assert_allclose(fit.effects("hot")[ends], [[2.77419715, 8.41157214]], atol=1e-7)


def test_a_wide_table_with_a_repeated_row_still_has_effects():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 5)), columns=list("yabcd"))
    table = table.iloc[[0, 1, 2, 3, 0]]
    fit = solved("y ~ a * b + c + d", table)
    expected = fit.weights[0] + table["b"].mean() * fit.weights[4]
    assert fit.effects("a")["mean"].item() == pytest.approx(expected)
