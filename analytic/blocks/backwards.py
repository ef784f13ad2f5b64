"""Draws and means of all the weights and effects, by back substitution."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twinbayes.analytic.blocks.batched import solve_upper
from twinbayes.analytic.blocks.factor import Factorisation, mix
from twinbayes.analytic.blocks.system import System
from twinbayes.common.arrays import Array


class Unknowns(NamedTuple):
    """Rows [δ, −1], and each group term's effects in the user's units, as levels by effects."""

    dense: Array
    effects: list[Array]

    def plus(self, other: "Unknowns") -> "Unknowns":
        effects = [a + b for a, b in zip(self.effects, other.effects, strict=True)]
        return Unknowns(self.dense + other.dense, effects)


def drawn(system: System, factor: Factorisation, noise_variance: Array, rng: Generator) -> Unknowns:
    """A draw of all the weights and effects, at each of nodes by values of the noise variance."""
    v = noise_variance[..., None]

    def scatter(size: int) -> Array:
        return np.asarray(np.sqrt(v) * rng.standard_normal((*noise_variance.shape, size)))

    precision = factor.corner.d[:, None] + v
    along = factor.corner.fixed_means(noise_variance)
    along += scatter(along.shape[-1]) / np.sqrt(precision)
    return _backwards(system, factor, along, scatter)


def summed(system: System, factor: Factorisation, noise_variance: Array, mass: Array) -> Unknowns:
    """Σ mass·mean of all the weights and effects, over nodes and values of the noise variance."""
    weights = mass.sum(axis=1)
    along = (mass / weights[:, None])[:, None] @ factor.corner.fixed_means(noise_variance)
    found = _backwards(system, factor, along, lambda size: np.zeros((len(mass), 1, size)))
    return Unknowns(weights @ found.dense, [np.tensordot(weights, e, 1) for e in found.effects])


def _backwards(
    system: System, factor: Factorisation, along: Array, scatter: Callable[[int], Array]
) -> Unknowns:
    """Solve for the other unknowns given the fixed block, with `scatter` added at each step."""
    corner, lead = factor.corner, along.shape[:2]
    count = math.prod(lead)
    last = np.concatenate([along @ corner.vectors.mT, np.full((*lead, 1), -1)], axis=-1)
    end = system.width - last.shape[-1]
    right = scatter(end) - last @ corner.upper[:, :end, end:].mT
    first = solve_upper(corner.upper[:, :end, :end], right, transposed=False)
    border = np.concatenate([first, last], axis=-1)
    mix(border, [(place, root.mT) for place, root in factor.mixed])

    solved: list[Array] = []  # The tiers above, each as nodes by values by levels by effects.
    for t in reversed(range(len(system.tiers))):
        (gain, cross), grouping = factor.tiers[t], system.tiers[t]
        white = scatter(grouping.size).reshape(*lead, -1, grouping.effects)
        if cross is None:
            gain = system.by_level(gain)
            rest = np.concatenate([*(part.reshape(*lead, -1) for part in solved), border], axis=-1)
            pushed = system.first_cross_times(rest.reshape(count, -1)).reshape(white.shape)
            white -= np.einsum("abnl,nklb->nkla", gain, pushed)
        else:
            for above, ancestor in zip(solved, system.ancestors[t], strict=True):
                size = above.shape[-1]
                white -= np.einsum("abnl,nklb->nkla", cross[:, :size], above[:, :, ancestor])
                cross = cross[:, size:]
            white -= np.moveaxis(border @ cross.transpose(0, 2, 1, 3), 0, -1)
        solved.insert(0, np.einsum("abnl,nkla->nklb", gain, white))
    solved += [border[..., system.border_columns(grouping)] for grouping in system.crossed]

    effects = {}
    for grouping, part in zip((*system.tiers, *system.crossed), solved, strict=True):
        for term, place in grouping.terms.items():
            effects[term] = part.reshape(count, grouping.levels, -1)[..., place]
            effects[term][..., 0] -= effects[term] @ system.sums.shifts[term]
    dense = border[..., system.crossed_width :].reshape(count, -1)
    return Unknowns(dense, [effects[term] for term in sorted(effects)])
