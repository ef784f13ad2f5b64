"""The response of a regression with an offset, whose rows keep only the difference."""

import math

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.problems.base import Problem
from twinbayes.problems.regression.problem import Regression


def _responses(problem: Regression) -> Array:
    """A regression's observed values, before any offset is taken off."""
    rows = problem.dataset.rows
    pairs = zip(rows.chunks(), rows.offsets(), strict=True)
    return np.concatenate([chunk.y + offset for chunk, offset in pairs])


def same_order(one: Regression, other: Regression) -> bool:
    """Whether two regressions have the same responses, row by row."""
    return _same_values(_responses(one), _responses(other), _offset_size(one, other))


def _same_values(one: Array, other: Array, size: float) -> bool:
    """Equal, but for what adding an offset of this size back may have rounded."""
    return one.shape == other.shape and np.allclose(one, other, 1e-14, 1e-14 * size)


def differ_by_offsets(one: Problem, other: Problem) -> bool:
    """Whether two regressions model the same response, with different offsets taken off it."""
    if not (isinstance(one, Regression) and isinstance(other, Regression)):
        return False
    size = _offset_size(one, other)
    if not size or not math.isclose(one.dataset.summary.rows, other.dataset.summary.rows):
        return False
    values = _responses(one), _responses(other)
    means = (
        np.average(y, weights=row_counts(p)) for y, p in zip(values, (one, other), strict=True)
    )
    return math.isclose(*means, abs_tol=1e-12 * size) and _same_values(
        np.sort(values[0]), np.sort(values[1]), size
    )


def _offset_size(*problems: Regression) -> float:
    """The largest offset of any row; 0 if there is none."""
    offsets = (offset for problem in problems for offset in problem.dataset.rows.offsets())
    return max(float(np.max(np.abs(offset))) for offset in offsets)


def row_counts(problem: Regression) -> Array:
    chunks = problem.dataset.rows.chunks()
    return np.concatenate([np.ones(len(y)) if w is None else w for _, y, w, _ in chunks])
