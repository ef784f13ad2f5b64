"""What all rounds of calibration share: fitting simulated data, and ranking the truth."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
from arviz_stats.base import array_stats

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.run import run
from twinbayes.models.sampling.target import Target
from twinbayes.validation.calibration import custom_distributions

#: Each chain is thinned to this many draws, which are then close to independent.
KEPT, CHAINS, TUNE = 50, 2, 300
#: One draw in so many is kept. The second is for a run that mixed too slowly for the first.
THINNING = (8, 40)
#: A run is in doubt past this share of divergences, or this autocorrelation of its kept draws.
MAX_DIVERGENCES, MAX_AUTOCORRELATION = 0.01, 0.5
#: A worker's threads compile one at a time, and it keeps the last user's model that it compiled.
LOCK = threading.Lock()
_COMPILED: dict[str, Any] = {}


class Refit(NamedTuple):
    """Nearly independent positions, and what went wrong in drawing them."""

    positions: Array
    slow: bool
    diverged: bool


class Replicate(NamedTuple):
    """One simulated data set.

    Attributes:
        ranks: For each quantity, the truth's rank among the draws, spread evenly over (0, 1).
        slow, diverged: Whether the chains mixed too slowly, and whether they diverged.
        redrawn: How many data sets before this one were beyond double precision.
        impossible: Whether the model's density ruled out one of its own simulations.
        missing: A sentence for each variable that could not be ranked.
    """

    ranks: dict[str, Array]
    slow: bool = False
    diverged: bool = False
    redrawn: int = 0
    impossible: bool = False
    missing: tuple[str, ...] = ()


class Replicator(ABC):
    """Runs replicates, here or in a worker, to which it is sent without its compiled code."""

    def __init__(self, model: pm.Model | None) -> None:
        self.model: Any = model
        self._key = uuid.uuid4().hex
        self._custom = [] if model is None else custom_distributions.entries(model)

    def __call__(self, seeds: Iterable[np.random.SeedSequence]) -> list[Replicate]:
        return [self.replicate(np.random.default_rng(seed)) for seed in seeds]

    @abstractmethod
    def replicate(self, rng: np.random.Generator) -> Replicate:
        """Simulate, fit, and rank the truth among the draws."""

    @abstractmethod
    def _compile(self) -> Any: ...

    @property
    def compiled(self) -> Any:
        with LOCK:
            if self._key not in _COMPILED:
                _COMPILED.clear()
                custom_distributions.register(self._custom)
                _COMPILED[self._key] = self._compile()
            return _COMPILED[self._key]


def with_open_data(model: pm.Model) -> tuple[pm.Model, dict[str, Any]]:
    """The same graph with its observed values in shared variables, and those variables by name.

    `pm.observe` and `Model.copy` refuse a model that has initial values, so the copy is shallow.
    """
    if not model.observed_RVs:
        raise InputError("the model has no observed variable, so it cannot be given simulated data")
    opened, slots = object.__new__(type(model)), {}
    vars(opened).update(vars(model), rvs_to_values=dict(model.rvs_to_values))
    for name, values in pm.backends.arviz.find_observations(model).items():
        rv = model[name]
        slots[name] = pytensor.shared(np.asarray(values, rv.dtype), name=f"simulated {name}")
        opened.rvs_to_values[rv] = rv.type.filter_variable(slots[name])
    return opened, slots


def fit(target: Target, rng: np.random.Generator, target_accept: float) -> Refit:
    """NUTS on one data set; again, for longer, if it mixes slowly."""
    for thinning in THINNING:
        draws = KEPT * thinning
        result = run(target, draws, CHAINS, rng, TUNE, target_accept, cores=1, progress=False)
        kept = result.positions[:, ::thinning]
        effective = array_stats.ess(result.statistics["logp"], method="mean")
        slow = not effective > KEPT * CHAINS or _autocorrelation(kept) > MAX_AUTOCORRELATION
        if not slow:
            break
    diverged = result.divergences > MAX_DIVERGENCES * draws * CHAINS
    return Refit(np.concatenate(kept), bool(slow), diverged)


def _autocorrelation(positions: Array) -> float:
    """The largest at lag 1. It is about the mean of all chains, so their disagreement counts."""
    centred = positions - positions.mean(axis=(0, 1))
    lagged = np.sum(centred[:, 1:] * centred[:, :-1], axis=(0, 1))
    return float(np.max(lagged / (np.sum(centred**2, axis=(0, 1)) + 1e-300)))


def ranks(
    truth: Mapping[str, Array], draws: Mapping[str, Array], rng: np.random.Generator
) -> dict[str, Array]:
    """Each true element's rank among its draws, with ties broken at random, scaled to (0, 1)."""
    found = {}
    for name, values in draws.items():
        below, tied = (values < truth[name]).sum(axis=0), (values == truth[name]).sum(axis=0)
        found[name] = np.ravel(below + (tied + 1) * rng.random(np.shape(below))) / (len(values) + 1)
    return found
