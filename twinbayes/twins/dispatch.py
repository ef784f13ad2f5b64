"""The two answers to a problem. Each side is imported only when it is asked for."""

import math
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem

if TYPE_CHECKING:
    import xarray as xr

MAX_CHECKED = 5000


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"expected a problem, such as a Regression, not {type(problem).__name__}")


@cache
def _twin(side: str, family: str) -> Any:
    return import_module(f"twinbayes.{side}.{family}")


def solve(problem: Problem) -> Any:
    """The posterior in closed form: a `Posterior`, with the extras of the problem's family."""
    require_problem(problem)
    return _twin("analytic", problem.family).solve(problem)


def with_known_precisions[P: Problem](problem: P) -> P:
    """The problem as the sampled side gets it. Empirical Bayes' α and β are filled in here."""
    require_problem(problem)
    twin: P = (
        solve(problem).twin_problem() if problem.prior.maximised else problem
    )
    return twin


def build(problem: Problem) -> Any:
    """The problem as an ordinary `pm.Model`, written as the lecture writes it."""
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
    """Draws from the posterior by NUTS, as an ArviZ DataTree.

    Args:
        draws: For each chain, after `tune` steps of adaptation.
        target_accept: By default 0.8, and a run that diverges is made again with a higher one.
        progress: Show a progress bar. By default, on a terminal.

    A `ConvergenceWarning` is raised for divergences, a high R-hat or a low effective sample size.
    """
    from twinbayes.models import sample as sampling

    twin = with_known_precisions(problem)
    options = {"tune": tune, "target_accept": target_accept, "progress": progress}
    tree = sampling.sample(twin, draws, chains, seed, **options)
    if twin is not problem:
        known = {
            "weight_precision": 1 / float(twin.prior.cov),
            "noise_precision": twin.prior.noise_precision,
        }
        tree["constant_data"] = type(tree)(tree.dataset.assign(known))
    return tree


def require_checkable(problem: Problem) -> None:
    """Refuse a problem whose draws would take too long, and too much memory, to judge."""
    require_problem(problem)
    count = sum(math.prod(map(len, dims.values())) for dims in problem.variables.values())
    if count > MAX_CHECKED:
        raise InputError(
            f"checking by NUTS is limited to {MAX_CHECKED:,} unknowns, and this problem has "
            f"{count:,}. `solve` and `twinbayes fit` give the closed form alone"
        )
