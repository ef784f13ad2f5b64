import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.design.sources import common_rows

fit = tb.Regression.from_formula
D = pd.DataFrame({"x": range(6), "y": [0.1, 1.3, 1.8, 3.4, 3.7, 5.2]})


def table(seed=0, rows=70):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, rows),
            "z": rng.normal(size=rows),
            "g": rng.choice(list("abc"), rows),
            "h": rng.choice(list("stuv"), rows),
            "k": rng.integers(8, 12, rows),
            "flag": rng.random(rows) < 0.4,
            "floor area": rng.random(rows),
        }
    )
    signal = frame.x * (1 + (frame.g == "a")) + (frame.h == "s") * frame.z + frame.flag
    return frame.assign(y=signal + rng.normal(0, 0.3, rows))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ .",
        "y ~ . - g - 1",
        "y ~ g * h * x",
        "y ~ g + g:x",
        "y ~ g:h",
        "y ~ x:z + g:x:z",
        "y ~ 0 + x + g + h",
        "y ~ g / x + (z + flag + h)**2",
        "y ~ C(k) + C(g, Treatment('b')) + C(h, Sum)",
        "y ~ C(h, contr.poly) + C(x > 2) + C(g, levels=['c', 'b', 'a'])",
        "np.log(x) ~ poly(z, 3) + bs(y, df=5) + cr(`floor area`, df=4)",
        "y ~ scale(x) * center(z) + I(x**2) + {x / k}",
        "y ~ poly(scale(log(x)), 2) + cr(z, df=3, constraints='center') + cc(x, df=4)",
        "y ~ bs(z, df=5, include_intercept=True) + bs(x, knots=[2], degree=1):g",
    ],
)
def test_columns_and_names_are_formulaics(formula):
    data = table()
    expected = formulaic.model_matrix(formula, data)
    columns = expected.rhs.drop(columns="Intercept", errors="ignore")
    problem = fit(formula, data)
    assert problem.names == tuple(columns.columns)
    assert problem.intercept == ("Intercept" in expected.rhs)
    assert_allclose(problem.X, columns.to_numpy(float), atol=1e-12)
    assert_allclose(problem.y, expected.lhs.iloc[:, 0])
    design = pickle.loads(pickle.dumps(problem.design))
    assert_allclose(design.matrix(data.iloc[[5], ::-1]), problem.X[[5]], atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + g + flag",
        "y ~ x * z",
        "y ~ g * x * flag",
        "y ~ g * h",
        "y ~ g:h",
        "y ~ g + g:x",
        "y ~ h + g + x + z + x:g + h:x + z:x + g:z + z:g:x",
        "y ~ C(g, Helmert) * x",
        "y ~ spline(x, 6) * g",
        "y ~ bs(x, df=5) + poly(z, 3, raw=True)",
        "y ~ radial(x, 4) + logistic(z, 3) * flag",
        "y ~ poly(x, 2) * fourier(z, 1)",
    ],
)
@settings(max_examples=4)
@given(
    shift=st.floats(-1e3, 1e3),
    scale=st.sampled_from([-250, 1e3, 0.7]),
    order=st.permutations("abcd"),
)
def test_units_origins_and_names_of_levels_change_no_prediction(formula, shift, scale, order):
    data = table()
    other = data.assign(
        x=data.x * scale + shift,
        z=data.z * scale - shift / 100,
        y=data.y * 3 + shift,
        g=data.g.map(dict(zip("abc", order, strict=False))),
        h=data.h.map(dict(zip("stuv", order[::-1], strict=True))),
        flag=~data.flag,
    )
    first, second = (tb.solve(fit(formula, d[:60])).predictive(d[60:]) for d in (data, other))
    assert_allclose((second.mean() - shift) / 3, first.mean(), atol=1e-6)
    assert_allclose(second.std() / 3, first.std(), rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + x:g", "y ~ x + x:z + x:flag", "y ~ 0 + g + h + z"])
def test_invariance_holds_for_factors_with_no_term_of_their_own(formula):
    data = table()
    other = data.assign(z=data.z + 50, flag=~data.flag)
    other = other.replace({"g": {"a": "zz"}, "h": {"s": "zz"}})
    assert_allclose(*(tb.solve(fit(formula, d)).predict(d) for d in (data, other)), atol=1e-8)


def test_levels_are_exchangeable_and_share_a_scale():
    design = fit("y ~ h + x", table()).design
    mixing = design.mixing(np.full(4, 0.2))
    assert_allclose(mixing[:3, :3] @ mixing[:3, :3].T, np.eye(3) + 1)
    assert design.shared_scales.tolist() == [0, 0, 0, 1]
    assert design.terms == {"h": (0, 1, 2), "x": (3,)}
    assert fit("y ~ x + flag + C(z > 0)", table()).design.mixing(np.ones(3)) is None


def test_weights_count_rows_in_levels_and_bases_too():
    data = table().assign(count=np.arange(70) % 4)
    data.loc[0, ["g", "x"]] = "never counted", 100
    formula = "y ~ g + poly(z, 2) + bs(x, df=5) + scale(k) + z + z:flag"
    weighted = fit(formula, data, sample_weight="count")
    repeated = fit(formula, data.loc[data.index.repeat(data["count"])])
    assert weighted.names == repeated.names
    assert_allclose(tb.solve(weighted).weights, tb.solve(repeated).weights, atol=1e-8)
    assert "count" not in fit("y ~ .", data, sample_weight="count").names


def test_an_unseen_level_is_named():
    posterior = tb.solve(fit("y ~ g", {"g": list("uvu"), "y": [1, 2, 1.5]}))
    with pytest.raises(tb.InputError, match="'g' has the level 'w' at row 1"):
        posterior.predict({"g": ["u", "w"]})


def test_a_declared_level_with_no_rows_has_the_priors_uncertainty():
    posterior = tb.solve(fit("y ~ x + C(g, levels=list('abcd'))", table()))
    seen, unseen = posterior.predictive({"x": 2, "g": ["a", "d"]}, noise=False).std()
    assert unseen > 3 * seen


@pytest.mark.parametrize("term", ["spline(x, 4)", "bs(x, df=4)", "cr(x, df=3)"])
def test_a_spline_goes_on_outside_the_training_range(term):
    edge, outside = tb.solve(fit(f"y ~ {term}", D)).predict({"x": [5, 5.01]})
    assert 0 < outside - edge < 0.05


def test_a_transform_is_not_refitted_at_prediction():
    posterior = tb.solve(fit("y ~ poly(scale(x), 2) + I(center(x)**3)", D))
    assert posterior.predict(D[4:5]) == pytest.approx(posterior.predict(D)[4])


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x > np.median(x))", "np.cumsum(x)"])
def test_code_that_looks_at_other_rows_is_refused(term):
    with pytest.raises(tb.InputError, match="depends on other rows"):
        fit(f"y ~ {term}", D)


def test_names_and_cells_are_never_code(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    names = [code, "{" + code + "}", f"a` + {code} + `b", "1", ".", "a:b", "C", "面 积", "a\\"]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 9)), columns=names)
    data = data.assign(y=range(30), g=[code, "{0.__class__}"] * 15)
    for formula in ("y ~ .", "y ~ . - 1", "y ~ .:g"):
        problem = fit(formula, data)
        assert_allclose(problem.design.matrix(data), problem.X)
    assert fit("y ~ .", data).names[:9] == tuple(names)
    assert fit("y ~ exp(`1`) + `.` + Q('a:b') + I(C)", data).design.inputs == ("1", ".", "a:b", "C")
    assert not (tmp_path / "ran").exists()


def test_awkward_names_can_be_typed():
    data = {"yield": D.y, "Sepal.Length": D.x + 1, "class": list("ababab"), " Dose ": D.x**3}
    problem = fit("log(yield) ~ log(Sepal.Length) + C(class) + I(dose^2 + 1)", data)
    assert_allclose(problem.X, np.c_[np.log(D.x + 1), D.x % 2, D.x**6 + 1])
    assert fit("yield ~ . - DOSE", data).names == ("Sepal.Length", "class[T.b]")


def test_whole_numbers_do_not_overflow():
    problem = fit("y ~ I(x**4)", D.assign(x=np.arange(100, 106, dtype=np.int8)))
    assert problem.X[0, 0] == 1e8


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ flog", "no column 'flog'; did you mean 'flag'"),
        ("y ~ log(w)", "no column 'w'"),
        ("y ~ floor area", "between backticks: `floor area`"),
        ("y ~ log(z)", r"log\(z\) is not a finite number at row \d+, where z = -"),
        ("y ~ I(1 / (k - 8))", "not a finite number"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ x +", "cannot read the formula"),
        ("y ~ log(x", "cannot read the formula"),
        ("y ~ (x] + z", "grouped with"),
        ("y ~ (x", "cannot read the formula"),
        ("y ~ `x", "cannot read the formula"),
        ("y ~ 2:x", r"I\(2 \* x\)"),
        ("y ~", "intercept alone"),
        ("x + z", "one response"),
        ("", "one response"),
        ("y + x ~ z", "one response"),
        ("y ~ x + 1 | g", "its own brackets"),
        ("y ~ y + x", "is the response"),
        ("g ~ x", "'g' should hold numbers"),
        ("C(k) ~ x", "one number for each row"),
        ("y ~ lag(x)", r"lag\(\) cannot be used"),
        ("y ~ log(g)", r"cannot work out log\(g\)"),
        ("y ~ spline(g, 4)", "'g' should hold numbers"),
        ("y ~ spline(x, 0)", r"in spline\(x, 0\), Spline's size"),
        ("y ~ spline(x, knots=3)", "knots"),
        ("y ~ C(poly(x, 2))", "cannot be a category"),
        ("y ~ C(g, Treatment('q'))", "q"),
        ("y ~ C(g, levels=['a', 'b'])", "the level 'c'"),
        ("y ~ spline(x, 9000):spline(z, 9000)", "size limit"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, cause):
    with pytest.raises(tb.InputError, match=cause):
        fit(formula, table())


def test_formulas_can_be_held_to_the_same_rows():
    data = table()
    data.loc[3, "x"] = data.loc[7, "g"] = data.loc[9, "z"] = None
    formulas = ["y ~ x", "y ~ g", "y ~ 1"]
    shared = common_rows(formulas, data)
    for formula in formulas:
        with pytest.warns(tb.DataWarning, match="Dropped 2 of 70"):
            assert fit(formula, shared).y.tolist() == data.y.drop([3, 7]).tolist()


def test_more_rows_are_coded_as_the_first_were():
    data, prior = table(), tb.Gaussian(0, 1, 4)
    pieces = tb.solve(fit("y ~ g * x", data[:60], prior)).update(data[60:61]).update(data[61:])
    assert_allclose(pieces.weights, tb.solve(fit("y ~ g * x", data, prior)).weights)
