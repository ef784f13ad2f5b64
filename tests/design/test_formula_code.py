"""Arithmetic where terms were meant, and the code inside a term."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.design.sources import from_formula

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=40),
        "x": rng.uniform(1, 3, 40),
        "z": rng.normal(size=40),
        "p": rng.random(40) < 0.6,
        "q": rng.random(40) < 0.6,
        "g": rng.choice(["ab", "cd", "ce"], 40),
        "day": pd.date_range("2021-01-01", periods=40, freq="217h"),
    }
)


def columns(terms, data=DATA):
    return next(from_formula(f"y ~ {terms}", data)[1].chunks()).X


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("x + (x - 3)**2", "(x - 3)**2"),
        ("x + (x - 1)^2", "(x - 1)**2"),
        ("x + (x + 1)**2", "(x + 1)**2"),
        ("x + (x - z)**2", "(x - z)**2"),
        ("x + x*x", "x * x"),
        ("x + x:x", "x * x"),
        ("x * z * x", "x * z * x"),
        ("x * (1 - x)", "x * (1 - x)"),
        ("x + x^(2)", "x**2"),
        ("x^0.5", "x**0.5"),
        ("x^(1/2)", "x**(1 / 2)"),
        ("x^-1", "x**(-1)"),
        ("x**z", "x**z"),
        ("2**x", "2**x"),
        ("1/x", "1 / x"),
        ("x/100", "x / 100"),
        ("x/1e3", "x / 1e3"),
        ("log(x) + log(x)^2", "log(x)**2"),
        ("(x - z):g", "(x - z) * g"),
        (". + x^2", "x**2"),
        (". + x*x", "x * x"),
        ("x + (x + x^2 | g)", "x**2"),
    ],
)
def test_arithmetic_among_the_terms_is_refused_with_advice_that_works(written, advice):
    with pytest.raises(tb.InputError) as caught:
        columns(written)
    assert str(caught.value).endswith(f"write I({advice})")
    if "g" not in advice.replace("log", ""):
        assert columns(f"I({advice})").shape == (40, 1)


@pytest.mark.parametrize("written", [".**2", ". * x", "(x + z)**1", "(x + z)**9", "(x + z) * x"])
def test_crossing_that_repeats_a_term_is_no_mistake(written):
    assert columns(written, DATA[["y", "x"]] if "." in written else DATA).size


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("I(p + q)", lambda p, q: p + q),
        ("I(p - q)", lambda p, q: p - q),
        ("I(-p)", lambda p, q: -p),
        ("I((p > 0) + (q > 0) + True)", lambda p, q: p + q + 1),
        ("np.add(p, q)", lambda p, q: p + q),
        ("p.add(q)", lambda p, q: p + q),
        ("exp(p)", lambda p, q: np.exp(p)),
        ("I(p * q | ~p)", lambda p, q: 1 - p + p * q),
        ("np.logical_xor(p, q)", lambda p, q: abs(p - q)),
        ("np.sum([p, q], axis=0)", lambda p, q: p + q),
    ],
)
def test_booleans_count_as_zeros_and_ones(code, expected):
    assert_allclose(columns(code)[:, 0], expected(1.0 * DATA.p, 1.0 * DATA.q), rtol=1e-15)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("day.dt.month", DATA.day.dt.month),
        ("`day`.dt.year", DATA.day.dt.year),
        ("I(day.dt.year**4)", DATA.day.dt.year**4.0),
        ("day.dt.isocalendar().week", DATA.day.dt.isocalendar().week.astype(float)),
        ("I(day > '2021-06-01')", DATA.day > "2021-06-01"),
        ("log(x).clip(0.2, 0.9)", np.log(DATA.x).clip(0.2, 0.9)),
        ("x.apply(np.log)", np.log(DATA.x)),
        ("g.map({'ab': 1, 'cd': 5, 'ce': 7})", DATA.g.map({"ab": 1, "cd": 5, "ce": 7})),
        ("x.pipe(sqrt).transform(np.exp)", np.exp(np.sqrt(DATA.x))),
        ("np.linalg.norm([x, z], axis=0)", np.hypot(DATA.x, DATA.z)),
        ("g.str.zfill(3).str[1]", DATA.g != "ab"),
        ("g.str[0]", DATA.g != "ab"),
        ("g.str.contains('e')", DATA.g == "ce"),
        ("where(g.isin(['ab']), np.pi, x)", np.where(DATA.g == "ab", np.pi, DATA.x)),
        ("poly(x, 2, raw=True)[:, 1]", DATA.x**2),
    ],
)
def test_methods_of_a_series_work(code, expected):
    assert_allclose(columns(code)[:, 0], expected)


@pytest.mark.parametrize(
    "term", ["scale(poly(x, 2))", "center(bs(x, df=4))", "I(2 * poly(x, 2))", "exp(poly(z, 3))"]
)
def test_transforms_nest_as_in_formulaic(term):
    expected = formulaic.model_matrix(f"0 + {term}", DATA)
    design = from_formula(f"y ~ {term}", DATA)[0]
    assert design.names == tuple(expected.columns)
    assert_allclose(design.matrix(DATA), expected, atol=1e-12)
    assert_allclose(design.matrix(DATA[7:8]), expected[7:8], atol=1e-12)


def test_the_hour_is_the_one_written(tmp_path):
    times = pd.date_range("2024-03-01", periods=40, freq="h", tz="Asia/Tokyo")
    (data := DATA.assign(day=times)).to_csv(path := tmp_path / "tokyo.csv", index=False)
    for source in (data, path, pd.read_csv(path)):
        assert_allclose(columns("I(day.dt.hour)", source)[:, 0], np.arange(40) % 24)


def test_code_cannot_change_the_users_frame():
    data = DATA.copy()
    found = columns("np.negative(x, x) + x", data)
    assert data.equals(DATA)
    assert_allclose(found, np.c_[-DATA.x, DATA.x])


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("I(x + 9**9**9**9)", "cannot work out"),
        ("I(g * 10**12)", "needs numbers"),
        ("C(g, levels=range(10**12))", "size limit"),
        ("I(1 < x < 2)", r"\(a > 0\) & \(b > 0\)"),
        ("I(p and q)", r"\(a > 0\) & \(b > 0\)"),
        ("x.shift(1)", "depends on other rows"),
        ("x.to_csv()", r"\.to_csv cannot be used"),
        ("np.load(x)", r"np\.load cannot be used"),
        ("(" * 2000 + "x" + "+z)*z" * 2000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_code_past_what_a_formula_may_do_is_refused(code, cause):
    with pytest.raises(tb.InputError, match=cause):
        columns(code)


def test_many_crossed_factors_are_coded_or_refused():
    data = pd.DataFrame(rng.uniform(1, 2, (5, 26)), columns=["y", *(f"x{n}" for n in range(25))])
    ten = data.columns[1:11]
    assert_allclose(columns(" * ".join(ten), data)[:, -1], data[ten].prod(axis=1))
    assert columns(f"({' + '.join(ten)})**10", data).shape == (5, 1023)
    for written in (" * ".join(data.columns[1:]), ".**25"):
        with pytest.raises(tb.InputError, match="size limit"):
            columns(written, data)
    with pytest.raises(tb.InputError, match="size limit"):
        columns(":".join(f"C({name} > 1.5)" for name in data.columns[1:]), data)


@pytest.mark.parametrize(
    ("terms", "linear"),
    [
        ("x * g + s(z) + (x | p) + offset(x / 2)", True),
        ("scale(x):z + I((3 - x) / 1000 * log(z**2))", True),
        ("x + I(x**2)", False),
        ("x:center(x)", False),
        ("I(z / x)", False),
        ("s(x)", False),
        ("x + (1 | I(x > 2))", False),
        ("poly(x, 2)", False),
    ],
)
def test_the_syntax_shows_where_the_fit_is_linear(terms, linear):
    assert from_formula(f"y ~ {terms}", DATA)[0].is_linear_in("x") is linear


def test_a_mask_is_never_ignored():
    x, y = np.arange(6.0), np.array([0.1, 1.3, -999, 3.4, 3.7, 5.2])
    masked, hidden = np.ma.masked_equal(y, -999), np.ma.masked_equal(x, 2)
    with pytest.warns(tb.DataWarning, match="Dropped 1 of 6"):
        problems = [
            tb.Regression(pd.DataFrame({"x": x}), masked, tb.Flat()),
            tb.Regression({"x": hidden}, y, tb.Flat()),
            tb.Regression.from_formula("y ~ x", {"x": x, "y": masked}, tb.Flat()),
        ]
    for problem in problems:
        assert tb.solve(problem).weights == pytest.approx([0.96977], abs=1e-5)
    for arguments, options in [
        ((x, masked), {}),
        ((hidden, y), {"basis": tb.Spline(3)}),
        ((x, y), {"sample_weight": hidden}),
        (({"x": x}, y), {"sample_weight": hidden}),
    ]:
        with pytest.raises(tb.InputError, match="masked"):
            tb.Regression(*arguments, **options)
    with pytest.raises(tb.InputError, match="masked"):
        problems[0].design.matrix(hidden)
