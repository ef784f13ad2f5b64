"""A fitted line, with no distribution around it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes.common.arrays import Array, require_finite
from twinbayes.common.formatting import Printable, text_table
from twinbayes.problems.regression.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """y ≈ intercept + X·weights.

    Attributes:
        method: The name of the fit, for printing.
        data: The rows that were fitted.
        weights: One for each of `names`.
        penalty: λ: the penalty's factor, or a bound's multiplier.
    """

    method: str
    data: Dataset
    weights: Array
    penalty: float

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.design.names

    @property
    def intercept(self) -> float:
        means = self.data.summary.means
        return float(means[-1] - means[:-1] @ self.weights) if self.data.intercept else 0.0

    def predict(self, new: Any = None) -> Array:
        """The fit at new rows; by default, at the training rows."""
        if new is None:
            X = self.data.whole.X
            offset: Any = (
                np.hstack(list(self.data.rows.offsets())) if self.data.design.has_offset else 0.0
            )
        else:
            X, _, offset = self.data.design.code(new)
        require_finite(X, "X")
        return np.asarray(X @ self.weights + self.intercept + offset)

    @property
    def residuals(self) -> Array:
        return self.data.whole.y - self.data.whole.X @ self.weights - self.intercept

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        start = int(not self.data.intercept)
        names, values = ("intercept", *self.names), np.append(self.intercept, self.weights)
        return pd.DataFrame({"weight": values[start:]}, list(names[start:]))

    def _title(self) -> str:
        return f"{self.method} with λ = {self.penalty:.6g}"

    def __repr__(self) -> str:
        title = f"{self._title()}, on {self.data.summary.rows:,.10g} rows"
        return "\n".join([title, text_table(self.summary()), *self.data.rows.notes])
