"""Average differences and slopes: how y changes with one column, other things equal."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Seed, tail_levels
from twinbayes.common.errors import InputError
from twinbayes.distributions.base import Distribution
from twinbayes.workflow.effects import population
from twinbayes.workflow.effects.averaging import Change, average_functions
from twinbayes.workflow.effects.changes import level_changes, one_unit_apart, slope_changes
from twinbayes.workflow.effects.population import Source
from twinbayes.workflow.effects.simulated import Draws, Simulation

#: The most averages × dense columns in one table of effects.
MAX_CELLS = 200_000_000


class Question(NamedTuple):
    """Which effect is wanted.

    Attributes:
        levels: The values to set against the first, or None for a slope.
        whole_fit: Whether each row's whole fit is needed, and not only the terms that change.
    """

    column: str
    by: str | None
    levels: Sequence[Any] | None
    groups: bool
    whole_fit: bool


def effects(
    fit: RegressionPosterior,
    column: str,
    by: str | None = None,
    *,
    probability: float = 0.9,
    values: Sequence[Any] | None = None,
    rows: Any = None,
    groups: bool = True,
    original_scale: bool = False,
    of: str = "mean",
    draws: int | None = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """The change in the fit when one column changes in every row, averaged over the rows.

    Args:
        fit: A regression's posterior.
        column: A category, whose levels are each set against the first; or a number or a date,
            whose slope is taken, for one unit or one day.
        by: A category, within each level of which the average is taken.
        probability: The mass of the interval.
        values: Set these values of the column against the first of them.
        rows: The rows to average over; by default, the fitted rows with their weights.
        groups: False leaves the groups' own effects out, and so speaks of the population.
        original_scale: Undo the logarithm or square root of the formula's response.
        of: On the original scale, whether the change is in the "mean" of y or in its "median".
        draws, seed: On the original scale, the exact draws that the posterior is read from.

    Returns:
        A row for each difference or slope: the `mean`, `sd` and `median` of its posterior, an
        equal-tailed interval, and `p_positive`.
    """
    levels, design = tail_levels(probability), fit.problem.design
    simulation = Simulation.asked(fit, original_scale, of, draws, seed)
    compared = _compared(design.levels(column), values)
    question = Question(column, by, compared, groups, simulation is not None)
    source, strata = _rows_and_strata(fit, question, rows)
    if compared is not None and not len(compared):
        compared = population.levels_in(source, design, column, 0)
    elif (
        compared is None
        and simulation
        and population.levels_in(source, design, column, 2) == [0, 1]
    ):
        compared = [0, 1]
    if compared is not None and len(compared) < 2:
        raise InputError(f"{column!r} has only one level, so there is nothing to set against it")
    question = question._replace(levels=compared)
    index = _index(question, strata)
    if len(index) * design.width > MAX_CELLS:
        raise InputError(f"{len(index):,} effects are too many; choose a few levels with values=")

    changes = _changes(fit, question, source, strata)
    law: Distribution
    if simulation:
        work = sum(len(frame) for frame, _ in source()) * len(index) / len(strata)
        law = Draws(simulation.averages(changes, len(index), work), simulation)
    else:
        law = fit.law(average_functions(design, changes, len(index)))
    eti = f"eti{100 * probability:g}"
    figures = law.mean(), law.std(), *law.ppf([[0.5], [levels[0]], [levels[1]]]), law.sf(0.0)
    names = ["mean", "sd", "median", f"{eti}_lb", f"{eti}_ub", "p_positive"]
    return pd.DataFrame(np.column_stack(figures), index, names)


def _compared(levels: Sequence[Any] | None, values: Any) -> Sequence[Any] | None:
    if values is None:
        return levels
    if np.ndim(values) != 1 or len(values) < 2:
        raise InputError(f"values must be a list of two or more, not {values!r}")
    return list(values)


def _rows_and_strata(
    fit: RegressionPosterior, question: Question, rows: Any
) -> tuple[Source, Sequence[Any]]:
    """The rows to average over. None are read for an effect that does not depend on them."""
    (column, by, levels, groups, whole_fit), design = question, fit.problem.design
    needed = list(design.inputs_for(groups) if whole_fit else design.partners(column, groups))
    if not levels and not design.is_linear_in(column):
        needed.append(column)
    if rows is None and by and by not in design.inputs:
        raise InputError(f"the model does not use {by!r}; pass the table that has it as rows=")
    if rows is None and {*needed} <= {by} and (strata := design.levels(by) if by else [None]):
        return population.one_row_each(by, strata), strata
    names = list(dict.fromkeys([*needed, by] if by else needed or [column]))
    if rows is not None:
        source = population.given_rows(design, rows, names)
    else:
        source = population.fitted_rows(fit.problem, names)
    return source, population.strata_of(source, design, by)


def _changes(
    fit: RegressionPosterior, question: Question, source: Source, strata: Sequence[Any]
) -> Iterator[Change]:
    (column, by, levels, groups, whole_fit), design = question, fit.problem.design
    code = partial(design.code, groups=groups, only=None if whole_fit else column)
    pieces = population.pieces(source, by, strata)
    if levels is not None:
        return level_changes(code, pieces, column, levels, design.width)
    if whole_fit or not design.is_linear_in(column):
        return slope_changes(code, pieces, column, fit.problem.dataset)
    return level_changes(code, pieces, column, one_unit_apart(design, column), design.width)


def _index(question: Question, strata: Sequence[Any]) -> pd.Index:
    column, by, levels = question[:3]
    if levels is None:
        return pd.Index(strata, name=by) if by else pd.Index([column], name="slope")
    later = pd.Index(levels[1:], name=f"{column}, against {levels[0]}")
    return pd.MultiIndex.from_product([pd.Index(strata, name=by), later]) if by else later
