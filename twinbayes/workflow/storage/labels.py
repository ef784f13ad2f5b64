"""The labels of classes and levels as JSON's values, and back."""

import datetime as dt
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.errors import InputError

#: For each type that JSON lacks: its class, what writes it, and what reads it. Subclasses first.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "timestamp": (dt.datetime | np.datetime64, lambda x: pd.Timestamp(x).isoformat(), pd.Timestamp),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (dt.timedelta | np.timedelta64, lambda x: str(pd.Timedelta(x)), pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], lambda parts: pd.Period(*parts)),
    "tuple": (tuple, lambda x: labels_to_state(x), lambda parts: labels_from_state(parts)),
    "interval": (
        pd.Interval,
        lambda x: labels_to_state([x.left, x.right, x.closed]),
        lambda parts: pd.Interval(*labels_from_state(parts)),
    ),
}


def labels_to_state(labels: Iterable[Any]) -> list[Any]:
    return [_written(label) for label in labels]


def labels_from_state(state: list[Any]) -> tuple[Any, ...]:
    return tuple(_TYPES[x["type"]][2](x["value"]) if isinstance(x, dict) else x for x in state)


def _written(label: Any) -> Any:
    if isinstance(label, np.generic) and label.dtype.kind not in "mM":
        label = label.item()
    if isinstance(label, str | int | None) or (isinstance(label, float) and math.isfinite(label)):
        return label
    for name, (kind, write, _) in _TYPES.items():
        if isinstance(label, kind):
            return {"type": name, "value": write(label)}
    raise InputError(f"the label {label!r} cannot be saved; use text, numbers or dates as labels")
