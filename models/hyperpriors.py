"""Standard deviations and precisions in PyMC, each under a hyperprior or known."""

from typing import Any

import pymc as pm

from twinbayes.problems.priors import Gamma, HalfNormalSd, Hyperprior


def standard_deviation(name: str, prior: Hyperprior | float, precision: str | None = None) -> Any:
    """The variable "{name}_sd". A Gamma prior is on its precision, "{name}_precision".

    Args:
        prior: The hyperprior, or the sd where it is known.
        precision: A name under which to report the precision too, where that is derived.
    """
    if not isinstance(prior, Hyperprior):
        return pm.Data(f"{name}_sd", float(prior))
    if isinstance(prior, Gamma):
        shape, rate = pm.Data(f"{name}_shape", prior.shape), pm.Data(f"{name}_rate", prior.rate)
        return pm.Deterministic(f"{name}_sd", pm.Gamma(f"{name}_precision", shape, rate) ** -0.5)
    half = pm.HalfNormal if isinstance(prior, HalfNormalSd) else pm.HalfCauchy
    sd = half(f"{name}_sd", pm.Data(f"{name}_scale", prior.scale))
    if precision:
        pm.Deterministic(precision, sd**-2)
    return sd


def noise_sd(prior: Hyperprior | float | None) -> Any:
    """The noise sd, given the precision β or its hyperprior. None is the improper p(β) = 1/β."""
    if isinstance(prior, float):
        return pm.Data("noise_precision", prior) ** -0.5
    if prior is not None:
        return standard_deviation("noise", prior, "noise_precision")
    precision = pm.HalfFlat("noise_precision")
    pm.Potential("noise_prior", -pm.math.log(precision))
    return pm.Deterministic("noise_sd", precision**-0.5)
