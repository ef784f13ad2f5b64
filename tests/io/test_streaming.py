"""A streamed file gives what the whole file gives."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.io import guessing, spill
from twinbayes.io.parsing import Parser

fit = tb.Regression.from_formula
pytestmark = pytest.mark.filterwarnings("ignore::twinbayes.DataWarning")
ROWS = 3000
Y = np.random.default_rng(0).normal(size=ROWS).round(3)


def two_parts(first, later, change=1200):
    cells = [*np.resize(first, change), *np.resize(later, ROWS - change)]
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(cells, Y, strict=True))


def outcome(data, formula="y ~ x"):
    try:
        problem = fit(formula, data)
    except tb.InputError as error:
        return str(error)
    return problem.names, problem.X.tolist(), problem.notes


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (["low", "high"], ["1", "2", "3"], "should hold numbers, but line 2 has 'low'"),
        (["1", "2"], ["a", "b", "c"], "x[T.a]"),
        (["11", "12"], ["007", "008"], "x[T.008]"),
        ([""], ["1.5", "2"], "('x',)"),
        (["1", "2"], ['"1,5"'], "[1.5]"),
        (["BERN", "Chur"], ["Bern"], "'BERN' as 'Bern'"),
        (["01/02/2024"], ["13/02/2024"], "[19754.0]"),
        (["1.5", "2.5"], ["?", "3"], "Dropped 900"),
        (['"a\nb"', '5" pipe'], ['"c,\n\n""d"""', "NA"], 'x[T.c, "d"]'),
    ],
)
def test_the_later_rows_count_too(saved, stream, first, later, expected):
    path = saved(two_parts(first, later))
    whole = outcome(path)
    stream()
    assert outcome(path) == whole
    assert expected in str(whole)


def test_a_column_of_more_values_than_are_counted(saved, stream, monkeypatch):
    monkeypatch.setattr(guessing, "MOST_COUNTED", 50)
    stream()
    path = saved(two_parts(["$1"], [f"${number}" for number in range(2000)]))
    assert fit("y ~ x", path).X.max() == 1799


def test_a_total_is_checked_against_every_block(saved, stream):
    stream()
    body = two_parts(["a"], ["b"])
    assert len(fit("y ~ x", saved(f"{body}Total,{Y.sum():.3f}\n")).X) == ROWS
    with pytest.raises(tb.InputError, match="line 3002 is labelled 'Total'"):
        fit("y ~ x", saved(f"{body}Total,{Y[-500:].sum():.3f}\n"))


def test_a_file_is_parsed_once_however_many_passes_it_takes(saved, stream, monkeypatch):
    stream()
    lines, parse = [], Parser.regular_cells
    monkeypatch.setattr(
        Parser, "regular_cells", lambda *given: lines.append(given[1].line) or parse(*given)
    )
    assert len(fit("y ~ x + poly(scale(y), 2)", saved(two_parts(["a"], ["b"]))).X) == ROWS
    assert len(lines) == len(set(lines)) > 5


def test_with_no_room_on_the_disk_the_file_is_parsed_again(saved, stream, monkeypatch):
    path = saved(two_parts(["a"], ["b"]))
    whole = outcome(path)
    stream()
    monkeypatch.setattr(spill, "LEFT_FREE", np.inf)
    assert outcome(path) == whole
    monkeypatch.setattr(spill.tempfile, "tempdir", str(path.parent / "absent"))
    assert outcome(path) == whole


def test_a_column_can_be_a_number_in_one_formula_and_a_category_in_another(saved, stream):
    stream()
    table = tb.open_table(saved(two_parts(["1.10", "1.1"], ["1.2"])))
    numbers = fit("y ~ x", table)
    assert fit("y ~ C(x)", table).names == ("C(x)[T.1.10]", "C(x)[T.1.2]")
    assert_allclose(np.unique(numbers.X), [1.1, 1.2])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_is_deleted_is_an_input_error(tmp_path, stream, suffix, monkeypatch):
    stream()
    monkeypatch.setattr(sys, "stderr", None)
    path = tmp_path / f"table.{suffix}"
    getattr(pd.DataFrame({"x": ["a", "b"] * 1500, "y": Y}), f"to_{suffix}")(path, index=False)
    problem = fit("y ~ x", path)
    path.unlink()
    with pytest.raises(tb.InputError, match=r"cannot read table.*No such file"):
        tb.check_fit(problem)
