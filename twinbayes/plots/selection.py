"""Plots of model probabilities, inclusion probabilities and prior sensitivity."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from twinbayes.plots.style import DATA, EMPIRICAL, EXACT, SAMPLED, axes, plain
from twinbayes.workflow.selection.comparison import Comparison
from twinbayes.workflow.selection.sensitivity import Sensitivity
from twinbayes.workflow.selection.subsets import Subsets

MOST_BARS = 15


def comparison(result: Comparison | Subsets, ax: Axes | None = None) -> Axes:
    """The most probable models' probabilities, with two Monte Carlo standard errors if any.

    Args:
        result: That of `compare`, `compare_sizes` or `compare_subsets`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    table = result.top(MOST_BARS) if isinstance(result, Subsets) else result.table
    table = table[table["probability"].rank(method="first", ascending=False) <= MOST_BARS]
    ax = _bars(axes(ax), table["probability"], table.get("probability_error"), result.reliable)
    ax.set_xlabel("posterior probability")
    return ax


def inclusion(result: Subsets, ax: Axes | None = None) -> Axes:
    """Each term's posterior probability of being in the model, against its prior one.

    Args:
        result: That of `compare_subsets`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    shares = result.inclusion.sort_values(ascending=False, kind="stable")
    ax, places = _bars(axes(ax), shares, None, True), np.arange(len(shares))
    ax.vlines(result.prior_inclusion[shares.index], places - 0.5, places + 0.5, DATA, "dotted")
    ax.set_xlabel("probability of inclusion (dotted: prior)")
    return ax


def sizes(result: Comparison, ax: Axes | None = None) -> Axes:
    """The log evidence against the size, for the result of `compare_sizes`.

    Args:
        result: That of `compare_sizes`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax, logs = axes(ax), result.table["log_evidence"].sort_index()
    ax.plot(logs.index, logs, "o-", color=EXACT)
    ax.axvline(result.best, color=EMPIRICAL, linestyle=":", label="most probable")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="degree or size", ylabel="log evidence")
    ax.legend(frameon=False)
    return _marked(ax, result.reliable)


def sensitivity(result: Sensitivity, ax: Axes | None = None) -> Axes:
    """The log Bayes factor against the prior's width. In the grey band, it is under 3 to 1.

    Args:
        result: That of `prior_sensitivity`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax, table = axes(ax), result.table
    logs, error = table["log_bayes_factor"], 2 * table["error"]
    ax.plot(table.index, logs, ".-", color=EXACT)
    if error.any():
        ax.fill_between(table.index, logs - error, logs + error, color=EXACT, alpha=0.2)
    if 1 in logs.index:
        ax.plot(1, logs.loc[1], "o", color=EMPIRICAL, markersize=9, label="the prior as given")
    if logs.abs().min() < 5:
        band = {"color": SAMPLED, "alpha": 0.2, "linewidth": 0, "label": "under 3 to 1 either way"}
        ax.axhspan(-math.log(3), math.log(3), **band)  # type: ignore[arg-type]
        ax.axhline(0, color=DATA, linewidth=0.8)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}"))
    ax.set_xlabel("width of the prior, relative to the one given")
    ax.set_ylabel(f"log Bayes factor\nagainst {plain(result.against)}")
    return _marked(ax, result.reliable)


def _bars(ax: Axes, shares: pd.Series, errors: pd.Series | None, reliable: bool) -> Axes:
    reach = None
    if errors is not None and errors.any():
        reach = np.minimum(2 * errors.to_numpy(), [shares, 1 - shares])
    places = np.arange(len(shares))
    bars = ax.barh(places, shares, xerr=reach, color=EXACT if reliable else SAMPLED, ecolor=DATA)
    ax.bar_label(
        bars, [f"{x:.3f}" if x >= 5e-4 or not x else f"{x:.0e}" for x in shares], padding=3
    )
    ax.set_yticks(places, [plain(name) for name in shares.index])
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6), ylim=(len(shares) - 0.4, -0.6))
    return _marked(ax, reliable)


def _marked(ax: Axes, reliable: bool) -> Axes:
    if not reliable:
        ax.set_title("UNRELIABLE evidence", color=EMPIRICAL)
    return ax
