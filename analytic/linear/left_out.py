"""A row's prediction from all the other rows, and where the observed value falls in it.

The nodes of a posterior without the row do not reach the large noise that would explain an
outlier, so they understate its density. The nodes of the posterior with the row do. With θ the
precisions, and f and F the density and the tail at the observed value given θ,

    p = p(all the rows)/p(the others),    tail = p·E[F/f | all the rows].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.design.rows import Chunk
from twinbayes.distributions.mixture import TINY, Mixture

#: A row with less than this of its prediction beyond it is worked out in that way.
FAR = 1e-4


class LeftOut(NamedTuple):
    """The law of prediction − observed; and its log density, cdf and upper tail at zero."""

    error: Mixture
    log_density: float
    below: float
    above: float


def shares(rows: Chunk) -> Array:
    """How much of each row is left out: one copy, or all of a row that counts for less."""
    return np.ones(len(rows.y)) if rows.weights is None else np.minimum(rows.weights, 1)


@np.errstate(all="ignore")
def left_out(error: Mixture, with_row: Callable[[], tuple[float, Mixture]] | None) -> LeftOut:
    """Place the observed value.

    Args:
        error: The law of prediction − observed, on nodes that are laid without the row.
        with_row: Gives log p, and the same normal laws weighted as θ is given all the rows.
    """
    parts, zero = error.parts._replace(scale=np.maximum(error.parts.scale, TINY)), np.zeros((1, 1))
    below, above = parts.cdf(zero).item(), parts.sf(zero).item()
    if with_row is None or not min(below, above) < FAR:
        return LeftOut(error, parts.logpdf(zero).item(), below, above)
    log_density, fitted = with_row()
    loc, scale, mass, _ = fitted.parts
    z = (loc / scale if below < above else -loc / scale)[:, 0]
    log_ratios = special.log_ndtr(-z) + z**2 / 2 + np.log(np.sqrt(2 * np.pi) * scale[:, 0])
    tail = float(np.exp(log_density + special.logsumexp(log_ratios, b=mass)))
    return LeftOut(error, log_density, *((tail, 1 - tail) if below < above else (1 - tail, tail)))
