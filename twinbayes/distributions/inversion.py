"""Quantiles from a distribution function.

SciPy's vectorised root finders either use no density or keep no bracket; this needs both.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from twinbayes.common.arrays import Array, Indices

#: A sum of probabilities that should equal a level may fall short of it by this factor.
ROUNDED_DOWN = 1 - 1e-13
#: From this near, on the normal scale, one more Newton step is enough.
CLOSE = 2e-4


def invert(
    cdf_and_pdf: Callable[[Array], tuple[Array, Array]],
    q: Array,
    low: Array,
    high: Array,
    start: Array,
    narrow: Callable[[Indices, Array, Array, Array], Array] | None = None,
) -> Array:
    """Solve cdf(x) = q for 0 < q < 1, given low ≤ x ≤ high, to about 1e-9 of the spread.

    Newton's method on Φ⁻¹(cdf), which is nearly a line; bisection where a step leaves the bracket.
    Once most columns of x are done, `narrow(columns, low, high, start)` finishes the others.
    """
    goal = ndtri(q)
    x = origin = np.minimum(np.maximum(start, low), high)
    with np.errstate(all="ignore"):
        for attempt in range(300):
            cdf, pdf = cdf_and_pdf(x)
            score = ndtri(cdf)
            miss = goal - score
            step = x + miss * np.exp(-0.5 * score**2) / (np.sqrt(2 * np.pi) * pdf)
            close = np.abs(miss) < CLOSE
            if close.all():
                return np.asarray(np.where(np.isfinite(step), step, x))
            low, high = np.where(cdf < q, x, low), np.where(cdf < q, high, x)
            inside = (low <= step) & (step <= high)
            closed = ~(high - low > 4e-16 * np.abs(x) + 1e-290)
            newton = inside & (close | (attempt < 12 or attempt % 2 == 1))
            x = np.where(newton, step, np.where(close | closed, x, _middle(low, high, origin)))
            if (close | closed).all():
                break
            if narrow and len(left := np.flatnonzero(~close.all(axis=0))) < x.shape[1] / 2:
                x[:, left] = narrow(left, low[:, left], high[:, left], x[:, left])
                break
    return np.asarray(x)


def last_step(x: Array, q: Array, cdf: Array, pdf: Array) -> tuple[Array, Array]:
    """`invert`'s step, with Φ⁻¹ by its series about q; and whether that step is the last."""
    goal = ndtri(q)
    height, short = np.exp(-0.5 * goal**2) / np.sqrt(2 * np.pi), q - cdf
    step = x + short / pdf * (1 + short * (goal / height / 2))
    return step, (np.abs(short) < CLOSE * height) & np.isfinite(step)


def _middle(low: Array, high: Array, origin: Array) -> Array:
    """The midpoint; on a log scale about `origin` where the bracket spans many magnitudes."""
    ends = np.abs(low - origin), np.abs(high - origin)
    far = np.maximum(*ends)
    near = np.maximum(np.minimum(*ends), 1e-4 * far)
    geometric = origin + np.sign(low + high - 2 * origin) * np.sqrt(near) * np.sqrt(far)
    useful = (far > 16 * near) & (low < geometric) & (geometric < high)
    return np.where(useful, geometric, (low + high) / 2)


def invert_count(cdf: Callable[[Array], Array], q: Array, low: Array, high: Array) -> Array:
    """The least whole k with cdf(k) ≥ q, to rounding error, given low < k ≤ high. By bisection."""
    while (open_ := (low < (middle := np.floor(low / 2 + high / 2))) & (middle < high)).any():
        enough = cdf(middle) >= q * ROUNDED_DOWN
        low, high = np.where(open_ & ~enough, middle, low), np.where(open_ & enough, middle, high)
    return high
