"""Sentences that tell the user what the data could not settle, and what was done about it."""

from collections.abc import Sequence

import numpy as np

from twinbayes.common.arrays import Indices
from twinbayes.problems.priors.automatic import ROWS_FOR_EACH_COLUMN
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.scaling import Scaling, Whitening

#: From this variance inflation factor on, a column is named as nearly a combination of others.
NAMED_INFLATION = 1e4

SHRUNK = (
    f"With fewer than {ROWS_FOR_EACH_COLUMN:g} rows for each column, the default prior is "
    "FullBayes(). The coefficients are shrunk together and should not be read one by one."
)
REPEATED = (
    "Repeated rows were counted once. The columns can pass through every distinct row, so a "
    "repeat would be taken as proof that there is no noise."
)
BINARY = (
    "The target holds only 0 and 1, so this is a linear model of the probability of a 1. A weight "
    "is a change in that probability, and a fitted value may fall outside 0 to 1. The noise is "
    "neither normal nor constant, so the weights' intervals are approximate, and predictive "
    "intervals do not describe single outcomes."
)
COUNTS = (
    "The target holds small counts, so this is a linear model of the mean count. A weight is a "
    "change in that mean, and a fitted value may be negative. The noise of counts is skewed and "
    "grows with the mean, so intervals are approximate, above all those for single rows."
)
#: Whole numbers from zero up are small counts while their mean is below this.
SMALL_COUNT = 5


def about_target(dataset: Dataset) -> list[str]:
    """Say what a linear model means for a y of zeros and ones, or of small counts."""
    rows, mean = dataset.summary.rows, dataset.summary.means[-1]
    variance = np.square(dataset.summary.factor[:, -1]).sum() / rows
    if not (0 < mean < SMALL_COUNT and variance):
        return []
    if abs(variance - mean * (1 - mean)) < 1e-9 * variance:
        return [BINARY]
    if not dataset.has_rows:
        return []
    # The first rows stand for the rest, so that a large file is not read again.
    y = next(dataset.rows.chunks()).y
    return [COUNTS] if y.min() == 0 and not (y % 1).any() else []


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def about_columns(
    dataset: Dataset, scaling: Scaling, names: Sequence[str], columns: Indices | slice
) -> list[str]:
    """Name the columns that are constant, and those that the data cannot tell apart."""
    constant, notes = scaling.scale == 0, []
    if isinstance(scaling, Whitening):
        assert scaling.mixing is not None
        root = scaling.mixing[:, scaling.kept] / scaling.scale[scaling.kept]
        constant, variance = ~root.any(axis=1), dataset.squares[columns] / dataset.summary.rows
        seen, unseen = (np.vecdot(part, part) for part in np.split(root, [scaling.rank], axis=1))
        tangled = (seen * variance > NAMED_INFLATION) | (unseen * variance > 1e-12)
        if empty := _chosen(names, ~constant & (variance == 0)):
            notes.append(f"No row tells of {empty}, so the interval there is the prior's.")
        if shown := _chosen(names, tangled):
            notes.append(
                f"The data cannot tell these columns apart, so their intervals are wide: {shown}."
            )
    if shown := _chosen(names, constant):
        notes.append(f"Constant in these rows, and given weight 0: {shown}.")
    return notes


def _chosen(names: Sequence[str], chosen: np.ndarray) -> str:
    return listed([names[place] for place in np.flatnonzero(chosen).tolist()])
