"""The two answers to a problem. Each side is imported only when it is asked for."""

from importlib import import_module
from typing import Any

from twinbayes.errors import InputError
from twinbayes.problems.base import Problem


def solve(problem: Problem) -> Any:
    """The posterior, in closed form."""
    if not isinstance(problem, Problem):
        raise InputError(f"expected a problem, such as a Regression, not {type(problem).__name__}")
    return import_module(f"twinbayes.analytic.{problem.family}").solve(problem)
