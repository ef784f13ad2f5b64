"""The cross-products of the group terms, with each other and with [1 X y], merged over chunks.

Sums of raw values would lose their digits where a column has a large mean, such as a year. So
[X y] is taken about an `origin`, and a term's columns v as v − v₀·shift, where v₀ is its first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.common.arrays import Array, Indices
from twinbayes.design.groups import GroupRows

BLOCK_CELLS = 2**18


class PairSums(NamedTuple):
    """Σ c·v·wᵀ for two terms, over the rows in level left[i] of one and right[i] of the other.

    Only the pairs of levels that share a row are listed, in order. `sums` is pairs by the effects
    of one term by those of the other.
    """

    left: Indices
    right: Indices
    sums: Array


@dataclass(frozen=True, eq=False)
class GroupSums:
    """With row weights c, and each term's shifted columns v.

    Attributes:
        origin: The point [x y] about which the dense columns are taken.
        shifts: For each term, a number for each effect; the first is 0.
        dense: For each term, Σ c·v·[1, x − origin, y − origin] as levels by effects by columns.
            It stops at the last level that has a row.
        pairs: The sums of terms s ≤ t, in the order (0, 0), (0, 1), ..., (1, 1), ...
    """

    origin: Array
    shifts: tuple[Array, ...]
    dense: tuple[Array, ...]
    pairs: tuple[PairSums, ...]

    @classmethod
    def of(
        cls, X: Array, y: Array, weights: Array | None, groups: Sequence[GroupRows]
    ) -> "GroupSums":
        """The sums of one chunk of rows.

        Args:
            X, y: The dense columns and the response.
            weights: How many rows each row counts as, or None for one each.
            groups: Each group term on these rows.
        """
        step = max(len(y) // 256, 1)
        origin = np.append(X[::step].mean(axis=0, dtype=float), y[::step].mean(dtype=float))
        shifts = tuple(_shift(term.values[::step]) for term in groups)
        plain = [
            GroupRows(codes, values - values[:, :1] * shift if shift.any() else values)
            for (codes, values), shift in zip(groups, shifts, strict=True)
        ]
        weighted = plain
        if weights is not None:
            weighted = [GroupRows(codes, values * weights[:, None]) for codes, values in plain]
        pairs = tuple(_pair_sums(weighted[s], plain[t]) for s, t in _term_pairs(len(groups)))
        return cls(origin, shifts, _dense_sums(X, y, origin, weighted), pairs)

    def merge(self, other: "GroupSums") -> "GroupSums":
        """The sums of both sets of rows. Either may have levels that the other lacks."""
        other = other.about(self.origin, self.shifts)
        levels = [max(len(a), len(b)) for a, b in zip(self.dense, other.dense, strict=True)]
        dense = tuple(
            padded(a, count) + padded(b, count)
            for a, b, count in zip(self.dense, other.dense, levels, strict=True)
        )
        pairs = tuple(_joined(a, b) for a, b in zip(self.pairs, other.pairs, strict=True))
        return GroupSums(self.origin, self.shifts, dense, pairs)

    def about(self, origin: Array, shifts: Sequence[Array]) -> "GroupSums":
        """The same sums about another origin, and with other shifts."""
        gaps = [old - new for old, new in zip(self.shifts, shifts, strict=True)]
        moved = np.append(0.0, self.origin - origin)
        dense = tuple(
            _shifted(sums, gap[:, None], moved) for sums, gap in zip(self.dense, gaps, strict=True)
        )
        pairs = tuple(
            pair._replace(sums=_shifted(pair.sums, gaps[s][:, None], gaps[t]))
            for (s, t), pair in zip(_term_pairs(len(gaps)), self.pairs, strict=True)
        )
        return GroupSums(origin, tuple(shifts), dense, pairs)

    def pair(self, s: int, t: int) -> PairSums:
        """The sums of terms s and t, in either order."""
        if s <= t:
            return self.pairs[_term_pairs(len(self.shifts)).index((s, t))]
        right, left, sums = self.pair(t, s)
        return PairSums(left, right, sums.transpose(0, 2, 1))


def padded(sums: Array, levels: int) -> Array:
    """Sums by level, with zeros for the last levels where these have no row."""
    missing = np.zeros((levels - len(sums), *sums.shape[1:]))
    return np.concatenate([sums, missing]) if len(missing) else sums


def _term_pairs(terms: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(terms), 2))


def _shift(values: Array) -> Array:
    """The least-squares slope of each later column on the first: its mean, after an intercept."""
    products = values[:, 0] @ values
    return np.append(0.0, products[1:] / (products[0] or 1.0))


def _shifted(sums: Array, down: Array, across: Array) -> Array:
    """Add multiples of each matrix's first row to its rows, and the same for its columns."""
    sums = sums + sums[:, :1] * down if down.any() else sums
    return sums + sums[:, :, :1] * across if across.any() else sums


def _dense_sums(
    X: Array, y: Array, origin: Array, groups: Sequence[GroupRows]
) -> tuple[Array, ...]:
    width = len(origin) + 1
    totals = tuple(np.zeros((codes.max() + 1, values.shape[1], width)) for codes, values in groups)
    size = max(BLOCK_CELLS // width, *(len(total) for total in totals))
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        block = np.ones((len(y[rows]), width))
        np.subtract(X[rows], origin[:-1], out=block[:, 1:-1])
        np.subtract(y[rows], origin[-1:], out=block[:, -1])
        for (codes, values), total in zip(groups, totals, strict=True):
            levels, effects = total.shape[:2]
            places = (codes[rows, None].astype(np.intp) * effects + np.arange(effects)).ravel()
            entries = values[rows].ravel(), places, np.arange(len(block) + 1) * effects
            columns = sparse.csc_array(entries, shape=(levels * effects, len(block)))
            total += (columns @ block).reshape(total.shape)
    return totals


def _distinct_pairs(left: Indices, right: Indices) -> tuple[Indices, Indices, Indices]:
    """The distinct pairs of codes in order, and the place among them of each pair given."""
    partner = np.full(left.max() + 1, -1)
    partner[left] = right
    if left is right or (partner[left] == right).all():  # Nested levels need no sort.
        seen = np.flatnonzero(partner >= 0)
        places = left if len(seen) == len(partner) else (np.cumsum(partner >= 0) - 1)[left]
        return seen, partner[seen], places
    base = int(right.max()) + 1
    keys, places = np.unique(left.astype(np.intp) * base + right, return_inverse=True)
    return keys // base, keys % base, places


def _pair_sums(one: GroupRows, other: GroupRows) -> PairSums:
    left, right, places = _distinct_pairs(one.codes, other.codes)
    sums = np.empty((len(left), one.values.shape[1], other.values.shape[1]))
    for a, b in np.ndindex(sums.shape[1:]):
        sums[:, a, b] = np.bincount(places, one.values[:, a] * other.values[:, b])
    return PairSums(left, right, sums)


def _joined(one: PairSums, other: PairSums) -> PairSums:
    left, right, places = _distinct_pairs(
        np.append(one.left, other.left), np.append(one.right, other.right)
    )
    sums = np.zeros((len(left), *one.sums.shape[1:]))
    sums[places[: len(one.left)]] = one.sums
    sums[places[len(one.left) :]] += other.sums
    return PairSums(left, right, sums)
