"""From a user's X and y to a design, its rows and their summary."""

import warnings
from typing import Any

import numpy as np

from twinbayes.common.errors import DataWarning
from twinbayes.design.base import Design
from twinbayes.design.rows import ArrayRows, Rows
from twinbayes.design.summary import Summary


def is_table(X: Any) -> bool:
    """Whether X has named columns, or lives on a cluster."""
    marks = "collect_schema", "columns", "dask"
    return type(X) is not np.ndarray and (isinstance(X, dict) or any(hasattr(X, m) for m in marks))


def design_and_rows(
    X: Any, y: Any, sample_weight: Any, basis: Any, intercept: bool
) -> tuple[Design, Rows]:
    if basis is None and not is_table(X):
        rows = ArrayRows(X, y, sample_weight)
        return Design(rows.chunk.X.shape[1]), rows
    from twinbayes.design.sources import from_columns

    return from_columns(X, y, sample_weight, basis, intercept)


def read_rows(rows: Rows) -> Summary:
    """The one pass over the rows, with a warning if some were dropped."""
    summary = rows.summarise()
    if rows.dropped:
        warnings.warn(" ".join(rows.notes), DataWarning, stacklevel=3)
    return summary
