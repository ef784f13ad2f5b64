"""Random tables, written in random dialects and spellings, read back equal."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from random_files import damaged, random_file

import twinbayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::twinbayes.DataWarning")


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_reads_back_equal(saved, stream, seed):
    table, content = random_file(np.random.default_rng(seed))
    path = saved(gzip.compress(content) if seed % 7 == 0 else content)
    assert_frame_equal(tb.read_table(path), table, check_dtype=False)
    expected = tb.Regression.from_formula("y ~ .", table)
    for streamed in (False, True):
        if streamed:
            stream(600)
        problem = tb.Regression.from_formula("y ~ .", path)
        assert problem.names == expected.names
        assert_allclose(problem.X, expected.X)


@pytest.mark.parametrize("seed", range(6))
def test_pandas_first_gives_the_same_columns(saved, seed):
    table, _ = random_file(np.random.default_rng(seed))
    path = saved(table.to_csv(na_rep=["", "NA"][seed % 2]))
    ours, theirs = (tb.Regression.from_formula("y ~ .", data) for data in (path, pd.read_csv(path)))
    assert ours.names == theirs.names
    assert_allclose(ours.X, theirs.X)


def test_a_damaged_file_gives_a_table_or_an_input_error(saved):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        try:
            tb.read_table(saved(damaged(rng, random_file(rng)[1])))
        except tb.InputError:
            refused += 1
    assert 0 < refused < 100
