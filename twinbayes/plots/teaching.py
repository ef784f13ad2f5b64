"""Plots that show how a regression on one input works."""

from copy import copy
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.plots.regression import predictive
from twinbayes.plots.style import EMPIRICAL, EXACT, PALETTE, SAMPLED, axes, plain
from twinbayes.problems.regression.simulation import fitted


def functions(
    posterior: Any,
    x: Any,
    ax: Axes | None = None,
    *,
    count: int = 5,
    new: Any = None,
    seed: Seed = None,
) -> Axes:
    """Regression functions drawn from the posterior.

    Args:
        posterior: A regression's posterior.
        x: The values of its one input, as a vector.
        ax: The axis to draw on; by default, that of a new figure.
        count: How many functions to draw.
        new: The model's rows at x, where they are not x itself.
        seed: Makes the draws repeatable.

    Returns:
        The axis.
    """
    rows = posterior.coded(x if new is None else new)
    curves = fitted(posterior.problem.design, rows, posterior.draw(count, seed)).T
    order, ax = np.argsort(x), axes(ax)
    ax.plot(np.asarray(x)[order], curves[order], color=EXACT, alpha=0.6, lw=1)
    return ax


def weight_plane(posterior: Any, ax: Axes | None = None, columns: tuple[int, int] = (0, 1)) -> Axes:
    """The ellipses at 1, 2 and 3 posterior standard deviations, for two of the weights.

    Args:
        posterior: A regression's posterior.
        ax: The axis to draw on; by default, that of a new figure.
        columns: The numbers of the two weights.

    Returns:
        The axis.
    """
    if len(posterior.weights) <= max(columns):
        raise InputError(f"columns is {columns}, but there are {len(posterior.weights)} weights")
    covariance = posterior.covariance[np.ix_(columns, columns)]
    if not np.isfinite(covariance).all():
        raise InputError("these weights have no finite covariance to draw")
    variances, directions = np.linalg.eigh(covariance)
    angle, ax = np.linspace(0, 2 * np.pi, 200), axes(ax)
    ellipse = directions * np.sqrt(np.maximum(variances, 0)) @ [np.cos(angle), np.sin(angle)]
    for radius in (3, 2, 1):
        outline = posterior.weights[list(columns), None] + radius * ellipse
        ax.fill(*outline, color=EXACT, alpha=0.3 / radius**0.5, lw=0)
    first, second = (plain(posterior.problem.names[column]) for column in columns)
    ax.set(xlabel=first, ylabel=second)
    return ax


def plug_in(
    posterior: Any, x: Any, ax: Axes | None = None, probability: float = 0.9, *, new: Any = None
) -> Axes:
    """The predictive band, and the plug-in band that takes the MAP for the truth.

    Args:
        posterior: A regression's posterior.
        x: The values of its one input, as a vector.
        ax: The axis to draw on; by default, that of a new figure.
        probability: The mass of each band.
        new: The model's rows at x, where they are not x itself.

    Returns:
        The axis.
    """
    label = f"predictive, {probability:.0%}"
    ax, order = predictive(posterior, x, ax, probability, label=label, new=new), np.argsort(x)
    low, high = posterior.plug_in(x if new is None else new).interval(probability)
    ax.plot(np.asarray(x)[order], low[order], "--", color=EMPIRICAL, label="plug-in")
    ax.plot(np.asarray(x)[order], high[order], "--", color=EMPIRICAL)
    ax.legend(frameon=False)
    return ax


def kernel(posterior: Any, at: Any, x: Any, ax: Axes | None = None) -> Axes:
    """The equivalent kernel: how much a target at each x counts in the prediction at each `at`.

    Args:
        posterior: A regression's posterior.
        at: Where the predictions are made; there is a curve for each.
        x: The values of its one input, as a vector.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    at, x = np.atleast_1d(at), np.sort(x)
    curves, ax = posterior.kernel(at, x), axes(ax)
    ax.axhline(0, color=SAMPLED, lw=0.8)
    for place, curve, color in zip(at, curves, cycle(PALETTE)):
        ax.plot(x, curve, color=color, label=f"x = {place:g}")
    ax.set(xlabel="x′", ylabel="k(x, x′)")
    ax.margins(y=0.2)
    ax.legend(frameon=False, ncols=3, loc="upper center")
    return ax


def basis(basis: Any, x: Any, ax: Axes | None = None) -> Axes:
    """A basis's functions along x. One that is not yet fitted is shown as fitted to x.

    Args:
        basis: A basis, such as `Spline(8)`.
        x: The values at which to draw it.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    x = np.sort(x)
    ready = basis if hasattr(basis, "states_") else copy(basis).fit(x)
    values, ax = np.asarray(ready.transform(x)), axes(ax)
    for values_of_one, color in zip(values.T, cycle(PALETTE)):
        ax.plot(x, values_of_one, color=color, lw=1.3)
    return ax
