"""Values that are taken as known, with the verbs of a distribution."""

from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution


class PointMass(Distribution):
    """All the mass of each element is at its value."""

    def __init__(self, values: Any) -> None:
        self._values = np.array(values, float)
        self.shape = self._values.shape

    def mean(self) -> Array:
        return self._values.copy()[()]

    def var(self) -> Array:
        return np.zeros(self.shape)[()]

    def cdf(self, x: Any) -> Array:
        return np.asarray(np.heaviside(np.asarray(x, float) - self._values, 1))[()]

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, float)
        return np.where((q >= 0) & (q <= 1), self._values, np.nan)[()]

    def logpdf(self, x: Any) -> Array:
        return np.where(np.asarray(x) == self._values, np.inf, -np.inf)[()]
