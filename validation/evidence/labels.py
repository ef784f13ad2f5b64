"""Where a PyMC model might hold a mixture's labels or a factor's sign.

These are only guesses from the variables' shapes and names. The density says which of them hold.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from twinbayes.common.arrays import Indices
from twinbayes.validation.evidence.graphs import shapes_of
from twinbayes.validation.evidence.symmetry import MAX_PAIRED, Labels

#: Of more items than this, not every subset is tried.
MAX_COMBINED = 6
#: The most single coordinates whose sign is tried.
MAX_SIGNS = 100


def possible_labels(model: Any) -> Labels:
    shapes = shapes_of(model, unconstrained=True)
    edges = np.cumsum([0, *map(math.prod, shapes)])
    dim, slots = int(edges[-1]), {}
    simplexes: list[Indices] = []
    for rv, shape, start, stop in zip(model.free_RVs, shapes, edges, edges[1:], strict=False):
        own = np.arange(start, stop).reshape(shape)
        if own.size and _transform(model, rv) == "simplex":
            lasts = dim + len(simplexes) + np.arange(math.prod(shape[:-1]))
            simplexes += list(own.reshape(-1, shape[-1]))
            own = np.concatenate([own, lasts.reshape(*shape[:-1], 1)], axis=-1)
        if own.size:
            slots[rv] = own
    negative = dim + len(simplexes)

    # For each number of labels, the parts that could carry them: a table of slots each.
    parts: dict[int, list[Indices]] = defaultdict(list)
    alike: dict[object, list[Indices]] = defaultdict(list)
    for rv, own in slots.items():
        for axis, size in enumerate(own.shape):
            parts[size].append(np.moveaxis(own, axis, 0).reshape(size, -1))
        # Variables such as mu1 and mu2 stand for the elements of a vector.
        alike[type(rv.owner.op), own.shape].append(own.ravel())
        alike[re.sub(r"\d+|_[a-zA-Z]$", "", rv.name), own.shape].append(own.ravel())
        if own.size == 1 and _transform(model, rv) in ("logodds", "interval"):
            parts[2].append(own.ravel() + np.array([[0], [negative]]))  # A weight w, and 1 − w.
    for rows in alike.values():
        parts[len(rows)].append(np.array(rows))

    signed = [own.ravel() for rv, own in slots.items() if _transform(model, rv) is None]
    flips = [np.concatenate(chosen) for chosen in _subsets(signed)]
    flips += list(np.concatenate(signed)[:MAX_SIGNS, None]) if signed else []
    tables = []
    for size in sorted(set(parts) - {1}):
        for chosen in _subsets(list({each.tobytes(): each for each in parts[size]}.values())):
            table = np.hstack(chosen)
            if len(np.unique(table)) == table.size:
                tables.append(table)
                # One column of a factor model changes sign by itself.
                flips += list(table) if size <= MAX_PAIRED and table.max() < dim else []
    tables += [np.array([flip, flip + negative]) for flip in flips]
    return Labels(dim, list({each.tobytes(): each for each in tables}.values()), simplexes)


def _transform(model: Any, rv: Any) -> str | None:
    return getattr(model.rvs_to_transforms[rv], "name", None)


def _subsets(items: Sequence[Indices]) -> Iterator[tuple[Indices, ...]]:
    count = len(items)
    sizes = set(range(1, count + 1))
    if count > MAX_COMBINED:
        sizes = {1, 2, count - 1, count} if count <= 2 * MAX_COMBINED else {1, count}
    for size in sorted(sizes):
        yield from combinations(items, size)
