import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline

import twinbayes as tb
from twinbayes.design.sources import from_formula

rng = np.random.default_rng(0)
SPREADS = {
    "even": rng.uniform(0, 1, 500),
    "skewed": rng.lognormal(0, 1.5, 500),
    "outlier": np.append(rng.uniform(0, 1, 499), 1e5),
    "ties": np.where(rng.random(500) < 0.7, 0, rng.exponential(1, 500)),
    "near ties": rng.integers(0, 9, 500) * 0.1 + rng.integers(0, 9, 500) * 0.1,
}


def wiggles(x, written="s(x)", **options):
    design = from_formula(f"y ~ {written}", {"x": x, "y": np.sin(x)}, **options)[0]
    return lambda new: design.matrix({"x": new})[:, design.ordinary_width :]


def test_a_smooth_is_a_line_and_wiggles():
    data = {"y": range(500), "x": SPREADS["even"], "z": SPREADS["skewed"]}
    design = from_formula("y ~ s(x, k=7) + x + s(log(z))", data)[0]
    assert design.terms == {"x": (0,), "log(z)": (1,)}
    first, second = design.smooths
    assert (first.name, first.columns, first.line) == ("s(x)", slice(2, 7), "x")
    assert (second.name, second.columns, second.inputs) == ("s(log(z))", slice(7, 25), ("z",))
    assert design.names[2] == "s(x)[1]"


def test_with_a_knot_at_every_value_it_is_the_smoothing_spline():
    x = np.sort(SPREADS["skewed"][:15])
    y, columns, new = np.sin(x), wiggles(x), np.linspace(x[0], x[-1], 50)
    # The weights' sum of squares is the integral of the squared curvature, up to one constant.
    fine = np.linspace(x[0], x[-1], 400_001)
    curvature = CubicSpline(x, columns(x), bc_type="natural")(fine, 2)
    penalty = curvature.T @ curvature * (fine[1] - fine[0])
    assert_allclose(penalty / penalty[0, 0], np.eye(13), atol=1e-3)
    X, ridge = np.c_[np.ones(15), x, columns(x)], np.diag([0, 0, *[0.05 * penalty[0, 0]] * 13])
    fitted = np.c_[np.ones(50), new, columns(new)] @ np.linalg.solve(X.T @ X + ridge, X.T @ y)
    assert_allclose(fitted, make_smoothing_spline(x, y, lam=0.05)(new), atol=1e-6)


@pytest.mark.parametrize("spread", SPREADS)
def test_wiggles_are_free_of_units_and_have_unit_size(spread):
    x = SPREADS[spread]
    new = np.append(x, [x.min() - 1, x.max() + 1])
    values, other = wiggles(x)(new), wiggles(1000 * x - 77)(1000 * new - 77)
    assert_allclose(other, values, atol=1e-7 * np.abs(values).max())
    assert np.square(values[:-2]).sum(axis=1).mean() == pytest.approx(1, rel=0.15)
    mirrored = wiggles(-x)(-new)
    assert_allclose(np.abs(mirrored), np.abs(values), atol=1e-7 * np.abs(values).max())


def test_an_outlier_does_not_take_the_wiggles_from_the_other_rows():
    x = SPREADS["outlier"]
    X, curve = np.c_[np.ones(500), x, wiggles(x)(x)], np.sin(12 * x)
    X /= np.linalg.norm(X, axis=0)
    assert np.std(X @ np.linalg.lstsq(X, curve)[0] - curve) < 0.01


def test_beyond_the_data_the_curve_goes_on_along_its_tangent():
    x = SPREADS["even"]
    columns = wiggles(x)
    for end, step in ((x.min(), -1), (x.max(), 1)):
        before, at, far = columns(end + step * np.array([-1e-6, 0, 3]))
        assert_allclose(far, at + 3e6 * (at - before), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(("distinct", "count"), [(1, 0), (2, 0), (3, 1), (6, 4)])
def test_few_values_give_few_wiggles(distinct, count):
    x = np.arange(30) % distinct
    design, rows, _ = from_formula("y ~ s(x)", {"x": x, "y": range(30)})
    assert design.width == 1 + count
    assert len(design.smooths) == bool(count) != any("is a line" in note for note in rows.notes)


def test_weights_count_rows():
    x, counts = SPREADS["skewed"], np.arange(500) % 3
    assert_allclose(wiggles(x, sample_weight=counts)(x), wiggles(x.repeat(counts))(x), atol=1e-9)


@pytest.mark.parametrize("cells", [["a", "b"], [1, 2], [False, True]])
def test_by_gives_each_level_its_own_line_and_wiggles(cells):
    x = SPREADS["even"]
    data = pd.DataFrame({"y": x, "x": x, "g": cells * 250})
    design = from_formula("y ~ g + s(x, by=g, k=6)", data)[0]
    assert list(design.terms) == ["g", "x", "x:g"]
    for smooth, level in zip(design.smooths, cells, strict=True):
        assert (smooth.name, smooth.term, smooth.line) == (f"s(x):g[{level}]", "s(x)", "x:g")
        expected = wiggles(x, "s(x, k=6)")(x) * (data[["g"]] == level).to_numpy()
        assert_allclose(design.matrix(data)[:, smooth.columns], expected)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("s(x, k=2)", "k must be a whole number of at least 3"),
        ("s(x, k=10**6)", "size limit"),
        ("s(x, z)", "takes one value"),
        ("s(x, bs='cr')", "takes one value"),
        ("s(g)", "must be numbers"),
        ("s(C(x))", "needs numbers"),
        ("s(poly(x, 2))", "several columns"),
        ("s(x, by=z)", "must be a category"),
        ("s(x):g", r"s\(x, by=g\)"),
        ("log(s(x))", "inside other code"),
        ("s(x) + s(x, k=5)", "2 times"),
    ],
)
def test_a_bad_smooth_names_its_cause(written, cause):
    data = {"y": range(40), "x": rng.random(40), "z": rng.random(40), "g": ["a", "b"] * 20}
    with pytest.raises(tb.InputError, match=cause):
        from_formula(f"y ~ {written}", data)
