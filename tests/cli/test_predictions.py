import csv
import io
import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.cli.predictions import predict_file, write_csv
from twinbayes.io import delimited

DATA = {"x": range(8), "g": ["01", "b"] * 4, "y": [0.1, 1.3, 1.8, 3.4, 3.7, 5.2, 5.9, 7.4]}


@pytest.fixture(scope="module")
def posterior():
    return tb.solve(tb.Regression.from_formula("y ~ x + C(g)", DATA))


def written(tables):
    write_csv(tables, stream := io.StringIO())
    return list(csv.reader(io.StringIO(stream.getvalue())))


def test_rows_come_back_as_written_with_their_predictions(posterior, tmp_path, caplog):
    path = tmp_path / "new.csv"
    path.write_text("id;X;g;y_mean\n007;1,50;01;a, b\n008;NA;01;\n009;-2;01;c\n")
    with caplog.at_level(logging.INFO, "twinbayes"):
        header, *rows = written(predict_file(posterior, path, 0.8))
    assert header[3:] == ["y_mean", "y_mean_2", "y_sd", "y_eti80_lower", "y_eti80_upper"]
    assert rows[0][:4] == ["007", "1,50", "01", "a, b"]
    assert rows[1] == ["008", "NA", "01", *[""] * 5]
    expected = posterior.predictive({"x": [1.5, -2], "g": "01"})
    expected = [expected.mean(), expected.std(), expected.ppf(0.1), expected.ppf(0.9)]
    assert_allclose(np.array([rows[0][4:], rows[2][4:]], float).T, expected)
    assert "No prediction for 1 of 3 rows" in caplog.text


@pytest.mark.parametrize("streamed", [True, False])
def test_a_large_file_is_predicted_in_pieces(posterior, tmp_path, monkeypatch, streamed):
    monkeypatch.setattr(delimited, "WHOLE_BYTES", 0 if streamed else 10**6)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    new = pd.DataFrame({"x": np.arange(300) / 4, "g": "b"})
    new.to_csv(path := tmp_path / "new.csv", index=False)
    tables = list(predict_file(posterior, path))
    assert len(tables) > 2 if streamed else len(tables) == 1
    assert_allclose([float(row[2]) for row in written(tables)[1:]], posterior.predict(new))


def test_one_new_row_is_read_as_the_training_file_was(tmp_path):
    train, new = tmp_path / "train.csv", tmp_path / "new.csv"
    train.write_text("day;x;y\n13/01/2024;1,5;1\n01/03/2024;2;3\n05/04/2024;4;2\n06/05/2024;3;7\n")
    new.write_text("day;x\n01/02/2024;1,250\n")
    posterior = tb.solve(tb.Regression.from_formula("y ~ .", train))
    expected = posterior.predict({"day": pd.Timestamp("2024-02-01"), "x": 1.25})
    assert_allclose(next(predict_file(posterior, new)).y_mean, expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x\n1\n", r"new\.csv, there is no column 'g'"),
        ("x,g\n", "no rows"),
        ("x,g\n1,b\n2,c\n", "level 'c' at line 3"),
        ("x,g\n1,b\nmany,b\n", "line 3 has 'many'"),
    ],
)
def test_a_bad_file_names_its_cause(posterior, tmp_path, content, cause):
    (tmp_path / "new.csv").write_text(content)
    with pytest.raises(tb.InputError, match=cause):
        list(predict_file(posterior, tmp_path / "new.csv"))


def test_text_stays_text_in_a_spreadsheet():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1", "-e1"]
    harmless = ["-1.5", "-1,5", "+3", "-2e-3", "-5%", "a=b", 'say "hi", twice']
    table = pd.DataFrame({"=name": [*formulas, *harmless, "a;=1"], "mean": -0.25})
    header, *rows = written([table])
    assert header == ["'=name", "mean"]
    assert all(row[0].startswith("'") for row in rows[: len(formulas)])
    assert [row[0] for row in rows[len(formulas) :]] == [*harmless, "a;'=1"]
    assert {row[1] for row in rows} == {"-0.25"}
