"""Calibration on data from a problem's prior, with which a wrong model cannot agree."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.target import Target, model_target
from twinbayes.models.targets import twin_target
from twinbayes.problems.base import Problem
from twinbayes.twins.dispatch import build, solve
from twinbayes.validation.calibration import replicates
from twinbayes.validation.calibration.replicates import CHAINS, KEPT, Replicate, Replicator
from twinbayes.validation.given_draws import Given, Names, match
from twinbayes.validation.results.calibration import LIKELIHOOD

ATTEMPTS = 200
TARGET_ACCEPT = 0.9


class ProblemReplicator(Replicator):
    """Tests the user's model if there is one, and otherwise one of the problem's twins."""

    def __init__(self, problem: Problem, model: Any, analytic: bool, names: Names) -> None:
        super().__init__(model)
        self.problem, self.analytic, self.names = problem, analytic, names

    def replicate(self, rng: np.random.Generator) -> Replicate:
        truth, problem, redrawn = self._simulate(rng)
        if self.analytic:
            draws, found = solve(problem).draw(KEPT * CHAINS, rng), Replicate({})
        else:
            draws, found = self._sample(problem, rng)
        if not found.missing:
            truth[LIKELIHOOD] = problem.log_likelihood({k: v[None] for k, v in truth.items()})[0]
            draws[LIKELIHOOD] = problem.log_likelihood(draws)
        draws = {name: values for name, values in draws.items() if name in truth}
        return found._replace(ranks=replicates.ranks(truth, draws, rng), redrawn=redrawn)

    def _simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Problem, int]:
        """Rejecting data sets for what is in them leaves the ranks uniform."""
        for attempt in range(ATTEMPTS):
            try:
                with np.errstate(all="ignore"):
                    return *self.problem.simulate(rng), attempt
            except InputError as error:
                refusal = error
        raise refusal

    def _sample(
        self, problem: Problem, rng: np.random.Generator
    ) -> tuple[dict[str, Array], Replicate]:
        if self.model is None:
            with replicates.LOCK:
                target, labels = twin_target(problem), {}
        else:
            target = self._users_target(problem)
            labels = target.labels()
        positions, slow, diverged = replicates.fit(target, rng, TARGET_ACCEPT)
        with replicates.LOCK:
            values = {name: value[None] for name, value in target.values(positions).items()}
        matched, missing = match(Given(values, labels), problem, self.names)
        draws = {name: value[0] for name, value in matched.items()}
        for name, dims in problem.variables.items():
            if not all(dims.values()):
                draws[name] = np.empty((len(positions), 0))
        return draws, Replicate({}, slow, diverged, missing=tuple(missing))

    def _compile(self) -> tuple[Target, dict[Any, str]]:
        """The user's model; and for each of its observed values, the twin's that they equal."""
        opened, slots = replicates.with_open_data(self.model)
        twins, sources = _observed(self.problem), dict[Any, str]()
        for name, slot in slots.items():
            values = slot.get_value().ravel()
            for source, twin in twins.items():
                if twin.size == values.size and np.allclose(twin.ravel(), values, 1e-6, 0):
                    sources.setdefault(slot, source)
            if slot not in sources:
                raise InputError(
                    f"the model's observed variable {name!r} does not hold the problem's data as "
                    "`build(problem)` does, so simulated data cannot take its place"
                )
        return model_target(opened), sources

    def _users_target(self, problem: Problem) -> Target:
        target, sources = self.compiled
        with replicates.LOCK:
            observed = _observed(problem)
        data = {}
        for slot, source in sources.items():
            shape, values = slot.get_value(borrow=True).shape, observed[source]
            data[slot] = values.reshape(shape) if values.size == np.prod(shape) else values
        return target.with_data(data)  # type: ignore[no-any-return]


def _observed(problem: Problem) -> dict[str, Array]:
    return dict(pm.backends.arviz.find_observations(build(problem)))
