"""Histograms of draws beside their exact densities, ready to be drawn."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from twinbayes.analytic.one_block.linear_law import LinearLaw
from twinbayes.common.arrays import Array
from twinbayes.problems.base import element_labels

MAX_PANELS, BINS, POINTS = 12, 40, 81
SHOWN = (0.005, 0.995)


class Panel(NamedTuple):
    """One element. On a logarithmic panel, `edges` and `points` are common logarithms."""

    label: str
    logarithmic: bool
    edges: Array
    sampled: Array
    points: Array
    exact: Array


def panels(exact: Any, values: Mapping[str, Array], blamed: Collection[str]) -> list[Panel]:
    """A few elements: those that are blamed first, and then the scalars."""
    labels = {name: element_labels(name, exact.problem.variables[name]) for name in values}
    everything = [label for group in labels.values() for label in group]
    chosen = sorted(everything, key=lambda label: (label not in blamed, "[" in label))[:MAX_PANELS]
    found: list[Panel] = []
    for name, group in labels.items():
        if wanted := {index: label for index, label in enumerate(group) if label in chosen}:
            law, draws = exact.marginal(name), values[name].reshape(-1, len(group))
            if isinstance(law, LinearLaw) and len(wanted) < len(group):
                law, draws = law.take(np.array(list(wanted))), draws[:, list(wanted)]
                wanted = dict(enumerate(wanted.values()))
            found += _of_variable(law, draws, wanted, not name.startswith("prob"))
    return found


def _of_variable(law: Any, draws: Array, wanted: dict[int, str], may_log: bool) -> Iterator[Panel]:
    low, high = (np.ravel(law.ppf(level)) for level in SHOWN)
    logarithmic = may_log & (low > 0) & (high > 30 * low) & (draws.min(axis=0) > 0)
    with np.errstate(all="ignore"):
        points = np.where(
            logarithmic,
            np.geomspace(abs(low) + 1e-300, abs(high) + 1e-300, POINTS),
            np.linspace(low, high, POINTS),
        )
        density = np.exp(law.logpdf(points.reshape(POINTS, *np.shape(law.mean())))).reshape(
            POINTS, -1
        )
    for index, label in wanted.items():
        x, heights, sample = points[:, index], density[:, index], draws[:, index]
        if logarithmic[index]:
            x, heights, sample = np.log10(x), heights * x * np.log(10), np.log10(sample)
        ends = np.r_[x[[0, -1]], np.quantile(sample, SHOWN)]
        if np.ptp(x) > 1e-12 * np.abs(ends).max() and np.isfinite(heights).all():
            counts, edges = np.histogram(sample, np.linspace(ends.min(), ends.max(), BINS + 1))
            sampled = counts / len(sample) / (edges[1] - edges[0])
            yield Panel(label, bool(logarithmic[index]), edges, sampled, x, heights)
