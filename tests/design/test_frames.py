import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.design import table_rows

fit = tb.Regression.from_formula
rng = np.random.default_rng(0)
y = rng.normal(size=12)
DAYS = np.arange(12) ** 2
COLUMNS = {
    "count": list(range(12)),
    "size": rng.normal(size=12).tolist(),
    "open": [True, False, False] * 4,
    "town": ["b", "c", "a", "a"] * 3,
    "day": [datetime.date(1970, 1, 1) + datetime.timedelta(int(days)) for days in DAYS],
}
FRAME = pd.DataFrame(COLUMNS)
TOWN = np.array(COLUMNS["town"])
EXPECTED = np.c_[FRAME[["count", "size", "open"]].astype(float), TOWN == "b", TOWN == "c", DAYS]
FORMS = {
    "pandas": FRAME.astype({"day": "datetime64[ns]"}),
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "arrow types": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": FRAME.astype({"town": pd.CategoricalDtype(["unused", "a", "b", "c"])}),
    "text dates": FRAME.astype({"day": str, "size": str}),
    "zoned": FRAME.assign(day=pd.to_datetime(FRAME.day, utc=True).dt.tz_convert("Asia/Tokyo")),
    "durations": FRAME.assign(day=pd.to_timedelta(DAYS, "D"), count=FRAME["count"].map(Decimal)),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "polars lazy": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_one_matrix(form):
    problem = tb.Regression(FORMS[form], y)
    assert problem.names == ("count", "size", "open", "town[T.b]", "town[T.c]", "day")
    assert_allclose(problem.X, EXPECTED)
    if form != "durations":
        assert_allclose(tb.Regression(FRAME, y).design.matrix(FORMS[form]), EXPECTED)


def test_new_rows_match_by_name_in_any_form():
    matrix = tb.Regression(FRAME, y).design.matrix
    shuffled = FRAME.iloc[:, ::-1].assign(extra=np.nan).rename(columns={"town": "Town "})
    assert_allclose(matrix(shuffled), EXPECTED)
    for row in (FRAME.iloc[3], FRAME.iloc[3].to_dict(), FRAME[3:4].to_dict("records")):
        assert_allclose(matrix(row), EXPECTED[3:4])
    assert matrix(FRAME[:0]).shape == (0, 6)
    with pytest.raises(tb.InputError, match="must be a table with the columns 'count', 'size'"):
        matrix(EXPECTED)


def test_a_numeric_frames_design_takes_arrays_too():
    matrix = tb.Regression(FRAME[["count", "size"]], y).design.matrix
    assert matrix([1, 2]).tolist() == [[1, 2]]
    with pytest.raises(tb.InputError, match="3 columns, but the fit had 2"):
        matrix(np.ones((2, 3)))


def test_a_level_is_the_same_as_a_whole_number_a_float_or_text():
    matrix = fit("y ~ C(k)", {"y": y, "k": [4, 10, 6] * 4}).design.matrix
    for cells in ([10, 4], [10.0, 4.0], ["10", "4"]):
        assert matrix({"k": cells}).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("form", ["pandas", "objects", "nullable", "arrow types"])
def test_missing_values_are_dropped_and_counted(form):
    data = FORMS[form].assign(y=y, unused=np.nan)
    if form == "pandas":
        data = data.astype({"count": float, "open": object})
    for row, name in enumerate(["count", "size", "open", "town", "day", "y"]):
        data.loc[row, name] = None
    with pytest.warns(tb.DataWarning, match="Dropped 6 of 12 rows .* 'count' \\(1\\)"):
        problem = fit("y ~ . - unused", data)
    assert problem.dropped == 6
    assert problem.dataset.rows.positions.tolist() == list(range(6, 12))
    assert_allclose(problem.X, EXPECTED[6:])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"size": [1, np.nan]}, "'size' has a missing value .* at row 1"),
        ({"town": [None, "a"]}, "'town' has a missing value .* at row 0"),
        ({"size": [1, np.inf]}, "'size' has an infinite value at row 1"),
        ({"size": ["1.5", "big"]}, "'size' should hold numbers, but row 1 has 'big'"),
        ({"day": [1, 2]}, "'day' should hold dates"),
        ({"size": pd.to_datetime(["2020", "2021"])}, "'size' should hold numbers"),
    ],
)
def test_a_bad_cell_at_prediction_is_named(change, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.Regression(FRAME, y).design.matrix(FRAME[:2].assign(**change))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([1.5, 2, "unknown", *range(9)], "row 2 has 'unknown'"),
        ([*"1234", *["unknown"] * 8], "row 4 has 'unknown'"),
        (["1", "2", "3+"] * 4, r"row 2 has '3\+'.* C\(a\)"),
        (["5 kg", "300 g", "6 kg"] * 4, "numbers in kg, but row 1 has '300 g'"),
        (["2020-01-01"] * 11 + ["soon"], "row 11 has 'soon'"),
        ([f"id{n}" for n in range(12)], "looks like an identifier"),
        ([1.0] * 11 + [-np.inf], "infinite value at row 11"),
        ([np.nan] * 12, "each has a missing value, in 'a'"),
        ([None] * 12, "no values"),
        ([[1, 2]] * 12, "not lists"),
        ([1j] * 12, "complex"),
    ],
)
def test_a_bad_column_is_named(cells, cause):
    with pytest.raises(tb.InputError, match=cause):
        fit("y ~ a", {"a": cells, "y": y})


def test_whole_numbers_with_a_rare_word_are_not_a_category():
    data = pd.DataFrame({"y": np.arange(2000.0), "a": (np.arange(2000) % 30).astype(str)})
    data.loc[7, "a"] = "?"
    with pytest.warns(tb.DataWarning, match="Dropped 1 of"):
        assert fit("y ~ a", data).names == ("a",)
    data.loc[7, "a"] = "many"
    with pytest.raises(tb.InputError, match="row 7 has 'many'"):
        fit("y ~ a", data)


def test_numbered_labels_are_a_category():
    assert fit("y ~ a", {"y": y, "a": ["1 low", "2 high"] * 6}).names == ("a[T.2 high]",)


def test_code_sees_the_numbers_of_a_categorical():
    problem = fit("y ~ I(k == 6)", {"y": y, "k": pd.Categorical([4, 6] * 6)})
    assert problem.X[:2].tolist() == [[0], [1]]


def test_the_user_can_insist_on_a_category():
    data = {"a": ["1", "2", "3+"] * 4, "name": [f"id{n}" for n in range(12)], "y": y}
    assert fit("y ~ C(a) + C(name)", data).design.width == 13


def test_doubtful_categories_are_noted():
    data = {"y": y, "zip": ["01", "02"] * 6, "case": ["Aa", "aa", "aa "] * 4, "one": ["u"] * 12}
    problem = fit("y ~ .", data)
    assert problem.names == ("zip[T.02]", "case[T.aa]")
    for words in ("not a number", "differ only in case", "always 'u'"):
        assert words in repr(problem)


def test_sizes_past_the_limits_are_refused():
    data = pd.DataFrame({"y": np.arange(60_000.0), "id": np.arange(60_000) // 3})
    with pytest.raises(tb.InputError, match="size limit"):
        fit("y ~ C(id)", data)
    with pytest.raises(tb.InputError, match="size limit"):
        fit("y ~ C(id % 200):C(id // 100)", data)
    with pytest.raises(tb.InputError, match="identifier"):
        fit("y ~ id", data.assign(id="n" + data.id.astype(str)))


@pytest.mark.parametrize(
    ("X", "target", "cause"),
    [
        (FRAME, pd.Series(y)[::-1], "index of y differs"),
        (FRAME, y[:5], "12 rows, but y has 5"),
        (FRAME, np.c_[y, y], "one number a row"),
        (FRAME, None, "y is missing"),
        (FRAME[:0], y[:0], "no rows"),
        (FRAME.set_axis(list("aabcd"), axis=1), y, "2 columns are named 'a'"),
    ],
)
def test_mismatched_arguments_are_refused(X, target, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.Regression(X, target)


def test_rows_with_no_index_are_matched_by_position():
    target = pd.Series(y, index=np.arange(12)[::-1])
    problem = tb.Regression(pl.DataFrame({"a": range(12)}), target)
    assert_allclose(problem.with_rows(np.arange(12), target).y, np.tile(y, 2))


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(tb.InputError, match="differ in length: 'a' has 2, 'y' has 12"):
        fit("y ~ a", {"a": [1, 2], "y": y})


def test_the_users_frame_is_neither_changed_nor_followed():
    X = pd.DataFrame({0: np.arange(12.0), "y": np.arange(12.0) ** 2})
    problem = tb.Regression(X, y, sample_weight=np.arange(12) + 1)
    X.iloc[0] = 99
    assert list(X.columns) == [0, "y"]
    assert problem.X[0].tolist() == [0, 0]
    assert_allclose(problem.y, y)


def test_a_design_pickles_without_its_rows():
    data = pd.DataFrame({"x": rng.normal(size=50_000), "g": ["a", "b"] * 25_000})
    problem = fit("y ~ g * poly(x, 2) + bs(x, df=5)", data.assign(y=data.x**3))
    assert len(pickle.dumps(problem.design)) < 10_000


def test_a_large_design_matrix_is_made_in_chunks(monkeypatch):
    whole = tb.solve(tb.Regression(FRAME, y))
    monkeypatch.setattr(table_rows, "KEPT_CELLS", 0)
    monkeypatch.setattr(table_rows, "CHUNK_CELLS", 0)
    twice = tb.Regression(pd.concat([FRAME] * 2), np.tile(y, 2), sample_weight=0.5)
    assert len(list(twice.dataset.rows.chunks())) == 2
    assert_allclose(tb.solve(pickle.loads(pickle.dumps(twice))).weights, whole.weights)
