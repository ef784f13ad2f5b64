"""Carrying a model's own distributions to a worker.

PyMC keeps a CustomDist's logp in a dispatch table, under a class that it makes on the spot. A
pickle of the model holds that class but not the table's entry, so the entry must travel beside it.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import pymc as pm
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import _change_dist_size
from pymc.logprob.abstract import _icdf, _logcdf, _logprob
from pytensor.graph.traversal import ancestors

TABLES = _logprob, _logcdf, _icdf, _support_point, _change_dist_size

#: The place of a table in `TABLES`, a class, and its function there.
type Entry = tuple[int, type, Callable[..., Any]]


def entries(model: pm.Model) -> list[Entry]:
    """The entries for those of the model's classes that a worker could not import."""
    kinds = {type(var.owner.op) for var in ancestors(model.basic_RVs) if var.owner}
    return [
        (place, kind, table.registry[kind])
        for kind in kinds
        if kind.__module__ == "__main__"
        or getattr(sys.modules.get(kind.__module__), kind.__name__, None) is not kind
        for place, table in enumerate(TABLES)
        if kind in table.registry
    ]


def register(found: Iterable[Entry]) -> None:
    """Put the entries in this process's tables."""
    for place, kind, function in found:
        TABLES[place].register(kind, function)
