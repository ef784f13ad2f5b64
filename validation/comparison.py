"""Draws set against one exact posterior, and NUTS run for as long as a verdict needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.models.sampling import run as sampling
from twinbayes.models.sampling.convergence import Convergence, convergence
from twinbayes.models.sampling.target import Target
from twinbayes.models.targets import twin_target
from twinbayes.validation.agreement import Agreement, Reference
from twinbayes.validation.batches import REQUIRED
from twinbayes.validation.given_draws import Given, Names, checked_names, match

CHAINS, FIRST_DRAWS, MOST_DRAWS = 4, 2500, 40_000
#: The draws aim this far inside what a pass requires.
MARGIN = 0.95


@dataclass
class Compared:
    """One set of draws against the exact posterior.

    Attributes:
        values: The draws of the problem's variables, as chains × draws × shape.
        missing: A sentence for each thing that could not be compared.
    """

    values: dict[str, Array]
    missing: list[str]
    diagnosis: Convergence
    agreement: Agreement

    @property
    def shortfall(self) -> float:
        """How many times more draws a pass would need."""
        sizes = self.agreement.detectable.items()
        ratios = [(size / REQUIRED[kind] / MARGIN) ** 2 for kind, size in sizes]
        return max(*ratios, 4 * bool(self.diagnosis.faults() and not self.diagnosis.divergences), 0)

    def is_gross(self, evidence_gap: float = 0.0) -> bool:
        """Whether the discrepancy is too large for a sampler in this state to have caused."""
        diagnosis = self.diagnosis
        draws = next((math.prod(value.shape[:2]) for value in self.values.values()), 0)
        mixed = (diagnosis.rhat < 1.05).all() and (diagnosis.bulk > 100).all()
        large = self.agreement.largest > 0.5 or evidence_gap > 1
        return bool(mixed and large and diagnosis.divergences <= draws / 100)


class Comparer:
    """Compares any number of sets of draws with one exact posterior."""

    def __init__(
        self, exact: Posterior[Any], names: Names | None, rng: np.random.Generator
    ) -> None:
        self.twin, self.exact, self.rng = exact.twin_problem(), exact.as_sampled(), rng
        self.names = checked_names(names, self.twin)
        self._reference: Reference | None = None

    def compare(self, given: Given) -> Compared:
        values, missing = match(given, self.twin, self.names)
        diagnosis = convergence(values, self.twin.variables, given.divergences)
        agreement = Agreement()
        if values and np.isfinite(diagnosis.rhat).all():
            self._reference = self._reference or Reference(self.exact, list(values), self.rng)
            agreement = self._reference.judge(values, diagnosis.bulk.min())
        return Compared(values, missing, diagnosis, agreement)

    def sample(
        self, target: Target, progress: bool | None, **options: Any
    ) -> tuple[sampling.Run, Compared]:
        """Run NUTS; and again for longer, while small errors could hide in the noise."""
        room = sampling.MAX_CELLS // (CHAINS * (target.density.dim + 20)) // 2
        draws, options = max(min(FIRST_DRAWS, room), 100), options | {"progress": progress}
        while True:
            run = sampling.run(target, draws, CHAINS, self.rng, **options)
            compared = self.compare(Given(run.values, target.labels(), run.divergences))
            hopeless = target.caveat or run.divergences > draws * CHAINS / 100
            growth = min(max(1.25 * compared.shortfall, 1.5), 6)
            longer = min(math.ceil(draws * growth), MOST_DRAWS, room)
            if compared.shortfall <= 1 or compared.is_gross() or hopeless or longer <= draws:
                return run, compared
            draws, options["least_accept"] = longer, run.target_accept

    def sample_twin(self, progress: bool | None) -> tuple[sampling.Run, Compared]:
        """`sample`, on the problem's own model."""
        return self.sample(twin_target(self.twin), progress)
