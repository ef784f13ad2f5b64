"""Priors for regression. α is `weight_precision` and β is `noise_precision`."""

from twinbayes.problems.priors.automatic import (
    Broad,
    EmpiricalBayes,
    Flat,
    FullBayes,
    GPrior,
    ZellnerSiow,
)
from twinbayes.problems.priors.base import Prior
from twinbayes.problems.priors.facts import DataScale, RegressionPrior
from twinbayes.problems.priors.precisions import (
    Gamma,
    HalfCauchySd,
    HalfNormalSd,
    Hyperprior,
    LogPrecisionDensity,
)
from twinbayes.problems.priors.stated import Gaussian, NormalGamma, PowerExponential

__all__ = [
    "Broad",
    "DataScale",
    "EmpiricalBayes",
    "Flat",
    "FullBayes",
    "GPrior",
    "Gamma",
    "Gaussian",
    "HalfCauchySd",
    "HalfNormalSd",
    "Hyperprior",
    "LogPrecisionDensity",
    "NormalGamma",
    "PowerExponential",
    "Prior",
    "RegressionPrior",
    "ZellnerSiow",
]
