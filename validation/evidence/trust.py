"""The reasons not to trust a bridge estimate. Each check gives a sentence, or None."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.chains import autocorrelation_time, batch_means, split_rhat
from twinbayes.validation.evidence.sample import robust_scale

MAX_RHAT = 1.05
MIN_EFFECTIVE_DRAWS = 50
MAX_ERROR = 0.2
#: The fewest draws, on either side, that must lie where posterior and proposal overlap.
MIN_OVERLAP = 25
#: How often draws from the right density may be taken for another's.
FALSE_ALARMS = 1e-5
BATCHES = 48


def unconverged(positions: Array, logp: Array, names: Sequence[str]) -> str | None:
    """A sentence, if the half chains disagree on the centre or the spread of any coordinate."""
    values = np.concatenate([positions, logp[..., None]], axis=-1)
    centre, scale = robust_scale(values.reshape(-1, values.shape[-1]))
    values = np.clip((values - centre) / scale, -3, 3)
    rhat = split_rhat(values)
    spread = split_rhat(np.abs(values))
    rhat = np.where(np.isfinite(spread), np.maximum(rhat, spread), rhat)
    if np.ptp(logp) == 0:
        rhat[-1] = 1
    worst = int(rhat.argmax())
    if rhat[worst] > MAX_RHAT:
        return (
            f"The chains have not converged: R-hat is {rhat[worst]:.3g} for "
            f"{[*names, 'the log density'][worst]}, above {MAX_RHAT}."
        )
    effective = logp.size / autocorrelation_time(values[..., -1])
    if effective < MIN_EFFECTIVE_DRAWS:
        return (
            f"The chains are too short to have converged: the log density has {effective:.0f} "
            f"effective draws, and at least {MIN_EFFECTIVE_DRAWS} are needed."
        )
    return None


def poor_overlap(on_draws: Array, on_proposals: Array, error: float) -> str | None:
    """A sentence, if the estimate rests on only a few of the bridge's terms."""
    carrying = min(
        terms.sum() ** 2 / (np.square(terms).sum() + 1e-300) for terms in (on_draws, on_proposals)
    )
    if carrying >= MIN_OVERLAP and error <= MAX_ERROR:
        return None
    return (
        f"Poor overlap between the draws and the proposal: about {carrying:.0f} points carry the "
        f"estimate, whose error is {error:.2g}. The draws are from another model or other data, "
        "or too few for this posterior."
    )


def features(latent: Array, ratios: Array) -> Array:
    """Bounded functions of each point, whose means `from_another_density` compares.

    They are each coordinate, its size, its product with the next, the mean size and the log ratio.
    """
    dim = latent.shape[1]
    found = np.empty((len(latent), 3 * dim + 1), dtype=np.float32)
    clipped = np.clip(latent, -3, 3, out=found[:, :dim])
    sizes = np.abs(clipped, out=found[:, dim : 2 * dim])
    np.multiply(clipped[:, 1:], clipped[:, :-1], out=found[:, 2 * dim : -2])
    found[:, -2] = sizes.mean(axis=1)
    found[:, -1] = np.tanh(ratios)
    return found


def from_another_density(
    of_draws: Array, on_draws: Array, of_proposals: Array, on_proposals: Array
) -> str | None:
    """A sentence, if the draws do not follow this density.

    Weighted by their terms of the bridge, the draws and the proposals both follow the bridge
    density, so every feature has the same mean on both sides. Unlike an identity of the score,
    this holds at a hard edge too.
    """
    weights = (on_proposals / on_proposals.sum()).astype(np.float32)
    expected = weights @ of_proposals
    variance = np.square(weights) @ np.square(of_proposals - expected)
    terms = (on_draws / on_draws.mean()).astype(np.float32)[..., None] * (of_draws - expected)
    means = batch_means(terms, BATCHES)
    error = np.sqrt(variance + means.var(axis=0, ddof=1) / len(means) + 1e-8)
    worst = float(np.abs(means.mean(axis=0) / error).max())
    if worst <= -stdtrit(len(means) - 1, FALSE_ALARMS / (2 * len(error))):
        return None
    return (
        f"The draws do not follow this model's posterior (a moment is off by {worst:.0f} standard "
        "errors). They come from another model or other data, or the sampler missed a region."
    )
