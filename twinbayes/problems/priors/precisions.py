"""Hyperpriors: priors on a precision, or on the standard deviation 1/√precision."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import positive
from twinbayes.problems.priors.base import Prior


class LogPrecisionDensity(NamedTuple):
    """The density of x = log precision, in a form that covers every hyperprior:

    log p(x) = constant + power·x − rate·eˣ − normal·e⁻ˣ − log(1 + cauchy·e⁻ˣ).
    """

    constant: float = 0.0
    power: float = 0.0
    rate: float = 0.0
    normal: float = 0.0
    cauchy: float = 0.0


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """precision ~ Gamma(shape, rate), with mean shape/rate."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        self._check(positive, "shape", "rate")

    def log_density(self) -> LogPrecisionDensity:
        constant = self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return LogPrecisionDensity(constant, self.shape, rate=self.rate)

    def draw_sd(self, rng: np.random.Generator) -> float:
        with np.errstate(divide="ignore"):
            return float(np.float64(rng.gamma(self.shape, 1 / self.rate)) ** -0.5)

    def widened(self, width: float) -> "Gamma":
        """The prior of an sd that is `width` times as large."""
        return Gamma(self.shape, self.rate * width**2)

    def statement(self, symbol: str) -> str:
        return f"{symbol} ~ Gamma(shape {self.shape:.4g}, rate {self.rate:.4g})"


@dataclass(frozen=True, repr=False)
class HalfNormalSd(Prior):
    """The standard deviation 1/√precision ~ HalfNormal(scale)."""

    scale: float

    def __post_init__(self) -> None:
        self._check(positive, "scale")

    def log_density(self) -> LogPrecisionDensity:
        constant = -math.log(self.scale * math.sqrt(2 * math.pi))
        return LogPrecisionDensity(constant, -0.5, normal=0.5 / self.scale**2)

    def draw_sd(self, rng: np.random.Generator) -> float:
        return self.scale * abs(rng.standard_normal())

    def widened(self, width: float) -> "HalfNormalSd":
        """The prior of an sd that is `width` times as large."""
        return HalfNormalSd(self.scale * width)

    def statement(self, symbol: str) -> str:
        return f"1/√{symbol} ~ HalfNormal({self.scale:.4g})"


@dataclass(frozen=True, repr=False)
class HalfCauchySd(Prior):
    """The standard deviation 1/√precision ~ HalfCauchy(scale)."""

    scale: float

    def __post_init__(self) -> None:
        self._check(positive, "scale")

    def log_density(self) -> LogPrecisionDensity:
        return LogPrecisionDensity(-math.log(self.scale * math.pi), -0.5, cauchy=self.scale**-2)

    def draw_sd(self, rng: np.random.Generator) -> float:
        return self.scale * abs(rng.standard_cauchy())

    def widened(self, width: float) -> "HalfCauchySd":
        """The prior of an sd that is `width` times as large."""
        return HalfCauchySd(self.scale * width)

    def statement(self, symbol: str) -> str:
        return f"1/√{symbol} ~ HalfCauchy({self.scale:.4g})"


Hyperprior = Gamma | HalfNormalSd | HalfCauchySd
