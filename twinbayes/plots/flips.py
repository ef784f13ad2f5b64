"""Plots of a coin's bias, and of its future flips."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from twinbayes.analytic.coin import CoinPosterior
from twinbayes.common.errors import InputError
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.plots.style import DATA, EMPIRICAL, EXACT, PALETTE, SAMPLED, axes, plain

MOST_POINTS = 400


def _bias(posterior: Any) -> BetaDistribution:
    """The posterior of a coin's probability of success."""
    if not isinstance(posterior, CoinPosterior) or not posterior.problem.variables:
        raise InputError("this plot needs the posterior of a Coin under a Beta prior")
    return posterior.marginal("probability")  # type: ignore[no-any-return]


def _density(ax: Axes, law: BetaDistribution, color: str, label: str) -> None:
    x = np.linspace(*law.interval(1 - 1e-5), MOST_POINTS + 2)[1:-1]
    ax.fill_between(x, law.pdf(x), color=color, alpha=0.15, lw=0)
    ax.plot(x, law.pdf(x), color=color, label=label)


def _finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel, ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def coin(posterior: CoinPosterior, ax: Axes | None = None) -> Axes:
    """A coin's prior and posterior, with the ML, MAP and mean estimates.

    Args:
        posterior: That of a `Coin` under a Beta prior.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    law, prior, ax = _bias(posterior), posterior.problem.prior, axes(ax)
    x = np.linspace(0, 1, MOST_POINTS)[1:-1]
    ax.plot(x, BetaDistribution(prior.a, prior.b).pdf(x), "--", color=SAMPLED, label="prior")  # type: ignore[union-attr]
    _density(ax, law, EXACT, "posterior")
    ax.axvline(float(law.mean()), color=EXACT, ls=":", label=f"mean {law.mean():.3g}")
    if posterior.problem.counts.any():
        for name, estimate, color in (
            ("MAP", posterior.map(), DATA),
            ("ML", posterior.ml(), EMPIRICAL),
        ):
            value = estimate["probability"]
            ax.axvline(value, color=color, ls=":", label=f"{name} {value:.3g}")
    return _finish(ax, "probability of success", "density")


def coins(posteriors: Mapping[Any, CoinPosterior], ax: Axes | None = None) -> Axes:
    """Several coins' posteriors, by name.

    Args:
        posteriors: Those of `Coin`s under Beta priors, by name.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    laws, ax = {name: _bias(posterior) for name, posterior in posteriors.items()}, axes(ax)
    for (name, law), color in zip(laws.items(), cycle(PALETTE)):
        _density(ax, law, color, plain(name))
    return _finish(ax, "probability of success", "posterior density")


def counts(predictives: Any, ax: Axes | None = None) -> Axes:
    """A coin's predictive or plug-in distribution; or several, by name.

    Args:
        predictives: One distribution, or a dict of them.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    laws = predictives if isinstance(predictives, Mapping) else {"predictive": predictives}
    if not all(hasattr(law, "low") and not law.shape for law in laws.values()):
        raise InputError("this plot needs a coin's predictive or plug-in distribution")
    ax = axes(ax)
    for (name, law), color in zip(laws.items(), cycle(PALETTE)):
        low, high = law.ppf([1e-5, 1 - 1e-5 if law.high < np.inf else 0.95])
        k = np.unique(np.linspace(low, high, MOST_POINTS).round())
        ax.vlines(k, 0, law.pmf(k), color=color, alpha=0.35)
        ax.plot(k, law.pmf(k), "o", color=color, ms=4, label=plain(name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finish(ax, "count", "probability")
