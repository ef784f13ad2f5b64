"""What every prior shares: its checks, its printed form, and the facts that it states."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np


class Prior:
    """The base of the priors, which are frozen dataclasses."""

    #: True where the precisions are set to the maximum of the evidence, not integrated out.
    maximised = False
    #: Whether it lacks numbers of its own, and so is scaled afresh by all the rows so far.
    scaled_by_data = False
    #: For each argument that was given as a dict, a Series or a DataFrame, its labels.
    labels: Mapping[str, tuple[Any, ...]] = {}

    def _check(self, check: Callable[[Any, str], object], *names: str) -> None:
        """Replace each named field by its checked value."""
        for name in names:
            value = check(getattr(self, name), f"{type(self).__name__}'s {name}")
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self) if field.repr)  # type: ignore[arg-type]
        shown = (f"{name}={_brief(value)}" for name, value in values if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _brief(value: Any) -> str:
    if isinstance(value, Prior):
        return repr(value)
    if np.size(value) > 4:
        return f"<{' × '.join(map(str, np.shape(value)))} array>"
    return f"{float(value):.6g}" if np.ndim(value) == 0 else str(np.asarray(value).tolist())
