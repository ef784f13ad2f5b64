"""Choosing a polynomial's degree or a basis's size by the evidence, and averaging over it."""

from collections.abc import Callable, Iterable
from typing import Any

from twinbayes.common.arrays import whole
from twinbayes.common.errors import InputError
from twinbayes.design.bases import Polynomial
from twinbayes.problems.priors import FullBayes, RegressionPrior
from twinbayes.problems.regression.problem import Regression
from twinbayes.workflow.selection.comparison import Comparison, compare

PLACEHOLDER = "{size}"
DEFAULT_SIZES = range(11)

SHRINKING = FullBayes()


def compare_sizes(
    x: Any,
    y: Any,
    sizes: Iterable[int] | None = None,
    *,
    basis: Callable[[int], Any] = Polynomial,
    prior: Any = None,
    weight_prior: RegressionPrior = SHRINKING,
    sample_weight: Any = None,
) -> Comparison:
    """Compare one regression at several sizes. The models' names are the sizes.

        compare_sizes(x, y, range(2, 12), basis=Spline)
        compare_sizes("y ~ poly(x, {size}) + z", table, range(6))

    Args:
        x: The values to expand; or a formula in which {size} stands for the size.
        y: The targets; or the formula's table.
        sizes: By default, those from 0 to 10 that the basis and the data allow.
        basis: Makes the basis of a given size. A formula names its own.
        prior: The sizes' prior weights, as in `compare`.
        weight_prior: Each regression's prior.
        sample_weight: Row counts.
    """
    if isinstance(x, str) and PLACEHOLDER not in x:
        raise InputError(f'the formula must hold {PLACEHOLDER}, as in "y ~ poly(x, {PLACEHOLDER})"')
    if not callable(basis) or hasattr(type(basis), "transform"):
        raise InputError(f"basis must make a basis from a size, as Spline does; not be {basis!r}")

    def problem(size: int) -> Regression:
        if isinstance(x, str):
            formula = x.replace(PLACEHOLDER, str(size))
            return Regression.from_formula(formula, y, weight_prior, sample_weight=sample_weight)
        return Regression(x, y, weight_prior, sample_weight=sample_weight, basis=basis(size))

    if sizes is None:
        problems = _allowed(problem)
    elif isinstance(sizes, Iterable):
        problems = {size: problem(size) for size in [whole(n, "each size", 0) for n in sizes]}
    else:
        raise InputError(f"sizes must be several whole numbers, such as range(9), not {sizes!r}")
    if not problems:
        raise InputError("sizes is empty")
    comparison = compare(problems, prior)
    if len(problems) > 1 and comparison.best == max(problems):
        comparison.notes += ("The largest size is the most probable, so try larger ones too.",)
    return comparison


def _allowed(problem: Callable[[int], Regression]) -> dict[int, Regression]:
    """Each default size from the basis's least to the most that the data allow."""
    problems = {}
    for size in DEFAULT_SIZES:
        try:
            problems[size] = problem(size)
        except InputError:
            if problems:
                break
            if size == DEFAULT_SIZES[-1]:
                raise
    return problems
