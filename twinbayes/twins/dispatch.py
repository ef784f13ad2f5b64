"""The two answers to a problem. Each side is imported only when it is asked for."""

import math
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, overload

from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem

if TYPE_CHECKING:
    import xarray as xr

    from twinbayes.analytic.categories import CategoriesPosterior
    from twinbayes.analytic.coin import CoinPosterior
    from twinbayes.analytic.linear.posterior import RegressionPosterior
    from twinbayes.analytic.naive_bayes.posterior import NaiveBayesPosterior
    from twinbayes.analytic.posterior import Posterior
    from twinbayes.problems.categories import Categories
    from twinbayes.problems.coin import Coin
    from twinbayes.problems.naive_bayes.problem import NaiveBayes
    from twinbayes.problems.regression.problem import Regression

MAX_CHECKED = 5000


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"expected a problem, such as a Regression, not {type(problem).__name__}")


@cache
def _twin(side: str, family: str) -> Any:
    return import_module(f"twinbayes.{side}.{family}")


@overload
def solve(problem: "Regression") -> "RegressionPosterior": ...
@overload
def solve(problem: "Coin") -> "CoinPosterior": ...
@overload
def solve(problem: "Categories") -> "CategoriesPosterior": ...
@overload
def solve(problem: "NaiveBayes") -> "NaiveBayesPosterior": ...
@overload
def solve(problem: Problem) -> "Posterior[Any]": ...
def solve(problem: Problem) -> Any:
    """The posterior in closed form, with no sampling.

    Args:
        problem: A `Regression`, `Coin`, `Categories` or `NaiveBayes`.

    Returns:
        The posterior of the problem's family, with its marginals, predictions and evidence.
    """
    require_problem(problem)
    return _twin("analytic", problem.family).solve(problem)


def with_known_precisions[P: Problem](problem: P) -> P:
    """The problem as the sampled side gets it. Empirical Bayes' precisions are filled in here."""
    require_problem(problem)
    twin: P = solve(problem).twin_problem() if problem.prior.maximised else problem
    return twin


def build(problem: Problem) -> Any:
    """The problem in PyMC, written as the lecture writes it.

    Args:
        problem: Any problem. Precisions that it maximises are fixed at the closed form's values.

    Returns:
        An ordinary `pm.Model`.
    """
    twin = with_known_precisions(problem)
    model = _twin("models", twin.family).build(twin)
    if twin is not problem:
        model.evidence_is_maximised = True
    return model


def sample(
    problem: Problem,
    draws: int = 2500,
    chains: int = 4,
    seed: Seed = None,
    *,
    tune: int = 250,
    target_accept: float | None = None,
    progress: bool | None = None,
) -> "xr.DataTree":
    """Draws from `build(problem)` by NUTS.

    A `ConvergenceWarning` is raised for divergences, a high R-hat or a low effective sample size.

    Args:
        problem: Any problem.
        draws: How many draws each chain keeps.
        chains: How many chains there are.
        seed: Makes the draws repeatable on one machine.
        tune: How many steps of adaptation come before the draws.
        target_accept: By default 0.8, or 0.9 for a regression of several blocks, and a run that
            diverges is made again with a higher one.
        progress: Show a progress bar. By default, on a terminal.

    Returns:
        An `xarray.DataTree` for ArviZ.
    """
    from twinbayes.models import sample as sampling

    twin = with_known_precisions(problem)
    options = {"tune": tune, "target_accept": target_accept, "progress": progress}
    return sampling.sample(twin, draws, chains, seed, maximised=twin is not problem, **options)


def require_checkable(problem: Problem) -> None:
    """Refuse a problem whose draws would take too long, and too much memory, to judge."""
    require_problem(problem)
    count = sum(math.prod(map(len, dims.values())) for dims in problem.variables.values())
    if count > MAX_CHECKED:
        raise InputError(
            f"checking by NUTS is limited to {MAX_CHECKED:,} unknowns, and this problem has "
            f"{count:,}. `solve` and `twinbayes fit` give the closed form alone"
        )
