"""One number that is made from a regression's weights, and its posterior."""

from typing import Any

import numpy as np

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.workflow.effects.averaging import Change, average_functions
from twinbayes.workflow.effects.combination import read_combination
from twinbayes.workflow.effects.simulated import Draws, Simulation


def contrast(
    fit: RegressionPosterior,
    rows: Any,
    other_rows: Any = None,
    *,
    groups: bool = True,
    original_scale: bool = False,
    of: str = "mean",
    draws: int | None = None,
    seed: Seed = 0,
) -> Distribution:
    """A linear combination of weights, or the mean fit on some rows less that on others.

    Args:
        fit: A regression's posterior.
        rows: A combination such as "a - 2*b"; or rows, whose fits are averaged.
        other_rows: Rows whose average fit is subtracted.
        groups: False leaves the groups' effects out of the rows' fits.
        original_scale, of, draws, seed: As for `effects`.

    Returns:
        The posterior distribution of that one number.
    """
    simulation = Simulation.asked(fit, original_scale, of, draws, seed)
    if isinstance(rows, str) and other_rows is None:
        if simulation:
            raise InputError(
                "a combination of weights has no original scale; contrast two sets of rows, or "
                "use effects"
            )
        return fit.law(read_combination(rows, fit.problem))
    design = fit.problem.design
    sets = [design.code(each, groups) for each in (rows, other_rows) if each is not None]
    if not sets or not all(len(each.X) for each in sets):
        raise InputError("a contrast needs at least one row on each side")
    changes = [_mean_fit(each, target) for target, each in enumerate(sets)]
    signs = np.array([[1.0, -1.0][: len(sets)]])
    if simulation:
        averages = simulation.averages(changes, len(sets), sum(len(each.X) for each in sets))
        return Draws(signs[0] @ averages, simulation)
    constant, intercept, weights, effects = average_functions(design, changes, len(sets))
    effects = tuple(type(matrix)(signs) @ matrix for matrix in effects)
    combined = (signs @ constant).reshape(()), signs @ intercept, signs @ weights
    return fit.law(LinearFunctions(*combined, effects))


def _mean_fit(rows: NewRows, target: int) -> Change:
    return Change(rows, None, np.full(len(rows.X), target), np.ones(len(rows.X)))
