"""The maxima of a function that is cheap on many points at once.

SciPy's optimisers ask for one point at a time. Here a call evaluates the finite differences of
every climber together, so Newton's method from several starts costs little more than from one.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices

#: Steps are at most this long, in coordinates such as log sds.
LONGEST_STEP = 2.0
#: The time for a first look over the box, and that which a search for other maxima may take.
QUICK_SECONDS, SEARCH_SECONDS = 5e-4, 0.2

type Objective = Callable[[Array], Array]


class Peak(NamedTuple):
    """A local maximum. `curvature` is minus the Hessian."""

    x: Array
    value: float
    curvature: Array


@cache
def stencil(size: int) -> Array:
    """The offsets 0, +eᵢ, −eᵢ and eᵢ + eⱼ."""
    unit, (i, j) = np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros(size), unit, -unit, unit[i] + unit[j]])


def derivatives(values: Array, size: int, h: float) -> tuple[Array, Array]:
    """The gradient and minus the Hessian, from values on the stencil times h (the last axis)."""
    middle, up, down = values[:, :1], values[:, 1 : size + 1], values[:, size + 1 : 2 * size + 1]
    ups = up - middle
    pairs = stencil(size)[2 * size + 1 :]
    mixed = values[:, 2 * size + 1 :] - middle - ups @ pairs.T
    curvature = -(pairs.T * mixed[:, None]) @ pairs
    np.einsum("nii->ni", curvature)[...] = middle - down - ups
    return (up - down) / (2 * h), curvature / h**2


def newton_step(gradient: Array, curvature: Array, radius: Array) -> tuple[Array, Array]:
    """A step of at most `radius` along each eigenvector, and the gain that it promises."""
    values, vectors = np.linalg.eigh(curvature)
    slope, radius = np.einsum("ni,nij->nj", gradient, vectors), radius[:, None]
    step = slope / np.maximum(values, np.abs(slope) / radius + 1e-6)
    # A saddle, such as a boundary that is not the maximum, has no slope to lead away from it.
    step = np.where(values < -1e-3, np.copysign(radius, slope), step)
    gain = np.vecdot(step, slope - values * step / 2)
    return np.einsum("nij,nj->ni", vectors, step), gain


def climb(
    f: Objective, starts: Array, tolerance: float, h: float, known: list[Peak] | None = None
) -> list[Peak]:
    """Newton's method in a trust region. Returns the distinct maxima, the highest first."""
    count, size = starts.shape
    found, offsets = list(known or []), stencil(size) * h
    x, step, value = starts.copy(), np.zeros_like(starts), np.full(count, -np.inf)
    gradient, curvature = np.zeros((count, size)), np.zeros((count, size, size))
    radius = np.full(count, 1.0)
    for attempt in range(200 if count else 0):
        values = f((x[:, None] + step[:, None] + offsets).reshape(-1, size)).reshape(len(x), -1)
        better = np.isfinite(values).all(axis=1) & (values[:, 0] > value)
        x[better] += step[better]
        value[better] = values[better, 0]
        gradient[better], curvature[better] = derivatives(values[better], size, h)
        shorter = np.minimum(np.abs(step).max(axis=1), radius) / 4
        radius = np.where(better, np.minimum(1.5 * radius, LONGEST_STEP), shorter + 1e-300)
        step, gain = newton_step(gradient, curvature, radius)
        # After a short step to a sharp maximum, Newton's method has next to nothing left.
        sharp = (np.abs(step).max(axis=1) < 0.003) & (gain < 300 * tolerance) & (radius > 0.1)
        done = (gain < tolerance) | sharp | (attempt == 199)
        for i in np.flatnonzero(done & (value > -np.inf)):
            last = step[i] if np.abs(step[i]).max() < 0.2 else 0
            if not any(np.abs(peak.x - x[i] - last).max() < 0.05 for peak in found):
                found.append(Peak(x[i] + last, value[i] + gain[i] * sharp[i], curvature[i]))
        if done.all():
            break
        if len(x) + len(found) == 1:
            continue
        # A climber that is heading for a higher one's place has nothing to add.
        aims = np.vstack([x + step, *(peak.x for peak in found)])
        heights = np.append(value - 1e-12 * np.arange(len(x)), [peak.value for peak in found])
        near = np.abs((x + step)[:, None] - aims).max(axis=-1) < 0.1
        going = ~done & ~(near & (heights > heights[: len(x), None])).any(axis=1)
        if not going.any():
            break
        x, step, value, radius = x[going], step[going], value[going], radius[going]
        gradient, curvature = gradient[going], curvature[going]
    return sorted(found, key=lambda peak: -peak.value)


@lru_cache(maxsize=64)
def _scattered(size: int, count: int) -> tuple[Array, Indices]:
    """A Latin hypercube in the unit cube, and each point's nearest neighbours."""
    points = (np.argsort(np.random.default_rng(0).random((count, size)), axis=0) + 0.5) / max(
        count, 1
    )
    squares = np.vecdot(points, points)
    distances = squares[:, None] + squares - 2 * points @ points.T
    return points, np.argsort(distances, axis=1)[:, : 3 if size == 1 else 7]


def _hopeless(peak: Peak) -> Array:
    """For each axis, how far a point half a unit from the top of a rival hill may be below it."""
    return np.asarray(20 + 0.1 * np.abs(peak.curvature.diagonal()))


def maxima(
    f: Objective,
    box: Array,
    guess: Array,
    seconds: float,
    tolerance: float,
    h: float,
    thorough: bool = True,
) -> list[Peak]:
    """Every maximum that a search finds, the highest first.

    Points are scattered over the box, and those that top their neighbours are climbed from.
    Then each axis through the best maximum is scanned for another hill, unless that maximum is
    sharp and the points were many.

    Args:
        f: Values at rows of points.
        box: The lower and the upper ends of the region to search. A climb may leave it.
        guess: A point that is always tried.
        seconds: About what one point costs. The cheaper, the more thorough the search.
        tolerance, h: The gain at which a climb stops, and the step of the finite differences.
        thorough: False leaves out the second, slower search of the box.
    """
    size, afford = len(guess), SEARCH_SECONDS / seconds
    enough, quick = 32 * size, int(max(QUICK_SECONDS / seconds, 12 if size == 1 else 0))

    def starts(count: int, known: list[Peak]) -> Array:
        unit, neighbours = _scattered(size, count)
        points = np.vstack([box[0] + unit * (box[1] - box[0]), guess])
        if count < 4:
            return points[-1:]
        values = f(points)
        is_top = values[:-1] >= values[neighbours].max(axis=1)
        if known:
            is_top &= values[:-1] > known[0].value - _hopeless(known[0]).sum()
        for peak in known:  # A point next to a known maximum is on its hill.
            reach = np.square(unit - unit[neighbours[:, -1]]).sum(axis=1)
            is_top &= np.square(unit - (peak.x - box[0]) / (box[1] - box[0])).sum(axis=1) > reach
        tops = np.flatnonzero(np.append(is_top, not known and values[-1] >= values.max()))
        most = max(int(afford / (12 * len(stencil(size)))), 2 if size == 1 else 1)
        return np.asarray(points[tops[np.argsort(-values[tops])][:most]])

    peaks = climb(f, starts(min(quick, enough), []), tolerance, h)
    # Hills off the axes come with few levels or few wiggles, and so with a broad maximum.
    broad = not peaks or np.linalg.eigvalsh(peaks[0].curvature)[0] < 40
    if thorough and broad and min(enough, afford / 8) > 2 * quick:
        peaks = climb(f, starts(int(min(enough, afford / 8)), peaks), tolerance, h, peaks)
    steps = int(np.clip(afford / (2 * size), 5, 16 if broad else 8))
    while peaks and size > 1 and (broad or quick < 16 * size):
        best, along = peaks[0], np.linspace(box[0], box[1], steps).T
        lines = np.where(np.eye(size, dtype=bool)[:, None], along[..., None], best.x)
        values = f(lines.reshape(-1, size)).reshape(size, steps)
        # A hill is a point above its neighbours, of which the maximum itself may be one.
        hills = values > best.value - _hopeless(best)[:, None]
        hills[:, 1:] &= values[:, 1:] > values[:, :-1]
        hills[:, :-1] &= values[:, :-1] >= values[:, 1:]
        hills &= np.abs(along - best.x[:, None]) > (along[:, 1:2] - along[:, :1])
        hills &= np.abs(values - best.value) > 1e-6
        hills |= values > best.value + max(tolerance, 1e-6)
        if hills.any():
            peaks = climb(
                f, lines[hills][np.argsort(-values[hills])[: 2 * size]], tolerance, h, peaks
            )
        if peaks[0].value < best.value + 1e-4:
            break
    return peaks
