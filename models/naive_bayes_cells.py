"""What naive Bayes' model observes: the table's own cells, or a few with the same likelihood."""

from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.problems.count_priors import as_counts
from twinbayes.problems.naive_bayes.problem import NaiveBayes

#: The most rows × (levels + words + numeric columns).
MAX_CELLS = 50_000_000


class Cells(NamedTuple):
    """The values of one observed variable.

    Attributes:
        which: For each value, its class × the number of columns + its column.
        counts: How many times each value counts, or None for once.
    """

    values: np.ndarray
    which: Indices
    counts: Array | None


def level_groups(problem: NaiveBayes) -> dict[int, list[int]]:
    """The counted columns, by their number of levels."""
    groups: dict[int, list[int]] = {}
    for place, counts in problem.counted.items():
        groups.setdefault(counts.shape[1], []).append(place)
    return groups


def level_counts(problem: NaiveBayes) -> dict[int, Array]:
    """For each number of levels, the counts: a row for each class and column."""
    counted = problem.counted
    return {
        size: np.stack([counted[place] for place in places], axis=1).reshape(-1, size)
        for size, places in level_groups(problem).items()
    }


def row_width(problem: NaiveBayes) -> int:
    """The levels, words and numeric columns."""
    return sum(counts.shape[1] for counts in problem.counted.values()) + len(problem.numeric.mean)


def cells_of(problem: NaiveBayes) -> dict[str, Cells]:
    """Every cell of the problem's rows that is not missing, by variable."""
    y, weights, columns = problem.rows
    if len(y) * row_width(problem) > MAX_CELLS:
        raise InputError(
            f"the PyMC model of naive Bayes holds at most {MAX_CELLS:,} rows × (levels + words + "
            "numeric columns); solve has no such limit"
        )

    def present(table: np.ndarray, known: np.ndarray) -> Cells:
        row, column = np.nonzero(known)
        counts = None if weights is None else weights[row]
        return Cells(table[row, column], y[row] * table.shape[1] + column, counts)

    cells = {"y": Cells(y, y, weights)}
    if problem.has_words and problem.counted:
        words = as_counts(columns[0].toarray(), "for PyMC, the word counts in X")
        return cells | {"documents": Cells(words.astype(int), y, weights)}
    for size, places in level_groups(problem).items():
        codes = np.column_stack([columns[place] for place in places]).astype(int)
        cells[f"cells_of_{size}_levels"] = present(codes, codes >= 0)
    if len(problem.numeric.columns):
        numbers = np.column_stack([columns[place] for place in problem.numeric.columns])
        cells["numbers"] = present(numbers, ~np.isnan(numbers))
    return cells


def condensed(problem: NaiveBayes) -> dict[str, Cells] | None:
    """Cells with the table's counts, means and variances; None if its word counts are not whole.

    Each level is there once with its count. A class's numbers become two, one sd either side of
    their mean, and its documents become one.
    """
    classes = np.arange(len(problem.classes))
    cells = {"y": Cells(classes, classes, problem.tally.classes)}
    if problem.has_words and problem.counted:
        words = problem.counted[0]
        if (words % 1).any() or words.sum() >= 2**31:
            return None
        return cells | {"documents": Cells(words.astype(int), classes, np.ones(len(classes)))}
    for size, counts in level_counts(problem).items():
        which, level = np.indices(counts.shape).reshape(2, -1)
        cells[f"cells_of_{size}_levels"] = Cells(level, which, counts.ravel())
    count, mean, scatter = (values.ravel() for values in problem.moments)
    seen = np.flatnonzero(count)
    pairs = mean[seen] + np.outer([-1, 1], np.sqrt(scatter[seen] / count[seen]))
    return cells | {"numbers": Cells(pairs.ravel(), np.tile(seen, 2), np.tile(count[seen] / 2, 2))}
