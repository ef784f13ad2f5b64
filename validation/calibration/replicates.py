"""One round of simulation-based calibration: simulate, fit, and rank the truth among the draws."""

import threading
import uuid
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
from arviz_stats.base import array_stats

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling import run as sampling
from twinbayes.models.sampling.target import Target, model_target
from twinbayes.models.targets import twin_target
from twinbayes.problems.base import Problem
from twinbayes.twins.dispatch import build, solve
from twinbayes.validation.given_draws import Given, Names, match
from twinbayes.validation.results.calibration import LIKELIHOOD

#: Each chain is thinned to this many draws, which are then close to independent.
KEPT, CHAINS = 50, 2
THINNING = (8, 40)
ATTEMPTS = 200
#: A worker's threads compile one at a time.
_LOCK = threading.Lock()
#: A worker process keeps the last user's model that it compiled.
_COMPILED: dict[str, tuple[Target, dict[str, tuple[str, tuple[int, ...]]]]] = {}


class Replicate(NamedTuple):
    #: For each quantity, the truth's rank among the draws, spread evenly over (0, 1).
    ranks: dict[str, Array]
    missing: list[str]
    unconverged: bool
    redrawn: int


class Replicator:
    """Runs replicates, here or in a worker."""

    def __init__(self, problem: Problem, model: Any, analytic: bool, names: Names) -> None:
        self.problem, self.model, self.analytic, self.names = problem, model, analytic, names
        self.key = uuid.uuid4().hex

    def __call__(self, seeds: Iterable[np.random.SeedSequence]) -> list[Replicate]:
        return [self._one(np.random.default_rng(seed)) for seed in seeds]

    def _simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Problem, int]:
        """Rejecting data sets for what is in them leaves the ranks uniform."""
        for attempt in range(ATTEMPTS):
            try:
                with np.errstate(all="ignore"):
                    return *self.problem.simulate(rng), attempt
            except InputError:
                if attempt == ATTEMPTS - 1:
                    raise
        raise AssertionError

    def _one(self, rng: np.random.Generator) -> Replicate:
        truth, problem, redrawn = self._simulate(rng)
        if self.analytic:
            draws, missing, unconverged = (
                solve(problem).draw(KEPT * CHAINS, rng),
                list[str](),
                False,
            )
        else:
            draws, missing, unconverged = self._sample(problem, rng)
        if not missing:
            truth[LIKELIHOOD] = problem.log_likelihood({k: v[None] for k, v in truth.items()})[0]
            draws[LIKELIHOOD] = problem.log_likelihood(draws)
        ranks = {}
        for name, values in draws.items():
            below, tied = (values < truth[name]).sum(axis=0), (values == truth[name]).sum(axis=0)
            ranks[name] = np.ravel(below + (tied + 1) * rng.random(np.shape(below))) / (
                len(values) + 1
            )
        return Replicate(ranks, missing, unconverged, redrawn)

    def _sample(
        self, problem: Problem, rng: np.random.Generator
    ) -> tuple[dict[str, Array], list[str], bool]:
        with _LOCK:
            form = self._users_form(problem) if self.model else twin_target(problem)
        labels = form.labels() if self.model is not None else {}
        for thinning in THINNING:
            run = sampling.run(
                form, KEPT * thinning, CHAINS, rng, 300, 0.9, cores=1, progress=False
            )
            mixing = array_stats.ess(run.statistics["logp"], method="mean")
            unconverged = bool(
                run.divergences > KEPT * thinning * CHAINS / 100 or not mixing > KEPT * CHAINS
            )
            if not unconverged:
                break
        kept = form.values(np.concatenate(run.positions[:, ::thinning]))
        given = Given({name: value[None] for name, value in kept.items()}, labels)
        values, missing = match(given, problem, self.names)
        empty = {
            name: np.empty((KEPT * CHAINS, 0))
            for name, dims in problem.variables.items()
            if not all(dims.values())
        }
        return {name: value[0] for name, value in values.items()} | empty, missing, unconverged

    def _users_form(self, problem: Problem) -> Target:
        if self.key not in _COMPILED:
            _COMPILED.clear()
            _COMPILED[self.key] = _compile_with_open_data(
                self.model, _observed(build(self.problem))
            )
        form, slots = _COMPILED[self.key]
        observed = _observed(build(problem))
        data = {}
        for slot, (source, shape) in slots.items():
            fits = observed[source].size == np.prod(shape)
            data[slot] = observed[source].reshape(shape) if fits else observed[source]
        return form.with_data(data)


def _observed(model: pm.Model) -> dict[str, Array]:
    return dict(pm.backends.arviz.find_observations(model))


def _compile_with_open_data(
    model: pm.Model, twins: Mapping[str, Array]
) -> tuple[Target, dict[str, tuple[str, tuple[int, ...]]]]:
    """Compile a user's model so that its observed values can be swapped for simulated ones.

    Each is matched, by its values, with an observed variable of the problem's twin.
    """
    form, slots, original = model_target(model), {}, dict(model.rvs_to_values)
    try:
        for name, values in _observed(model).items():
            same = (
                k
                for k, twin in twins.items()
                if twin.size == values.size and np.allclose(twin.ravel(), values.ravel(), 1e-6, 0)
            )
            if (source := next(same, None)) is None:
                raise InputError(
                    f"the model's observed variable {name!r} does not hold the problem's data as "
                    "`build(problem)` does, so simulated data cannot take its place"
                )
            slots[f"simulated {name}"] = source, values.shape
            shared = pytensor.shared(
                np.asarray(values, model[name].dtype), name=f"simulated {name}"
            )
            model.rvs_to_values[model[name]] = model[name].type.filter_variable(shared)
        if not slots:
            raise InputError(
                "the model has no observed variable, so it cannot be given simulated data"
            )
        return form.with_data({}), slots
    finally:
        model.rvs_to_values.update(original)
