"""A report as a page: its figures and tables, handed to a template."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup
from matplotlib.figure import Figure

from twinbayes.plots import checks as check_plots
from twinbayes.plots import empirical
from twinbayes.reports.page import figure_html, render
from twinbayes.validation.results.checks import LEGEND, STANDARD_ERRORS, Check
from twinbayes.validation.results.report import Report, versions


def _pair(result: Any, left: Callable[..., Any], right: Callable[..., Any], alt: str) -> Markup:
    figure = Figure((9.6, 3.7))
    left(result, figure.add_axes((0.085, 0.14, 0.39, 0.75)))
    right(result, figure.add_axes((0.595, 0.14, 0.39, 0.75)))
    return figure_html(figure, alt)


def _draws(report: Any) -> Markup:
    figure = Figure((9.6, 1.55 * -(-len(report.panels) // check_plots.PANEL_COLUMNS)))
    check_plots.draws(report, figure.add_axes((0, 0, 1, 1)))
    return figure_html(figure, "Histograms of the draws under the exact densities")


def _ranks(report: Any) -> Markup:
    from twinbayes.plots.ranks import rank_figure

    return figure_html(rank_figure(report), "The ranks' distance from uniform")


def _closest(rows: list[Check]) -> list[tuple[Check, int]]:
    """For each kind of check, the one nearest to failing, and how many there are."""
    kinds: dict[str, list[Check]] = {}
    for check in rows:
        kinds.setdefault(check.check, []).append(check)

    def danger(check: Check) -> tuple[bool, float]:
        return check.status != "pass", check.severity

    return [(max(kind, key=danger), len(kind)) for kind in kinds.values()]


def render_report(report: Report) -> str:
    return render(
        f"{report.kind}.html",
        report=report,
        versions=versions(),
        closest=_closest,
        unit=lambda check: LEGEND.get(check.check, STANDARD_ERRORS),
        draws_figure=_draws,
        ranks_figure=_ranks,
        comparison_figure=lambda comparison: _pair(
            comparison,
            empirical.surface,
            empirical.bands,
            "The precisions, and both predictive bands",
        ),
        fit_figure=lambda fit: _pair(
            fit, check_plots.calibration, check_plots.residuals, "Calibration and residuals"
        ),
    )
