"""Plots of full Bayes against empirical Bayes."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from twinbayes.common.errors import InputError
from twinbayes.plots.style import DATA, EMPIRICAL, EXACT, axes, plain

if TYPE_CHECKING:
    from twinbayes.workflow.full_vs_empirical import FullVsEmpirical

REGIONS = (0.99, 0.9, 0.5)
MAX_BAND_ROWS = 120


def surface(comparison: "FullVsEmpirical", ax: Axes | None = None) -> Axes:
    """The 50%, 90% and 99% regions of the posterior of α and β, and the empirical point.

    Args:
        comparison: The result of `full_vs_empirical`, for a model with one α.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    if comparison.full.problem.blocks:
        raise InputError("this plot is of α and β, so it needs a model with no groups or smooths")
    ax = axes(ax)
    full, names = comparison.full, ("weight_precision", "noise_precision")
    point = [math.log10(getattr(comparison.empirical, name)) for name in names]
    grids = []
    for name, value in zip(names, point, strict=True):
        low, high = np.log10(full.marginal(name).ppf([0.001, 0.999]))
        margin = (high - low) / 10
        low, high = (min(low, value), max(high, value)) if math.isfinite(value) else (low, high)
        grids.append(np.linspace(low - margin, high + margin, 120))
    log = full.surface.log_density(10 ** grids[0], 10 ** grids[1][:, None])
    density = np.exp(log - log.max())
    ordered = np.sort(density, axis=None)[::-1]
    levels = ordered[np.searchsorted(np.cumsum(ordered) / ordered.sum(), REGIONS)]
    shades = ["#d6e8f3", "#8fc0dd", EXACT]
    ax.contourf(*grids, density, [*(levels * (1 + 1e-9 * np.arange(3))), 1.1], colors=shades)
    shown = [min(value, grid[-1]) for value, grid in zip(point, grids, strict=True)]
    marker = ">" if math.isinf(point[0]) else "^" if math.isinf(point[1]) else "o"
    label = "empirical Bayes" + (", at infinity" if marker != "o" else "")
    ax.plot(*shown, marker, color=EMPIRICAL, mec="white", ms=10, clip_on=False, label=label)
    ax.fill([], [], color=shades[1], label="full Bayes: 50%, 90%, 99%")
    for axis, grid in zip((ax.xaxis, ax.yaxis), grids, strict=True):
        ticks = _round_values(grid[0], grid[-1])
        axis.set_ticks(np.log10(ticks), [f"{tick:.6g}" for tick in ticks])
    ax.set(xlabel="weight precision α, log scale", ylabel="noise precision β, log scale")
    _legend_above(ax)
    return ax


def _round_values(low: float, high: float) -> list[float]:
    """A few round numbers whose common logarithms lie between these."""
    powers = np.arange(math.floor(low), math.ceil(high) + 1.0)
    if high - low > 2.2:
        values = 10 ** powers[:: math.ceil((high - low) / 6)]
    elif high - low > 0.9:
        values = np.outer(10**powers, [1, 2, 5]).ravel()
    else:
        values = np.asarray(MaxNLocator(4).tick_values(10**low, 10**high))
    return [value for value in values if 10**low <= value <= 10**high]


def bands(comparison: "FullVsEmpirical", ax: Axes | None = None) -> Axes:
    """Both fits' predictive intervals at the rows, about the full Bayes mean and in its order.

    Args:
        comparison: The result of `full_vs_empirical`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax = axes(ax)
    step = -(-len(comparison.rows.y) // MAX_BAND_ROWS)
    rows, y = comparison.rows.coded.take(slice(None, None, step)), comparison.rows.y[::step]
    laws = comparison.full.at(rows), comparison.empirical.at(rows)
    order = np.argsort(laws[0].mean())
    mean = laws[0].mean()[order]
    full, empirical = (
        np.array(law.interval(comparison.probability))[:, order] - mean for law in laws
    )
    target = plain(comparison.full.problem.design.target, 24)
    # Where every row has the same prediction, the bands run along the rows instead.
    x = mean if np.ptp(mean) > 1e-6 * np.ptp(full) else np.arange(len(mean)) + 1
    ax.fill_between(
        x, *full, color=EXACT, alpha=0.22, lw=0, label=f"full Bayes, {comparison.probability:.0%}"
    )
    ax.plot(x, empirical[0], color=EMPIRICAL, lw=1.4, label="empirical Bayes")
    ax.plot(x, empirical[1], color=EMPIRICAL, lw=1.4)
    ax.plot(x, y[order] - mean, "o", color=DATA, ms=3, label="data")
    ax.set(xlabel=f"predicted {target}" if x is mean else "row", ylabel=f"{target} − prediction")
    _legend_above(ax)
    return ax


def _legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.42, 1),
        borderaxespad=0,
        ncols=2,
        frameon=False,
        fontsize=8,
        columnspacing=1,
        handlelength=1.3,
    )
