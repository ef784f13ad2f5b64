"""A classifier's arguments, in whatever form they come, as a table and coded labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from twinbayes.common.arrays import Indices
from twinbayes.common.errors import InputError
from twinbayes.io.frames import as_pandas


class CellError(InputError, TypeError):
    """A cell is neither a label nor a number."""


def series_values(column: pd.Series) -> Any:
    """A NumPy array, or the pandas array where NumPy has no such type."""
    plain = isinstance(column.dtype, np.dtype | pd.SparseDtype)
    return column.to_numpy() if plain else column.array


def unmasked(values: Any) -> Any:
    """A masked array, or a list of them, with NaN in each masked cell. Anything else as it is."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        return [unmasked(item) for item in values]
    if isinstance(values, dict) and not sparse.issparse(values):
        return {name: unmasked(column) for name, column in values.items()}
    if not np.ma.isMaskedArray(values):
        return values
    if values.dtype.names:
        return {name: unmasked(values[name]) for name in values.dtype.names}
    cells, mask = np.asarray(values.data), np.ma.getmaskarray(values)
    if not mask.any():
        return cells
    if cells.dtype.kind in "mM":
        return np.where(mask, np.array("NaT", cells.dtype), cells)[()]
    return np.where(mask, np.nan, cells if cells.dtype.kind == "f" else cells.astype(object))[()]


def require_same_index(X: Any, y: Any, sample_weight: Any) -> None:
    """Rows are paired by position, so pandas objects must agree on their order."""
    labelled = pd.Series | pd.DataFrame
    for name, values in (("y", y), ("sample_weight", sample_weight)):
        both = isinstance(X, labelled) and isinstance(values, labelled)
        if both and len(X) == len(values) and not values.index.equals(X.index):
            raise InputError(
                f"the index of {name} differs from X's, so their rows may not match. "
                f"Use {name}.loc[X.index] to match by label, or {name}.to_numpy() by position"
            )


def is_frame(X: Any) -> bool:
    """Whether X has named columns. A sparse matrix may be a dict too, but does not."""
    named = isinstance(X, dict) or hasattr(type(X), "columns")
    return named and not sparse.issparse(X)


def as_table(X: Any) -> Any:
    """A frame, a sparse matrix or a two-dimensional array. A vector is one column."""
    X = unmasked(X)
    records = isinstance(X, list) and X and isinstance(X[0], dict)
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif isinstance(X, pd.Series):
        X = X.to_numpy() if X.name is None else X.to_frame()
    elif records or is_frame(X):
        X = as_pandas(X)
    else:
        X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        X = as_pandas(X) if X.dtype.names else X
    if X.ndim not in (1, 2):
        raise InputError(f"X must be rows by columns, not of shape {X.shape}")
    return X if X.ndim == 2 else X.reshape(-1, 1)


def read_labels(y: Any, rows: int) -> tuple[Indices, list[Any]]:
    """A code for each row (−1 if its class is missing), and the label of each code."""
    values = series_values(y) if isinstance(y, pd.Series) else unmasked(y)
    if not isinstance(values, pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(y, list | tuple) else None)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"X has {rows} rows, but y has the shape {values.shape}")
    try:
        codes, found = pd.factorize(values if values.ndim == 1 else values[:, 0])
    except TypeError as error:
        raise CellError(f"y must hold one label a row, but has an {error}") from None
    labels = pd.Index(found).tolist()
    if wrong := [label for label in labels if isinstance(label, float) and label % 1 != 0]:
        raise InputError(f"y must hold class labels, not continuous values such as {wrong[0]}")
    return codes, labels
