"""Plots of the checks: draws against exact densities, and leave-one-out fit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from scipy.special import betaincinv

from twinbayes.common.formatting import number
from twinbayes.plots.style import DATA, EMPIRICAL, EXACT, SAMPLED, axes, plain

if TYPE_CHECKING:
    from twinbayes.validation.results.validation import ValidationReport
    from twinbayes.workflow.model_fit import ModelFit

PANEL_COLUMNS = 3


def draws(report: "ValidationReport", ax: Axes | None = None) -> Axes:
    """Histograms of the draws under the exact densities: a small panel for each element.

    Args:
        report: The result of `validate`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax = axes(ax)
    for index, panel in enumerate(report.panels):
        row, column = divmod(index, PANEL_COLUMNS)
        low, span = panel.edges[0], panel.edges[-1] - panel.edges[0]
        height = 0.62 / max(panel.sampled.max(), np.quantile(np.r_[panel.exact, 0], 0.95))
        left, base = column + 0.05, -row - 0.84
        edges, points = (left + 0.9 * (x - low) / span for x in (panel.edges, panel.points))
        outline = np.c_[np.repeat(edges, 2), base + height * np.r_[0, panel.sampled.repeat(2), 0]]
        ax.add_artist(Polygon(outline, color=SAMPLED, alpha=0.7, lw=0))
        ax.plot(points, base + np.minimum(height * panel.exact, 0.68), color=EXACT, lw=1.6)
        title = plain(panel.label, 30) + (", log scale" if panel.logarithmic else "")
        ax.text(column + 0.5, -row - 0.12, title, ha="center", fontsize=9.5, color=DATA)
        ends = 10 ** panel.edges[[0, -1]] if panel.logarithmic else panel.edges[[0, -1]]
        digits = int(np.clip(np.log10(np.abs(ends).max() / np.ptp(ends)) + 3, 3, 12))
        for x, value, side in zip(edges[[0, -1]], ends, ("left", "right"), strict=True):
            ax.text(
                x,
                base - 0.03,
                number(value, digits),
                ha=side,
                va="top",
                fontsize=8,
                color="#5c6773",
            )
    ax.set(xlim=(0, PANEL_COLUMNS), ylim=(-max(-(-len(report.panels) // PANEL_COLUMNS), 1), 0))
    ax.set_axis_off()
    return ax


def calibration(fit: "ModelFit", ax: Axes | None = None) -> Axes:
    """The leave-one-out probability integral transforms against the uniform, with a 95% band.

    Args:
        fit: The result of `check_fit`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax = axes(ax)
    pit = np.sort(fit.rows["pit"].to_numpy())
    order = np.arange(1, len(pit) + 1)
    expected = order / (len(pit) + 1)
    low, high = (betaincinv(order, order[::-1], level) for level in (0.025, 0.975))
    ax.fill_between(expected, low, high, color=SAMPLED, alpha=0.3, lw=0)
    ax.plot([0, 1], [0, 1], color=DATA, lw=0.8, ls=":")
    ax.plot(expected, pit, "o", color=EXACT, ms=3.5 if len(pit) < 100 else 1.5)
    ax.set(
        xlabel="uniform quantile",
        ylabel="probability below the row",
        xlim=(0, 1),
        ylim=(0, 1),
    )
    return ax


def residuals(fit: "ModelFit", ax: Axes | None = None) -> Axes:
    """Leave-one-out residuals against the fit. Influential rows are numbered.

    Args:
        fit: The result of `check_fit`.
        ax: The axis to draw on; by default, that of a new figure.

    Returns:
        The axis.
    """
    ax = axes(ax)
    ax.axhspan(-1.96, 1.96, color=SAMPLED, alpha=0.2, lw=0)
    ax.axhline(0, color=DATA, lw=0.8, ls=":")
    ax.plot(
        fit.rows["fitted"],
        fit.rows["residual"],
        "o",
        color=EXACT,
        ms=3.5 if len(fit.rows) < 100 else 2.5,
    )
    strong = fit.influential[fit.influential["influence"] > 1]
    ax.plot(strong["fitted"], strong["residual"], "o", color=EMPIRICAL, ms=5)
    for row, fitted, residual in strong[["fitted", "residual"]].itertuples():
        ax.annotate(str(row), (fitted, residual), (5, 2), textcoords="offset points", fontsize=8)
    ax.set(
        xlabel=f"fitted {plain(fit.posterior.problem.design.target)}",
        ylabel="residual, on the normal scale",
    )
    return ax
