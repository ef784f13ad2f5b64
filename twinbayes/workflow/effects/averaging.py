"""Averages, over rows, of the change in the fit between two versions of each row.

On the response's own scale such an average is linear in the unknowns, so its law is exact. On the
original scale it is not, and it is worked out for each of many exact draws of the unknowns.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.common.threads import map_shares
from twinbayes.design.base import Design, NewRows
from twinbayes.problems.regression.simulation import fitted
from twinbayes.workflow.effects.original_scale import Inverse

#: So many draws × rows stay in the processor's cache.
BLOCK_CELLS = 2**16
#: Up to this many averages, a dense matrix of loadings is quicker than a sparse one.
FEW_AVERAGES = 4


class Change(NamedTuple):
    """Row i adds (fit at after[i] − fit at before[i]) / steps[i] to the average `targets[i]`.

    It counts `counts[i]` times. With no `before`, the fit itself is averaged. `gap` is
    after.X − before.X, if that is already at hand.
    """

    after: NewRows
    before: NewRows | None
    targets: Indices
    counts: Array
    steps: Array | float = 1.0
    gap: Array | None = None

    def sides(self) -> list[tuple[float, NewRows]]:
        return [(1.0, self.after)] + ([(-1.0, self.before)] if self.before else [])

    def loadings(self) -> tuple[Indices, Any]:
        """The averages that these rows go into, and what each row counts for in each of them."""
        weights = self.counts / self.steps
        first, last = self.targets.min(), self.targets.max()
        if last - first < FEW_AVERAGES:
            touched = np.arange(first, last + 1)
            return touched, weights * (self.targets == touched[:, None])
        touched, places = np.unique(self.targets, return_inverse=True)
        return touched, sparse.csc_array((weights, places, np.arange(len(places) + 1)))


def _checked(changes: Iterable[Change], design: Design) -> Iterable[Change]:
    for change in changes:
        for _, rows in change.sides():
            for term, (codes, values) in zip(design.group_terms, rows.groups, strict=False):
                if values[codes < 0].any():
                    raise InputError(
                        f"these rows have a level of {term.factor} that the fit has not seen; "
                        "pass groups=False to leave the groups' effects out"
                    )
        yield change


def average_functions(design: Design, changes: Iterable[Change], size: int) -> LinearFunctions:
    """The `size` averages as linear functions of the unknowns."""
    totals, constant, intercept = np.zeros((3, size))
    weights = np.zeros((size, design.width))
    groups = [sparse.csr_array((size, len(t.levels) * len(t.effects))) for t in design.group_terms]
    for change in _checked(changes, design):
        after, before, (touched, loadings) = change.after, change.before, change.loadings()
        counts = np.bincount(change.targets, change.counts, size)
        totals += counts
        # Rows are subtracted before they are summed, since a slope's step is tiny.
        if (gap := change.gap) is None:
            gap = after.X - before.X if before else after.X
        weights[touched] += loadings @ gap
        offset = after.offset - (before.offset if before else 0)
        constant[touched] += loadings @ np.broadcast_to(offset, len(after.X))
        intercept += 0 if before else counts
        for index in range(len(after.groups)):
            groups[index] += _group_sums(change, index, groups[index].shape)
    if not np.isfinite(weights).all():
        raise InputError("these rows have a missing or infinite value")
    weights /= totals[:, None]
    groups = [sparse.csr_array(matrix / totals[:, None]) for matrix in groups]
    used = tuple(groups) if any(matrix.count_nonzero() for matrix in groups) else ()
    return LinearFunctions(constant / totals, intercept / totals, weights, used)


def _group_sums(change: Change, index: int, shape: tuple[int, int]) -> Any:
    """What the rows add for one group term: averages by levels·effects."""
    sides = [(sign, *rows.groups[index]) for sign, rows in change.sides()]
    if len(sides) == 2 and np.array_equal(sides[0][1], sides[1][1]):
        sides = [(1.0, sides[0][1], sides[0][2] - sides[1][2])]
    total = sparse.csr_array(shape)
    for sign, codes, values in sides:
        effects = values.shape[1]
        columns = np.maximum(codes, 0)[:, None] * effects + np.arange(effects)
        cells = values * (sign * change.counts / change.steps)[:, None]
        places = change.targets.repeat(effects), columns.ravel()
        total += sparse.csr_array((cells.ravel(), places), shape)
    return total


def average_draws(
    design: Design,
    changes: Iterable[Change],
    size: int,
    values: dict[str, Array],
    inverse: Inverse,
    variance: Array,
) -> Array:
    """The `size` averages on the original scale, for each draw: averages by draws.

    Args:
        values: Draws of the unknowns.
        inverse: What undoes the response's transform.
        variance: For each draw, the noise variance; or 0, to average medians and not means.
    """
    totals, sums = np.zeros(size), np.zeros((size, len(variance)))

    def add(change: Change, draws: slice) -> None:
        some = {name: value[draws] for name, value in values.items()}
        (touched, loadings), step = change.loadings(), max(BLOCK_CELLS // len(variance[draws]), 16)
        for start in range(0, len(change.targets), step):
            part = slice(start, start + step)
            after, *before = (
                inverse(fitted(design, rows.take(part), some), variance[draws, None])
                for _, rows in change.sides()
            )
            after -= before[0] if before else 0
            # A dense 0 × ∞ would carry one row's overflow into the other averages.
            own = loadings[:, part]
            if not np.isfinite(after).all():
                own = sparse.csc_array(own)
            sums[touched, draws] += own @ after.T

    for change in _checked(changes, design):
        totals += np.bincount(change.targets, change.counts, size)
        least = max(16 * BLOCK_CELLS // len(change.targets), 1)
        map_shares(partial(add, change), len(variance), least)
    return sums / totals[:, None]
