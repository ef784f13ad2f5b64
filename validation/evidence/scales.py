"""Which coordinates are scales: those that set the spread of others, as a hierarchy's sd does."""

import math
from collections.abc import Sequence

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.sample import Density, Sample, robust_scale

#: A slope is the change in the log of one coordinate's spread, for one sd of another.
#: A scale's squared slopes add up to at least this. Gentler ones are left among the rest.
MIN_INFLUENCE = 0.02
#: The same bound for `with_hidden_scales`, whose measure also picks up any other curvature.
MIN_HIDDEN_INFLUENCE = 0.1
MAX_HIDDEN = 4
#: The fewest elements of a vector that `with_whole_variables` calls long.
LONG = 8


def find_scales(sample: Sample) -> tuple[Indices, float]:
    """The coordinates that set the spread of others, and the steepest of their slopes.

    The gradient along a coordinate is about 1 / its conditional sd. So the log of its size is
    regressed on each other coordinate. The most influential are taken out one at a time.
    """
    moved = np.diff(sample.logp, prepend=np.nan) != 0
    points, gradient = (each[moved][:: 1 + moved.sum() // 4001] for each in sample[::2])
    centre, sds = robust_scale(points)
    predictors = np.clip((points - centre) / sds, -3, 3)
    predictors = (predictors - predictors.mean(axis=0)) / (predictors.std(axis=0) + 1e-300)
    sizes = np.abs(gradient)
    sizes = np.log(sizes + 0.03 * np.median(sizes, axis=0) + 1e-300)
    slopes = predictors.T @ (sizes - sizes.mean(axis=0)) / len(points)
    noise = np.tile(1.5 * sizes.var(axis=0) / len(points), (len(slopes), 1))
    np.fill_diagonal(slopes, 0)
    rest, scales, steepest = np.ones(len(slopes), dtype=bool), [], 0.0
    while rest.sum() > 1:
        chance = noise[:, rest].sum(axis=1) * (1 + 5 * math.sqrt(2 / rest.sum()))
        influence = np.where(rest, np.square(slopes[:, rest]).sum(axis=1) - chance, 0)
        scale = int(influence.argmax())
        if influence[scale] < MIN_INFLUENCE:
            break
        rest[scale] = False
        scales.append(scale)
        steepest = max(steepest, float((np.abs(slopes) - 4 * np.sqrt(noise))[scale, rest].max()))
        # What merely moves with this scale is not another scale.
        shared = predictors.T @ predictors[:, scale] / len(points)
        slopes -= np.outer(shared, slopes[scale])
        np.fill_diagonal(slopes, 0)
    return np.array(sorted(scales), dtype=np.intp), steepest


def with_whole_variables(scales: Indices, names: Sequence[str]) -> Indices:
    """The scales, and all of any long vector of which a third are scales, such as a horseshoe's.

    Each of its elements sets one other's spread only, so noise hides some of them.
    """
    variables = np.array([name.partition("[")[0] for name in names])
    chosen = np.isin(np.arange(len(names)), scales)
    for variable in set(variables[scales]):
        own = variables == variable
        if own.sum() >= LONG and chosen[own].mean() > 1 / 3:
            chosen |= own
    return scales if chosen.all() else np.flatnonzero(chosen)


def with_hidden_scales(scales: Indices, draws: Array, density: Density) -> Indices:
    """The scales, and those whose effect the draws hide, as when one sd rises as another falls.

    If a coordinate is a scale with slope k, moving it alone by t sds multiplies a part of another's
    gradient by exp(−2kt). That gradient's second difference is about (2kt)² times its usual size.
    """
    dim, sds = draws.shape[1], robust_scale(draws)[1]
    probes = draws[np.linspace(0, len(draws) - 1, 9).astype(int)]
    gradients = density.logp_and_gradient(probes)[1]
    bends = [
        sum(density.logp_and_gradient(probe + side * np.diag(sds))[1] for side in (1, -1)) - 2 * own
        for probe, own in zip(probes, gradients, strict=True)
    ]
    squared_slopes = np.median(np.abs(bends), axis=0) / (4 * np.median(np.abs(gradients), axis=0))
    squared_slopes = np.clip(np.nan_to_num(squared_slopes), 0, 1) * (1 - np.eye(dim))
    rest = ~np.isin(np.arange(dim), scales)
    for _ in range(MAX_HIDDEN):
        influence = rest * (squared_slopes @ rest)
        if influence.max() < MIN_HIDDEN_INFLUENCE or rest.sum() == 1:
            break
        rest[influence.argmax()] = False
    return np.flatnonzero(~rest)
