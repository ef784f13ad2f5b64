"""What a regression found: each column's effect on one scale, the clearest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import number
from twinbayes.workflow.effects.curves import MOST_CURVES, SampledRows, curves, sample_rows
from twinbayes.workflow.effects.table import effects

PROBABILITY = 0.9
#: A curve's lowest and highest points are sought away from this share of rows at either end.
TRIMMED = 0.02


class Effect(NamedTuple):
    """The change in the fit when one column moves, other things equal and groups left out.

    Attributes:
        kind: "level", from the level `start` to `end`; "slope", up by `step`, which is the
            column's sd; or "curve", between the values at which the fit is lowest and highest.
        low, high: The ends of the 90% interval.
    """

    column: str
    kind: str
    start: str
    end: str
    step: float
    mean: float
    low: float
    high: float
    p_positive: float

    @property
    def change(self) -> str:
        """What is done to the column, in a few words."""
        if self.kind == "slope":
            return f"up by {number(self.step, 3)}"
        return f"{self.end} against {self.start}"

    @property
    def clarity(self) -> float:
        """The mean in half-widths of the interval. Above about 1, the interval excludes zero."""
        return 2 * abs(self.mean) / max(self.high - self.low, 1e-300)

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, eq=False)
class Overview:
    """The effects of all of a fit's columns.

    Attributes:
        effects: Each column's effects, with the column of the clearest effect first.
        sample: The rows that plots of the effects show.
    """

    posterior: RegressionPosterior
    effects: dict[str, list[Effect]]
    sample: SampledRows

    def companion(self, column: str) -> str | None:
        """The other column that a plot of this one is split by, if they interact."""
        design = self.posterior.problem.design
        own = [smooth.by for smooth in design.smooths if column in smooth.inputs and smooth.by]
        for other in [*own, *design.partners(column, groups=False)]:
            if other in design.inputs:
                levels = design.levels(other)
                # A category is split by another category, but not by a number.
                if design.levels(column) is None if levels is None else len(levels) <= MOST_CURVES:
                    return other
        return None

    def to_records(self) -> list[dict[str, Any]]:
        """The effects as plain values."""
        return [
            {"column": each.column, "change": each.change, "mean": each.mean}
            | {"eti90_lb": each.low, "eti90_ub": each.high, "p_positive": each.p_positive}
            for column in self.effects.values()
            for each in column
        ]


def overview(posterior: RegressionPosterior) -> Overview:
    """The effect of every column that the population's mean depends on."""
    sample, design = sample_rows(posterior), posterior.problem.design
    columns = design.inputs_for(False)
    found = [each for column in columns for each in _effects_of(posterior, sample, column)]
    by_column = [list(each) for _, each in groupby(found, lambda effect: effect.column)]
    by_column.sort(key=lambda each: -max(effect.clarity for effect in each))
    return Overview(posterior, {each[0].column: each for each in by_column}, sample)


def _effects_of(
    posterior: RegressionPosterior, sample: SampledRows, column: str
) -> Iterator[Effect]:
    """Nothing for a column that is constant, or that only an offset uses."""
    design, cells = posterior.problem.design, sample.frame[column]
    values, kind, step = None, "level", 1.0
    if design.levels(column) is None:
        seen = sorted(cells.unique())
        if len(seen) < 2:
            return
        if len(seen) == 2:
            values = seen
        elif design.is_linear_in(column) and cells.dtype.kind != "M":
            kind, step = "slope", float(f"{cells.std():.2g}")
        else:
            kind, values = "curve", _extremes(posterior, sample, column)
    try:
        table = effects(posterior, column, values=values, groups=False, probability=PROBABILITY)
    except InputError:
        # It has one level, or changing it alone gives rows that the formula cannot code.
        return
    start = _written(values[0]) if values else table.index.name.rpartition(", against ")[2]
    for end, mean, sd, _, low, high, positive in table.itertuples():
        if sd or posterior.problem.prior.maximised:
            figures = step, mean * step, low * step, high * step, positive
            yield Effect(column, kind, start, _written(end), *figures)


def _extremes(posterior: RegressionPosterior, sample: SampledRows, column: str) -> list[Any]:
    """The rows' own values at which the fit is lowest and highest, the smaller value first."""
    found = curves(posterior.problem.design, sample, column)
    heights = np.interp(found.row_places, found.places, posterior.law(found.functions).mean())
    low, high = np.quantile(found.row_places, [TRIMMED, 1 - TRIMMED], method="nearest")
    inner = np.flatnonzero((found.row_places >= low) & (found.row_places <= high) | (low == high))
    keys = heights[inner] if np.ptp(heights[inner]) else found.row_places[inner]
    return sorted(sample.frame[column].iloc[inner[[keys.argmin(), keys.argmax()]]])


def _written(value: Any) -> str:
    if isinstance(value, float):
        return number(value) if value % 1 else f"{value:.0f}"
    value = value.tz_localize(None) if isinstance(value, pd.Timestamp) else value
    return str(value).removesuffix(" 00:00:00")
