"""What autocorrelated chains are worth. ArviZ takes seconds to import, so it is loaded late."""

import numpy as np

from twinbayes.common.arrays import Array


def split_rhat(values: Array) -> Array:
    """R-hat for each last index of values[chains, draws, ...]; infinite where no chain moves."""
    from arviz_stats.base import array_stats

    if len(values) == 1:  # ArviZ wants two chains, even though it splits them.
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1, *values.shape[2:])
    rhat = array_stats.rhat(values, chain_axis=0, draw_axis=1, method="split")
    return np.asarray(np.where(np.isnan(rhat), np.inf, rhat))


def autocorrelation_time(values: Array) -> float:
    """Draws per effective draw of values[chains, draws], and at least 1."""
    from arviz_stats.base import array_stats

    return float(np.fmax(values.size / array_stats.ess(values, method="mean"), 1.0))


def batch_means(values: Array, batches: int) -> Array:
    """The means of about `batches` runs of consecutive draws, none crossing a chain."""
    chains, draws = values.shape[:2]
    count = min(-(-batches // chains), draws)
    starts = np.arange(count + 1) * draws // count
    sums = np.add.reduceat(values, starts[:-1], axis=1)
    return np.asarray((sums / np.diff(starts)[:, None]).reshape(chains * count, -1))
