"""The most probable values of a problem's variables."""

from typing import Any

from twinbayes.problems.base import Problem
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve


def map_estimate(problem: Problem) -> dict[str, Any]:
    """`solve(problem).map()`, also where a power-exponential posterior has no closed form.

    Args:
        problem: Any problem.

    Returns:
        The most probable value of each variable, by name.
    """
    if isinstance(problem, Regression) and not getattr(problem.prior, "is_normal", True):
        from twinbayes.analytic.power_exponential import posterior as power_exponential

        return power_exponential.map_estimate(problem)
    return dict(solve(problem).map())
