"""Polynomials."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.linalg import pascal

from twinbayes.common.arrays import Array, whole
from twinbayes.common.errors import InputError
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.design.bases.base import Basis

MAX_DEGREE = 100


@dataclass(eq=False)
class Polynomial(Basis):
    """Polynomials of degree 1 to `degree`, orthonormal over the training rows, as R's `poly`.

    With `raw` they are the powers x, x², ... . `constant` puts a column of degree 0 first.
    Outside the training range the same polynomials go on.
    """

    degree: int = 3
    raw: bool = False
    _: KW_ONLY
    constant: bool = False

    @property
    def name(self) -> str:
        return "poly"

    @property
    def nodes(self) -> int:
        return 0 if self.raw else self.degree + 1

    @property
    def _first(self) -> int:
        return 0 if self.constant else 1

    def labels(self) -> list[str]:
        if whole(self.degree, "Polynomial's degree", 0) > MAX_DEGREE:
            raise InputError(f"Polynomial's degree must be at most {MAX_DEGREE}, not {self.degree}")
        return self._numbered(self.degree + 1 - self._first, self._first)

    def learn(self, spread: GaussRule) -> Any:
        state = self.learn_what_it_can(spread)
        if not self.raw and (distinct := len(state[0])) <= self.degree:
            raise InputError(
                f"an orthogonal polynomial of degree {self.degree} needs {self.degree + 1} "
                f"distinct values, but there are {distinct}. Lower the degree, or use raw=True"
            )
        return state

    def learn_what_it_can(self, spread: GaussRule) -> Any:
        """The degrees past what the distinct values allow are then columns of zeros."""
        return (spread.low, spread.high) if self.raw else (*spread.recurrence(), spread.total)

    def expand(self, x: Array, state: Any) -> Array:
        if self.raw:
            return np.vander(x, self.degree + 1, increasing=True)[:, self._first :].astype(float)
        centres, steps, total = state
        rows = np.zeros((self.degree + 1, len(x)))
        rows[0] = 1 / math.sqrt(total)
        for k in range(len(steps)):
            earlier = steps[k - 1] * rows[k - 1] if k else 0
            rows[k + 1] = ((x - centres[k]) * rows[k] - earlier) / steps[k]
        return rows[self._first :].T

    def whitening(self, state: Any) -> Array | None:
        """Raw powers differ in units, so the prior sees the powers of x mapped onto [−1, 1]."""
        if not self.raw:
            return None
        low, high = state
        middle, half = (low + high) / 2, (high - low) / 2 or 1.0
        powers = np.arange(self.degree + 1)
        binomials = pascal(len(powers), "upper", exact=False)
        shifts = (-middle / half) ** np.maximum(powers - powers[:, None], 0)
        return np.asarray(binomials * shifts / half ** powers[:, None])[
            self._first :, self._first :
        ]
