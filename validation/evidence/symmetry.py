"""Modes that the chains missed, but that the model's symmetry gives away.

Relabelling a mixture's components, or flipping the signs of a factor, leaves the density as it is.
Chains that all sit in one of the copies agree with each other, and hold only part of the evidence.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence.density import ModelDensity
from twinbayes.validation.evidence.positions import unconstrain

#: Past this many variables, signs are flipped for one at a time but not for pairs.
MAX_PAIRED = 10


def missed_mode(model: Any, density: ModelDensity, values: Mapping[str, Array]) -> str | None:
    """A sentence, if some draws have mirror images of equal density far from all the draws."""
    few = {name: value[:1, -4:] for name, value in values.items()}
    logp = density.logp(unconstrain(model, few)[0])
    centres = {name: value.mean(axis=(0, 1), keepdims=True) for name, value in values.items()}
    spreads = {name: value.std(axis=(0, 1)) for name, value in values.items()}
    for (action, moved), (_, images) in zip(
        _moves(model, centres), _moves(model, few), strict=True
    ):
        far = [
            name
            for name in moved
            if (np.abs(moved[name] - centres[name]) > 2 * spreads[name]).any()
        ]
        if not far:
            continue
        try:
            mirrored = density.logp(unconstrain(model, few | images)[0])
        except InputError:
            continue  # A constraint such as `ordered` rules the image out.
        if np.allclose(mirrored, logp, rtol=1e-11, atol=1e-8):
            return (
                f"The chains missed a mode: {action} {', '.join(map(repr, far))} leaves the "
                "density unchanged, but no draws lie there. Break the symmetry, as the ordered "
                "transform does."
            )
    return None


def _moves(model: Any, values: Mapping[str, Array]) -> Iterator[tuple[str, dict[str, Array]]]:
    for size in sorted({size for value in values.values() for size in value.shape[2:] if size > 1}):
        rolled = {
            name: np.roll(value, 1, axis=value.shape.index(size, 2))
            for name, value in values.items()
            if size in value.shape[2:]
        }
        yield "relabelling", rolled
        if len(rolled) > 1:
            yield from (("relabelling", {name: value}) for name, value in rolled.items())
    signed = [rv.name for rv in model.free_RVs if model.rvs_to_transforms[rv] is None]
    for count in (1, 2) if len(signed) <= MAX_PAIRED else (1,):
        for names in combinations(signed, count):
            yield "flipping the sign of", {name: -values[name] for name in names}
