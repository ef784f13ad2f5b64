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
