"""Priors as plain data, and back: the name of each, and the arguments that make it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import pandas as pd

from twinbayes.common.errors import InputError
from twinbayes.problems import count_priors, priors
from twinbayes.problems.priors import Prior
from twinbayes.workflow.storage.labels import labels_from_state, labels_to_state

KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(priors.Broad, priors.FullBayes, priors.EmpiricalBayes, priors.Flat, priors.GPrior),
        *(priors.ZellnerSiow, priors.Gaussian, priors.NormalGamma, priors.PowerExponential),
        *(priors.Gamma, priors.HalfNormalSd, priors.HalfCauchySd),
        *(count_priors.Beta, count_priors.Fixed, count_priors.Dirichlet),
    )
}


def prior_to_state(prior: Any) -> Any:
    """A prior, a dict of priors by term, or None for the default."""
    if prior is None:
        return None
    if isinstance(prior, Mapping):
        return {"terms": [[term, prior_to_state(each)] for term, each in prior.items()]}
    if type(prior) not in KINDS.values():
        raise InputError(f"{prior!r} is not one of twinbayes' own priors, so it cannot be saved")
    given = {field.name: getattr(prior, field.name) for field in fields(prior)}
    nested = {name: prior_to_state(x) for name, x in given.items() if isinstance(x, Prior)}
    labels = {name: labels_to_state(each) for name, each in prior.labels.items()}
    return {"kind": type(prior).__name__, "arguments": given | nested, "labels": labels}


def prior_from_state(state: Any) -> Any:
    if state is None:
        return None
    if "terms" in state:
        return {term: prior_from_state(each) for term, each in state["terms"]}
    given = state["arguments"]
    arguments = given | {k: prior_from_state(x) for k, x in given.items() if isinstance(x, dict)}
    for name, stored in state["labels"].items():
        labels, values = list(labels_from_state(stored)), given[name]
        by_label = dict(zip(labels, values, strict=True))
        arguments[name] = pd.DataFrame(values, labels, labels) if values.ndim == 2 else by_label
    return KINDS[state["kind"]](**arguments)
