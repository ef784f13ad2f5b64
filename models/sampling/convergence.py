"""ArviZ's rank-normalised R-hat and effective sample sizes. nutpie itself checks nothing.

ArviZ ranks each series afresh for each figure, which would take as long as NUTS does. So the
ranks are found here, once and for many series at a time, and ArviZ computes the figures from them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from twinbayes.common.arrays import Array
from twinbayes.common.threads import map_blocks
from twinbayes.problems.base import element_labels

MAX_RHAT = 1.01
MIN_ESS = 400
MIN_DRAWS = 8


@dataclass(frozen=True)
class Convergence:
    """One figure for each element that moves."""

    labels: list[str]
    rhat: Array
    bulk: Array
    tail: Array
    divergences: int

    def faults(self) -> list[str]:
        found = [f"{self.divergences} transitions diverged"] if self.divergences else []
        if not (self.rhat <= MAX_RHAT).all():
            worst = int(self.rhat.argmax())
            found.append(f"R-hat is {self.rhat[worst]:.3f} for {self.labels[worst]}")
        ess = np.minimum(self.bulk, self.tail)
        if not (ess >= MIN_ESS).all():
            worst = int(ess.argmin())
            found.append(f"the effective sample size is {ess[worst]:.0f} for {self.labels[worst]}")
        return found


def elements(
    values: Mapping[str, Array], variables: Mapping[str, Mapping[str, tuple[Any, ...]]]
) -> tuple[list[str], Array]:
    """The label of every element of the variables, and their draws: elements × chains × draws."""
    labels = [label for name in values for label in element_labels(name, variables[name])]
    flat = [np.moveaxis(value.reshape(*value.shape[:2], -1), -1, 0) for value in values.values()]
    return labels, np.concatenate(flat) if flat else np.empty((0, 1, 0))


@lru_cache(maxsize=4)
def _score_table(count: int) -> Array:
    return np.asarray(ndtri((np.arange(2 * count - 1) / 2 + 1 - 3 / 8) / (count + 1 / 4)))


def _normal_scores(series: Array) -> tuple[Array, Array]:
    """ArviZ's rank normalisation, for many series at once; and each series in order."""
    flat = series.reshape(len(series), -1)
    count, order = flat.shape[1], flat.argsort(axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    # Ties share the mean of their first and last ranks.
    starts = np.ones(flat.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=flat.size)
    ranked = np.repeat(_score_table(count)[2 * (first % count) + lengths - 1], lengths)
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, ranked.reshape(flat.shape), axis=1)
    return scores.reshape(series.shape), ordered


def _figures(series: Array, counted: int | None) -> Array:
    half = series.shape[2] // 2
    split = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
    scores, ordered = _normal_scores(split)
    count = ordered.shape[1]
    median = (ordered[:, count // 2] + ordered[:, (count - 1) // 2]) / 2
    folded = _normal_scores(np.abs(split - median[:, None, None]))[0]
    rhat = np.fmax(*(array_stats.rhat(each, method="identity") for each in (scores, folded)))
    tails = [split <= ordered[:, int(level * (count - 1)), None, None] for level in (0.05, 0.95)]
    bulk, low, high = (
        array_stats.ess(each[..., :counted], method="identity") for each in (scores, *tails)
    )
    return np.array([rhat, bulk, np.minimum(low, high)])


def convergence(
    values: Mapping[str, Array],
    variables: Mapping[str, Mapping[str, tuple[Any, ...]]],
    divergences: int,
    counted: int | None = None,
) -> Convergence:
    """Diagnose draws that are chains × draws × shape. Constants are left out, unless all are.

    With `counted`, the sample sizes are of only so many draws from each half of a chain.
    """
    labels, series = elements(values, variables)
    if not len(series):
        return Convergence([], *np.empty((3, 0)), divergences)  # type: ignore[call-arg]
    moving = np.flatnonzero(np.ptp(series, axis=(1, 2)) != 0)
    if series.shape[2] < MIN_DRAWS or not len(moving):
        return Convergence(labels[:1], np.full(1, np.inf), np.zeros(1), np.zeros(1), divergences)
    figures = np.empty((3, len(moving)))

    def fill(block: slice) -> None:
        with np.errstate(all="ignore"):
            figures[:, block] = _figures(series[moving[block]], counted)

    map_blocks(fill, len(moving), max(2**15 // series[0].size, 1))
    rhat, bulk, tail = figures
    rhat[np.isnan(rhat)] = np.inf
    return Convergence([labels[index] for index in moving], rhat, bulk, tail, divergences)
