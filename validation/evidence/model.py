"""The evidence of any continuous PyMC or Bambi model."""

import math
from typing import Any

import numpy as np

from twinbayes.common.arrays import Seed, positive
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence import provenance
from twinbayes.validation.evidence.density import model_density, require_density
from twinbayes.validation.evidence.from_bambi import as_pymc
from twinbayes.validation.evidence.graphs import evaluate
from twinbayes.validation.evidence.improper import improper_parts, is_custom
from twinbayes.validation.evidence.own_draws import integrate, sample_and_integrate
from twinbayes.validation.evidence.positions import free_values, unconstrain
from twinbayes.validation.evidence.prior_mass import prior_mass
from twinbayes.validation.evidence.result import Evidence


def evidence(
    model: Any,
    draws: Any = None,
    seed: Seed = None,
    *,
    proposals: float = 10,
    tolerance: float = 0.0,
) -> Evidence:
    """The log evidence, log p(data), of a PyMC or Bambi model.

    It is estimated by bridge sampling. Modes and funnels that the draws missed are added by
    importance sampling, and a prior that a transform has cut is normalised.

    Args:
        model: A `pm.Model` or a `bambi.Model` whose free variables are all continuous.
        draws: The result of `pm.sample`, of `sample` or of Bambi's `fit`. Without it the model is
            sampled here, and again more carefully if that goes badly.
        seed: For all the random numbers.
        proposals: The bridge's evaluations of the density for each draw. Fewer are quicker and
            less precise.
        tolerance: A standard error that is small enough. Work stops at about this precision.

    Returns:
        The estimate with its standard error. Check `.reliable` before using it; `.causes` says
        what is wrong.
    """
    model, draws = as_pymc(model, draws)
    require_density(model)
    settings = {
        "proposals": positive(proposals, "proposals"),
        "tolerance": tolerance and positive(tolerance, "tolerance"),
    }
    rng = np.random.default_rng(seed)
    values = {} if draws is None else free_values(model, draws)
    data = provenance.observed_data(model, draws)
    point = {name: value[0, -1] for name, value in values.items()}
    mismatches: list[str] = []
    if not model.free_RVs:
        found = Evidence(float(evaluate(model, [model.logp()], {})[0]))
    elif draws is None:
        found, point = sample_and_integrate(model, rng, None, **settings)
    else:
        positions = unconstrain(model, values)
        found = integrate(model, positions, provenance.diverging(draws), rng, **settings)
        mismatches += provenance.mismatches(draws, model_density(model), positions)
    if math.isnan(found.log_value):
        raise InputError("the model's log density is NaN; check its data and parameters")

    prior = prior_mass(model, point, rng)
    by_role, by_name, potentials = improper_parts(model, point)
    notes = [*found.notes, *prior.notes]
    if written := potentials + [rv.name for rv in model.basic_RVs if is_custom(rv)]:
        notes.append(
            "Potentials and custom densities are taken as written, so the evidence is right only "
            f"if these keep every normalising constant: {', '.join(map(repr, written))}."
        )
    return Evidence(
        found.log_value - prior.log_value,
        math.hypot(found.error, prior.error),
        causes=(*mismatches, *found.causes, *prior.causes),
        improper=by_role,
        improper_by_name=by_name,
        notes=tuple(notes),
        data=data,
        maximised=getattr(model, "evidence_is_maximised", False),
    )
