"""Whether the bridge's estimate of one region stands, or importance sampling replaces it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.funnel_integral import integrate_funnel
from twinbayes.validation.evidence.importance import MAX_ERROR, TARGET_ERROR, SampledIntegral
from twinbayes.validation.evidence.refitting import integrate_by_refitting
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.evidence.sample import Density, Sample
from twinbayes.validation.evidence.scales import (
    find_scales,
    with_hidden_scales,
    with_whole_variables,
)

#: A posterior is a funnel if one sd of a scale changes the log of another's spread by this much.
STEEP = 0.2
#: Up to 40 dimensions, a bridge with a larger error is worth trying to improve on.
IMPRECISE = 0.005
#: Each value of the scales costs the cube of the dimension; refitting fails in many dimensions.
MAX_FUNNEL_DIMENSION, MAX_REFITTED_DIMENSION = 600, 60
#: The search for scales takes memory in the square of the dimension.
MAX_DIMENSION = 3000
#: Refitting stalls deep in a neck. This share of what it changed is added to its error.
STALLED = 0.1
#: The most of the mass that may lie where a neck is too narrow to compute.
MAX_TOO_NARROW = 0.02


def repaired(
    bridged: Evidence,
    draws: Array,
    density: Density,
    rng: np.random.Generator,
    *,
    names: Sequence[str],
    tolerance: float,
    diverged: bool,
) -> Evidence:
    """The bridge's estimate, or one that does not rely on the draws if that is the better.

    Draws that fail the bridge's checks with no funnel or divergence to explain it are probably
    not of this model, and that is left for the caller to hear.

    Args:
        bridged: The bridge's estimate.
        draws: Its draws, as N × dimensions.
        density: The log density that it integrated.
        rng: For the importance samplers.
        names: One for each dimension, for messages.
        tolerance: A standard error that is small enough.
        diverged: Whether the sampler's divergences show that it missed something.
    """
    dim, thinned = draws.shape[1], draws[:: 1 + len(draws) // 4001]
    if dim > MAX_DIMENSION:
        return bridged
    scales, steepest = find_scales(Sample(thinned, *density.logp_and_gradient(thinned)))
    enough = max(IMPRECISE * max(1, dim / 40), 2 * tolerance)
    imprecise = bridged.error > enough and (bridged.reliable or steepest > STEEP / 2)
    if not (steepest > STEEP or diverged or imprecise):
        return bridged
    best, tolerance, replaced = bridged, max(tolerance, TARGET_ERROR), False
    scales = with_whole_variables(scales, names)
    if dim <= MAX_FUNNEL_DIMENSION and len(scales := with_hidden_scales(scales, draws, density)):
        found, too_narrow = integrate_funnel(draws, density, scales, rng, tolerance)
        if too_narrow > MAX_TOO_NARROW:
            cause = (
                "The posterior has a funnel whose neck seems to have no end, so it may be "
                "improper. Give each scale a proper prior."
            )
            return replace(bridged, causes=(*bridged.causes, cause))
        best = _with_unexplored_mass(bridged, found, draws[:, scales])
        if replaced := _improves(found, best, 2):
            listed = ", ".join(names[k] for k in scales[:4]) + ", ..." * (len(scales) > 4)
            note = (
                f"The posterior is a funnel in {listed}. It was integrated by importance sampling, "
                "which does not need the draws to reach its neck."
            )
            best = Evidence(found.log_value, found.error, notes=(note,))
    unsettled = not replaced and steepest > STEEP
    if dim <= MAX_REFITTED_DIMENSION and (
        unsettled or not best.reliable or best.error > 2 * enough
    ):
        other = integrate_by_refitting(draws, density, rng, tolerance)
        change = min(abs(other.log_value - best.log_value), 0.2)
        other = other._replace(error=math.hypot(other.error, STALLED * change))
        if _improves(other, best, 2 if unsettled else 0.5):
            note = "The draws may have missed a region, so this is by importance sampling."
            return Evidence(other.log_value, other.error, notes=(note,))
    if unsettled and (dim > MAX_FUNNEL_DIMENSION or (steepest > 2 * STEEP and best.error > enough)):
        cause = (
            "The posterior is a steep funnel, whose neck the draws have probably missed and which "
            "could not be integrated without them. Use a non-centred form."
        )
        return replace(best, causes=(*best.causes, cause))
    return best


def _improves(new: SampledIntegral[Any], old: Evidence, allowance: float) -> bool:
    """Whether an estimate is sound, and has at most `allowance` times a reliable one's error."""
    # Importance sampling that misses mass comes out too low, just as the bridge does.
    too_low = old.log_value - new.log_value > 4 * math.hypot(old.error, new.error)
    return new.sound and not (old.reliable and (too_low or new.error > allowance * old.error))


def _with_unexplored_mass(
    bridged: Evidence, integral: SampledIntegral[Any], draws: Array
) -> Evidence:
    """The bridge's estimate, with an error that allows for the mass beyond the draws' range."""
    beyond = (integral.points < draws.min(axis=0)) | (integral.points > draws.max(axis=0))
    mass = float(np.exp(integral.log_weights) @ beyond.any(axis=1) / len(beyond))
    if not mass > 0:
        return bridged
    cause = (
        f"The chains have not converged: about {mass:.0%} of the posterior lies beyond the draws, "
        "as in a funnel's neck. Raise target_accept, or use a non-centred form."
    )
    causes = bridged.causes + (cause,) * (mass > MAX_ERROR)
    return replace(bridged, error=math.hypot(bridged.error, mass), causes=causes)
