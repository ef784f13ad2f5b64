import io
import os
import pickle
import sys
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import formulaic
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import twinbayes as tb
from twinbayes.design.bases import ranks
from twinbayes.design.rows import gather
from twinbayes.design.sources import from_formula
from twinbayes.io import delimited, parquet

fit = tb.Regression.from_formula
FORMULAS = [
    "y ~ x + z",
    "y ~ g * x + C(k) + day",
    "y ~ poly(scale(x), 4) + spline(z, 6) + z:g + z",
    "y ~ bs(x, df=6) + cr(z, df=4, constraints='center')",
]
pytestmark = pytest.mark.filterwarnings("ignore::twinbayes.DataWarning")


def table(rows=1500):
    """Sorted, so that no chunk shows every level or the whole range; with a run of empty cells."""
    rng = np.random.default_rng(0)
    x, z = np.sort(rng.normal(50, 3, rows)), rng.normal(size=rows)
    g = np.array(["m", "z", "a"])[np.arange(rows) * 3 // rows]
    y = np.sin(x) + z * (g == "a") + rng.normal(size=rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) * 20 // rows, "D")
    frame = pd.DataFrame({"x": x, "z": z, "g": g, "k": np.arange(rows) % 11, "day": day, "y": y})
    frame.loc[:200, "z"] = np.nan
    return frame


def assert_same(problem, expected):
    assert problem.names == expected.names
    assert problem.dropped == expected.dropped
    found, wanted = tb.solve(problem), tb.solve(expected)
    assert found.log_evidence == pytest.approx(wanted.log_evidence, abs=1e-7)
    assert_allclose(found.weights, wanted.weights, rtol=1e-7, atol=1e-9)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(ranks, "POINTS", 100)
    monkeypatch.setattr(delimited, "WHOLE_BYTES", 0)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(parquet, "WHOLE_CELLS", 0)
    monkeypatch.setattr(parquet, "PIECE_CELLS", 0)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_streamed_file_gives_the_answer_in_memory(tmp_path, small_pieces, formula, suffix):
    data, path = table(), tmp_path / f"table.{suffix}"
    getattr(data, f"to_{suffix}")(path, index=False)
    problem, expected = fit(formula, path, sample_weight="k"), fit(formula, data, sample_weight="k")
    assert not problem.dataset.rows.in_memory
    assert_same(problem, expected)
    assert_allclose(pickle.loads(pickle.dumps(problem)).X, expected.X, atol=1e-9)


def assert_same_groups_and_smooths(source, data):
    formula = "y ~ s(x) + s(z, by=g, k=5) + (z | k) + (1 | g:day) + offset(x)"
    (design, rows, _), (wanted, whole, _) = (from_formula(formula, d) for d in (source, data))
    assert not rows.in_memory
    assert (design.names, design.group_terms) == (wanted.names, wanted.group_terms)
    chunk, expected = gather(list(rows.chunks())), next(whole.chunks())
    assert_allclose(chunk.X, expected.X, atol=1e-9)
    assert_allclose(design.matrix(pd.concat(rows.frames())), expected.X, atol=1e-9)
    sums = whole.summarise().groups
    found = rows.summarise().groups.about(sums.origin, sums.shifts)
    for term in range(2):
        assert_array_equal(chunk.groups[term].codes, expected.groups[term].codes)
        assert_allclose(found.dense[term], sums.dense[term], atol=1e-7)


def test_groups_and_smooths_stream(tmp_path, small_pieces):
    (data := table()).to_csv(path := tmp_path / "table.csv", index=False)
    assert_same_groups_and_smooths(path, data)


def test_a_new_group_keeps_its_code_from_piece_to_piece(tmp_path, small_pieces):
    (data := table().dropna()).to_csv(path := tmp_path / "table.csv", index=False)
    design = from_formula("y ~ (1 | k)", data[data.k < 5])[0]
    assert_array_equal(design.code(path).groups[0].codes, design.code(data).groups[0].codes)


def test_streamed_knots_are_formulaics(tmp_path, small_pieces):
    data = table()
    data.to_csv(path := tmp_path / "table.csv", index=False)
    expected = formulaic.model_matrix("0 + bs(x, df=7)", data)
    assert_allclose(fit("y ~ bs(x, df=7)", path).X, expected, atol=1e-12)


def test_an_untidy_file_streams_too(tmp_path, small_pieces):
    data, path = table().assign(remark="two\nlines; and more"), tmp_path / "table.csv"
    body = data.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    path.write_text(f"Title\n\n{body}\nTotal;;;{data.k.sum()};;;\n", encoding="utf-16")
    assert_same(fit(FORMULAS[1], path), fit(FORMULAS[1], data))
    weights = np.arange(len(data)) % 3
    assert_same(*(fit("y ~ x", source, sample_weight=weights) for source in (path, data)))


def test_a_late_mistake_is_named_by_its_line(tmp_path, small_pieces):
    data, path = table().astype({"x": object}), tmp_path / "table.csv"
    data.loc[1400, "x"] = "unknown"
    data.to_csv(path, index=False)
    with pytest.raises(tb.InputError, match="line 1402 has 'unknown'"):
        fit("y ~ x", path)


def test_memory_does_not_grow_with_the_rows(tmp_path, small_pieces):
    peaks = []
    # The first fit loads the libraries, and the second is long enough to keep every thread busy.
    for rows in (4_000, 40_000, 400_000):
        table(rows).to_parquet(path := tmp_path / f"{rows}.parquet")
        tracemalloc.start()
        fit("y ~ g * poly(x, 3)", path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_progress_shows_only_on_a_terminal(tmp_path, small_pieces, monkeypatch):
    table().to_csv(path := tmp_path / "table.csv", index=False)
    for terminal in (False, True):
        monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
        stream.isatty = lambda terminal=terminal: terminal
        fit("y ~ x", path)
        assert ("Reading table.csv" in stream.getvalue()) == terminal


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("formula", FORMULAS[1:])
def test_a_dask_frame_gives_the_answer_in_memory(client, formula):
    data = table()
    frame = dd.from_pandas(data, npartitions=9)
    assert_same(fit(formula, frame[frame.x > 47]), fit(formula, data[data.x > 47]))


def test_groups_and_smooths_on_a_cluster(client):
    assert_same_groups_and_smooths(dd.from_pandas(data := table(), npartitions=4), data)


def test_a_pickle_holds_no_unused_column_of_a_dask_frame():
    frame = dd.from_pandas(table().assign(remark="not for the file"), npartitions=2)
    assert b"not for the file" not in pickle.dumps(fit("y ~ x + g", frame))


def test_dask_columns_with_categories_and_weights(client):
    data = table()
    frame = dd.from_pandas(data, npartitions=5).astype({"g": "category"})
    expected = tb.Regression(data[["x", "z", "g"]], data.y, sample_weight=data.k)
    assert_same(tb.Regression(frame[["x", "z", "g"]], frame.y, sample_weight=frame.k), expected)
    problem = tb.Regression(frame[["x", "z", "g"]], data.y, sample_weight=data.k.to_numpy())
    assert_same(problem, expected)


def test_dask_arrays_of_any_chunks(client):
    rng = np.random.default_rng(1)
    X, y = rng.normal(1e4, 1, (500, 5)), rng.normal(size=500)
    lazy = da.from_array(X, ((0, 200, 1, 0, 299), (2, 3)))
    problem = tb.Regression(lazy, da.from_array(y, 70))
    assert_same(problem, tb.Regression(X, y))
    assert_allclose(problem.design.matrix(lazy), X)
    assert_same(problem.with_rows(lazy, y), tb.Regression(X, y, sample_weight=2))
    kept, lazy_y = y > 0, da.from_array(y, lazy.chunks[:1])
    unknown = tb.Regression(lazy[lazy_y > 0], lazy_y[lazy_y > 0], basis=tb.Spline(4))
    assert_same(unknown, tb.Regression(X[kept], y[kept], basis=tb.Spline(4)))
    with pytest.raises(tb.InputError, match="500 rows, but y has 499"):
        tb.Regression(lazy, y[1:])
    with pytest.raises(tb.InputError, match="NaN"):
        tb.Regression(da.where(lazy == X[300, 2], np.nan, lazy), y)


def test_the_answer_survives_a_worker_that_dies(client, tmp_path):
    rng = np.random.default_rng(2)
    X, y, marker = rng.normal(size=(1200, 4)), rng.normal(size=1200), tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id[0] == 7 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return block

    problem = tb.Regression(da.from_array(X, (100, 4)).map_blocks(die_once, meta=X[:0]), y)
    assert int(marker.read_text()) != os.getpid()
    assert_same(problem, tb.Regression(X, y))
