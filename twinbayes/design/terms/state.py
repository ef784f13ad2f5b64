"""A model's terms as plain data, and back. docs/formulas.md describes the format."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from twinbayes.common.errors import InputError
from twinbayes.design.bases.wiggles import Wiggles
from twinbayes.design.terms.categories import Category
from twinbayes.design.terms.expressions import Code, Column, Expansion, Expression
from twinbayes.design.terms.factors import Factor, Term
from twinbayes.design.terms.groupings import Grouping, VaryingEffects
from twinbayes.design.terms.model import ModelTerms
from twinbayes.design.terms.smooths import SmoothTerm
from twinbayes.design.terms.values import BASES
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Use

type State = dict[str, Any]


def model_to_state(model: ModelTerms) -> State:
    """Terms refer to factors and groupings by their positions in two lists."""
    factors = {factor: number for number, factor in enumerate(model.factors())}
    groupings = model.groupings()

    def numbered(terms: Sequence[Term]) -> list[list[int]]:
        return [[factors[factor] for factor in term] for term in terms]

    return {
        "response": _value_to_state(model.response),
        "intercept": model.intercept,
        "factors": [_factor_to_state(factor) for factor in factors],
        "terms": numbered(model.ordinary),
        "smooths": [
            {"x": factors[s.x], "by": factors[s.by] if s.by else None, **s.wiggles._asdict()}
            for s in model.smooths
        ],
        "groupings": [
            {"name": g.name, "parts": list(map(_value_to_state, g.parts)), "levels": list(g.levels)}
            for g in groupings
        ],
        "group_terms": [
            {
                "grouping": groupings.index(effects.grouping),
                "intercept": effects.intercept,
                "slopes": numbered(effects.slopes),
                "correlated": effects.correlated,
            }
            for effects in model.varying
        ],
        "offsets": list(map(_value_to_state, model.offsets)),
    }


def model_from_state(state: State) -> ModelTerms:
    factors = list(map(_factor_from_state, state["factors"]))
    groupings = [
        Grouping(g["name"], list(map(_value_from_state, g["parts"])), g["levels"])
        for g in state["groupings"]
    ]

    def terms(numbered: list[list[int]]) -> tuple[Term, ...]:
        return tuple(tuple(factors[number] for number in term) for term in numbered)

    smooths = []
    for stored in state["smooths"]:
        by = None if stored["by"] is None else factors[stored["by"]]
        smooths.append(smooth := SmoothTerm(factors[stored["x"]], by))
        smooth.state = Wiggles(*(np.asarray(stored[name], float) for name in Wiggles._fields))
    varying = [
        VaryingEffects(
            groupings[g["grouping"]], g["intercept"], terms(g["slopes"]), g["correlated"]
        )
        for g in state["group_terms"]
    ]
    offsets = list(map(_value_from_state, state["offsets"]))
    response = _value_from_state(state["response"])
    return ModelTerms(
        response, state["intercept"], terms(state["terms"]), smooths, varying, offsets
    )


def _factor_to_state(factor: Factor) -> State:
    state: State = {"name": factor.name, "value": _value_to_state(factor.expression)}
    if category := factor.category:
        state |= {"levels": list(category.levels), "suffixes": list(category.suffixes)}
        state["contrasts"] = category.contrasts
    return state if factor.centre is None else state | {"centre": factor.centre}


def _factor_from_state(state: State) -> Factor:
    factor = Factor(_value_from_state(state["value"]))
    factor.name, factor.centre = state["name"], state.get("centre")
    if "levels" in state:
        levels, suffixes = tuple(state["levels"]), tuple(state["suffixes"])
        factor.category = Category(levels, suffixes, state["contrasts"])
    return factor


def use_to_state(use: Use) -> State:
    return {"column": use.name, "as": use.kind and use.kind.value, "local": use.local}


def use_from_state(state: State) -> Use:
    return Use(state["column"], state["as"] and Kind(state["as"]), state["local"])


def _value_to_state(value: Expression) -> State:
    if isinstance(value, Column):
        return {"name": value.name, **use_to_state(value.use)}
    if isinstance(value, Code):
        variables = {alias: _value_to_state(part) for alias, part in value.variables.items()}
        labels = list(value.labels)
        return {"name": value.name, "code": value.source, "variables": variables, "labels": labels}
    assert isinstance(value, Expansion)
    known = [name for name, kind in BASES.items() if type(value.basis) is kind]
    if not known:
        raise InputError(f"{value.name} cannot be saved, since its basis is not one of twinbayes'")
    return {
        "name": value.name,
        "basis": known[0],
        "parameters": _plain(value.basis.get_params()),
        "of": _value_to_state(value.argument),
        "learnt": _plain(value.states),
    }


def _value_from_state(state: State) -> Expression:
    if "column" in state:
        return Column(state["name"], use_from_state(state))
    if "code" in state:
        variables = {alias: _value_from_state(part) for alias, part in state["variables"].items()}
        code = Code(state["name"], state["code"], variables)
        code.labels = state["labels"]
        return code
    basis = BASES[state["basis"]](**state["parameters"])
    expansion = Expansion(state["name"], basis, _value_from_state(state["of"]))
    expansion.adopt(state["learnt"])
    return expansion


def _plain(value: Any) -> Any:
    """Lists for tuples, and Python's numbers for NumPy's. Arrays stay, as floats."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.astype(float)
    return value.item() if isinstance(value, np.generic) else value
