"""The group terms' cross-products, against dense indicator matrices."""

from functools import reduce

import numpy as np
import pytest

from twinbayes.design.group_sums import GroupSums
from twinbayes.design.groups import GroupRows


def table(offset=0.0, rows=90):
    rng = np.random.default_rng(0)
    # Multiples of 1/64, so that adding the offset rounds nothing.
    X, y = rng.integers(-99, 99, (rows, 2)) / 64, rng.integers(-99, 99, rows) / 64
    fine, ones = np.sort(rng.integers(0, 12, rows)), np.ones((rows, 1))
    groups = [
        GroupRows(fine, np.hstack([ones, X[:, :1] + offset])),
        GroupRows(fine // 3, ones),
        GroupRows(rng.choice([0, 1, 3, 4], rows), X[:, ::-1].copy()),
    ]
    return X + offset, y + offset, rng.integers(1, 4, rows).astype(float), groups


def in_chunks(X, y, weights, groups, size):
    parts = [slice(start, start + size) for start in range(0, len(y), size)]
    sums = (GroupSums.of(X[p], y[p], weights[p], [term.take(p) for term in groups]) for p in parts)
    return reduce(GroupSums.merge, sums)


@pytest.mark.parametrize("size", [1, 17, 90])
@pytest.mark.parametrize("offset", [0.0, 1e9])
def test_sums_match_dense_products_of_repeated_rows(size, offset):
    shifts = [np.array([0, offset]), np.zeros(1), np.zeros(2)]
    sums = in_chunks(*table(offset), size).about(np.full(3, offset), shifts)
    X, y, weights, groups = table()
    rows = np.repeat(np.arange(len(y)), weights.astype(int))
    Z = [(np.eye(c.max() + 1)[c][:, :, None] * values[:, None])[rows] for c, values in groups]
    dense = np.column_stack([np.ones(len(y)), X, y])[rows]
    for s in range(3):
        assert sums.dense[s] == pytest.approx(np.einsum("nla,nj->laj", Z[s], dense), abs=1e-10)
        for t in range(3):
            expected = np.einsum("nla,nmb->lmab", Z[s], Z[t])
            found, pair = np.zeros_like(expected), sums.pair(s, t)
            found[pair.left, pair.right] = pair.sums
            assert found == pytest.approx(expected, abs=1e-10)
