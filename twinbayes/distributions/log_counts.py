"""Log probabilities of counts that keep their digits at any size.

Differences of log Γ cancel: at 1e15 each term is 3e16, and no digit is left. So the large parts,
x·log x − x, are combined on paper into deviances, and only the small remainders are subtracted
(the saddle-point form of Loader, 2000). Categories run along the last axis.
"""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from twinbayes.common.arrays import Array

_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def _factorial_rest(x: Any) -> Array:
    """log x! − (x·log x − x)."""
    small, large = np.minimum(x, 15), np.maximum(x, 15)
    series = np.log(2 * np.pi * large) / 2 + np.polyval(_STIRLING, large**-2.0) / large
    return np.asarray(np.where(x < 15, gammaln(small + 1) - xlogy(small, small) + small, series))


def _gamma_rest(x: Any) -> Array:
    """log Γ(x) − (x·log x − x)."""
    return np.asarray(_factorial_rest(x) - np.log(x))


def _deviance(x: Any, expected: Any, gap: Any) -> Array:
    """x·log(x/expected) + gap, where gap = expected − x."""
    with np.errstate(all="ignore"):
        far = xlogy(x, x) - xlogy(x, expected)
        return np.asarray(gap + np.where(np.abs(gap) < x / 2, -x * np.log1p(gap / x), far))


def _coefficient_rest(counts: Array) -> Array:
    return np.asarray(_factorial_rest(counts.sum(axis=-1)) - _factorial_rest(counts).sum(axis=-1))


def log_rising(x: Any, n: Any) -> Array:
    """log Γ(x + n) − log Γ(x)."""
    main = n * np.log(x + n) + x * np.log1p(n / x) - n
    return np.asarray(main + _gamma_rest(x + n) - _gamma_rest(x))


def log_coefficient(counts: Array) -> Array:
    """The log of the multinomial coefficient N!/Π nₖ!."""
    with np.errstate(all="ignore"):
        odds = (counts.sum(axis=-1, keepdims=True) - counts) / counts
    entropy = xlog1py(counts, np.where(counts > 0, odds, 0)).sum(axis=-1)
    return np.asarray(entropy + _coefficient_rest(counts))


def log_multinomial(counts: Array, probabilities: Array) -> Array:
    """log Multinomial(counts | probabilities)."""
    expected = counts.sum(axis=-1, keepdims=True) * probabilities
    return _coefficient_rest(counts) - _deviance(counts, expected, expected - counts).sum(axis=-1)


def log_dirichlet_multinomial(counts: Array, concentration: Array) -> Array:
    """log [N!/Π nₖ! · B(a + n)/B(a)], where B is the multivariate beta function."""
    n, a = np.broadcast_arrays(counts, concentration)
    rows, strength = n.sum(axis=-1, keepdims=True), a.sum(axis=-1, keepdims=True)
    total = rows + strength
    mean, gap = (a + n) / total, n * (strength / total) - a * (rows / total)
    deviance = _deviance(a, strength * mean, gap) + _deviance(n, rows * mean, -gap)
    each = _gamma_rest(a + n) - _gamma_rest(a) - deviance
    whole = (_gamma_rest(strength) - _gamma_rest(total))[..., 0]
    return np.asarray(each.sum(axis=-1) + whole + _coefficient_rest(n))


def log_sequence(counts: Array, concentration: Array) -> Array:
    """log B(a + n)/B(a): the probability of one sequence with these counts."""
    return log_dirichlet_multinomial(counts, concentration) - log_coefficient(counts)


def pair(first: Any, second: Any) -> Array:
    """Two outcomes, along a new last axis."""
    return np.stack(np.broadcast_arrays(first, second), axis=-1, dtype=float)
