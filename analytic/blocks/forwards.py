"""The means and variances of linear functions at each node, by forward substitution."""

from typing import NamedTuple

import numpy as np

from twinbayes.analytic.blocks.batched import solve_upper
from twinbayes.analytic.blocks.factor import Corner, Factorisation, mix, summed_by
from twinbayes.analytic.blocks.system import System
from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.common.arrays import Array, Indices


class TierLoadings(NamedTuple):
    """Entry e says that `function[e]` loads on the effects of `level[e]` by `values[:, e]`.

    `ancestors[k][e]` is that function's entry for the level's ancestor, k + 1 tiers up.
    """

    function: Indices
    level: Indices
    values: Array
    ancestors: list[Indices]


class BlockLoadings(NamedTuple):
    """Linear functions of the working unknowns. `border` is functions by the border's columns."""

    border: Array
    tiers: list[TierLoadings]


class Conditional(NamedTuple):
    """Functions at each node, as nodes by functions (by the fixed block's directions).

    Given the noise variance v, a function is normal, with
    mean + Σⱼ alongⱼ·(pullⱼ − v·centreⱼ)/(dⱼ + v) and v·(variance + Σⱼ alongⱼ²/(dⱼ + v)).
    """

    mean: Array
    variance: Array
    along: Array

    def at(self, corner: Corner, noise_variance: Array) -> tuple[Array, Array]:
        """The means, and the variances over v, as nodes by each node's values of v by functions."""
        inverse = 1 / (corner.d[:, None] + noise_variance[..., None])
        fixed, along = corner.fixed_means(noise_variance), self.along.mT
        return self.mean[:, None] + fixed @ along, self.variance[:, None] + inverse @ along**2


def loadings_of(system: System, functions: LinearFunctions) -> BlockLoadings:
    """The functions in working coordinates."""
    count = len(functions.constant)
    border = np.zeros((count, system.width))
    border[:, system.crossed_width :] = system.columns.loadings(*functions[:3])
    if not functions.groups:
        return BlockLoadings(border, [])

    def entries(term: int) -> tuple[Indices, Indices, Array]:
        """Each function and level that the term links, with loadings on the working effects."""
        matrix, shift = functions.groups[term], system.sums.shifts[term]
        blocks = matrix.tobsr((1, len(shift)))
        blocks.sum_duplicates()
        values = blocks.data[:, 0]
        function = np.repeat(np.arange(count), np.diff(blocks.indptr))
        return function, blocks.indices, values - values[:, :1] * shift

    for grouping in system.crossed:
        start = system.border_columns(grouping).start
        for term, place in grouping.terms.items():
            function, level, values = entries(term)
            columns = level[:, None] * grouping.effects + np.arange(place.start, place.stop)
            border[function[:, None], start + columns] = values
    tiers: list[TierLoadings] = []
    for t, grouping in enumerate(system.tiers):
        own = [entries(term) for term in grouping.terms]
        links = [(function, level) for function, level, _ in own]
        links += [
            (below.function, system.ancestors[s][t - s - 1][below.level])
            for s, below in enumerate(tiers)
        ]
        wanted = [function * grouping.levels + level for function, level in links]
        keys = np.unique(np.concatenate(wanted))
        places = [np.searchsorted(keys, each) for each in wanted]
        loaded = np.zeros((grouping.effects, len(keys)))
        for effects, (_, _, values), at in zip(grouping.terms.values(), own, places, strict=False):
            loaded[effects, at] = values.T
        for below, at in zip(tiers, places[len(own) :], strict=True):
            below.ancestors.append(at)
        tiers.append(TierLoadings(*np.divmod(keys, grouping.levels), loaded, []))
    return BlockLoadings(border, tiers)


def whitened(corner: Corner, rows: Array) -> tuple[Array, Array]:
    """U⁻ᵀℓ on the eliminated columns, and what is left of ℓ on the fixed block and y."""
    end = corner.upper.shape[-1] - corner.d.shape[-1] - 1
    white = solve_upper(corner.upper[:, :end, :end], rows[..., :end], transposed=True)
    return white, rows[..., end:] - white @ corner.upper[:, :end, end:]


def on_corner(corner: Corner, rows: Array) -> Conditional:
    """Functions of the corner's columns, given as (nodes or 1) by functions by columns."""
    white, left = whitened(corner, rows)
    variance = np.einsum("nmj,nmj->nm", white, white)
    return Conditional(-left[..., -1], variance, left[..., :-1] @ corner.vectors)


def conditional(system: System, factor: Factorisation, loadings: BlockLoadings) -> Conditional:
    """Eliminate the unknowns from the functions, as they were from the cross-products."""
    count = len(loadings.border)
    border = np.tile(loadings.border, (factor.nodes, 1, 1))
    values = [np.repeat(tier.values[:, None], factor.nodes, 1) for tier in loadings.tiers]
    variance = np.zeros((factor.nodes, count))
    for t, (entries, (gain, cross)) in enumerate(zip(loadings.tiers, factor.tiers, strict=False)):
        if not len(entries.level):
            continue
        gain = gain.take(entries.level if t else system.pattern[entries.level], -1)
        white = np.einsum("ab...,b...->a...", gain, values[t])
        if cross is None:
            effects = np.einsum("ab...,a...->b...", gain, white)
            passed = np.einsum("ane,aje->jne", effects, system.first_cross(entries.level))
        else:
            passed = np.einsum("a...,aj...->j...", white, cross.take(entries.level, -1))
        for above, entry in zip(values[t + 1 :], entries.ancestors, strict=True):
            above -= summed_by(passed[: len(above)], entry, above.shape[-1])
            passed = passed[len(above) :]
        squares = np.square(white).sum(axis=0)
        if not np.array_equal(entries.function, np.arange(count)):
            passed = summed_by(passed, entries.function, count)
            squares = summed_by(squares, entries.function, count)
        border -= passed.transpose(1, 2, 0)
        variance += squares
    mix(border, factor.mixed)
    found = on_corner(factor.corner, border)
    return found._replace(variance=found.variance + variance)
