"""ArviZ's plot of calibration ranks."""

import warnings
from typing import Any

import arviz as az
import xarray as xr
from matplotlib import pyplot

from twinbayes.plots.style import EXACT, plain
from twinbayes.validation.results.calibration import LIKELIHOOD, CalibrationReport

PANELS = 9


def rank_figure(report: CalibrationReport) -> Any:
    """The ranks' distribution function less the uniform one, for the least even quantities."""
    p_values = {row.variable: row.figure for row in report.rows if row.check == "uniform ranks"}
    chosen = sorted(p_values, key=lambda label: (label != LIKELIHOOD, p_values[label]))[:PANELS]
    ranks = {plain(label, 30): (("chain", "draw"), report.ranks[label][None]) for label in chosen}
    rows = -(-len(ranks) // 3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collection = az.plot_ecdf_pit(
            xr.DataTree.from_dict({"prior_sbc": xr.Dataset(ranks)}),
            backend="matplotlib",
            envelope_prob=1 - next(row.threshold for row in report.rows),
            visuals={"ecdf_lines": {"color": EXACT}, "p_value_text": False},
            col_wrap=3,
            figure_kwargs={"figsize": (9.5, 2.4 * rows), "layout": "constrained"},
        )
    figure = collection.viz["figure"].item()
    pyplot.close(figure)
    return figure
