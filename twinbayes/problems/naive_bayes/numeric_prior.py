"""The Normal-Gamma prior of naive Bayes' numeric columns, and its default."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from twinbayes.common.arrays import EPSILON, Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.problems.naive_bayes.tally import Moments, Tally
from twinbayes.problems.priors import NormalGamma

type Mask = NDArray[np.bool_]

#: The default prior's variance is worth 2·SHAPE rows.
SHAPE = 2.0
#: It is twice the narrow classes' variance while they have this many rows or fewer, and less after.
FEW_ROWS = 5
#: A class's variance has an upper confidence bound with this tail, but at most LOOSEST times it.
TAIL, LOOSEST = 0.001, 1000.0
#: Where a class has one value throughout, each of its rows after the first FREE_TIES multiplies
#: the prior's variance by PER_TIE, down to NARROWEST in all.
FREE_TIES, PER_TIE, NARROWEST = 10, 0.75, 1e-4
#: A class is nearly tied if this share of its rows are at one end of the column's range.
NEARLY_TIED = 0.8


class NumericPrior(NamedTuple):
    """For these columns, in each class: τ ~ Gamma(shape, rate), μ | τ ~ N(mean, 1/(strength·τ))."""

    columns: Indices
    mean: Array
    strength: Array
    shape: Array
    rate: Array


def stated_prior(prior: NormalGamma, moments: Moments, names: Sequence[str]) -> NumericPrior:
    """The user's prior, for every column that holds a number. Labels are matched to `names`."""
    columns = np.flatnonzero(moments.rows.any(axis=0))
    prior = prior.matched_to([names[place] for place in columns.tolist()])
    if {prior.mean.shape, prior.cov.shape} - {(), columns.shape}:
        raise InputError(
            "numeric_prior's mean and cov must each be a number, "
            f"or one for each of the {len(columns)} numeric columns"
        )
    values = prior.mean, 1 / prior.cov, prior.noise_precision.shape, prior.noise_precision.rate
    return NumericPrior(columns, *(np.full(len(columns), value) for value in values))


def default_prior(tally: Tally, names: Sequence[str]) -> NumericPrior:
    """A prior that is free of units, for every column that varies.

    A prior that is too narrow for a class costs little: a few rows overrule it. One that is too
    wide adds its own variance to the class's, however many rows there are. So the variance v is
    taken from the narrowest classes. The mean is the average of the classes' means, and its
    strength 1/(1 + d²/v) lets it reach the farthest class, at distance d, without widening it.
    """
    count, mean, scatter = tally.moments.pooled()
    if (tiny := (scatter < 1e-290) & (mean != 0) & (np.abs(mean) < 1e-140)).any():
        raise InputError(f"column {names[tiny.argmax()]!r} is below 1e-140 throughout; rescale it")
    columns = np.flatnonzero(_varies(count, mean, scatter))
    moments, piled = tally.moments.take(columns), tally.ends.rows.max(axis=1)[:, columns]
    variance, present = _narrow_variance(moments, piled), moments.rows > 0
    centre = moments.mean.mean(axis=0, where=present)
    farthest = np.square(moments.mean - centre).max(axis=0, where=present, initial=0)
    strength = np.maximum(variance / (variance + farthest), 1e-200)
    return NumericPrior(columns, centre, strength, np.full(len(columns), SHAPE), SHAPE * variance)


def _varies(count: Array, mean: Array, scatter: Array) -> Mask:
    """Whether the spread is more than the rounding error of the mean."""
    return np.asarray(scatter > count * np.square(8 * EPSILON * mean))


def _narrow_variance(moments: Moments, piled: Array) -> Array:
    """For each column, the pooled variance of the classes that may be as narrow as any.

    `piled` counts each class's rows at one end of the column's range.
    """
    count, mean, scatter = moments
    varies = _varies(*moments)
    tied = ~varies & (count >= 2)
    freedom = np.maximum(count - 1, 1) * (varies | tied)
    variances = np.divide(scatter, count, out=np.zeros_like(scatter), where=varies)
    variances *= 1 + 1 / np.maximum(freedom, 1)

    # No class may be wider than the least upper bound, nor than the gap between two tied classes.
    half, which = np.unique(np.maximum(freedom, 1) / 2, return_inverse=True)
    looseness = np.minimum(half / gammaincinv(half, TAIL), LOOSEST)[which]
    ceiling = (variances * looseness).min(axis=0, where=varies, initial=np.inf)
    ceiling = np.minimum(ceiling, _squared_gaps(mean, tied)[0])
    weights = freedom * (variances <= ceiling)
    pooled = (weights * variances).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)

    if not pooled.all():
        # With no spread inside the classes, half of a typical gap between them stands in for it.
        gaps = _squared_gaps(mean, count > 0)
        middle = np.maximum(np.isfinite(gaps).sum(axis=0) - 1, 0) // 2
        typical = np.minimum(np.take_along_axis(gaps, middle[None], axis=0)[0], ceiling)
        pooled = np.where(pooled > 0, pooled, typical / 4)
    # A tied class is a sharp spike, unless another class shows that such ties do get broken.
    tied &= ~(varies & (piled >= NEARLY_TIED * count)).any(axis=0)
    ties = count.max(axis=0, where=tied, initial=FREE_TIES) - FREE_TIES
    widening = 1 + FEW_ROWS / count.max(axis=0, where=weights > 0, initial=FEW_ROWS)
    return np.asarray(widening * pooled * np.maximum(PER_TIE**ties, NARROWEST))


def _squared_gaps(means: Array, chosen: Mask) -> Array:
    """Between neighbouring, distinct means of the chosen classes, in rising order and then ∞."""
    ordered = np.sort(np.where(chosen, means, np.nan), axis=0)
    gaps = np.diff(ordered, axis=0, append=np.nan)
    return np.sort(np.where(gaps > 8 * EPSILON * np.abs(ordered), gaps**2, np.inf), axis=0)
