"""Regression priors that are free of units: they take their scale from the data, or have none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from twinbayes.common.arrays import positive
from twinbayes.common.errors import InputError
from twinbayes.problems.priors.facts import NOISE_IS_IMPROPER, DataScale, RegressionPrior
from twinbayes.problems.priors.precisions import Gamma, HalfCauchySd, HalfNormalSd, Hyperprior

#: `Broad()` is the default from this many rows for each column.
ROWS_FOR_EACH_COLUMN = 1.5


@dataclass(frozen=True, repr=False)
class Broad(RegressionPrior):
    """One row's worth of information about the weights, whatever their coding.

        w ~ N(0, sd(y)² · rows · (ΦᵀΦ)⁻¹) on centred columns,    noise sd ~ HalfNormal(sd y).

    Along a direction that the data do not see, a standardised weight has the sd of y.

    Args:
        width: Multiplies the weights' sd.
    """

    width: float = 1.0

    columns = "whitened"
    may_standardize = False
    pools = True
    scaled_by_data = True

    def __post_init__(self) -> None:
        self._check(positive, "width")

    def __repr__(self) -> str:
        return "Broad()" if self.width == 1 else super().__repr__()

    def weight_sd(self, scale: DataScale) -> float:
        return self.width * scale.target_sd

    def widened(self, width: float, scale: DataScale) -> "Broad":
        return Broad(self.width * width)


@dataclass(frozen=True, repr=False)
class FullBayes(RegressionPrior):
    """w ~ N(0, I/α), with α and β integrated out.

    Args:
        weight_precision: The hyperprior of α. By default 1/√α ~ HalfCauchy(sd y / √columns), on
            standardised columns.
        noise_precision: The hyperprior of β. By default 1/√β ~ HalfNormal(sd y).
    """

    weight_precision: Hyperprior | None = None
    noise_precision: Hyperprior | None = None

    shrinks_together = True
    unknowns = ("weight_precision", "noise_precision")

    def __post_init__(self) -> None:
        for name in self.unknowns:
            if not isinstance(value := getattr(self, name), Hyperprior | None):
                raise InputError(
                    f"FullBayes's {name} must be a Gamma, HalfNormalSd or HalfCauchySd, "
                    f"not {value!r}; for known precisions use Gaussian"
                )
        object.__setattr__(self, "columns", "given" if self.weight_precision else "standardised")
        stated = self.weight_precision and self.noise_precision
        object.__setattr__(self, "scaled_by_data", not stated)

    @property
    def states_noise(self) -> bool:
        return self.noise_precision is not None

    def weight_sd(self, scale: DataScale) -> Hyperprior:
        return self.weight_precision or HalfCauchySd(
            scale.target_sd / math.sqrt(max(scale.columns, 1))
        )

    def noise(self, scale: DataScale) -> Hyperprior:
        return self.noise_precision or HalfNormalSd(scale.target_sd)

    def widened(self, width: float, scale: DataScale) -> "FullBayes":
        return replace(self, weight_precision=self.weight_sd(scale).widened(width))

    def for_no_columns(self, scale: DataScale) -> "FullBayes":
        return FullBayes(self.weight_sd(scale), self.noise(scale))


@dataclass(frozen=True, repr=False)
class EmpiricalBayes(RegressionPrior):
    """w ~ N(0, I/α), with α and β at the global maximum of the evidence."""

    columns = "standardised"
    maximised = True
    scaled_by_data = True
    shrinks_together = True
    unknowns = FullBayes.unknowns

    def weight_sd(self, scale: DataScale) -> Hyperprior:
        """A hyperprior marks α as unknown. The maximum does not depend on which it is."""
        return FullBayes().weight_sd(scale)


class _ImproperNoise(RegressionPrior):
    """p(β) = 1/β, beside a prior on the weights that needs ΦᵀΦ to be invertible."""

    may_standardize = False
    needs_independent_columns = True

    def noise(self, scale: DataScale) -> None:
        return None

    def improper(self, columns: Sequence[str]) -> tuple[str, ...]:
        return (NOISE_IS_IMPROPER,)

    def least_rows(self, columns: int) -> int:
        return 1


@dataclass(frozen=True, repr=False)
class Flat(_ImproperNoise):
    """p(w, β) = 1/β, whose intervals are the classical confidence intervals."""

    pools = True

    def weight_sd(self, scale: DataScale) -> None:
        return None

    def improper(self, columns: Sequence[str]) -> tuple[str, ...]:
        flat = (f"flat weights on {', '.join(sorted(columns))}",) if columns else ()
        return NOISE_IS_IMPROPER, *flat

    def least_rows(self, columns: int) -> int:
        return columns + 1


@dataclass(frozen=True, repr=False)
class GPrior(_ImproperNoise):
    """Zellner's prior: w | β ~ N(0, g (ΦᵀΦ)⁻¹/β) on centred columns, and p(β) = 1/β."""

    g: float

    columns = "whitened"
    times_noise = True

    def __post_init__(self) -> None:
        self._check(positive, "g")

    def weight_sd(self, scale: DataScale) -> float:
        return math.sqrt(self.g / scale.rows)

    def widened(self, width: float, scale: DataScale) -> "GPrior":
        return GPrior(self.g * width**2)


@dataclass(frozen=True, repr=False)
class ZellnerSiow(_ImproperNoise):
    """`GPrior` with g ~ InvGamma(1/2, scale²·rows/2)."""

    scale: float = 1.0

    columns = "whitened"
    scaled_by_data = True
    times_noise = True
    unknowns = ("g", "noise_precision")

    def __post_init__(self) -> None:
        self._check(positive, "scale")

    def weight_sd(self, scale: DataScale) -> Gamma:
        """The prior of the precision rows/g."""
        return Gamma(0.5, self.scale**2 / 2)

    def widened(self, width: float, scale: DataScale) -> "ZellnerSiow":
        return ZellnerSiow(self.scale * width)


def default_prior(rows: float, columns: int) -> Broad | FullBayes:
    """`Broad()` where there are rows enough to estimate each weight by itself."""
    return Broad() if rows >= ROWS_FOR_EACH_COLUMN * columns else FullBayes()
