"""A fitted line, with no distribution around it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes.common.arrays import Array, require_finite
from twinbayes.common.formatting import text_table
from twinbayes.problems.priors import Gaussian
from twinbayes.problems.regression.problem import Regression

if TYPE_CHECKING:
    import pandas as pd


#: A regression needs a prior to be made. This one asks nothing of the data, and is never used.
UNUSED = Gaussian(0, 1, 1)


def read(X: Any, y: Any, **options: Any) -> Regression:
    """The data, checked and summarised as for any regression."""
    return Regression(X, y, UNUSED, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """y ≈ intercept + X·weights. `penalty` is λ: the penalty's factor, or a bound's multiplier."""

    method: str
    data: Regression
    weights: Array
    penalty: float

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.names

    @property
    def intercept(self) -> float:
        means = self.data.dataset.summary.means
        return float(means[-1] - means[:-1] @ self.weights) if self.data.intercept else 0.0

    def predict(self, new: Any = None) -> Array:
        """The fit at new rows; by default, at the training rows."""
        X = self.data.X if new is None else self.data.design.matrix(new)
        require_finite(X, "X")
        return X @ self.weights + self.intercept

    @property
    def residuals(self) -> Array:
        return self.data.y - self.predict()

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        start = int(not self.data.intercept)
        names, values = ("intercept", *self.names), np.append(self.intercept, self.weights)
        return pd.DataFrame({"weight": values[start:]}, list(names[start:]))

    def _title(self) -> str:
        return f"{self.method} with λ = {self.penalty:.6g}"

    def __repr__(self) -> str:
        title = f"{self._title()}, on {self.data.dataset.summary.rows:,.10g} rows"
        return "\n".join([title, text_table(self.summary()), *self.data.notes])
