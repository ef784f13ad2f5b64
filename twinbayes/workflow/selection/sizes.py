"""Choosing a polynomial's degree or a basis's size by the evidence, and averaging over it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from twinbayes.common.arrays import whole
from twinbayes.common.errors import InputError
from twinbayes.design.bases import Polynomial
from twinbayes.problems.priors import FullBayes, RegressionPrior
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.workflow.selection.comparison import Comparison, compare

PLACEHOLDER = "{size}"
#: The default search tries the sizes up to this one, and then at least `MARGIN` past the best.
FIRST_RANGE, MARGIN = 10, 5
#: It stops at this many columns, or at as many as there are rows.
MAX_COLUMNS = 200
SHRINKING = FullBayes()


def compare_sizes(
    x: Any,
    y: Any,
    sizes: Iterable[int] | None = None,
    *,
    basis: Callable[[int], Any] = Polynomial,
    prior: Any = None,
    weight_prior: RegressionPrior | None = SHRINKING,
    sample_weight: Any = None,
) -> Comparison:
    """Compare one regression at several sizes. The models' names are the sizes.

        compare_sizes(x, y, range(2, 12), basis=Spline)
        compare_sizes("y ~ poly(x, {size}) + z", table, range(6))

    Args:
        x: The values to expand; or a formula in which {size} stands for the size.
        y: The targets; or the formula's table.
        sizes: By default, those from 0 to 10 that the basis and the data allow; and then, unless
            `prior` is given, larger ones until the best lies well inside the range.
        basis: Makes the basis of a given size. A formula names its own.
        prior: The sizes' prior weights, as in `compare`.
        weight_prior: Each regression's prior. `FullBayes()` suits a curve, whose single weights
            are of no interest.
        sample_weight: Row counts.

    Returns:
        What `compare` returns.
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
        fits = _search(problem, may_grow=prior is None)
    elif isinstance(sizes, Iterable):
        fits = {size: problem(size) for size in [whole(n, "each size", 0) for n in sizes]}
    else:
        raise InputError(f"sizes must be several whole numbers, such as range(9), not {sizes!r}")
    if not fits:
        raise InputError("sizes is empty")
    comparison = compare(fits, prior)
    if len(fits) == 1 or comparison.best != max(fits):
        return comparison
    advice = "so try larger ones too" if sizes is not None else "and the search stops there"
    note = f"The largest size is the most probable, {advice}."
    return replace(comparison, notes=(*comparison.notes, note))


def _search(problem: Callable[[int], Regression], may_grow: bool) -> dict[int, Any]:
    """The posteriors from the basis's least size on, until the best lies well inside the range."""
    fits: dict[int, Any] = {}
    for size in count():
        try:
            fit = solve(problem(size))
        except InputError:
            if fits:  # The data allow no larger size.
                break
            if size == FIRST_RANGE:
                raise
            continue
        rows, width = fit.problem.dataset.summary.rows, fit.problem.design.width
        if fits and rows != fits[size - 1].problem.dataset.summary.rows:
            break  # This size passes through every distinct row, so it counts repeats only once.
        fits[size] = fit
        best = max(fits, key=lambda each: fits[each].log_evidence)
        # The evidence of a basis with knots is jagged in its size, so one fall proves nothing.
        inside = size >= best + max(MARGIN, best // 2)
        if size >= FIRST_RANGE and (inside or not may_grow or width >= min(rows, MAX_COLUMNS)):
            break
        if size >= MAX_COLUMNS:
            break
    return fits
