"""Sampling a model whose draws the caller did not bring, with more care each time it goes badly."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.plain_form import PlainForm
from twinbayes.validation.evidence.density import ModelDensity

ATTEMPTS: tuple[dict[str, Any], ...] = (
    {"draws": 1000, "tune": 500, "target_accept": 0.85},
    {"draws": 2500, "tune": 1500, "target_accept": 0.95, "adaptation": "low_rank"},
    {"draws": 5000, "tune": 2000, "target_accept": 0.99},
)


def attempts(
    model: Any, density: ModelDensity, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Ever more careful runs of NUTS: the positions, and which transitions diverged."""
    start = PlainForm(model, names=()).start
    for settings in ATTEMPTS:
        seed = int(rng.integers(1, 2**31))
        positions, statistics = nuts(density.compiled, start, chains=4, seed=seed, **settings)
        yield positions, statistics["diverging"]
