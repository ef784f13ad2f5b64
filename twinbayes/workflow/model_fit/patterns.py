"""Tests for patterns in leave-one-out residuals, which under a right model are standard normal.

Each returns its concerns as sentences. A test that looks along the fit and along each input gives
half of its level to the fit, and shares the other half among the inputs.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.problems.regression.notes import listed

#: Each kind of concern is raised about a right model roughly this often.
LEVEL = 0.01
DEGREE = 3
#: A category's commonest levels are compared, if they have rows enough. The others are pooled.
MAX_LEVELS, MIN_LEVEL_ROWS = 12, 6
MOST_NAMED = 3


def shape(residual: Array) -> list[str]:
    """Shapiro and Wilk's test."""
    from scipy.stats import shapiro

    if shapiro(residual).pvalue < LEVEL:
        return ["The residuals are not normal, so prediction intervals are miscalibrated."]
    return []


def scale(residual: Array, freedom: float) -> list[str]:
    """A χ² test of the residuals' mean square, for a prior that states how large the noise is."""
    square = float(np.mean(residual**2))
    above = special.chdtrc(freedom, square * freedom)
    if min(above, 1 - above) >= LEVEL / 2:
        return []
    size, width = ("larger", "narrow") if square > 1 else ("smaller", "wide")
    return [f"The errors are {size} than the prior allows, so the intervals are too {width}."]


def bends(residual: Array, fitted: Array, numbers: pd.DataFrame, freedom: float) -> list[str]:
    """F tests of a cubic against a line, in the fitted value and in each numeric input.

    Args:
        residual: Ordinary residuals. Standardised ones would give rows of high leverage, on which
            a cubic leans, too much weight.
        freedom: The residuals' degrees of freedom.
    """
    gains, used = _polynomial_gains(np.column_stack([fitted, numbers]), residual)
    left = np.var(residual) * len(residual) - gains.sum(axis=0)
    added = used[1:].sum(axis=0)
    p_values = _f_test(gains[1:].sum(axis=0), added, left, freedom - added)
    if names := _significant(pd.Series(p_values[1:], numbers.columns)[used[1, 1:]]):
        return [f"The residuals bend with {names}: a smooth or another term may be missing."]
    if p_values[0] < LEVEL / 2:
        return ["The residuals bend with the fit: a term may be missing."]
    return []


def changing_noise(
    residual: Array, fitted: Array, numbers: pd.DataFrame, categories: pd.DataFrame, log_of: str
) -> list[str]:
    """F tests of the residuals' size: a line and a cubic in each rank, and a mean for each level.

    Args:
        log_of: The response's name, if it could be replaced by its logarithm; otherwise "".
    """
    # This power of a normal's size is itself nearly normal (Wilson and Hilferty).
    size, count = np.abs(residual) ** (2 / 3), len(residual)
    total = np.var(size) * count
    ranks = pd.DataFrame(np.column_stack([fitted, numbers])).rank().to_numpy()
    gains, used = (part.cumsum(axis=0)[[0, -1]] for part in _polynomial_gains(ranks, size))
    line, cubic = _f_test(gains, used, total - gains, count - 1 - used)
    p_values = np.where(used[1] > 1, 2 * np.minimum(line, cubic), line)
    by_input = dict(zip(numbers.columns, p_values[1:], strict=True))
    for name, column in categories.items():
        gain, levels = _level_gain(column, size)
        by_input[name] = _f_test(gain, levels - 1, total - gain, count - levels)

    found = []
    if names := _significant(pd.Series(by_input, dtype=float)):
        found.append(names)
    if p_values[0] < LEVEL / 2:
        found.append("the fit")
    if not found:
        return []
    grows = line[0] < LEVEL / 2 and ranks[:, 0] @ (size - size.mean()) > 0
    advice = f" The noise grows with the fit, so try the log of {log_of}." * bool(grows and log_of)
    return [
        f"The noise changes with {' and with '.join(found)}, so prediction intervals are too wide "
        f"for some rows and too narrow for others.{advice}"
    ]


def split_inputs(
    inputs: pd.DataFrame, factors: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numeric inputs, dates among them, and the categories. A grouping factor is a category."""
    grouping = inputs.columns.isin(factors)
    kinds = np.array([dtype.kind for dtype in inputs.dtypes], dtype=str)
    numeric, timed = np.isin(kinds, [*"iuf"]) & ~grouping, np.isin(kinds, [*"mM"]) & ~grouping
    numbers = [inputs.loc[:, numeric], inputs.loc[:, timed].astype("int64")]
    return pd.concat(numbers, axis=1).astype(float), inputs.loc[:, ~(numeric | timed)]


def _polynomial_gains(columns: Array, response: Array) -> tuple[Array, np.ndarray]:
    """For each degree and column: the squares that its polynomial explains beyond the lower ones.

    The second result is False where the column has too few distinct values for that degree.
    """
    centred = columns - columns[0]
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max(axis=0) + 1e-300
    basis = [np.full_like(centred, len(centred) ** -0.5)]
    for _ in range(DEGREE):
        following = centred * basis[-1]
        for lower in basis:
            following -= lower * np.sum(lower * following, axis=0)
        norms = np.linalg.norm(following, axis=0)
        basis.append(np.divide(following, norms, out=np.zeros_like(following), where=norms > 1e-7))
    polynomials = np.array(basis[1:])
    return (response @ polynomials) ** 2, polynomials.any(axis=1)


def _level_gain(column: pd.Series, response: Array) -> tuple[float, int]:
    """The squares that a mean for each level explains, and the number of levels."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    kept = np.isin(codes, common[counts[common] >= MIN_LEVEL_ROWS])
    codes = pd.factorize(np.where(kept, codes, -1))[0]
    sums = np.bincount(codes, response - response.mean())
    return float(np.sum(sums**2 / np.bincount(codes))), len(sums)


def _f_test(gain: Array | float, df: Array | int, left: Array | float, spare: Array | int) -> Array:
    """The p-value of an F test; 1 where there is nothing to test."""
    with np.errstate(all="ignore"):
        ratio = np.divide(gain, df) / (np.maximum(left, 0) / spare)
        return np.asarray(np.nan_to_num(special.fdtrc(df, spare, ratio), nan=1))


def _significant(p_values: pd.Series) -> str:
    """The inputs that pass Bonferroni's threshold, the clearest first."""
    passed = p_values[p_values < LEVEL / 2 / max(len(p_values), 1)].sort_values()
    return listed(list(map(str, passed.index)), MOST_NAMED)
