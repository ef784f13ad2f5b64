"""Running NUTS on a target, and again with smaller steps if it diverges."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.target import Target

#: The most draws times dimensions, so that the draws fit in a few gigabytes.
MAX_CELLS = 200_000_000
#: The values of `target_accept` that are tried in turn.
ACCEPTANCES = (0.8, 0.95, 0.99)


@dataclass(eq=False)
class Run:
    """Draws from a target. Arrays are chains × draws × the variable's own shape."""

    target: Target
    positions: Array
    statistics: dict[str, Array]
    target_accept: float

    @cached_property
    def values(self) -> dict[str, Array]:
        chains, draws, dim = self.positions.shape
        if not self.target.names:
            return {}
        flat = self.target.values(self.positions.reshape(chains * draws, dim))
        return {
            name: value.reshape(chains, draws, *value.shape[1:]) for name, value in flat.items()
        }

    @property
    def divergences(self) -> int:
        return int(np.sum(self.statistics.get("diverging", 0)))


def run(
    target: Target,
    draws: int,
    chains: int,
    seed: Seed,
    tune: int = 400,
    target_accept: float | None = None,
    least_accept: float = 0.0,
    **options: Any,
) -> Run:
    """One run; or, with no `target_accept` given, up to three, until none diverges.

    Args:
        least_accept: The lowest `target_accept` to try.
        options: For `nuts`.
    """
    sizes = {
        "draws": whole(draws, "draws"),
        "chains": whole(chains, "chains"),
        "tune": whole(tune, "tune"),
    }
    if target_accept is not None and not 0 < target_accept < 1:
        raise InputError(f"target_accept must be between 0 and 1, not {target_accept!r}")
    dim, rng = target.density.dim, np.random.default_rng(seed)
    if (draws + tune) * chains * (dim + 20) > MAX_CELLS:
        raise InputError(
            f"{chains} chains of {draws:,} draws in {dim:,} dimensions is past the limit of "
            f"{MAX_CELLS:,} numbers; ask for fewer draws"
        )
    if not dim:
        return Run(target, np.empty((chains, draws, 0)), {}, ACCEPTANCES[0])
    least = max(least_accept, target.least_accept)
    for accept in (
        [target_accept] if target_accept else sorted({max(a, least) for a in ACCEPTANCES})
    ):
        options |= sizes | {"seed": int(rng.integers(2**63)), "target_accept": accept}
        result = Run(target, *nuts(target.density, target.start, **options), accept)
        if not result.divergences:
            break
    return result
