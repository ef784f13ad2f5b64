"""The integral of a PyMC model's density: from given draws, or from draws that are sampled here."""

from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.target import model_target
from twinbayes.validation.evidence.density import model_density
from twinbayes.validation.evidence.integral import Integrator
from twinbayes.validation.evidence.labels import possible_labels
from twinbayes.validation.evidence.provenance import divergences
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.evidence.starts import prior_draws

#: The sampler's settings for each try, ever more careful.
ATTEMPTS: tuple[dict[str, Any], ...] = (
    {"draws": 1000, "tune": 500, "target_accept": 0.85},
    {"draws": 2500, "tune": 1500, "target_accept": 0.95, "adaptation": "low_rank"},
    {"draws": 5000, "tune": 2000, "target_accept": 0.99},
)
#: A result with a larger standard error is worth another try.
ENOUGH = 0.015


def integrate(
    model: Any, positions: Array, diverging: Any, rng: np.random.Generator, **settings: float
) -> Evidence:
    """From draws, as chains × draws × dimensions, and the flags of their divergent transitions."""
    density = model_density(model)
    sentence, harmful = divergences(diverging, density, positions)
    integrator = Integrator(rng, density.names, diverged=sentence if harmful else None, **settings)
    found = integrator.integrate(positions, density, possible_labels(model), prior_draws(model))
    return replace(found, notes=(*found.notes, sentence)) if sentence and not harmful else found


def sample_and_integrate(
    model: Any, rng: np.random.Generator, start: Array | None = None, **settings: float
) -> tuple[Evidence, dict[str, Array]]:
    """The best result of up to three runs of NUTS, and the variables' values at one draw."""
    with np.errstate(all="ignore"):
        target = model_target(model, names=())
    # Ordered values with no `initval` have no initial point.
    origin = np.nan_to_num(target.origin, posinf=0, neginf=0) if start is None else start
    density = target.density
    results: list[tuple[Evidence, Array]] = []
    enough = max(ENOUGH, settings.get("tolerance", 0.0))

    def jittered(seed: int) -> Array:
        noise = np.random.default_rng(seed).uniform(-1, 1, (20, len(origin)))
        starts = origin + noise * np.linspace(1, 0, len(noise))[:, None]
        return np.asarray(starts[np.isfinite(density.logp(starts)).argmax()])

    for attempt in ATTEMPTS:
        seed = int(rng.integers(1, 2**31))
        try:
            positions, statistics = nuts(density, jittered, chains=4, seed=seed, **attempt)
            found = integrate(model, positions, statistics["diverging"], rng, **settings)
        except InputError:
            if attempt is ATTEMPTS[-1] and not results:
                raise
            continue
        results.append((found, positions))
        if found.reliable and found.error <= enough:
            break
    found, positions = min(results, key=lambda result: (not result[0].reliable, result[0].error))
    return found, {name: value[0] for name, value in target.values(positions[0, -1:]).items()}
