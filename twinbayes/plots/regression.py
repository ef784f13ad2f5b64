"""Plots of one posterior."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from twinbayes.common.errors import InputError
from twinbayes.plots.style import DATA, EMPIRICAL, EXACT, PALETTE, axes, plain
from twinbayes.problems.base import element_labels


def predictive(
    posterior: Any,
    x: Any,
    ax: Axes | None = None,
    probability: float = 0.9,
    *,
    color: str = EXACT,
    label: str | None = None,
    new: Any = None,
) -> Axes:
    """The predictive mean and band along one input.

    Args:
        posterior: A regression's posterior, or a comparison of regressions.
        x: A vector, or a table of one column.
        ax: The axis to draw on; by default, that of a new figure.
        probability: The mass of the band.
        color: The colour of the line and the band.
        label: The band's entry in a legend.
        new: The model's rows at x, where they are not x itself.

    Returns:
        The axis.
    """
    ax = axes(ax)
    law = posterior.predictive(x if new is None else new)
    if hasattr(x, "columns") or isinstance(x, dict):
        name = next(iter(getattr(x, "columns", x)))
        ax.set_xlabel(plain(name))
        x = x[name]
    along = np.asarray(x).reshape(len(x), -1)[:, 0]
    order = np.argsort(along)
    low, high = law.interval(probability)
    band = label or f"{probability:.0%} predictive interval"
    ax.fill_between(along[order], low[order], high[order], color=color, alpha=0.2, lw=0, label=band)
    ax.plot(along[order], law.mean()[order], color=color)
    return ax


def marginal(posterior: Any, name: str, ax: Axes | None = None) -> Axes:
    """The exact density of a variable: one curve for each of its first few elements.

    Args:
        posterior: The posterior of any problem.
        name: Anything that its `marginal` takes.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    law = posterior.marginal(name)
    low, high = law.interval(0.998)
    if not np.all(np.isfinite(high)) or np.all(low == high):
        raise InputError(f"{name} is fixed at one value, so it has no density to draw")
    ax = axes(ax)
    logarithmic = name.endswith("precision") or name == "g"
    x = (np.geomspace if logarithmic else np.linspace)(low, high, 200)
    density = np.exp(law.logpdf(x)) * (x * np.log(10) if logarithmic else 1)
    labels = element_labels(name, posterior.problem.variables.get(name, {}))
    curves = zip(labels, x.reshape(200, -1).T, density.reshape(200, -1).T, PALETTE, strict=False)
    for label, points, heights, color in curves:
        ax.plot(points, heights, color=color, label=plain(label))
    ax.set(
        xlabel=plain(name), ylabel="posterior density", xscale="log" if logarithmic else "linear"
    )
    ax.set_ylim(bottom=0)
    if len(labels) > 1:
        ax.legend(frameon=False)
    return ax


def shrinkage(posterior: Any, ax: Axes | None = None) -> Axes:
    """Empirical Bayes' MAP/ML = λᵢ/(λᵢ + α) along each eigen-direction. The bars add up to γ.

    Args:
        posterior: A posterior under `EmpiricalBayes()`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    if not hasattr(posterior, "shrinkage"):
        raise InputError("shrinkage is drawn for a posterior under EmpiricalBayes()")
    ax = axes(ax)
    kept = posterior.shrinkage[:200]
    ax.bar(np.arange(len(kept)) + 1, kept, color=EMPIRICAL)
    ax.axhline(1, color=DATA, lw=0.8, ls=":")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        xlabel="eigen-direction, the best determined first",
        ylabel="share of the least-squares weight kept",
        title=f"γ = {posterior.gamma:.3g} of {len(posterior.shrinkage)} weights determined",
        ylim=(0, 1.05),
    )
    return ax
