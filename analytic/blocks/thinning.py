"""Fewer components with the same mixtures, to make many predictions quickly.

By Carathéodory's theorem, k averages over any weighted points are matched exactly by k of the
points with other positive weights. The averages here are the moments, and the cdf at a few
places, of some probe functions. They vary in few directions, so k is small.
"""

import math

import numpy as np
from scipy.special import ndtr

from twinbayes.analytic.blocks.nodes import Components
from twinbayes.common.arrays import Array, Indices

#: About how many values of the probes' cdfs are matched.
FEATURES = 400
#: The directions are found from at most this many components.
SAMPLE = 2048


def thinned(components: Components, mean: Array, variance: Array) -> Components:
    """Some of the components, reweighted, given the probes' moments at all of them."""
    mass = components.mass.ravel()
    mean, variance = mean.reshape(len(mass), -1), variance.reshape(len(mass), -1)
    mean = mean - mass @ mean
    total = mass @ (variance + mean**2) + 1e-300
    mean, variance = mean / np.sqrt(total), np.maximum(variance / total, 1e-300)

    count = min(max(FEATURES // len(total), 6), 60)
    reach = math.asinh(2.8 if count < 20 else 6)
    places = np.sinh(np.linspace(-reach, reach, count))  # In sds from each probe's mean.

    def features(index: Indices | slice) -> Array:
        centre, square = mean[index], variance[index]
        below = ndtr((places[:, None, None] - centre) / np.sqrt(square))
        return np.hstack([centre, square + centre**2, *below])

    rng = np.random.default_rng(0)
    chance = np.minimum(SAMPLE * mass**0.25 / (mass**0.25).sum(), 1)
    sample = np.flatnonzero(rng.random(len(mass)) < chance)
    seen, weights = features(sample), mass[sample] / chance[sample]
    middle = weights @ seen / weights.sum()
    _, spreads, directions = np.linalg.svd((seen - middle) * np.sqrt(weights)[:, None], False)
    needed = spreads > components.tolerance
    basis = directions[needed].T / spreads[needed]
    parts = (slice(start, start + SAMPLE) for start in range(0, len(mass), SAMPLE))
    scores = np.vstack([(features(part) - middle) @ basis for part in parts])
    kept, mass = recombined(np.column_stack([np.ones(len(mass)), scores]), mass)
    nodes = components.take(kept // components.mass.shape[1])
    return nodes._replace(variance=components.variance.reshape(-1, 1)[kept], mass=mass[:, None])


def recombined(features: Array, mass: Array) -> tuple[Indices, Array]:
    """At most as many rows as there are columns, with masses that keep mass·features.

    Each round pools the rows in twice that many sets, and keeps half of the sets.
    """
    from scipy.optimize import nnls

    goal, size = mass @ features, features.shape[1]
    kept = np.random.default_rng(0).permutation(len(mass))
    mass = mass[kept]
    while len(kept) > size:
        sets = min(2 * size, len(kept))
        starts = np.arange(sets) * len(kept) // sets
        pooled = np.add.reduceat(features[kept] * mass[:, None], starts)
        norms = np.linalg.norm(pooled, axis=1)
        factors = nnls(pooled.T / norms, goal, maxiter=100 * sets)[0] / norms
        mass = mass * np.repeat(factors, np.diff(starts, append=len(kept)))
        kept, mass = kept[mass > 0], mass[mass > 0]
    return kept, mass / mass.sum()
