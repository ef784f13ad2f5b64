"""How much of the posterior lies down a funnel's neck, past the last draw.

NUTS stops short of a narrow neck, often with no divergence and with chains that agree. But once
the funnel is straightened, the mean gradient at each value of the hub is the slope of the hub's
log marginal density, however seldom the sampler went there. Integrating it gives the density at
the last draw, which is far from zero if the draws stop early.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.funnel import Funnel
from twinbayes.validation.evidence.proposal import Proposal
from twinbayes.validation.evidence.sample import Sample

#: Draws that follow the posterior leave about one draw's worth of mass past each end.
MAX_MASS = 0.006
MAX_DRAWS_WORTH = 24


def cut_short(proposals: Sequence[Proposal], sample: Sample, names: Sequence[str]) -> str | None:
    """A sentence, if the draws stop well before the posterior does."""
    ends = (end for proposal in proposals for end in _unexplored(proposal, sample))
    mass, hub = max(ends, default=(0.0, 0))
    if mass <= max(MAX_MASS, MAX_DRAWS_WORTH / len(sample.logp)):
        return None
    return (
        f"The chains have not converged: they stop short along {names[hub]}, where the posterior "
        "goes on, as in a funnel's neck. Raise target_accept, or use a non-centred form."
    )


def _unexplored(proposal: Proposal, sample: Sample) -> Iterator[tuple[float, int]]:
    """For each end of each hub: a low estimate of the mass past the draws, and the hub."""
    pending = sum(isinstance(layer, Funnel) for layer in proposal.layers)
    for layer in proposal.layers:
        if not pending:
            return
        sample = layer.forward(sample)
        if isinstance(layer, Funnel):
            pending, hub = pending - 1, layer.curves.columns[0]
            for side in (1, -1):
                yield _below(side * sample.points[:, hub], side * sample.gradient[:, hub]), hub


def _below(values: Array, slopes: Array) -> float:
    least, low, middle, high = np.quantile(values, [0, 0.35, 0.5, 0.65])
    if not (least < low < high and np.isfinite(slopes).all()):
        return 0.0
    # On a scale from 0 at the last draw to 1 at the median, the slope is about a parabola.
    span, lower = middle - least, values <= middle
    powers = np.vander((values[lower] - least) / span, 3, increasing=True)
    solver = np.linalg.pinv(powers)
    fitted = solver @ slopes[lower] * span
    integral = np.array([1, 1 / 2, 1 / 3])
    residuals = slopes[lower] * span - powers @ fitted
    error = float(np.linalg.norm(integral @ solver * residuals))
    fall = float(integral @ fitted) + 2 * error
    at_median = 0.3 / (high - low) * span
    return float(at_median * math.exp(-max(fall, 0)) / max(fitted[0], fall, 1))
