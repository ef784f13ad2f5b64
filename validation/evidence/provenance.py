"""Checks of the model against what the sampler recorded: data, densities and divergences."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence.density import ModelDensity
from twinbayes.validation.evidence.graphs import evaluate
from twinbayes.validation.evidence.observations import Observations

#: Above this share of divergent transitions, NUTS has probably missed part of the posterior.
MAX_DIVERGENT = 0.01


def _group(draws: Any, name: str) -> Any:
    return getattr(draws, "children", {}).get(name, {})


def observed_data(model: Any, draws: Any) -> Observations | None:
    """The model's observed values, which must be the ones that the draws were sampled with.

    A `pm.Data` named sample_weight gives their row counts.
    """
    if not model.observed_RVs:
        return None
    values = evaluate(model, [model.rvs_to_values[rv] for rv in model.observed_RVs], {})
    recorded = _group(draws, "observed_data")
    for rv, value in zip(model.observed_RVs, values, strict=True):
        if rv.name in recorded:
            then, now = (Observations.of([(each, None)]) for each in (recorded[rv.name], value))
            if difference := then.difference(now):
                raise InputError(
                    f"the draws were sampled with other data for {rv.name!r} than the model now "
                    f"holds: {difference}"
                )
    counts = [each.get_value() for each in model.data_vars if each.name == "sample_weight"]
    return Observations.of(
        (value, counts[0] if counts and counts[0].shape == value.shape else None)
        for value in values
    )


def mismatches(draws: Any, density: ModelDensity, positions: Array) -> Iterator[str]:
    """Signs that the sampler ran on another model or other data, however slightly different."""
    posterior, stats = _group(draws, "posterior"), _group(draws, "sample_stats")
    # `sample` runs on the same model in other coordinates, so its records differ by design.
    if getattr(posterior, "attrs", {}).get("sampled_by") == "twinbayes":
        return
    constants = _group(draws, "constant_data")
    for each in density.compiled.shared:
        if each.name in constants:
            then, now = np.ravel(constants[each.name]), np.ravel(each.get_value())
            if not np.array_equal(then, now, equal_nan=True):
                yield f"The draws were sampled with other data: {each.name!r} has changed since."
                return
    # With several step methods, the recorded density is that of a half-finished step.
    name = next((name for name in ("lp", "logp") if name in stats), None)
    if name is None or "accept" in stats or "nstep_in" in stats:
        return
    if stats[name].shape != positions.shape[:2]:
        return
    then, now = _thinned(np.asarray(stats[name])), density.logp(_thinned(positions))
    # A constant gap leaves the posterior as it is. NumPyro records the density's negative.
    gap = min(np.subtract(*np.quantile(now + sign * then, [0.9, 0.1])) for sign in (-1, 1))
    if not gap <= 1e-5 + 1e-8 * np.abs(now).max():
        yield (
            "The draws were sampled from another model or other data: the log density recorded "
            f"with them differs from this model's, by an amount that varies over {gap:.2g} nats. "
            "(If it is the same posterior in other variables, pass draws.posterior alone.)"
        )


def diverging(draws: Any) -> np.ndarray:
    """Which transitions diverged, if the sampler recorded that."""
    return np.asarray(_group(draws, "sample_stats").get("diverging", False), dtype=bool)


def divergences(diverged: Any, density: ModelDensity, positions: Array) -> tuple[str | None, bool]:
    """A sentence on the divergent transitions, if any, and whether they spoil the draws."""
    if not diverged.any():
        return None, False
    harmful = diverged.mean() > MAX_DIVERGENT
    if not harmful and diverged.shape == positions.shape[:2]:
        # A few out in the tails cost little. Where the density is highest, they mark a funnel.
        typical = np.sort(density.logp(_thinned(positions)))
        ranks = np.searchsorted(typical, density.logp(positions[diverged])) / len(typical)
        harmful = (ranks.mean() - 0.5) * math.sqrt(12 * len(ranks)) > 2.5
    sentence = f"{diverged.sum():,} of {diverged.size:,} transitions diverged"
    if not harmful:
        return f"{sentence}.", False
    return (
        f"{sentence}, so part of the posterior may be missing from the draws. "
        "Raise target_accept, or reparameterise the model."
    ), True


def _thinned(values: Array) -> Array:
    """About 200 of the draws."""
    flat = values.reshape(-1, *values.shape[2:])
    return flat[:: 1 + len(flat) // 200]
