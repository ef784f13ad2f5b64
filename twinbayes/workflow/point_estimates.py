"""The most probable values of a problem's variables."""

from typing import Any

from twinbayes.problems.base import Problem
from twinbayes.problems.priors import PowerExponential
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve


def map_estimate(problem: Problem) -> dict[str, Any]:
    """`solve(problem).map()`, also where a power-exponential posterior has no closed form."""
    prior = getattr(problem, "prior", None)
    if isinstance(problem, Regression) and isinstance(prior, PowerExponential) and prior.q != 2:
        from twinbayes.analytic.power_exponential import posterior as power_exponential

        return power_exponential.map_estimate(problem)
    return dict(solve(problem).map())
