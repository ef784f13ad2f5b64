"""Priors on probabilities, and the checks on counts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlog1py, xlogy

from twinbayes.common.arrays import Array, finite_array, positive
from twinbayes.common.errors import InputError
from twinbayes.distributions.log_counts import log_sequence, pair
from twinbayes.problems.priors import Prior

#: Past this, double precision cannot tell one count from the next.
MAX_COUNT = 2**53


def as_counts(value: Any, name: str) -> Array:
    """Whole numbers from 0 to 2⁵³."""
    if isinstance(value, str | None):
        raise InputError(f"{name} must be a count, not {value!r}")
    counts = finite_array(value, name)
    wrong = (counts < 0) | (counts > MAX_COUNT) | (counts % 1 != 0)
    if wrong.any():
        raise InputError(f"{name} must be whole, and from 0 to 2**53, not {counts[wrong][0]:g}")
    return counts


def as_count(value: Any, name: str) -> int:
    count = as_counts(value, name)
    if count.ndim:
        raise InputError(f"{name} must be one count, not an array of shape {count.shape}")
    return int(count)


def require_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def split_labels(value: Any) -> tuple[tuple[Any, ...] | None, Any]:
    """The labels and values of a dict or a Series. Anything else has no labels."""
    if isinstance(value, Mapping) or hasattr(value, "items"):
        items = list(value.items())
        return tuple(label for label, _ in items), [number for _, number in items]
    return None, value


class CoinPrior(Prior, ABC):
    """A prior on the probability θ of success."""

    @property
    def known(self) -> float | None:
        """θ, if the prior leaves no doubt about it."""
        return None

    @property
    def shapes(self) -> tuple[float, float] | None:
        """a and b, if the prior is a Beta distribution."""
        return None

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> float:
        """One θ."""

    @property
    @abstractmethod
    def mean(self) -> float: ...

    @abstractmethod
    def widened(self, width: float) -> "CoinPrior | None":
        """The prior with the same mean and 1/width² of the strength; None if it has no spread."""

    @abstractmethod
    def log_sequences(self, flips: int) -> Array:
        """For k = 0 to `flips`, the log probability of any one sequence with k successes."""


@dataclass(frozen=True, repr=False)
class Beta(CoinPrior):
    """p(θ) ∝ θ^(a−1) (1−θ)^(b−1)."""

    a: float
    b: float

    def __post_init__(self) -> None:
        self._check(positive, "a", "b")

    @property
    def shapes(self) -> tuple[float, float]:
        return self.a, self.b

    def draw(self, rng: np.random.Generator) -> float:
        return rng.beta(self.a, self.b)

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    def widened(self, width: float) -> "Beta":
        return Beta(self.a / width**2, self.b / width**2)

    def log_sequences(self, flips: int) -> Array:
        k = np.arange(flips + 1)
        return log_sequence(pair(k, flips - k), pair(self.a, self.b))


@dataclass(frozen=True, repr=False)
class Fixed(CoinPrior):
    """The probability of success is known to be p."""

    p: float

    def __post_init__(self) -> None:
        self._check(_probability, "p")

    @property
    def known(self) -> float:
        return self.p

    def draw(self, rng: np.random.Generator) -> float:
        return self.p

    @property
    def mean(self) -> float:
        return self.p

    def widened(self, width: float) -> None:
        return None

    def log_sequences(self, flips: int) -> Array:
        k = np.arange(flips + 1)
        return np.asarray(xlogy(k, self.p) + xlog1py(flips - k, -self.p))


def _probability(value: Any, name: str) -> float:
    number = finite_array(value, name)
    if isinstance(value, str) or number.ndim or not 0 <= number <= 1:
        raise InputError(f"{name} must be a probability from 0 to 1, not {value!r}")
    return float(number)


@dataclass(frozen=True, repr=False, eq=False)
class Dirichlet(Prior):
    """p(θ) ∝ Π θₖ^(concentrationₖ − 1).

    One number serves every category. A dict or a Series matches categories by label.
    """

    concentration: Any = 1.0

    def __post_init__(self) -> None:
        labels, values = split_labels(self.concentration)
        concentration = finite_array(values, "Dirichlet's concentration")
        if concentration.ndim > 1 or not concentration.size or (concentration <= 0).any():
            raise InputError(
                "Dirichlet's concentration must be a positive number, or one for each category, "
                f"not {self.concentration!r}"
            )
        named = {} if labels is None else {"concentration": labels}
        vars(self).update(concentration=concentration, labels=named)

    def over(self, labels: tuple[Any, ...]) -> Array:
        """The concentration of each of these categories."""
        values, own = self.concentration, vars(self)["labels"].get("concentration")
        if values.ndim and len(values) != len(labels):
            raise InputError(
                f"the prior's concentration is for {len(values)} categories, "
                f"but there are {len(labels)}"
            )
        if own is None:
            return np.full(len(labels), values)
        named = dict(zip(own, values, strict=True))
        if absent := [label for label in labels if label not in named]:
            raise InputError(f"the prior has no concentration for {absent[0]!r}")
        return np.array([named[label] for label in labels])
