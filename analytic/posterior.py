"""What every closed-form posterior offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import text_table
from twinbayes.problems.base import Problem, element_labels

if TYPE_CHECKING:
    import pandas as pd


class Posterior[P: Problem](ABC):
    """The exact answer to a problem."""

    problem: P
    #: True where `log_evidence` is maximised over hyperparameters, not integrated over them.
    evidence_is_maximised: bool = False

    @property
    @abstractmethod
    def log_evidence(self) -> float:
        """log p(data), with every constant."""

    @abstractmethod
    def _marginal(self, name: str) -> Any: ...

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def predictive(self, *args: Any, **kwargs: Any) -> Any:
        """The distribution of new data, with every unknown integrated out."""

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> "Posterior[P]":
        """The posterior after more data. Its `log_evidence` is that of all the data so far."""

    def marginal(self, name: str) -> Any:
        """The marginal distribution of each element of a variable, with SciPy's verbs."""
        if name not in self.problem.variables:
            known = ", ".join(self.problem.variables)
            raise InputError(f"there is no variable {name!r}; this posterior has: {known}")
        return self._marginal(name)

    def draw(self, n: int, seed: Seed = None) -> dict[str, Array]:
        """Independent draws from the joint posterior: for each variable, n along the first axis."""
        return self._draw(whole(n, "n"), np.random.default_rng(seed))

    def predictions(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, Any]]:
        """Predictions for the judge: for each, its values under these draws, and its exact law."""
        return {}

    def expectations(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, float]]:
        """Identities for the judge: for each, its values under these draws, and its exact mean."""
        return {}

    def twin_problem(self) -> P:
        """The problem that the sampled twin is given."""
        return self.problem

    def as_sampled(self) -> "Posterior[P]":
        """The posterior that draws from `twin_problem` follow."""
        return self

    def summary(self, probability: float = 0.9) -> "pd.DataFrame":
        """Mean, sd, median and equal-tailed interval (`eti`) of every element of every variable."""
        import pandas as pd

        labels, rows = [], []
        for name, dims in self.problem.variables.items():
            marginal = self.marginal(name)
            figures = marginal.mean(), marginal.std(), marginal.median()
            rows.append(np.stack([*figures, *marginal.interval(probability)], -1).reshape(-1, 5))
            labels += element_labels(name, dims)
        eti = f"eti{100 * probability:g}"
        columns = ["mean", "sd", "median", f"{eti}_lb", f"{eti}_ub"]
        return pd.DataFrame(np.vstack([np.empty((0, 5)), *rows]), labels, columns)

    def _footer(self) -> list[str]:
        kind = "maximised log evidence" if self.evidence_is_maximised else "log evidence"
        improper = f" (improper prior: {'; '.join(self.problem.improper)})"
        evidence = f"{kind} {self.log_evidence:.4f}{improper if self.problem.improper else ''}"
        return [evidence, *self.problem.notes]

    def describe(self, probability: float = 0.9) -> str:
        """The problem, the summary and the evidence, as text."""
        table = self.summary(probability)
        endless = (np.isinf(table["sd"]) & np.isfinite(table["median"])).any()
        hint = ["∞: the tail is too heavy for this moment; read the median and the interval."]
        lines = [self.problem.describe(), text_table(table), *hint * bool(endless), *self._footer()]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe()
