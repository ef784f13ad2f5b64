import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twinbayes as tb
from twinbayes.design.sources import from_formula


def table(rows=90):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 2, rows),
            "x": rng.normal(size=rows),
            "f": rng.choice(list("uvw"), rows),
            "a": rng.integers(8, 13, rows),
            "b": rng.choice(["p", "q"], rows),
        }
    )


def coded(formula, data=None, **options):
    design, rows, _ = from_formula(formula, table() if data is None else data, **options)
    (chunk,) = rows.chunks()
    return design, chunk


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("(1 | a)", [("1|a",)]),
        ("(x | a)", [("1|a", "x|a")]),
        ("(1 + x || a)", [("1|a",), ("x|a",)]),
        ("(1|a) + (0 + x|a)", [("1|a",), ("x|a",)]),
        ("(x - 1 | a)", [("x|a",)]),
        ("(-1 + x | a)", [("x|a",)]),
        ("(1 | a/b)", [("1|a",), ("1|a:b",)]),
        ("(1 | a/b/f)", [("1|a",), ("1|a:b",), ("1|a:b:f",)]),
        ("(1 | a:b) + (1 | b:a) + (1 | f)", [("1|a:b",), ("1|f",)]),
        ("(f + x | a)", [("1|a", "f[T.v]|a", "f[T.w]|a", "x|a")]),
        ("(0 + f | a)", [("f[u]|a", "f[v]|a", "f[w]|a")]),
        ("(b || a)", [("1|a",), ("b[T.q]|a",)]),
        ("(b * x | a)", [("1|a", "b[T.q]|a", "x|a", "b[T.q]:x|a")]),
        ("(0 + poly(x, 2) | I(a // 2))", [("poly(x, 2)[1]|I(a // 2)", "poly(x, 2)[2]|I(a // 2)")]),
        ("(1 | a) + (1 | b) - (1 | a)", [("1|b",)]),
    ],
)
def test_group_terms_have_lme4s_meanings(written, expected):
    design, chunk = coded(f"y ~ x + {written}")
    assert [term.names for term in design.group_terms] == expected
    assert design.names == ("x",)
    assert [rows.values.shape for rows in chunk.groups] == [(90, len(e)) for e in expected]


def test_each_row_has_its_level_and_its_slopes():
    data = table()
    design, chunk = coded("y ~ (x + b | a) + (1 | a:b)")
    (first, second), (slopes, cells) = design.group_terms, chunk.groups
    assert first.levels == ("8", "9", "10", "11", "12")
    assert second.levels[:3] == ("8:p", "8:q", "9:p")
    assert_array_equal(slopes.codes, data.a - 8)
    assert_allclose(slopes.values, np.c_[np.ones(90), data.x, data.b == "q"])
    assert_array_equal(np.array(second.levels)[cells.codes], data.a.astype(str) + ":" + data.b)


def test_labels_with_colons_stay_apart():
    data = {"y": range(4), "a": ["1:2", "1"] * 2, "b": ["3", "2:3"] * 2}
    assert len(coded("y ~ (1 | a:b)", data)[0].group_terms[0].levels) == 2


def test_new_groups_are_numbered_downwards_and_the_population_needs_none():
    design, _ = coded("y ~ x + (x | a)")
    new = design.code({"x": [1, 2, 3, 4], "a": ["9", "77", "5", "77"]})
    assert new.groups[0].codes.tolist() == [1, -1, -2, -1]
    assert design.code({"x": [1, 2]}, groups=False).groups == ()
    assert design.matrix([1, 2]).tolist() == [[1], [2]]
    assert design.code(table()[:0]).groups[0].values.shape == (0, 2)
    with pytest.raises(tb.InputError, match=r"no column 'a'.* groups=False"):
        design.code({"x": [1, 2]})


def test_more_rows_append_their_levels():
    data = table().sort_values("a", ascending=False)
    design, first = coded("y ~ x + (1 | a/b)", data[:40])
    grown, rows = pickle.loads(pickle.dumps(design)).extended(data[40:])
    for old, new in zip(design.group_terms, grown.group_terms, strict=True):
        assert new.levels[: len(old.levels)] == old.levels != new.levels
    codes = np.append(first.groups[0].codes, next(rows.chunks()).groups[0].codes)
    assert_array_equal(np.array(grown.group_terms[0].levels, int)[codes], data.a)


def test_many_levels_make_no_dense_columns():
    ids = np.arange(60_000) // 2
    design, chunk = coded("y ~ . + (1 | id)", {"y": np.sin(ids), "x": np.cos(ids), "id": ids})
    assert design.names == ("x",)
    assert_array_equal(chunk.groups[0].codes, ids)


def test_a_row_with_no_group_is_dropped_and_leaves_no_level():
    data = table().astype({"a": float})
    data.loc[0, "a"], data.loc[1, ["a", "y"]] = np.nan, (99, np.nan)
    design, chunk = coded("y ~ (1 | a)", data)
    assert len(chunk.y) == 88
    assert "99" not in design.group_terms[0].levels


def test_weights_count_as_rows_of_a_level():
    data = {"y": [1, 2, 4], "a": list("pqr")}
    assert coded("y ~ (1 | a)", data, sample_weight=[2, 3, 2])[0].group_terms


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("(1 | one)", "only one level"),
        ("(1 | x)", "one row in each of its 90 levels"),
        ("(1 | a:x)", "one row in each"),
        ("(1 | a) + (x | a)", r"1\|a is in 2 group terms"),
        ("(f * x | a)", "6 effects"),
        ("(0 | a)", "no effects"),
        ("(x | 1)", "needs a column"),
        ("x:(1 | a)", "cannot be part of an interaction"),
        ("(s(x) | a)", "cannot be inside a group term"),
        ("((1 | b) | a)", "cannot be inside a group term"),
        ("(y | a)", "is the response"),
        ("x - offset(a)", "cannot be subtracted"),
        ("x * offset(a)", "cannot be part of an interaction"),
        ("offset(f)", "should hold numbers"),
    ],
)
def test_a_bad_group_term_or_offset_names_its_cause(written, cause):
    with pytest.raises(tb.InputError, match=cause):
        from_formula(f"y ~ {written}", table().assign(one="k"))


def test_offsets_leave_the_response_and_return_at_prediction():
    data = table()
    design, chunk = coded("log(y) ~ . + offset(log(a)) + offset(x)")
    assert design.names == ("f[T.v]", "f[T.w]", "b[T.q]")
    assert_allclose(chunk.y, np.log(data.y / data.a) - data.x)
    assert_allclose(design.code(data).offset, np.log(data.a) + data.x)


def test_a_model_may_have_no_terms():
    design, rows, intercept = from_formula("y ~ 0", table())
    assert (design.width, intercept) == (0, False)
    assert design.matrix(table()[:3]).shape == (3, 0)
    assert rows.summarise().means == pytest.approx([table().y.mean()])


@pytest.mark.parametrize(
    ("response", "transform"),
    [
        ("y", None),
        ("log(y)", "log"),
        ("np.log10(y / a)", "log10"),
        ("I(sqrt(y))", "sqrt"),
        ("log(y + 1)", "log1p"),
        ("log(y + 2)", None),
        ("I(2 * log(y))", None),
    ],
)
def test_the_transform_of_the_response_is_known(response, transform):
    assert coded(f"{response} ~ x")[0].response_transform == transform


@pytest.mark.parametrize(
    "formula", ["y ~ x + a", "y ~ x + (x | a:b)", "y ~ C(a) + I(a > 9):flag + s(x, by=f) + day"]
)
def test_the_training_rows_come_back_as_frames(formula):
    data = table().assign(flag=lambda d: d.x > 0, day=pd.date_range("2020-01-01", periods=90))
    data.loc[4, "y"] = np.nan
    design, rows, _ = from_formula(formula, data)
    (frame,), (chunk,) = rows.frames(), rows.chunks()
    again = design.code(frame)
    assert tuple(frame.columns) == design.inputs
    assert_allclose(again.X, chunk.X)
    for found, expected in zip(again.groups, chunk.groups, strict=True):
        assert_array_equal(found.codes, expected.codes)


def test_the_terms_of_one_input_can_be_coded_alone():
    data = table().assign(z=np.arange(90.0), flag=np.arange(90) > 40)
    formula = "y ~ x * f + s(z) + flag + (x | a) + (1 | b) + offset(z)"
    design, rows, _ = from_formula(formula, data)
    assert design.partners("x") == ("f", "a")
    assert design.partners("x", groups=False) == ("f",)
    assert [design.levels(c) for c in ("x", "b", "flag")] == [None, ("p", "q"), (False, True)]
    assert_allclose(next(rows.offsets()), data.z)
    whole, part = design.code(data), design.code(data[["x", "f", "a"]], only="x")
    assert_allclose(part.X, whole.X * ["x" in name for name in design.names])
    np.testing.assert_equal(part.groups[0], whole.groups[0])
    assert not part.groups[1].values.any()
    assert part.offset == 0
    assert_allclose(design.code(data[["z"]], only="z").offset, data.z)


def test_new_rows_come_back_as_frames_of_the_columns_asked_for():
    design, _ = coded("y ~ x + (1 | a)")
    assert (design.inputs_for(True), design.inputs_for(False)) == (("x", "a"), ("x",))
    (frame,) = design.frames({"x": ["1.5"], "a": [9.0], "other": [True]}, ["other", "a", "x"])
    assert frame.iloc[0].tolist() == [True, "9", 1.5]


def test_a_new_spelling_of_a_level_is_that_level():
    data = {"y": range(6), "town": ["Bern", "Chur", "AaBb"] * 2, "kind": ["Flat", "House"] * 3}
    design, _ = coded("y ~ kind + (1 | town)", data)
    new = {"y": 1, "town": ["BERN", "Chur.", "AAbb"], "kind": "house"}
    assert design.code(new).groups[0].codes.tolist() == [1, 2, -1]
    assert design.code(new).X.tolist() == [[1]] * 3
    assert design.extended(new)[0].group_terms[0].levels == ("AaBb", "Bern", "Chur", "AAbb")
