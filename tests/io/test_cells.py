"""What the cells of a file come to mean, and that no real row is lost or changed in silence."""

import datetime
import json

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.io.spellings import Spelling

fit = tb.Regression.from_formula
pytestmark = pytest.mark.filterwarnings("ignore::twinbayes.DataWarning")
Y = np.random.default_rng(0).normal(size=12).round(3)


def with_y(cells):
    """A file whose column x goes round these cells."""
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(np.resize(cells, 12), Y, strict=True))


def test_a_file_with_no_header(saved):
    path = saved("1,2020,208\n2,2021,190\n3,2022,260\n")
    table = tb.read_table(path, header_line=0)
    assert table.to_dict("list") == {
        "V1": [1, 2, 3],
        "V2": [2020, 2021, 2022],
        "V3": [208, 190, 260],
    }


@pytest.mark.parametrize(
    "content",
    [
        "a,b,y\n1,-1,2\n-1,2,-3\n2,-3,1\n-2,1,4\n3,3,-2\n-3,-2,-2\n0,0,0\n",
        "a,b,y\n1,1,1\n1,2,1\n2,1,1\n1,1,3\n1,1,1\n1,1,1\n7,7,8\n",
        "brand,new,y\na,0,3\nb,0,4\nc,0,5\nd,0,3\ne,0,6\nf,0,2\nColgate Total,0,4\n",
        "brand,x,y\na,1,1\nb,1,1\nc,1,1\nd,1,1\ne,1,1\nf,1,1\nJumbo,6,6\n",
    ],
)
def test_a_last_row_is_a_total_only_with_a_label_and_a_sum(saved, content):
    assert len(tb.read_table(saved(content))) == 7


def test_the_user_says_what_a_bare_total_is(saved):
    path = saved("firm,y\nBP,1\nShell,5\nTotal,2\n")
    assert tb.read_table(path, footer_rows=0).y.tolist() == [1, 5, 2]
    assert tb.read_table(path, footer_rows=1).y.tolist() == [1, 5]


def test_a_mark_is_missing_in_text_if_it_is_among_the_numbers(saved):
    rows = ["a,1,1.5", "?,2,2.5", "b,?,3.5", "a,4,1.0", "b,5,2.0", "a,6,0.5"]
    path = saved("\n".join(["g,x,y", *rows]))
    for data in (path, tb.read_table(path), pd.read_csv(path)):
        problem = fit("y ~ g", data)
        assert (problem.names, problem.dropped) == (("g[T.b]",), 1)
    assert fit("y ~ x", saved(with_y(["!", ".", "?"]))).dropped == 0


def test_a_quoted_word_is_a_level(saved):
    path = saved(with_y(['"EU"', '"AS"', '"NA"', "NA"]))
    for data in (path, tb.read_table(path)):
        problem = fit("y ~ x", data)
        assert (problem.names, problem.dropped) == (("x[T.EU]", "x[T.NA]"), 3)
    assert fit("y ~ x", saved(with_y(['"1.5"', '"2"', '"NA"']))).dropped == 4


def test_missing_text_is_missing_in_a_frame(saved):
    assert tb.read_table(saved(with_y(["a", "", "NA"]))).x.isna().sum() == 8


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (["1", "2", "9999"], [9999]),
        (["1.5", "2.5", "9999.00"], ["9999"]),
        (["1", "2", "-99.9"], -99.9),
        (["1%", "2%", "-9"], [-9]),
        (["1", "2", "refused"], "refused"),
        (["a", "b", "9999"], [9999.0]),
        (["2024-01-01", "2024-01-09", "1900-01-01"], ["1900-01-01"]),
    ],
)
def test_codes_for_missing(saved, tmp_path, cells, codes):
    path = saved(with_y(cells))
    pd.read_csv(path).to_parquet(stored := tmp_path / "table.parquet")
    for file in (path, stored):
        assert tb.read_table(file, missing=codes).x.isna().tolist() == [False, False, True] * 4
        assert fit("y ~ x", tb.open_table(file, tb.ReadOptions(missing=codes))).dropped == 4


def test_a_word_spelt_in_several_ways_is_one_level(saved):
    path = saved(with_y(["Bern", "BERN", "Bern.", "Ｂｅｒｎ", "Aa", "aa"]))
    for data in (path, pd.read_csv(path)):
        problem = fit("y ~ x", data)
        assert problem.names == ("x[T.Bern]", "x[T.aa]")
        assert "'BERN'" in " ".join(problem.notes)
        assert problem.design.matrix({"x": ["bern"]}).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "cells",
    [
        ["AaBb", "AAbb", "aaBB", "aabb"],
        ["A+", "A-", "A", "a"],
        ["50-", "55-", "60-", "65-"],
        ["1998 Q1", "1998 Q2", "1999 Q1", "1999 Q2"],
    ],
)
def test_codes_are_separate_levels(saved, cells):
    assert len(fit("y ~ x", saved(with_y(cells))).names) == 3


def test_two_digit_years_are_not_far_in_the_future(saved):
    soon = datetime.date.today().year + 3
    for cells, years in (
        (["1/31/55", "4/25/85", "2/20/02"], [1955, 1985, 2002]),
        (["1/31/99", f"4/25/{soon % 100}"], [1999, soon]),
        (["1/31/60", f"4/25/{soon % 100}"], [1960, soon - 100]),
    ):
        assert tb.read_table(saved(with_y(cells))).x.dt.year.unique().tolist() == years


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Zurich"])
def test_times_keep_their_hour_and_their_instant(tmp_path, zone):
    times = pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz=zone)
    data = pd.DataFrame({"day": times, "y": Y})
    data.to_csv(path := tmp_path / "times.csv", index=False)
    for source in (data, path, pd.read_csv(path)):
        X = fit("y ~ day + I(day.dt.hour)", source).X
        assert_allclose(X, np.c_[[time.timestamp() / 86400 for time in times], times.hour])
    assert tb.read_table(path).day.dt.hour.tolist() == times.hour.tolist()


def test_times_and_durations_are_days(tmp_path):
    times = [datetime.time(hour, 30) for hour in range(12)]
    spans = [datetime.timedelta(hours=5 * hour) for hour in range(12)]
    data = pd.DataFrame({"at": times, "took": spans, "y": Y})
    data.to_parquet(tmp_path / "t.parquet")
    data.to_csv(tmp_path / "t.csv", index=False)
    book = openpyxl.Workbook()
    for row in (list(data), *zip(times, spans, Y, strict=True)):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    for source in (data, *tmp_path.iterdir()):
        assert_allclose(fit("y ~ .", source).X, np.c_[np.arange(12) + 0.5, 5 * np.arange(12)] / 24)


def test_a_saved_index_is_no_predictor(tmp_path):
    data = pd.DataFrame({"x": np.arange(12.0) ** 2, "y": Y}, index=np.arange(12)[::-1] ** 3)
    data.rename_axis("id").to_parquet(named := tmp_path / "named.parquet")
    dd.from_pandas(data, 1).to_parquet(tmp_path / "parts")
    data.to_csv(text := tmp_path / "t.csv")
    files = [named, tmp_path / "parts" / "part.0.parquet", text]
    for source in (*files, *map(tb.read_table, files), pd.read_csv(text), pq.read_table(named)):
        assert fit("y ~ .", source).names == ("x",)
    assert fit("y ~ id", named).names == ("id",)


def test_large_identifiers_stay_distinct(tmp_path, saved):
    ids = [2**60, 2**60 + 1, 2**60 + 2, None] * 3
    pq.write_table(table := pa.table({"x": ids, "y": Y}), path := tmp_path / "ids.parquet")
    text = saved(with_y([str(cell or "") for cell in ids]))
    for source in (table, path, text, tb.read_table(path), tb.read_table(text)):
        assert fit("y ~ C(x)", source).names == tuple(f"C(x)[T.{2**60 + n}]" for n in (1, 2))


@pytest.mark.parametrize("program", ["stata", "spss"])
def test_value_labels_and_declared_missing_values(tmp_path, program):
    labels = {"size": {1: "small", 2: "medium", 3: "large"}, "age": {30: "30 or more"}}
    data = pd.DataFrame({"size": [3.0, 1, 2] * 4, "age": np.arange(19.0, 31), "y": Y})
    path = tmp_path / "survey"
    if program == "spss":
        data.loc[0, "size"] = data.loc[1, "age"] = -9
        missing = {"size": [-9], "age": [{"lo": -9, "hi": -1}]}
        pyreadstat.write_sav(data, path, variable_value_labels=labels, missing_ranges=missing)
    else:
        data.loc[0, "size"] = data.loc[1, "age"] = np.nan
        data.to_stata(path, write_index=False, value_labels=labels)
    for source in (path, tb.read_table(path)):
        problem = fit("y ~ .", source)
        assert problem.names == ("size[T.medium]", "size[T.large]", "age")
        assert problem.X[:2].tolist() == [[1, 0, 21], [0, 1, 22]]
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(tb.InputError, match="cannot read"):
        tb.read_table(path)


def test_a_dask_frame_and_a_series_in_another_order_are_refused():
    X = pd.DataFrame({"x": np.arange(12.0)})
    lazy, y = dd.from_pandas(X, 3), 2 * X.x + Y
    for reverse in (y[::-1], dd.from_pandas(y[::-1], 2, sort=False)):
        with pytest.raises(tb.InputError, match="index of y differs"):
            tb.Regression(lazy, reverse)
    for same in (y, y.to_numpy(), dd.from_pandas(y, 2)):
        assert_allclose(tb.Regression(lazy, same).y, y)


def test_a_spelling_is_plain_data(saved):
    table = tb.open_table(saved(with_y(["Bern", "BERN", "-9"])), tb.ReadOptions(missing=[-9]))
    spelling = table.spelling("x")
    assert Spelling.from_state(json.loads(json.dumps(spelling.to_state()))) == spelling
