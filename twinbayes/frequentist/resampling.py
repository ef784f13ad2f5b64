"""The bootstrap: how much a statistic varies over data sets drawn from the observed one.

scipy.stats.bootstrap takes neither frames, whose rows stay together, nor a coin's bare counts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, Indices, Seed, real_array, tail_levels, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import Printable
from twinbayes.problems.coin import Coin

BLOCK_CELLS = 2**16
NUMPY_SUMMARIES = np.mean, np.median, np.std, np.var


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
        drawn = rng.binomial(rows, data.successes / rows, resamples)
        samples = (statistic(successes, rows - successes) for successes in drawn)
    else:
        several = isinstance(data, tuple) and not all(map(np.isscalar, data))
        parts = data if several else (data,)
        given = [part if hasattr(part, "shape") else np.asarray(part) for part in parts]
        lengths = [part.shape[0] if part.shape else 0 for part in given]
        if len(set(lengths)) > 1 or not (rows := lengths[0]):
            raise InputError(f"data must have rows, as many in each part, but has {lengths}")
        statistic = statistic or _mean
        step = max(BLOCK_CELLS // rows, 1)
        sizes = ((min(step, resamples - done), rows) for done in range(0, resamples, step))
        blocks = (rng.integers(rows, size=size) for size in sizes)
        samples = _of_resamples(statistic, given, blocks)
    estimate = real_array(statistic(*given), "the statistic").astype(float)
    if not np.isfinite(estimate).all():
        raise InputError("the statistic of the data is NaN or infinite; are values missing?")
    replicates = real_array(list(samples), "the statistic")
    if failed := np.count_nonzero(~np.isfinite(replicates).reshape(resamples, -1).all(axis=1)):
        raise InputError(f"the statistic is NaN or infinite in {failed} of {resamples} resamples")
    return Bootstrap(estimate[()], replicates.astype(float))


def _of_resamples(
    statistic: Callable[..., Any], parts: Sequence[Any], blocks: Iterable[Indices]
) -> Iterator[Any]:
    """The statistic of each resample. NumPy's own summaries take a block of them at once."""
    first, summary = parts[0], np.mean if statistic is _mean else statistic
    vector = len(parts) == 1 and type(first) is np.ndarray and first.ndim == 1
    together = vector and first.dtype.kind in "fiub" and summary in NUMPY_SUMMARIES
    for picks in blocks:
        if together:
            yield from summary(first[picks], axis=1).tolist()
        else:
            yield from (statistic(*(_take(part, rows) for part in parts)) for rows in picks)


def _mean(*parts: Any) -> Array:
    if len(parts) > 1:
        raise InputError("data has several parts, so give a statistic that takes them all")
    return np.asarray(real_array(parts[0], "data").mean(axis=0))


def _take(part: Any, rows: Indices) -> Any:
    return part.iloc[rows].reset_index(drop=True) if hasattr(part, "iloc") else part[rows]
