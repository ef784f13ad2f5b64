"""The grouping factors, and the order in which their effects are eliminated.

The largest factor goes first, and then each factor in which the last one is nested. These are
the tiers: within one, no two levels share a row, so each level is eliminated alone. The other
factors are crossed, and join the dense columns in one dense matrix, the border.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.design.group_sums import GroupSums
from twinbayes.design.groups import GroupTerm


@dataclass(frozen=True, eq=False)
class FactorTerms:
    """All the terms of one factor. `terms` maps each one's number to its effects' places."""

    levels: int
    effects: int
    terms: dict[int, slice]

    @property
    def size(self) -> int:
        return self.levels * self.effects

    def joined(self, roots: list[Array]) -> Array:
        """The block-diagonal matrices of its terms' `roots`, which have nodes on the first axis."""
        if len(self.terms) == 1:
            return np.asarray(roots[min(self.terms)])
        found = np.zeros((len(roots[0]), self.effects, self.effects))
        for term, place in self.terms.items():
            found[:, place, place] = roots[term]
        return found


class Order(NamedTuple):
    """`ancestors[t][k]` gives, for each level of tier t, its level in tier t + 1 + k."""

    tiers: tuple[FactorTerms, ...]
    ancestors: tuple[tuple[Indices, ...], ...]
    crossed: tuple[FactorTerms, ...]


def elimination_order(terms: tuple[GroupTerm, ...], sums: GroupSums | None) -> Order:
    """Sort the factors into tiers and crossed factors."""
    places: dict[str, dict[int, slice]] = {}
    for number, term in enumerate(terms):
        own = places.setdefault(term.factor, {})
        start = max((place.stop for place in own.values()), default=0)
        own[number] = slice(start, start + len(term.effects))
    groupings = [
        FactorTerms(len(terms[min(own)].levels), own[max(own)].stop, own) for own in places.values()
    ]
    if sums is None or not groupings:
        return Order((), (), ())
    groupings.sort(key=lambda grouping: -grouping.levels)
    # Any factor may go first. Take the one that leaves the narrowest border.
    orders = [_starting_from(first, groupings, sums) for first in groupings]
    return min(orders, key=lambda order: sum(grouping.size for grouping in order.crossed))


def _starting_from(first: FactorTerms, groupings: list[FactorTerms], sums: GroupSums) -> Order:
    tiers, crossed = [first], []
    ancestors: list[tuple[Indices, ...]] = [()]
    for grouping in groupings:
        if grouping is first:
            continue
        children, parents, _ = sums.pair(min(tiers[-1].terms), min(grouping.terms))
        parent = np.zeros(tiers[-1].levels, np.intp)
        parent[children] = parents
        if (parent[children] == parents).all():
            ancestors = [(*up, parent[up[-1]] if up else parent) for up in ancestors] + [()]
            tiers.append(grouping)
        else:
            crossed.append(grouping)
    return Order(tuple(tiers), tuple(ancestors), tuple(crossed))


def patterns(grams: Array) -> tuple[Array, Indices, Indices]:
    """The distinct matrices along the last axis, their counts, and which one each level has."""
    levels = grams.shape[-1]
    keys = grams.reshape(-1, levels)
    if len(np.unique(keys[-1])) > levels // 2:  # Too few repeats to be worth the indexing.
        return grams, np.ones(levels, np.intp), np.arange(levels)
    order = np.lexsort(keys)
    new = np.append(True, (np.diff(keys[:, order]) != 0).any(axis=0))
    pattern = np.empty(levels, np.intp)
    pattern[order] = np.cumsum(new) - 1
    if new.sum() > levels // 2:
        return grams, np.ones(levels, np.intp), np.arange(levels)
    return np.ascontiguousarray(grams[..., order[new]]), np.bincount(pattern), pattern
