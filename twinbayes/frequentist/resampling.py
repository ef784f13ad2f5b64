"""The bootstrap: how much a statistic varies over data sets drawn from the observed one.

scipy.stats.bootstrap takes neither frames, whose rows stay together, nor a coin's bare counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, Indices, Seed, real_array, tail_levels, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import Printable
from twinbayes.problems.coin import Coin


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Printable):
    """A statistic of the data, and of each resample (along the first axis of `replicates`)."""

    estimate: Array
    replicates: Array

    @property
    def standard_error(self) -> Array:
        return np.asarray(self.replicates.std(axis=0, ddof=1))[()]

    @property
    def bias(self) -> Array:
        return np.asarray(self.replicates.mean(axis=0) - self.estimate)[()]

    def interval(self, probability: float = 0.9) -> tuple[Array, Array]:
        """The equal-tailed percentile interval."""
        low, high = np.quantile(self.replicates, tail_levels(probability), axis=0)
        return low, high

    def __repr__(self) -> str:
        figures = self.estimate, self.standard_error, *self.interval()
        value, error, low, high = (np.array2string(np.asarray(f), precision=4) for f in figures)
        return (
            f"<Bootstrap of {len(self.replicates):,} resamples: estimate {value}, "
            f"standard error {error}, 90% percentile interval {low} to {high}>"
        )


def bootstrap(
    data: Any,
    statistic: Callable[..., Any] | None = None,
    *,
    resamples: int = 2000,
    seed: Seed = None,
) -> Bootstrap:
    """Resample rows with replacement.

    Args:
        data: An array or a frame; a tuple of them, whose rows go together, such as (X, y); or a
            `Coin`, whose rows are its flips.
        statistic: A function of the data, with one argument for each item of a tuple, or the
            successes and failures of a coin. By default the mean, which is a coin's ML bias.
        resamples: How many data sets are drawn.
        seed: Makes the result repeatable.

    Returns:
        The `estimate` and its `replicates`, with `standard_error`, `bias` and `interval`.
    """
    resamples, rng = whole(resamples, "resamples", 2), np.random.default_rng(seed)
    samples: Any
    if isinstance(data, Coin):
        given: Any = data.successes, data.failures
        if not (rows := sum(given)):
            raise InputError("the coin has no flips to resample")
        statistic = statistic or (lambda successes, _: successes / rows)
        samples = ((s, rows - s) for s in rng.binomial(rows, data.successes / rows, resamples))
    else:
        several = isinstance(data, tuple) and not all(map(np.isscalar, data))
        parts = data if several else (data,)
        given = [part if hasattr(part, "shape") else np.asarray(part) for part in parts]
        lengths = [part.shape[0] if part.shape else 0 for part in given]
        if len(set(lengths)) > 1 or not (rows := lengths[0]):
            raise InputError(f"data must have rows, as many in each part, but has {lengths}")
        statistic = statistic or _mean
        picks = (rng.integers(rows, size=rows) for _ in range(resamples))
        samples = ([_take(part, pick) for part in given] for pick in picks)
    estimate = real_array(statistic(*given), "the statistic").astype(float)
    if not np.isfinite(estimate).all():
        raise InputError("the statistic of the data is NaN or infinite; are values missing?")
    replicates = real_array([statistic(*sample) for sample in samples], "the statistic")
    if failed := np.count_nonzero(~np.isfinite(replicates).reshape(resamples, -1).all(axis=1)):
        raise InputError(f"the statistic is NaN or infinite in {failed} of {resamples} resamples")
    return Bootstrap(estimate[()], replicates.astype(float))


def _mean(*parts: Any) -> Array:
    if len(parts) > 1:
        raise InputError("data has several parts, so give a statistic that takes them all")
    return np.asarray(real_array(parts[0], "data").mean(axis=0))


def _take(part: Any, rows: Indices) -> Any:
    return part.iloc[rows].reset_index(drop=True) if hasattr(part, "iloc") else part[rows]
