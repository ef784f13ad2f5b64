"""ArviZ's leave-one-out estimate from draws, beside the closed form."""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from twinbayes.common.arrays import Array

MAX_ROWS, MAX_DRAWS = 50, 1000
#: Above this Pareto k, importance sampling cannot reach the posterior without the row.
GOOD_K = 0.7


class PsisCheck(NamedTuple):
    """Sums of leave-one-out log densities, over the rows where ArviZ trusts its estimate."""

    rows: int
    exact: float
    sampled: float


def psis_check(values: Mapping[str, Array], X: Array, y: Array, exact: Array) -> PsisCheck:
    """`values` are a regression's draws, and `exact` the closed form for each row."""
    kept = {name: value[:, :MAX_DRAWS] for name, value in values.items()}
    fitted = kept["weights"] @ X[:MAX_ROWS].T if "weights" in kept else np.zeros(1)
    error = y[:MAX_ROWS] - fitted - np.asarray(kept.get("intercept", 0.0))[..., None]
    beta = kept["noise_precision"][..., None]
    log_likelihood = (np.log(beta / (2 * math.pi)) - beta * error**2) / 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        elpd, k, _ = array_stats.loo(log_likelihood, chain_axis=0, draw_axis=1)
    good = k < GOOD_K
    return PsisCheck(int(good.sum()), float(exact[:MAX_ROWS][good].sum()), float(elpd[good].sum()))
