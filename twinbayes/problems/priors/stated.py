"""Regression priors that are given numbers, in the units of the columns."""

from dataclasses import InitVar, dataclass, replace
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, positive
from twinbayes.common.errors import InputError
from twinbayes.problems.priors.facts import DataScale, RegressionPrior
from twinbayes.problems.priors.moments import checked_covariance, checked_mean, split_labels
from twinbayes.problems.priors.precisions import Gamma, Hyperprior


@dataclass(frozen=True, repr=False, eq=False)
class Gaussian(RegressionPrior):
    """w ~ N(mean, cov).

    Args:
        mean: A number or a vector. A dict or a Series is matched to the columns by name.
        cov: A number for cov·I, a vector for a diagonal, or a matrix; labels are matched too.
        noise_precision: β, if it is known. By default the noise sd ~ HalfNormal(sd of y).
        sd: The weights' standard deviations, in place of `cov`.
    """

    mean: Any = 0.0
    cov: Any = None
    noise_precision: float | None = None
    sd: InitVar[Any] = None

    def __post_init__(self, sd: Any) -> None:
        if (sd is None) == (self.cov is None):
            raise InputError("Gaussian needs either sd or cov, as in Gaussian(0, sd=2)")
        if sd is not None:
            sds, labels = split_labels(sd, "Gaussian's sd")
            cov = checked_covariance(checked_mean(sds, "Gaussian's sd"), "Gaussian's sd") ** 2
            object.__setattr__(self, "cov", dict(zip(labels, cov, strict=True)) if labels else cov)
        self._keep_labels("mean", "cov")
        self._check(checked_mean, "mean")
        self._check(checked_covariance, "cov")
        if self.states_noise:
            self._check(positive, "noise_precision")

    @property
    def moments(self) -> tuple[Array, Array]:
        return self.mean, self.cov

    @property
    def states_noise(self) -> bool:
        return self.noise_precision is not None

    @property
    def scaled_by_data(self) -> bool:  # type: ignore[override]
        return not self.states_noise

    @property
    def unknowns(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.states_noise else ("noise_precision",)

    def weight_sd(self, scale: DataScale) -> float:
        return 1.0

    def noise(self, scale: DataScale) -> Hyperprior | float | None:
        return self.noise_precision or super().noise(scale)

    def widened(self, width: float, scale: DataScale) -> "Gaussian":
        return replace(self, cov=self.cov * width**2)

    def for_no_columns(self, scale: DataScale) -> "Gaussian":
        return replace(self, mean=0, cov=1)


@dataclass(frozen=True, repr=False, eq=False)
class NormalGamma(RegressionPrior):
    """w | β ~ N(mean, cov/β), and β ~ Gamma(shape, rate).

    Args:
        mean, cov: As for `Gaussian`.
        noise_precision: A `Gamma`.
    """

    mean: Any
    cov: Any
    noise_precision: Gamma

    times_noise = True
    states_noise = True

    def __post_init__(self) -> None:
        self._keep_labels("mean", "cov")
        self._check(checked_mean, "mean")
        self._check(checked_covariance, "cov")
        if not isinstance(self.noise_precision, Gamma):
            raise InputError(
                "NormalGamma's noise_precision must be a Gamma(shape, rate), "
                f"not {self.noise_precision!r}; for known noise use Gaussian"
            )

    @property
    def moments(self) -> tuple[Array, Array]:
        return self.mean, self.cov

    def noise(self, scale: DataScale) -> Gamma:
        return self.noise_precision

    def widened(self, width: float, scale: DataScale) -> "NormalGamma":
        return replace(self, cov=self.cov * width**2)

    def for_no_columns(self, scale: DataScale) -> "NormalGamma":
        return replace(self, mean=0, cov=1)


@dataclass(frozen=True, repr=False, eq=False)
class PowerExponential(RegressionPrior):
    """p(w) ∝ exp(−α/2 ‖w − mean‖_q^q), with known noise.

    Args:
        q: The exponent, at least 1. q = 1 is the lasso's prior, and q = 2 is ridge's.
        weight_precision, noise_precision: α and β.
        mean: As for `Gaussian`.
    """

    q: float
    weight_precision: float
    noise_precision: float
    mean: Any = 0.0

    unknowns = ()
    states_noise = True

    def __post_init__(self) -> None:
        self._check(positive, "q", "weight_precision", "noise_precision")
        self._keep_labels("mean")
        self._check(checked_mean, "mean")
        if self.q < 1:
            raise InputError(f"PowerExponential's exponent q must be at least 1, not {self.q}")

    @property
    def is_normal(self) -> bool:  # type: ignore[override]
        return self.q == 2

    @property
    def moments(self) -> tuple[Array, Array]:
        return self.mean, np.ones(())

    def weight_sd(self, scale: DataScale) -> float:
        """α^(−1/q), which is the sd at q = 2."""
        return float(self.weight_precision ** (-1 / self.q))

    def noise(self, scale: DataScale) -> float:
        return self.noise_precision

    def standard_draw(self, size: int, rng: np.random.Generator) -> Array:
        """A draw at α = 1."""
        return rng.gamma(1 + 1 / self.q, 2, size) ** (1 / self.q) * rng.uniform(-1, 1, size)

    def widened(self, width: float, scale: DataScale) -> "PowerExponential":
        return replace(self, weight_precision=self.weight_precision / width**self.q)

    def for_no_columns(self, scale: DataScale) -> Gaussian:
        return Gaussian(0, 1, self.noise_precision)
