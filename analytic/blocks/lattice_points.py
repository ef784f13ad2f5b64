"""Rank-1 lattices frac(k·z/n + shift), for prime n. SciPy has no public lattice rule.

z is chosen one component at a time, to minimise the error on periodic functions with a
square-integrable mixed derivative. In the order of a primitive root's powers, the errors of all
the candidates are one circular convolution, which is Nuyens and Cools' fast construction.
"""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import logit

from twinbayes.common.arrays import Array, Indices

#: Primes near the powers of two, each with a primitive root.
PRIMITIVE_ROOTS = {
    257: 3,
    509: 2,
    1021: 10,
    2039: 7,
    4093: 2,
    8191: 17,
    16381: 2,
    32749: 2,
    65537: 3,
    131071: 3,
    262139: 2,
    524287: 3,
}
#: The shifts are fixed, so that a fit is the same every time.
SEED = 0


@lru_cache(maxsize=64)
def generator(size: int, count: int) -> Indices:
    """z, for `count` points in `size` dimensions."""
    root, powers = PRIMITIVE_ROOTS[count], np.ones(1, np.intp)
    while len(powers) < count // 2:
        powers = np.append(powers, powers * pow(root, len(powers), count) % count)
    powers = powers[: count // 2]  # The kernel is symmetric, so the other half repeats these.
    x = powers / count
    kernel = 1 + min(0.3, 1.5 / size) * 2 * np.pi**2 * (x * x - x + 1 / 6)
    waves, product, chosen = fft.rfft(kernel), kernel.copy(), [0]
    for _ in range(1, size):
        errors = fft.irfft(waves * fft.rfft(product).conj(), len(kernel))
        # Rounded, so that rounding error does not choose between equally good candidates.
        chosen.append(int(np.argmin(np.round(errors / errors.mean(), 12))))
        product *= np.roll(kernel, -chosen[-1])
    return powers[chosen]


def logistic_points(size: int, count: int) -> Array:
    """The shifted lattice in the order of k, as standard logistic values."""
    shift = np.random.default_rng(SEED).uniform(0, 1, size)
    uniform = (np.outer(np.arange(count), generator(size, count)) % count / count + shift) % 1
    return np.asarray(logit(uniform))
