"""What every closed-form posterior offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from twinbayes.analytic import doorways
from twinbayes.common.arrays import Array, Seed, tail_levels, whole
from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath
from twinbayes.common.formatting import Printable, text_table
from twinbayes.distributions.base import Distribution
from twinbayes.problems.base import Problem, element_labels

if TYPE_CHECKING:
    import pandas as pd


class SummaryRows(NamedTuple):
    """Some rows of a summary. `signed` is whether they may be negative, as a weight may."""

    labels: list[str]
    law: Any
    signed: bool


class Posterior[P: Problem](Printable, ABC):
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
    def map(self) -> dict[str, Any]:
        """The most probable value of each variable."""

    @abstractmethod
    def predictive(self, *args: Any, **kwargs: Any) -> Any:
        """The distribution of new data, with every unknown integrated out."""

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> "Posterior[P]":
        """The posterior after more data. Its `log_evidence` is that of all the data so far."""

    def marginal(self, name: str) -> Any:
        """The marginal distribution of each element of a variable, with SciPy's verbs."""
        if name not in self.problem.variables:
            names = self._marginal_names()
            known = ", ".join(names[:30]) + ", ..." * (len(names) > 30)
            raise InputError(f"there is no variable {name!r}; this posterior has: {known}")
        law = self._marginal(name)
        if isinstance(law, Distribution) and law.shape:
            law.joint_draws = law.joint_draws or partial(self._draw_variable, name)
            if len(law.shape) == 1:
                (law.labels,) = self.problem.variables[name].values()
        return law

    def _marginal_names(self) -> list[str]:
        return list(self.problem.variables)

    def _draw_variable(self, name: str, n: int, rng: np.random.Generator) -> Array:
        return self._draw(n, rng)[name]

    def _summarised(self) -> Iterator[SummaryRows]:
        """What `summary` shows."""
        for name, dims in self.problem.variables.items():
            yield SummaryRows(element_labels(name, dims), self._marginal(name), False)

    def draw(self, n: int, seed: Seed = None) -> dict[str, Array]:
        """Independent draws from the joint posterior: for each variable, n along the first axis."""
        return self._draw(whole(n, "n"), np.random.default_rng(seed))

    def to_datatree(self, draws: int = 1000, seed: Seed = None, **options: Any) -> Any:
        """Exact, independent draws, ready for ArviZ's plots and `loo`.

        Args:
            draws: How many draws there are in each chain.
            seed: Makes the draws repeatable.
            options: The number of `chains`, and whether to add the `pointwise` log likelihood.

        Returns:
            An `xarray.DataTree`.
        """
        return doorways.effects().to_datatree(self, draws, seed, **options)

    def save(self, path: FilePath) -> Path:
        """Keep the fit in a file, which `twinbayes.load` opens. It holds summaries, and no code.

        Args:
            path: Where to write, such as "wages.tb". A failure leaves an existing file untouched.

        Returns:
            That path.
        """
        return Path(doorways.storage().save(self, path))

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
        """A row for each element of each variable.

        Args:
            probability: The mass of the interval.

        Returns:
            The mean, sd, median and equal-tailed interval (`eti`); and, for a regression's
            weights, the probability of being positive.
        """
        import pandas as pd

        levels, parts = np.array([0.5, *tail_levels(probability)]), list(self._summarised())
        labels = [label for part in parts for label in part.labels]
        table, start = np.full((len(labels), 6), np.nan), 0
        for shown, law, signed in parts:
            rows, start = table[start : start + len(shown)].T, start + len(shown)
            rows[0], rows[1] = np.ravel(law.mean()), np.ravel(law.std())
            rows[2:5] = law.ppf(levels.reshape(3, *[1] * len(law.shape))).reshape(3, -1)
            if signed:
                rows[5] = np.ravel(law.sf(0.0))
        eti = f"eti{100 * probability:g}"
        columns = ["mean", "sd", "median", f"{eti}_lb", f"{eti}_ub", "p_positive"]
        columns = columns[: 5 + any(part.signed for part in parts)]
        names = (pd.Index(each, dtype=object) for each in (labels, columns))
        return pd.DataFrame(table[:, : len(columns)], *names, copy=False)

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
