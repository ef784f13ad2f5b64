"""Relabellings that leave a density as it is, and the folding of the space along them.

The K! labellings of a mixture's components cut the space into K! pieces of equal mass, and a change
of sign cuts it in two. So it is enough to integrate the piece in which the components are in order.
Folding the draws into that piece also joins chains that sat in different ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.sample import Density

#: With more labels than this, only neighbours are swapped.
MAX_PAIRED = 8
#: A symmetry matters if it moves the draws of a stretch of chain by this many of their sds.
FAR = 1.5
#: Or if, once in order, two neighbours are this many sds of their gap apart. Alike normals: 1.3.
CLEAR = 1.9


@dataclass(frozen=True)
class Labels:
    """The ways in which a model's coordinates might be relabelled.

    They act on a point's slots: its coordinates, then the last element of each simplex (which the
    unconstrained space leaves out), and then the negatives of all these.
    """

    dim: int
    #: Each is a table of slots, with a row for each label. Swapping two rows is a relabelling.
    tables: Sequence[Indices] = ()
    #: The coordinates of each simplex. Its last element is minus their sum.
    simplexes: Sequence[Indices] = ()

    def slots(self, points: Array) -> Array:
        lasts = [-points[:, each].sum(axis=1, keepdims=True) for each in self.simplexes]
        extended = np.hstack([points, *lasts])
        return np.hstack([extended, -extended])

    def swapped(self, points: Array, swaps: Sequence[Indices]) -> Array:
        """Points × swaps × dim. Each swap is two rows of a table."""
        sources = np.tile(np.arange(self.dim), (len(swaps), 1))
        for source, swap in zip(sources, swaps, strict=True):
            kept = swap < self.dim
            source[swap[kept]] = swap[::-1][kept]
        return self.slots(points)[:, sources]


def pairs_of(count: int) -> list[list[int]]:
    if count > MAX_PAIRED:
        return [[k, k + 1] for k in range(count - 1)]
    return [list(pair) for pair in combinations(range(count), 2)]


class Symmetry(NamedTuple):
    table: Indices
    #: The rows are in order when their products with this vector rise.
    direction: Array


@dataclass(frozen=True)
class Folding:
    """Symmetries on separate coordinates."""

    labels: Labels
    symmetries: tuple[Symmetry, ...]

    @property
    def log_copies(self) -> float:
        return sum(math.lgamma(len(each.table) + 1) for each in self.symmetries)

    def fold(self, points: Array) -> Array:
        if not self.symmetries:
            return points
        slots = self.labels.slots(points)
        for table, direction in self.symmetries:
            order = np.argsort(slots[:, table] @ direction, axis=1)
            slots[:, table] = np.take_along_axis(slots[:, table], order[..., None], axis=1)
        return slots[:, : self.labels.dim].copy()

    def holds(self, points: Array) -> np.ndarray:
        """Which points are in the piece that is kept."""
        slots = self.labels.slots(points)
        gaps = [np.diff(slots[:, table] @ direction) for table, direction in self.symmetries]
        return np.asarray((np.hstack(gaps) >= 0).all(axis=1))


def find_folding(
    positions: Array, density: Density, labels: Labels, rng: np.random.Generator
) -> Folding:
    """The relabellings that keep the density at the draws, and that move the draws far."""
    points = positions.reshape(-1, labels.dim)
    probes = points[np.linspace(0, len(points) - 1, 12).astype(int)]
    logp = density.logp(probes)

    def keep_density(swaps: list[Indices], count: int) -> np.ndarray:
        images = labels.swapped(probes[:count], swaps).reshape(-1, labels.dim)
        found = density.logp(images).reshape(count, len(swaps))
        return np.isclose(found, logp[:count, None], rtol=1e-11, atol=1e-8).all(axis=0)

    # A long table is tried on its first rows only; a short one may hold an odd label out.
    trials = [
        (index, table[pair])
        for index, table in enumerate(labels.tables)
        for pair in pairs_of(len(table))[: 1 if len(table) > MAX_PAIRED else None]
    ]
    passed = keep_density([swap for _, swap in trials], 1)
    likely = {index for (index, _), kept in zip(trials, passed, strict=True) if kept}
    symmetries: list[Symmetry] = []
    taken: set[int] = set()
    width = labels.dim + len(labels.simplexes)
    for table in sorted((labels.tables[index] for index in sorted(likely)), key=len, reverse=True):
        pairs = np.array(pairs_of(len(table)))
        pairs = pairs[keep_density([table[pair] for pair in pairs], len(probes))]
        for rows in _classes(pairs):
            used = set((table[rows] % width).ravel().tolist())
            if used & taken:
                continue
            values = labels.slots(points)[:, table[rows]]
            direction, clearance = _best_direction(values, rng)
            if clearance > CLEAR or _moves_far(values):
                symmetries.append(Symmetry(table[rows], direction))
                taken |= used
    return Folding(labels, tuple(symmetries))


def _classes(pairs: Indices) -> list[list[int]]:
    """The sets of labels that these swaps connect."""
    classes: list[set[int]] = []
    for pair in map(set, pairs.tolist()):
        joined = pair.union(*(each for each in classes if each & pair))
        classes = [*(each for each in classes if not each & pair), joined]
    return [sorted(each) for each in classes]


def _moves_far(values: Array) -> bool:
    """Whether labels, in values[draws, labels, slots], stay apart over most stretches of chain."""
    stretches = np.array_split(values, max(1, len(values) // 100))
    apart = [(np.ptp(x.mean(axis=0), axis=0) / x.std(axis=0).mean(axis=0)).max() for x in stretches]
    return bool(np.median(apart) > FAR)


def _best_direction(values: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """A direction along which labels seldom change places, and its widest gap in that gap's sds."""
    values = values[:: 1 + len(values) // 500]
    size, sds = values.shape[2], np.sort(values, axis=1).std(axis=0).mean(axis=0) + 1e-300
    contrasts = (values[:20, 0] - values[:20, -1]) / sds
    directions = np.vstack([np.eye(size)[:50], contrasts, rng.standard_normal((50, size))]) / sds
    gaps = np.diff(np.sort(values @ directions.T, axis=1), axis=1)
    clearance = gaps.mean(axis=0) / (gaps.std(axis=0) + 1e-300)
    best = np.exp(-clearance).sum(axis=0).argmin()
    return directions[best], float(clearance[:, best].max())
