"""The fit along one column, other things equal, and the data adjusted in the same way."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array, Indices
from twinbayes.design.base import Design
from twinbayes.workflow.effects.averaging import Change, average_functions
from twinbayes.workflow.effects.changes import BLOCK_CELLS, with_column
from twinbayes.workflow.effects.population import chunks_and_frames

#: The most rows that are drawn; and the fewest of them that a wide model's curve is averaged over.
SHOWN_ROWS, AVERAGED_ROWS = 600, 100
#: The most points on a curve, curves in a plot, and levels along its axis.
POINTS, MOST_CURVES, MOST_LEVELS = 49, 7, 40


class SampledRows(NamedTuple):
    """A fixed random sample of the fitted rows, with their weights and their residuals."""

    frame: pd.DataFrame
    counts: Array
    residuals: Array


class Curves(NamedTuple):
    """The average fit with a column set to each of `values`, and `by` to each of `strata`.

    Attributes:
        functions: The averages as linear functions, a curve at a time.
        places: Where each value lies along the axis. A level's place is its number.
        row_places, row_strata: The place and the curve of each sampled row; −1 if not shown.
    """

    values: Any
    strata: list[Any]
    is_category: bool
    functions: LinearFunctions
    places: Array
    row_places: Array
    row_strata: Indices


def sample_rows(fit: RegressionPosterior) -> SampledRows:
    """One pass over the rows, in flat memory: those with the lowest random keys are kept."""
    rng, frame, table = np.random.default_rng(0), None, np.empty((0, 3))
    for chunk, more in chunks_and_frames(fit.problem, "there are no data to draw"):
        counts = np.ones(len(more)) if chunk.weights is None else chunk.weights
        table = np.vstack([table, np.column_stack([rng.random(len(more)), counts, chunk.y])])
        frame = more if frame is None else pd.concat([frame, more], ignore_index=True)
        kept = np.argsort(table[:, 0])[:SHOWN_ROWS]
        frame, table = frame.take(kept).reset_index(drop=True), table[kept]
    rows = fit.problem.design.code(frame)
    return SampledRows(frame, table[:, 1], table[:, 2] + rows.offset - fit.predict(rows))


def curves(design: Design, sample: SampledRows, column: str, by: str | None = None) -> Curves:
    """The fit along a column. The groups' effects are left out, unless a grouping is drawn."""
    values: Any
    values, cells = _levels(design, sample, column, MOST_LEVELS), sample.frame[column]
    is_category = values is not None
    if is_category:
        places, row_places = np.arange(float(len(values))), pd.Index(values).get_indexer(cells)
    else:
        row_places = _numbers(cells)
        values = _grid(cells, design.is_linear_in(column))
        places = _numbers(values)
    strata, row_strata = _strata(design, sample, by)
    settings = {column: pd.Series(values).array.take(np.tile(np.arange(len(values)), len(strata)))}
    if by:
        settings[by] = pd.Series(strata).array.repeat(len(values))
    groups = not {column, by or column} <= {*design.inputs_for(False)}
    functions = _averages(design, sample, settings, groups)
    row_strata = np.where(is_category & (row_places < 0), -1, row_strata)
    return Curves(values, strata, is_category, functions, places, row_places, row_strata)


def _levels(design: Design, sample: SampledRows, column: str, most: int) -> list[Any] | None:
    """A category's levels, or a number's if it has only two. Of too many, the commonest."""
    known, counts = design.levels(column), sample.frame[column].value_counts()
    if known is None and len(counts) > 2:
        return None
    levels = known or sorted(counts.index[counts > 0])
    common = set(counts.index[:most] if len(levels) > most else levels)
    return [level for level in levels if level in common]


def _numbers(cells: Any) -> Array:
    """Numbers as they are, and dates as seconds from 1970."""
    cells = pd.Series(cells)
    if cells.dtype.kind == "M":
        cells = (cells.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
    return np.asarray(cells, float)


def _grid(cells: pd.Series, straight: bool) -> pd.Series:
    """Even steps along the column, and its own quantiles, which follow a crowded end."""
    shares = np.linspace(0, 1, POINTS // 2 if straight else POINTS)
    even = pd.Series(cells.min() + shares * (cells.max() - cells.min()))
    own = cells.quantile(shares[:: len(shares) - 1 if straight else 2], interpolation="nearest")
    return pd.concat([even[1:-1], own]).drop_duplicates().sort_values(ignore_index=True)


def _strata(design: Design, sample: SampledRows, by: str | None) -> tuple[list[Any], Indices]:
    """The levels of `by`; or a low, a middle and a high value of it, with each row's nearest."""
    if by is None:
        return [None], np.zeros(len(sample.frame), np.intp)
    levels, cells = _levels(design, sample, by, MOST_CURVES), sample.frame[by]
    if levels is not None:
        return levels, pd.Index(levels).get_indexer(cells)
    chosen = cells.quantile([0.1, 0.5, 0.9], interpolation="nearest").drop_duplicates()
    return chosen.tolist(), np.abs(_numbers(cells)[:, None] - _numbers(chosen)).argmin(axis=1)


def _averages(
    design: Design, sample: SampledRows, settings: dict[str, Any], groups: bool
) -> LinearFunctions:
    """The fit with some columns at each of their settings, averaged over the other columns."""
    count = len(next(iter(settings.values())))
    rows = max(BLOCK_CELLS // (count * (design.width + 1)), AVERAGED_ROWS)
    frame, counts = sample.frame[:rows], sample.counts[:rows]
    together = max(BLOCK_CELLS // (len(frame) * (design.width + 1)), 1)

    def change(chosen: Indices) -> Change:
        copies, targets = np.tile(np.arange(len(frame)), len(chosen)), chosen.repeat(len(frame))
        stacked = frame.take(copies)
        for name, cells in settings.items():
            stacked = with_column(stacked, name, cells.take(targets))
        return Change(design.code(stacked, groups), None, targets, counts[copies])

    blocks = np.split(np.arange(count), range(together, count, together))
    return average_functions(design, map(change, blocks), count)
