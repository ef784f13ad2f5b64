"""A prior's mean and covariance: checked, and matched to the columns by their labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, Indices, finite_array
from twinbayes.common.errors import InputError


def split_labels(value: Any, name: str) -> tuple[Any, tuple[str, ...] | None]:
    """The numbers of a dict, a Series or a DataFrame, and their labels; None if there are none."""
    if isinstance(value, Mapping):
        return list(value.values()), tuple(map(str, value))
    if not hasattr(value, "loc") or not hasattr(value, "index"):
        return value, None
    labels = value.index.tolist()
    if value.ndim == 2:
        if len(set(labels)) != value.shape[1] or set(labels) != set(value.columns):
            raise InputError(f"{name} must have the same labels on its rows and on its columns")
        value = value[labels]
    # The index 0, 1, 2, ... is what pandas gives to values that nobody labelled.
    return value.to_numpy(), None if labels == list(range(len(labels))) else tuple(map(str, labels))


def label_order(labels: Sequence[str], columns: Sequence[str], name: str) -> Indices:
    """Where each column is among the labels."""
    place = {label: index for index, label in enumerate(labels)}
    if len(place) < len(labels):
        raise InputError(f"the prior's {name} has a label twice")
    if unknown := sorted(set(labels) - set(columns)):
        shown = ", ".join(map(repr, columns[:12])) + ", ..." * (len(columns) > 12)
        raise InputError(
            f"the prior's {name} has the label {unknown[0]!r}, which is not one of the columns "
            f"that it applies to: {shown}"
        )
    if absent := [column for column in columns if column not in place]:
        raise InputError(f"the prior's {name} has no value for the column {absent[0]!r}")
    return np.array([place[column] for column in columns], dtype=np.intp)


def checked_mean(value: Any, name: str) -> Array:
    mean = finite_array(value, name)
    if mean.ndim > 1:
        raise InputError(f"{name} must be a number or a vector, not of shape {mean.shape}")
    return mean


def checked_covariance(value: Any, name: str) -> Array:
    cov = finite_array(value, name)
    if cov.ndim < 2:
        if (cov <= 0).any():
            raise InputError(f"{name} must be positive")
        return cov
    if cov.ndim > 2 or cov.shape[0] != cov.shape[1]:
        raise InputError(f"{name} must be a number, a vector or a square matrix, not {cov.shape}")
    sd = np.sqrt(np.abs(cov.diagonal()))
    if (np.abs(cov - cov.T) > 1e-8 * np.outer(sd, sd)).any():
        raise InputError(f"{name} must be symmetric")
    try:
        np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite") from None
    return cov
