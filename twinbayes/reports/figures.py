"""The figures of reports, as images for a page.

Each panel is an image of its own, so that panels sit side by side on a desk and one under another
on a phone. Margins are fixed, because Matplotlib's own layout draws every figure twice.
"""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from twinbayes import plots
from twinbayes.plots.checks import PANEL_COLUMNS
from twinbayes.reports.page import figure_html
from twinbayes.validation.results.calibration import CalibrationReport
from twinbayes.validation.results.validation import ValidationReport
from twinbayes.workflow.effects.overview import Overview
from twinbayes.workflow.full_vs_empirical import FullVsEmpirical
from twinbayes.workflow.model_fit import ModelFit

#: Each of a few columns gets a plot. Of more than that, the clearest do, and every smooth.
FEW_COLUMNS, CLEAREST_COLUMNS = 12, 6
#: The most effects of groups that get a plot.
PLOTTED_GROUPS = 8
#: A panel's size in inches, and its margins.
WIDTH, HEIGHT, LEFT, BOTTOM = 3.9, 2.9, 0.72, 0.52


def _panel(
    plot: Callable[..., Any], alt: str, *args: Any, top: float = 0.2, **options: Any
) -> Markup:
    figure = Figure((WIDTH, HEIGHT))
    ax = plot(*args, ax=figure.add_subplot(), **options)
    ax.tick_params(labelsize=9)
    if isinstance(formatter := ax.yaxis.get_major_formatter(), ScalarFormatter):
        formatter.set_powerlimits((-3, 5))
    slanted = [label.get_text() for label in ax.get_xticklabels() if label.get_rotation()]
    bottom = BOTTOM + 0.045 * max(map(len, slanted), default=0)
    figure.subplots_adjust(LEFT / WIDTH, bottom / HEIGHT, 0.97, 1 - top / HEIGHT)
    return figure_html(figure, alt)


def plotted_columns(overview: Overview) -> list[str]:
    """The columns of the clearest effects, and those of every smooth."""
    smooths = overview.posterior.problem.design.smooths
    curved = {name for smooth in smooths for name in smooth.inputs}
    most = FEW_COLUMNS if len(overview.effects) <= FEW_COLUMNS else CLEAREST_COLUMNS
    return [name for rank, name in enumerate(overview.effects) if rank < most or name in curved]


def effect(overview: Overview, column: str) -> Markup:
    options: dict[str, Any] = {"by": overview.companion(column), "sample": overview.sample}
    return _panel(plots.effect, f"The fit along {column}", overview.posterior, column, **options)


def groups(overview: Overview) -> list[Markup]:
    posterior = overview.posterior
    names = [name for term in posterior.problem.design.group_terms for name in term.names]
    return [
        _panel(plots.groups, f"The effects {name}", posterior, name)
        for name in names[:PLOTTED_GROUPS]
    ]


def model_fit(fit: ModelFit) -> list[Markup]:
    return [
        _panel(plots.residuals, "Residuals against the fit", fit),
        _panel(plots.calibration, "Calibration of the predictions", fit),
    ]


def comparison(result: FullVsEmpirical) -> list[Markup]:
    found = [_panel(plots.bands, "Both predictive bands", result, top=0.45)]
    if not result.full.problem.blocks:
        found.append(_panel(plots.surface, "The posterior of the precisions", result, top=0.45))
    return found


def draws(report: ValidationReport) -> Markup:
    figure = Figure((9.6, 1.55 * -(-len(report.panels) // PANEL_COLUMNS)))
    plots.draws(report, figure.add_axes((0, 0, 1, 1)))
    return figure_html(figure, "Histograms of the draws under the exact densities")


def ranks(report: CalibrationReport) -> Markup:
    # This loads ArviZ's plots, which take two seconds.
    from twinbayes.plots.ranks import rank_figure

    return figure_html(rank_figure(report), "The ranks' distance from uniform")
