"""A small record of the data that an evidence is the probability of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from twinbayes.common.arrays import Array


@dataclass(frozen=True)
class Observations:
    """The count, sum and checksum of some values. None of them depends on the values' order.

    All three are sums over the values, so weight 3 equals the value three times.
    """

    count: float
    total: float
    #: None where only the count and the sum matter to the evidence.
    checksum: float | None

    @classmethod
    def of(cls, pieces: Iterable[tuple[Any, Any]]) -> Self:
        """From pairs of values and their weights (None for all ones)."""
        sums = np.zeros(3)
        for values, weights in pieces:
            flat = np.asarray(values, dtype=float).ravel() + 0.0  # Adding zero turns -0.0 into 0.0.
            counts = np.ones(len(flat)) if weights is None else np.ravel(weights)
            sums += counts.sum(), np.nansum(counts * flat), (counts * _scrambled(flat)).sum()
        return cls(*sums.tolist())

    def difference(self, other: "Observations") -> str | None:
        """How two sets of values differ, or None if they are the same."""
        if not math.isclose(self.count, other.count, rel_tol=1e-13):
            return (
                f"{self.count:,.10g} observed values against {other.count:,.10g} "
                "(were rows dropped or weighted differently?)"
            )
        if self.checksum is None or other.checksum is None:
            if self.total == other.total:
                return None
        elif math.isclose(self.checksum, other.checksum, rel_tol=1e-13):
            return None
        return (
            f"the observed values differ, with means {self.total / self.count:.6g} and "
            f"{other.total / other.count:.6g} (is one transformed, or on other rows or weights?)"
        )


def _scrambled(values: Array) -> Array:
    """A number in [0, 1) that depends on every bit of each value (SplitMix64's output function)."""
    bits = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray((bits ^ (bits >> np.uint64(31))) / 2.0**64)
