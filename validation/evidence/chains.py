"""What autocorrelated chains are worth. ArviZ has these too, but takes seconds to import."""

import numpy as np

from twinbayes.common.arrays import Array


def halves(values: Array) -> Array:
    """Chains[chains, draws, ...] cut in two, as twice as many chains."""
    half = values.shape[1] // 2
    return np.concatenate([values[:, :half], values[:, -half:]])


def split_rhat(values: Array) -> Array:
    """Gelman and Rubin's R-hat of each trailing element; infinite where no chain moves."""
    split = halves(values)
    within, between = split.var(axis=1, ddof=1).mean(axis=0), split.mean(axis=1).var(axis=0, ddof=1)
    ratio = np.divide(between, within, out=np.full_like(within, np.inf), where=within > 0)
    return np.asarray(np.sqrt(1 - 1 / split.shape[1] + ratio))


def autocorrelation_time(values: Array) -> float:
    """Draws per effective draw, at least 1, by Geyer's initial monotone sequence.

    Lags are taken about the mean of all chains, so chains that disagree count as correlated.
    """
    draws = values.shape[1]
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * draws)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[: draws - draws % 2]
    if not covariance[0] > 0:
        return 1.0
    pairs = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    return max(2 * float(np.maximum(np.minimum.accumulate(pairs), 0).sum()) - 1, 1.0)


def batch_means(values: Array, batches: int) -> Array:
    """The means of about `batches` runs of consecutive draws, none crossing a chain."""
    chains, draws = values.shape[:2]
    count = min(-(-batches // chains), draws)
    starts = np.arange(count + 1) * draws // count
    sums = np.add.reduceat(values, starts[:-1], axis=1)
    return np.asarray((sums / np.diff(starts)[:, None]).reshape(chains * count, -1))
