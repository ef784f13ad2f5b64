import datetime
import gzip
import logging
import re
import unicodedata

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import twinbayes as tb

HEADER = ["day", "town", "floor area", "价格"]
ROWS = [
    ["2024-01-03", "Zürich", "-1.5", "1250"],
    ["2024-02-11", "São Paulo", "20.25", "830"],
    ["2024-03-28", "Zürich", "0.125", "12400"],
    ["2024-04-05", "São Paulo", "1300.5", "70"],
    ["2024-05-17", "Zürich", "8.75", "999"],
    ["2024-12-01", "None", "6.5", "1001"],
]
CLEAN = pd.DataFrame(ROWS, columns=HEADER).astype(
    {"day": "datetime64[us]", "town": "str", "floor area": float, "价格": int}
)


def text(separator=",", header=HEADER, rows=ROWS, **changes):
    """The sample, with a function applied to each cell of some columns."""
    columns = {"day": 0, "town": 1, "area": 2, "price": 3}
    rows = [list(row) for row in rows]
    for name, change in changes.items():
        for row in rows:
            row[columns[name]] = change(row[columns[name]])
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def dated(form):
    return lambda day: datetime.date.fromisoformat(day).strftime(form)


def german(number):
    return f"{float(number):,}".removesuffix(".0").translate(str.maketrans(".,", ",."))


def quoted(separator):
    header = [f'"{name}"' for name in HEADER]
    return text(separator, header, town=lambda town: f'"{town}"')


def with_row(row, at):
    return text(rows=[*ROWS[:at], row, *ROWS[at:]])


SAVED = {
    "clean": text(),
    "tabs": text("\t"),
    "bars": text("|"),
    "spaces after commas": text(", ", town=lambda town: f'"{town}"'),
    "German": text(";", day=dated("%d.%m.%Y"), area=german, price=german),
    "French": text(";", area=lambda area: german(area).replace(".", "\u202f")),
    "thousands": text(price=lambda price: f'"{int(price):,}"'),
    "currency": text(price=lambda price: f"${price}"),
    "units": text(area=lambda area: f"{area} m²"),
    "brackets": text(area=lambda area: re.sub("-(.*)", r"(\1)", area)),
    "typographic minus": text(area=lambda area: area.replace("-", "−")),
    "day first": text(day=dated("%d/%m/%Y")),
    "month first": text(day=dated("%m/%d/%y")),
    "month names": text(day=dated("%d %b %Y")),
    "Chinese dates": text(day=dated("%Y年%m月%d日")),
    "separate accents": unicodedata.normalize("NFD", text()),
    "padded cells": text(town=lambda town: f"{town.replace(' ', chr(160))} "),
    "Windows lines": text().replace("\n", "\r\n"),
    "Mac lines": text().replace("\n", "\r"),
    "title": "Sales, 2024\n\n" + text(),
    "padded title": "Sales,,,\n,,,\n" + text(),
    "comments": "# exported, today\n" + with_row(["# checked"], 2),
    "group names": "When,,Figures,\n" + text(),
    "row of units": with_row(["", "", "m2", "(yuan)"], 0),
    "separator line": "sep=;\n" + text(";"),
    "trailing separators": text().replace("\n", ",\n"),
    "empty rows": with_row([""], 2) + ",,,\n  \n",
    "repeated header": with_row(HEADER, 3),
    "totals and source": text() + "Total,,1334.625,16550\n\nSource: the land registry\n",
    "unlabelled totals": text() + ",,1334.625,16550\n",
    "average": text() + "Average,,222.44,2758.3\n",
    "subtotal": with_row(["Subtotal", "", "18.75", "2080"], 2),
    "name on two lines": text(header=["day", "town", '"floor\narea"', "价格"]),
    "two rows of units": text(
        rows=[["", "", "square metres", "yuan"], ["date", "", "m2", "1/m2"], *ROWS]
    ),
    "spaces": quoted(" "),
    "aligned": "".join(f"  {line} \n" for line in quoted("    ").splitlines()),
    "spaces and tabs": quoted(" ").replace(" -1.5 ", "\t-1.5\t").replace(" 830", " \t830"),
    "spaces under a title": "Flats that were sold in 2024\n" + quoted(" "),
    "spaces and decimal commas": quoted(" ").replace(".", ","),
    "spaces and remarks": "# " + quoted(" ") + "# checked by the clerk of works\nSource: us\n",
    "a note with commas": text() + "Note: prices, areas, days, towns, all are as sold\n",
    "long comments": "# a remark, and more\n" * 150 + text(),
    "total named at length": text() + "Total of all towns,,1334.6,16550\n",
    "total and mean": text() + "Total,,1334.625,16550\nMean,,222.44,2758.3\n",
    "some trailing separators": text().replace("830", "830,,"),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-16 with no mark": text().encode("utf-16-le"),
    "gzip": gzip.compress(text().encode()),
}


@pytest.mark.parametrize("variant", SAVED)
def test_a_file_as_saved_gives_the_clean_table(saved, variant):
    assert_frame_equal(tb.read_table(saved(SAVED[variant])), CLEAN, check_dtype=False)


def test_types_are_those_of_the_cells(saved):
    assert_frame_equal(tb.read_table(saved(text())), CLEAN)
    table = tb.read_table(saved("a,b,c,d,e\nTRUE,007,12%,,9007199254740993\nfalse,010,5%,NA,1\n"))
    assert table.drop(columns="d").to_dict("list") == {
        "a": [True, False],
        "b": ["007", "010"],
        "c": [0.12, 0.05],
        "e": [9007199254740993, 1],
    }
    assert table.d.isna().all()


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["größe", "preis €"]),
        ("cp1252", ["temp °C", "año"]),
        ("gbk", ["面积", "价格"]),
        ("cp1251", ["площадь", "цена"]),
    ],
)
def test_windows_encodings(saved, encoding, names):
    path = saved(f"{','.join(names)}\n1,2\n3,4\n".encode(encoding))
    assert list(tb.read_table(path).columns) == names


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("Title\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("a,b\nu,v\nw,v\n", {"a": ["u", "w"], "b": ["v", "v"]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("name,2019,2020\nu,1,2\nv,3,4\n", {"name": ["u", "v"], "2019": [1, 3], "2020": [2, 4]}),
        ("Rows,2\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("# x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("a, kg;b, m\n1,5;2,5\n3,5;4,5\n", {"a, kg": [1.5, 3.5], "b, m": [2.5, 4.5]}),
        (
            'a,b\n"two\nlines, too",1\n5" pipe,2\n',
            {"a": ["two lines, too", '5" pipe'], "b": [1, 2]},
        ),
        ("g,y\nGood,1\nPoor,2\nAverage,3\n", {"g": ["Good", "Poor", "Average"], "y": [1, 2, 3]}),
        ("x,y\n1,2\n2,4\n3,6\n", {"x": [1, 2, 3], "y": [2, 4, 6]}),
        ("x,y\n1.234,2\n2.345,4\n", {"x": [1.234, 2.345], "y": [2, 4]}),
        ("g,y\na,oops\nb,2\nc,3\n", {"g": ["a", "b", "c"], "y": ["oops", "2", "3"]}),
        ("town\nNew York\nLa Paz\n", {"town": ["New York", "La Paz"]}),
        ('year name\n1 "Dole, B"\n2 Gore\n', {"year": [1, 2], "name": ["Dole, B", "Gore"]}),
        ('"x" "y"\n"a b" 1 2\n"c" 3 4\n', {"Unnamed: 0": ["a b", "c"], "x": [1, 3], "y": [2, 4]}),
        ("x\ty\n1\t5\t2\n2\t3\t4\n", {"Unnamed: 0": [1, 2], "x": [5, 3], "y": [2, 4]}),
        ('"x"\n"1" 5\n"2" 3\n', {"Unnamed: 0": [1, 2], "x": [5, 3]}),
        ("0,1\n0.5,2.5\n1.5,3.5\n", {"0": [0.5, 1.5], "1": [2.5, 3.5]}),
        ("# a b c\n# x y z\n1 2 3\n4 5 6\n", {"x": [1, 4], "y": [2, 5], "z": [3, 6]}),
        ("x,y\nm,s\nSI,SI\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\nm,s\n,mean\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        (
            "x,y,g\n1,2,a|b\n3,4,c|d\n5,6,a\n",
            {"x": [1, 3, 5], "y": [2, 4, 6], "g": ["a|b", "c|d", "a"]},
        ),
        ("x y\n1\t2\n3\t4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x y  g\n1 2\ta\n3 4\tb\n", {"x": [1, 3], "y": [2, 4], "g": ["a", "b"]}),
        ("g,h\n,cm\na,1\nb,2\n", {"g": ["a", "b"], "h": [1, 2]}),
        (
            'y,at\n3.5,"1 Main St\nSpringfield, IL"\n4,"Flat 2\n12, High St"\n',
            {"y": [3.5, 4], "at": ["1 Main St Springfield, IL", "Flat 2 12, High St"]},
        ),
        ("x,y\n1,oops\n2,2\n3,3\n", {"x": [1, 2, 3], "y": ["oops", "2", "3"]}),
    ],
)
def test_small_and_odd_tables(saved, content, expected):
    assert tb.read_table(saved(content)).to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "cause", "option", "first"),
    [
        ("a;b\n1.234;1\n5.678;2\n", "'1.234' at line 2.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n"1,234",1\n"5,678",2\n', "'1,234' at line 2.*--decimal", {"decimal": ","}, 1.234),
        (
            "a,b\n01/02/2024,1\n03/04/2024,2\n",
            "'01/02/2024' at line 2.*--day-first",
            {"day_first": True},
            pd.Timestamp("2024-02-01"),
        ),
        ("0.5,1.5\n1,2\n3,4\n", "line 1 holds values.*--header-line", {"header_line": 1}, 1),
    ],
)
def test_what_is_ambiguous_is_asked_about(saved, content, cause, option, first):
    with pytest.raises(tb.InputError, match=cause):
        tb.read_table(saved(content))
    assert tb.read_table(saved(content), **option).iloc[0, 0] == first


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("1,2020,208\n2,2021,190\n3,2022,260\n", "line 1 holds values.*--header-line 0"),
        ("Ann,1,2\nBob,2.5,3.5\nCy,4.5,1.5\n", "--header-line 0"),
        ("2019,2020\n2018,2021\n2017,2019\n", "--header-line 0"),
        ("0,5\n10,12\n20,31\n", "--header-line 0"),
        ("a,NA\nb,2\nc,3\nd,5\n", "--header-line 0"),
        ("a,u\nb,u\na,v\nb,v\n", "--header-line 0"),
        ("x:y\n1:2\n3:4\n", r"columns are 'x:y'.*line 1 \(--header-line\).*tabs \(--separator"),
        ("g,x,y\na,1,2\nb,2,5\nTotal,7,1\n", "line 4 is labelled 'Total'.*--footer-rows 1"),
        ('x,y,n\n1,2,a\n3,4,"b\n', "line 3 opens a quote"),
        ('x,y,n\n1,2,"a\nb"\n3,4,c\n5,6\n', "line 5 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x,y\n1,2\n3\n6,7\n", "line 3 has 1 cell,"),
        ("x,y\n1,2\n6,7\n3", "line 4 has 1 cell,"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        ('x,y,n\n1,2,"a\n3,4,b\n5,6,c\n', "line 2 opens a quote"),
        ('x,y,n\n1,2,"a\n3,4,b"\n5,6,c\n', "line 2 opens a quote"),
        ('x,y,n\n1,2,"a\n\n3,4,b\n', "line 2 opens a quote"),
        ("Title\n\nx,y\n1,2\n\nabout 3,4\n5,6\n", "line 6 has 'about 3'"),
        ('x,y\n1.5,2\n2.5,3\n"3,5",4\n', "decimal mark '.', but line 4 has '3,5'"),
        ("x,y\n13/01/2024,2\n14/01/2024,2\n01/15/2024,4\n", "line 4 has '01/15/2024'"),
        ("x,y\n1,2\ninf,3\n", "infinite value at line 3"),
        ("x,x,y\n1,2,3\n", "2 columns are named 'x'"),
        (bytes(range(256)) * 4, "not CSV"),
        (b"PAR1 and no more", "cannot read"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (gzip.compress(b"x,y\n" + b"1,2\n" * 99, mtime=0)[:-9], "cannot read"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_names_its_cause(saved, content, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.Regression.from_formula("y ~ x", saved(content))


def test_a_missing_file_or_a_folder(tmp_path):
    for path, cause in ((tmp_path / "none.csv", "no such file"), (tmp_path, "folder")):
        with pytest.raises(tb.InputError, match=cause):
            tb.read_table(path)


def test_skipped_and_dropped_rows_are_reported(saved, caplog):
    content = ",x,y,unused\n0,1,2,?\n1,#DIV/0!,3,1/2/2020\n2,3,5,\n3,4,NA,\n4,6,6,\nTotal,14,16,\n"
    with caplog.at_level(logging.INFO, "twinbayes"), pytest.warns(tb.DataWarning):
        problem = tb.Regression.from_formula("y ~ . - unused", saved(content))
    assert problem.X.tolist() == [[1], [3], [6]]
    assert problem.dropped == 2
    assert "line 7, a row of totals" in caplog.text
    assert "line 7, a row of totals" in repr(problem)


def test_a_total_among_the_data_is_pointed_out(saved):
    content = "g,y\nMen,1\nWomen,2\nTotal,3\nMen,4\nWomen,6\nTotal,10\n"
    problem = tb.Regression.from_formula("y ~ 1", saved(content))
    assert problem.dataset.summary.rows == 6
    assert "Line 4 looks like a total" in repr(problem)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Sales")
    for row in ([None, "Sales"], [], [None, *HEADER], *([None, *r] for r in CLEAN.values.tolist())):
        sheet.append(row)
    other = book.create_sheet("Other")
    for row in (["typed", "stored"], ["1,5", 1.234], ["2,5", 5.678]):
        other.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert_frame_equal(tb.read_table(path), CLEAN)
    assert tb.read_table(path, sheet=3).values.tolist() == [[1.5, 1.234], [2.5, 5.678]]
    with pytest.raises(tb.InputError, match=r"no sheet 'Costs', only .*'Sales'"):
        tb.read_table(path, sheet="Costs")
    other["XFD1000000"].number_format = "0.00"
    book.save(path)
    assert tb.read_table(path, sheet="Other").shape == (2, 2)
    other["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(tb.InputError, match="size limit"):
        tb.read_table(path)


def test_parquet(tmp_path):
    CLEAN.set_axis([5, 3, 1, 2, 4, 9]).to_parquet(path := tmp_path / "table.parquet")
    assert_frame_equal(tb.read_table(path), CLEAN, check_dtype=False)
