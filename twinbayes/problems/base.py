"""What every problem offers to the twins and to the judge."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.formatting import Printable


class Problem(Printable, ABC):
    """A prior and data: immutable, and checked once, when made."""

    #: The name of the problem's file in both `analytic` and `models`.
    family: ClassVar[str]
    prior: Any
    #: What was done to the data, such as rows dropped, in sentences for the user.
    notes: tuple[str, ...] = ()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is immutable; make a new one")

    def _set(self, **fields: object) -> Self:
        vars(self).update(fields)
        return self

    def __repr__(self) -> str:
        return "\n".join([f"<{self.describe()}>", *self.notes])

    @abstractmethod
    def describe(self) -> str:
        """One line: the model, the size of the data and the prior."""

    @property
    @abstractmethod
    def variables(self) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
        """Each unknown, with the labels along each of its dimensions (none for a scalar)."""

    @property
    def improper(self) -> tuple[str, ...]:
        """The improper parts of the prior. Evidences compare only where these are equal."""
        return ()

    @abstractmethod
    def observed(self) -> Array:
        """The values whose probability the evidence is."""

    def frozen(self) -> Self:
        """The same problem, with any part of the prior that is scaled by the data pinned."""
        return self

    @abstractmethod
    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        """Variables drawn from the prior, and this problem with data drawn given them."""

    @abstractmethod
    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        """The log likelihood of all the data, for each draw along the first axis of `values`."""


def element_labels(name: str, dims: Mapping[str, tuple[Any, ...]]) -> list[str]:
    """ArviZ-style labels, such as weights[wt], in C order."""
    if not dims:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in product(*dims.values())]
