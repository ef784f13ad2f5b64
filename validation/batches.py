"""Monte Carlo standard errors by batch means, for thousands of statistics at once."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from twinbayes.common.arrays import Array

#: A fault counts as detectable where it would be caught this often.
POWER = 0.95
#: A pass needs draws enough to have caught errors of these sizes.
REQUIRED = {"mean": 0.15, "sd": 0.10, "correlation": 0.3, "evidence": 0.1}


@dataclass(frozen=True)
class Batches:
    """Consecutive draws in batches much longer than their autocorrelation time."""

    count: int
    length: int

    @classmethod
    def of(cls, draws: int, effective: float) -> "Batches":
        count = min(int(np.clip(effective / 12, 16, 256)), draws)
        return cls(count, draws // count)

    @property
    def draws(self) -> int:
        return self.count * self.length

    def split(self, series: Array) -> Array:
        """Series by draws, as series by batches by draws."""
        return series[..., : self.draws].reshape(*series.shape[:-1], self.count, self.length)

    def mean(self, series: np.ndarray, variance: Array | float) -> tuple[Array, Array]:
        """The mean of each series, and its error: never less than independent draws would have."""
        return self.pool(self.split(series).mean(axis=-1), variance)

    def pool(self, means: Array, variance: Array | float) -> tuple[Array, Array]:
        error = np.maximum(means.var(axis=-1, ddof=1) / self.count, variance / self.draws)
        return means.mean(axis=-1), np.sqrt(error)

    def threshold(self, false_alarms: float, tests: int) -> float:
        """The |z| that any of so many true tests passes with at most this probability."""
        return float(-stdtrit(self.count - 1, false_alarms / (2 * max(tests, 1))))

    def largest(self, errors: Array) -> float:
        """The largest of some standard errors, less what their own noise adds to a maximum."""
        luck = ndtri(len(errors) / (len(errors) + 1)) / math.sqrt(2 * (self.count - 1))
        return float(max(errors.max() / (1 + luck), np.median(errors)))


def detectable(threshold: float, error: float) -> float:
    """The smallest fault that a test would catch with probability `POWER`."""
    return float((threshold + ndtri(POWER)) * error)


def affordable(kind: str, error: float, lenient: float, strict: float) -> float:
    """The strictest threshold in a range at which a fault of the required size is still caught."""
    return float(np.clip(0.99 * REQUIRED[kind] / error - ndtri(POWER), lenient, strict))
