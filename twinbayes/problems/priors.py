"""Priors for regression. α is `weight_precision` and β is `noise_precision`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from twinbayes.common.arrays import finite_array, positive
from twinbayes.common.errors import InputError


class Prior:
    """Checks and printing, shared by the frozen dataclasses below."""

    def _check(self, check: Callable[[Any, str], object], *names: str) -> None:
        for name in names:
            value = check(getattr(self, name), f"{type(self).__name__}'s {name}")
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]
        shown = (f"{name}={_brief(value)}" for name, value in values if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _brief(value: Any) -> str:
    if isinstance(value, Prior):
        return repr(value)
    if np.size(value) > 4:
        return f"<{' × '.join(map(str, np.shape(value)))} array>"
    return f"{float(value):.6g}" if np.ndim(value) == 0 else str(np.asarray(value).tolist())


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

    def statement(self, symbol: str) -> str:
        return f"1/√{symbol} ~ HalfCauchy({self.scale:.4g})"


type Hyperprior = Gamma | HalfNormalSd | HalfCauchySd


def _mean(value: Any, name: str) -> Any:
    mean = finite_array(value, name)
    if mean.ndim > 1:
        raise InputError(f"{name} must be a number or a vector, not of shape {mean.shape}")
    return mean


def _covariance(value: Any, name: str) -> Any:
    cov = finite_array(value, name)
    if cov.ndim < 2:
        if (cov <= 0).any():
            raise InputError(f"{name} must be positive")
        return cov
    if cov.ndim > 2 or cov.shape[0] != cov.shape[1]:
        raise InputError(f"{name} must be a number, a vector or a square matrix, not {cov.shape}")
    sd = np.sqrt(np.abs(cov.diagonal()))
    if (np.abs(cov - cov.T) > 1e-8 * np.outer(sd, sd)).any():
        raise InputError(f"{name} must be symmetric")
    try:
        np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite") from None
    return cov


@dataclass(frozen=True, repr=False, eq=False)
class Gaussian(Prior):
    """w ~ N(mean, cov), with known noise. A scalar `cov` is cov·I, and a vector is a diagonal."""

    mean: Any
    cov: Any
    noise_precision: float

    def __post_init__(self) -> None:
        self._check(_mean, "mean")
        self._check(_covariance, "cov")
        self._check(positive, "noise_precision")


@dataclass(frozen=True, repr=False, eq=False)
class NormalGamma(Prior):
    """w | β ~ N(mean, cov/β), and β ~ Gamma(shape, rate)."""

    mean: Any
    cov: Any
    noise_precision: Gamma

    def __post_init__(self) -> None:
        self._check(_mean, "mean")
        self._check(_covariance, "cov")
        if not isinstance(self.noise_precision, Gamma):
            raise InputError(
                "NormalGamma's noise_precision must be a Gamma(shape, rate), "
                f"not {self.noise_precision!r}; for known noise use Gaussian"
            )


@dataclass(frozen=True, repr=False)
class EmpiricalBayes(Prior):
    """w ~ N(0, I/α), with α and β at the global maximum of the evidence."""


@dataclass(frozen=True, repr=False)
class FullBayes(Prior):
    """w ~ N(0, I/α), with α and β integrated out.

    The defaults are proper and free of units: 1/√β ~ HalfNormal(sd y), and
    1/√α ~ HalfCauchy(sd y / √columns) on standardised columns.
    """

    weight_precision: Hyperprior | None = None
    noise_precision: Hyperprior | None = None

    def __post_init__(self) -> None:
        for name in ("weight_precision", "noise_precision"):
            value = getattr(self, name)
            if not isinstance(value, Gamma | HalfNormalSd | HalfCauchySd | None):
                raise InputError(
                    f"FullBayes's {name} must be a Gamma, HalfNormalSd or HalfCauchySd, "
                    f"not {value!r}; for known precisions use Gaussian"
                )


@dataclass(frozen=True, repr=False, eq=False)
class PowerExponential(Prior):
    """p(w) ∝ exp(−α/2 ‖w − mean‖_q^q), with known noise. q = 1 is the lasso, q = 2 ridge."""

    q: float
    weight_precision: float
    noise_precision: float
    mean: Any = 0.0

    def __post_init__(self) -> None:
        self._check(positive, "q", "weight_precision", "noise_precision")
        self._check(_mean, "mean")
        if self.q < 1:
            raise InputError(f"PowerExponential's exponent q must be at least 1, not {self.q}")


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """p(w, β) = 1/β, whose intervals are the classical confidence intervals."""


@dataclass(frozen=True, repr=False)
class GPrior(Prior):
    """Zellner's prior: w | β ~ N(0, g (ΦᵀΦ)⁻¹/β) on centred columns, and p(β) = 1/β."""

    g: float

    def __post_init__(self) -> None:
        self._check(positive, "g")


@dataclass(frozen=True, repr=False)
class ZellnerSiow(Prior):
    """`GPrior` with g ~ InvGamma(1/2, scale²·rows/2)."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        self._check(positive, "scale")


type RegressionPrior = (
    Gaussian
    | NormalGamma
    | EmpiricalBayes
    | FullBayes
    | PowerExponential
    | Flat
    | GPrior
    | ZellnerSiow
)
