"""Monte Carlo standard errors by batch means, for thousands of statistics at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from twinbayes.arrays import Array

#: A fault counts as detectable where it would be caught this often.
POWER = 0.95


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


def detectable(threshold: float, error: Array | float) -> float:
    """The smallest fault that every one of the tests would catch with probability `POWER`."""
    return float((threshold + ndtri(POWER)) * np.max(error))
