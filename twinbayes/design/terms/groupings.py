"""Group terms such as (x | g): the levels of the grouping factor, and each row's effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.batches import Batch
from twinbayes.design.groups import NEW_LEVEL, GroupRows, GroupTerm
from twinbayes.design.terms.categories import LevelIndex, SeenLevels
from twinbayes.design.terms.expressions import Expression
from twinbayes.design.terms.factors import Term
from twinbayes.design.terms.products import Product, fill, lay_out

#: The most effects in a term whose effects are correlated.
MAX_EFFECTS = 4


@dataclass(frozen=True)
class SeenGroups:
    """The levels of each part of a grouping in some rows, and which of them occur together."""

    parts: tuple[SeenLevels, ...]
    combinations: frozenset[tuple[str, ...]]
    #: The rows, counted by their weights.
    total: float

    def merge(self, other: "SeenGroups") -> "SeenGroups":
        parts = tuple(map(SeenLevels.merge, self.parts, other.parts))
        return SeenGroups(parts, self.combinations | other.combinations, self.total + other.total)

    def ordered(self) -> tuple[str, ...]:
        """The groups' labels, sorted by the first part, then the second, and so on."""
        if len(self.parts) == 1:
            return self.parts[0].ordered()
        groups = list(self.combinations)
        ranks = [
            pd.Index(part.ordered(), dtype=object).get_indexer(pd.Index(labels, dtype=object))
            for part, labels in zip(self.parts, np.array(groups, object).T, strict=True)
        ]
        return tuple(np.array(list(map(_joined, groups)), object)[np.lexsort(ranks[::-1])].tolist())


def _joined(labels: tuple[str, ...]) -> str:
    """The label "a:b". A part with a colon of its own is quoted, so that no two are alike."""
    return ":".join([repr(text) if ":" in text else text for text in labels])


def _combinations(parts: Sequence[pd.Categorical]) -> tuple[Indices, list[tuple[str, ...]]]:
    """Each row's position among the distinct combinations of labels, and those combinations."""
    codes = np.zeros(len(parts[0]), np.intp)
    for cells in parts:
        codes, distinct = pd.factorize(codes * len(cells.categories) + cells.codes)
    example = np.empty(len(distinct), np.intp)
    example[codes] = np.arange(len(codes))
    labels = (cells.categories.to_numpy(object)[cells.codes[example]].tolist() for cells in parts)
    return codes, list(zip(*labels, strict=True))


class Grouping:
    """A grouping factor: a category, or the combinations of several. It has no dense columns."""

    def __init__(self, name: str, parts: Sequence[Expression], levels: Sequence[str] = ()) -> None:
        self.name, self.parts, self.levels = name, tuple(parts), tuple(levels)

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    def observe(self, batch: Batch) -> list[SeenGroups]:
        parts = [part.categories(batch) for part in self.parts]
        combinations = frozenset(_combinations(parts)[1] if len(parts) > 1 else ())
        total = len(batch) if batch.weights is None else float(batch.weights.sum())
        return [SeenGroups(tuple(map(SeenLevels.of, parts)), combinations, total)]

    def learn(self, observed: list[SeenGroups]) -> None:
        (seen,) = observed
        self.levels = seen.ordered()
        if len(self.levels) == 1:
            raise InputError(
                f"the grouping factor {self.name!r} has only one level, {self.levels[0]!r}, so "
                "there is no spread between groups to learn. Leave its term out"
            )
        if len(self.levels) == seen.parts[0].rows and seen.total <= len(self.levels):
            raise InputError(
                f"the grouping factor {self.name!r} has one row in each of its "
                f"{len(self.levels):,} levels, so the spread between groups cannot be told from "
                "the noise. Leave its term out, or group by something that rows share"
            )

    def extended(self, observed: list[SeenGroups]) -> "Grouping":
        """A copy with the levels of more rows appended, so that the old codes hold."""
        labels = pd.Index(observed[0].ordered(), dtype=object)
        new = labels[self._index.find(labels) < 0].tolist()
        return Grouping(self.name, self.parts, [*self.levels, *new])

    def codes(self, batch: Batch, unseen: dict[str, int]) -> Indices:
        """Each row's level. `unseen` gathers the codes of new levels from batch to batch."""
        if not len(batch):
            return np.empty(0, np.intp)
        parts = [part.categories(batch) for part in self.parts]
        places, labels = parts[0].codes, parts[0].categories
        if len(parts) > 1:
            places, combinations = _combinations(parts)
            labels = pd.Index(list(map(_joined, combinations)), dtype=object)
        codes = self._index.find(labels)
        if (codes < 0).any():
            new = pd.unique(places[codes[places] < 0])
            codes[new] = [unseen.setdefault(text, NEW_LEVEL - len(unseen)) for text in labels[new]]
        return np.asarray(codes.take(places))


@dataclass(frozen=True, eq=False)
class VaryingEffects:
    """What (x | g) writes: an intercept and slopes that vary from level to level of a grouping.

    Unless they are `correlated`, as in (x || g), each column is a `GroupTerm` of its own.
    """

    grouping: Grouping
    intercept: bool
    slopes: tuple[Term, ...]
    correlated: bool

    @cached_property
    def _products(self) -> list[Product]:
        return lay_out(self.slopes, self.intercept)

    @cached_property
    def effects(self) -> tuple[str, ...]:
        name, count = self.grouping.name, self.intercept + sum(p.size for p in self._products)
        if not count:
            raise InputError(f"a term grouped by {name} has no effects; write (1 | {name})")
        if self.correlated and count > MAX_EFFECTS:
            raise InputError(
                f"a term grouped by {name} has {count:,} effects, past the size limit of "
                f"{MAX_EFFECTS} that are correlated. Write || to make them independent"
            )
        return ("1",) * self.intercept + tuple(n for p in self._products for n in p.names())

    def terms(self) -> list[GroupTerm]:
        together = [self.effects] if self.correlated else [(effect,) for effect in self.effects]
        return [GroupTerm(self.grouping.name, each, self.grouping.levels) for each in together]

    def rows(self, batch: Batch, codes: Indices) -> list[GroupRows]:
        """Each of `terms` on a batch, given the grouping's codes."""
        values: Array = np.ones((len(self.effects), len(batch)))
        if len(batch):
            fill(values[self.intercept :], self._products, batch)
        together = [values.T] if self.correlated else list(values[:, :, None])
        return [GroupRows(codes, np.ascontiguousarray(each)) for each in together]
