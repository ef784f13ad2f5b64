"""Plots of what a regression found: the fit along a column, and the groups' effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import number
from twinbayes.plots.style import DATA, EXACT, PALETTE, SAMPLED, axes, plain
from twinbayes.workflow.effects.curves import Curves, SampledRows, curves, sample_rows
from twinbayes.workflow.effects.original_scale import inverse_of

#: The most levels that are named along an axis.
NAMED_LEVELS = 20


def effect(
    posterior: RegressionPosterior,
    column: str,
    ax: Axes | None = None,
    *,
    by: str | None = None,
    probability: float = 0.9,
    original_scale: bool = False,
    sample: SampledRows | None = None,
) -> Axes:
    """The fit along one column, other things equal, with its band, over the data.

    Each point is a row's residual added to the curve, so that it too is adjusted for the other
    columns. With no other columns, the points are the data as they are.

    Args:
        posterior: A regression's posterior.
        column: A number, a date or a category that the model uses.
        ax: The axis to draw on; by default, that of a new figure.
        by: Draw a curve for each level of this category, or for three values of this number.
        probability: The mass of the band.
        original_scale: Undo the response's logarithm or square root. The curve is then a median.
        sample: The rows to draw, where several plots share them.

    Returns:
        The axis.
    """
    if not isinstance(posterior, RegressionPosterior):
        raise InputError(
            f"an effect is drawn for a regression's posterior, not {type(posterior).__name__}"
        )
    design, sample = posterior.problem.design, sample or sample_rows(posterior)
    found, inverse = curves(design, sample, column, by), original_scale and inverse_of(posterior)
    law, ax = posterior.law(found.functions), axes(ax)
    centre = law.median() if inverse else law.mean()
    bands = np.reshape([centre, *law.interval(probability)], (3, len(found.strata), -1))
    for index, (stratum, color) in enumerate(zip(found.strata, PALETTE, strict=False)):
        rows, band = found.row_strata == index, bands[:, index]
        x = found.row_places[rows].astype(float)
        y = np.interp(x, found.places, band[0]) + sample.residuals[rows]
        if inverse:
            lowest = 0 if design.response_transform == "sqrt" else -np.inf
            band, y = inverse(np.maximum(band, lowest)), inverse(np.maximum(y, lowest))
        label = plain(number(stratum, 3) if isinstance(stratum, float) else stratum, 18)
        draw = _levels if found.is_category else _curve
        x = draw(ax, found, band, x, index, color=color, label=label)
        size = 4 if len(sample.frame) < 100 else 2.2
        ax.plot(x, y, "o", color=color if by else DATA, ms=size, mew=0, alpha=0.35, zorder=0.5)
    target = design.target
    if inverse:
        target = target.partition("(")[2].removesuffix(")").removesuffix(" + 1")
    ax.set(xlabel=plain(column), ylabel=plain(target, 32))
    if by:
        handles = ax.get_legend_handles_labels()[0]
        style: dict[str, Any] = {"fontsize": 8.5, "title_fontsize": 8.5, "handlelength": 1.2}
        ax.legend(handles=handles, title=plain(by, 18), framealpha=0.7, edgecolor="none", **style)
    return ax


def _curve(ax: Axes, found: Curves, band: Array, x: Array, index: int, **style: Any) -> Any:
    """Draw one curve and its band. Returns where its rows go."""
    places: Any = found.places
    if found.values.dtype.kind == "M":
        places, x = ((1000 * each).astype("datetime64[ms]") for each in (places, x))
    ax.fill_between(places, band[1], band[2], color=style["color"], alpha=0.22, lw=0, zorder=2)
    ax.plot(places, band[0], lw=1.8, zorder=3, **style)
    if found.values.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return x


def _levels(ax: Axes, found: Curves, band: Array, x: Array, index: int, **style: Any) -> Array:
    """Draw each level's mean and interval. Returns where its rows go, spread a little."""
    width = 0.7 / len(found.strata)
    shift = width * (index + 0.5) - 0.35
    left, right = (found.places + shift + side * width for side in (-0.45, 0.45))
    tall = band[2] - band[1]
    ax.bar(found.places + shift, tall, 0.9 * width, band[1], color=style["color"], alpha=0.3)
    ax.use_sticky_edges = False
    ax.hlines(band[0], left, right, lw=1.8, zorder=3, **style)
    _name_levels(ax, [number(v) if isinstance(v, float) else v for v in found.values])
    return x + shift + np.random.default_rng(0).uniform(-0.3, 0.3, len(x)) * width


def _name_levels(ax: Axes, levels: list[Any]) -> None:
    labels = [plain(level, 13) for level in levels] if len(levels) <= NAMED_LEVELS else []
    slanted = len(labels) * max(map(len, labels), default=0) > 40
    style: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor", "size": 8}
    ax.set_xticks(np.arange(len(labels)), labels, **(style if slanted else {}))
    ax.set_xlim(-0.6, len(levels) - 0.4)


def groups(
    posterior: RegressionPosterior,
    name: str | None = None,
    ax: Axes | None = None,
    probability: float = 0.9,
) -> Axes:
    """Each group's effect with its interval, from the lowest to the highest.

    Args:
        posterior: The posterior of a regression with groups.
        name: The effect, such as "1|g" or "x|g"; by default, the first.
        ax: The axis to draw on; by default, that of a new figure.
        probability: The mass of each interval.

    Returns:
        The axis.
    """
    is_regression = isinstance(posterior, RegressionPosterior)
    found = posterior.problem.design.group_terms if is_regression else ()
    terms = {each: term for term in found for each in term.names}
    if (name := name or next(iter(terms), "")) not in terms:
        known = f"this fit has {', '.join(terms)}" if terms else "this fit has none"
        raise InputError(f'this plot needs an effect of a group, such as "1|g"; {known}')
    law, term, ax = posterior.marginal(name), terms[name], axes(ax)
    order, count = np.argsort(law.mean()), len(term.levels)
    low, high = (end[order] for end in law.interval(probability))
    ax.axhline(0, color=SAMPLED, lw=0.8)
    if count > 150:
        thinned = np.linspace(0, count - 1, 150).round().astype(int)
        order, low, high = order[thinned], low[thinned], high[thinned]
    ax.vlines(
        np.arange(len(order)), low, high, color=EXACT, alpha=0.55, lw=min(2, 120 / len(order))
    )
    ax.plot(law.mean()[order], "o", color=EXACT, ms=4 if count <= 40 else 1.8)
    _name_levels(ax, [term.levels[level] for level in order])
    effect = term.effects[term.names.index(name)]
    shown = f"{count:,} levels" if count == len(order) else f"{len(order)} of {count:,} levels"
    ax.set_xlabel(f"{plain(term.factor, 24)}, {shown} in order")
    ax.set_ylabel("extra level" if effect == "1" else f"extra slope on {plain(effect, 12)}")
    return ax
