"""Shared types, and the checks that turn users' arguments into numbers."""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbayes.common.errors import InputError

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Seed = int | np.random.Generator | None

EPSILON = float(np.finfo(float).eps)
COPY_BYTES = 2**21


def real_array(value: Any, name: str) -> Array:
    """Real numbers as an array. Numeric arrays keep their dtype and are not copied."""
    if type(value) is not np.ndarray:
        if hasattr(value, "toarray"):
            raise InputError(f"{name} is sparse; pass a dense array, such as {name}.toarray()")
        if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):
            value = np.ma.array(value)
        if np.ma.is_masked(value):
            raise InputError(f"{name} has masked (missing) values")
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OUS":
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def require_finite(array: Array, name: str) -> None:
    """Name the first NaN or infinite cell, if there is one."""
    finite = np.isfinite(array)
    if not finite.all():
        index = np.unravel_index(np.argmin(finite), array.shape)
        kind = "NaN" if np.isnan(array[index]) else "an infinite value"
        place = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
        raise InputError(f"{name} has {kind}" + (f" at {place}" if place else ""))


def finite_array(value: Any, name: str) -> Array:
    """A private, read-only float64 copy with no NaN or infinite cell."""
    array = np.array(real_array(value, name), dtype=float)
    require_finite(array, name)
    array.flags.writeable = False
    return array


def keep(array: Array) -> Array:
    """A read-only copy of a small array, or a read-only view of a large one."""
    kept = array.astype(float) if array.nbytes <= COPY_BYTES else array.view()
    kept.flags.writeable = False
    return kept


def positive(value: Any, name: str) -> float:
    """A finite number above zero."""
    try:
        number = math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}")
    return number


def whole(value: Any, name: str, least: int = 1) -> int:
    """An integer that is at least `least`."""
    try:
        if (number := operator.index(value)) >= least:
            return number
    except TypeError:
        pass
    raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def tail_levels(probability: float) -> tuple[float, float]:
    """The quantile levels of the equal-tailed interval that holds `probability`."""
    if not 0 <= probability <= 1:
        raise InputError(f"an interval's probability must be in [0, 1], not {probability!r}")
    return (1 - probability) / 2, (1 + probability) / 2
