"""The evidence of any continuous PyMC model, from its posterior draws."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes.common.arrays import Seed
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.plain_form import PlainForm
from twinbayes.validation.evidence import provenance
from twinbayes.validation.evidence.density import model_density, require_continuous
from twinbayes.validation.evidence.estimate import bridge
from twinbayes.validation.evidence.from_bambi import as_pymc
from twinbayes.validation.evidence.graphs import evaluate
from twinbayes.validation.evidence.improper import improper_parts, is_custom
from twinbayes.validation.evidence.normalisers import normalisers
from twinbayes.validation.evidence.own_draws import attempts
from twinbayes.validation.evidence.positions import free_values, unconstrain
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.evidence.symmetry import missed_mode


def evidence(
    model: Any,
    draws: Any = None,
    seed: Seed = None,
    *,
    proposals: float = 10,
    tolerance: float = 0.0,
) -> Evidence:
    """log p(data) under a PyMC model, by bridge sampling, with an error bar.

    Args:
        model: A `pm.Model` whose free variables are all continuous.
        draws: The result of `pm.sample` or `sample` on it. A model with no free variable needs
            none, and its evidence is exact.
        seed: For the proposal's draws.
        proposals: Evaluations of the density for each draw. Fewer are quicker and less precise.
        tolerance: A standard error that is small enough. Work stops at about this precision.

    Check `.reliable` before using the result; `.causes` says what is wrong.
    """
    model, draws = as_pymc(model, draws)
    require_continuous(model)
    if draws is None and model.free_RVs:
        rng = np.random.default_rng(seed)
        for sampled, _ in attempts(model, model_density(model), rng):
            flat = PlainForm(model, ()).values(sampled.reshape(-1, sampled.shape[2]))
            own = {name: x.reshape(*sampled.shape[:2], *x.shape[1:]) for name, x in flat.items()}
            found = evidence(model, own, rng, proposals=proposals, tolerance=tolerance)
            if found.reliable:
                break
        return found
    values = free_values(model, draws)
    data = provenance.observed_data(model, draws)
    positions = unconstrain(model, values)
    causes: list[str] = []
    notes: list[str] = []
    if positions.size:
        density = model_density(model)
        found = bridge(
            positions, density, seed, proposals=proposals, tolerance=tolerance, names=density.names
        )
        causes += provenance.mismatches(draws, density, positions)
        causes += filter(None, [missed_mode(model, density, values)])
        if diverged := provenance.divergences(draws, density, positions):
            sentence, harmful = diverged
            (causes if harmful else notes).append(sentence)
    else:
        found = Evidence(float(evaluate(model, [model.logp()], {})[0]))
    if math.isnan(found.log_value):
        raise InputError("the model's log density is NaN; check its data and parameters")

    point = {name: value[0, -1] for name, value in values.items()}
    prior = normalisers(model, point)
    by_role, by_name, potentials = improper_parts(model, point)
    causes += [*found.causes, *prior.causes]
    notes += prior.notes
    if written := potentials + [rv.name for rv in model.basic_RVs if is_custom(rv)]:
        notes.append(
            "Potentials and custom densities are taken as written, so the evidence is right only "
            f"if these keep every normalising constant: {', '.join(map(repr, written))}."
        )
    return replace(
        found,
        log_value=found.log_value + prior.correction,
        causes=tuple(causes),
        improper=by_role,
        improper_by_name=by_name,
        notes=tuple(notes),
        data=data,
        maximised=getattr(model, "evidence_is_maximised", False),
    )
