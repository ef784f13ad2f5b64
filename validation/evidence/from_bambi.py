"""A Bambi model and its draws, as the PyMC model that Bambi builds and draws of its variables.

Bambi is optional, and is never imported here: whoever holds one of its models has imported it.
"""

import sys
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes.common.errors import InputError


def is_bambi(model: Any) -> bool:
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


def as_pymc(model: Any, draws: Any = None) -> tuple[Any, Any]:
    """The PyMC model behind a Bambi model, and draws of that model's free variables.

    Args:
        model: A `bambi.Model`, which is built if it has not been. Anything else is returned as is.
        draws: The result of its `fit()`, or None.

    Returns:
        The model and the draws. The caller's draws are not changed.
    """
    if not is_bambi(model):
        return model, draws
    if not model.built:
        # Bambi's variables would otherwise join any model whose `with` block we are in.
        with pm.Model(model=None):
            model.build()
    built = model.backend.model
    if not isinstance(draws, xr.DataTree | xr.Dataset):
        return built, draws
    whole = "posterior" in getattr(draws, "children", ())
    posterior = draws["posterior"] if whole else draws
    if posterior.attrs.get("modeling_interface") != "bambi":
        return built, draws
    try:
        restored = _centred_intercepts(model, posterior) | _offsets(model, posterior)
        # Bambi also reorders each variable's axes.
        for rv in built.free_RVs:
            dims = built.named_vars_to_dims.get(rv.name) or [...]
            value = restored[rv.name] if rv.name in restored else posterior[rv.name]
            restored[rv.name] = value.transpose("chain", "draw", *dims)
    except (KeyError, ValueError):
        raise InputError("the draws are not from this Bambi model's fit()") from None
    posterior = xr.Dataset({**posterior.data_vars, **restored}, attrs=posterior.attrs)
    if not whole:
        return built, posterior
    draws = draws.copy()
    draws["posterior"] = posterior
    return built, draws


def _name(term: Any) -> str:
    return str(term.alias or term.name)


def _centred_intercepts(model: Any, posterior: Any) -> dict[str, Any]:
    """Bambi samples the intercept at the predictors' means, and reports it at their zeros."""
    intercepts = {}
    for parameter in model.backend.distributional_components.values():
        if (columns := parameter.design_matrix_without_intercept) is None:
            continue
        name = _name(parameter.component.intercept_term)
        intercept = posterior[name]
        # Each term's weights as chains × draws × its columns × any levels of the response.
        weights = [
            posterior[_name(term)]
            .transpose(*intercept.dims, ...)
            .to_numpy()
            .reshape(*intercept.shape, -1)
            for term in parameter.component.common_terms.values()
        ]
        intercepts[name] = intercept + np.concatenate(weights, axis=-1) @ columns.mean(axis=0)
    return intercepts


def _offsets(model: Any, posterior: Any) -> dict[str, Any]:
    """Bambi samples group effects as offset × sd, and leaves the offsets out of its draws."""
    built, offsets = model.backend.model, {}
    aliases = {
        _name(term): term.hyperprior_alias
        for parameter in model.backend.distributional_components.values()
        for term in parameter.component.group_specific_terms.values()
    }
    for rv in built.free_RVs:
        effect = rv.name.removesuffix("_offset")
        if effect != rv.name and rv.name not in posterior:
            sd = f"{effect}_{aliases.get(effect, {}).get('sigma', 'sigma')}"
            offsets[rv.name] = posterior[effect] / posterior[sd]
    return offsets
