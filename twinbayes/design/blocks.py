"""The design matrix as blocks of columns, each a product of factors."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula

from twinbayes.common.arrays import Array
from twinbayes.design.batches import Batch
from twinbayes.design.factors import Factor


class Block(NamedTuple):
    """Each factor comes with whether it is reduced. The first factor varies fastest."""

    term: str
    parts: tuple[tuple[Factor, bool], ...]

    @property
    def size(self) -> int:
        return math.prod(factor.size(reduced) for factor, reduced in self.parts)

    def names(self) -> list[str]:
        each = [factor.names(reduced) for factor, reduced in reversed(self.parts)]
        return [":".join(reversed(product)) for product in itertools.product(*each)]


def lay_out(terms: Sequence[tuple[Factor, ...]], intercept: bool) -> list[Block]:
    """The blocks of the terms, with the codings that leave no column redundant."""
    spanning = [term for term in terms if any(factor.sums_to_one for factor in term)]
    coded = {}
    if not intercept or any(len(term) > 1 for term in spanning):
        entangled = {factor for term in spanning for factor in term}
        coded = _codings([term for term in terms if entangled.issuperset(term)], intercept)
    return [
        Block(":".join(factor.name for factor in term), parts)
        for term in terms
        for parts in coded.get(term, [tuple((factor, True) for factor in term)])
    ]


def _codings(
    terms: Sequence[tuple[Factor, ...]], intercept: bool
) -> dict[tuple[Factor, ...], list[tuple[tuple[Factor, bool], ...]]]:
    """Formulaic's choice of full or reduced codings, read off a stand-in table of two rows."""
    if not terms:
        return {}
    aliases = {f: f"f{n}" for n, f in enumerate(dict.fromkeys(itertools.chain(*terms)))}
    factors = {alias: factor for factor, alias in aliases.items()}
    category, number = pd.Categorical(["a", "b"]), [0.0, 1.0]
    table = pd.DataFrame({a: category if f.sums_to_one else number for f, a in aliases.items()})
    written = ["1"] * intercept + [":".join(aliases[factor] for factor in term) for term in terms]
    spec = Formula(written, _ordering="none").get_model_matrix(table, output="numpy").model_spec
    return {
        term: [
            tuple(
                (factor := factors[part.factor.expr], part.reduced or not factor.sums_to_one)
                for part in scoped.factors
            )
            for scoped in structure.scoped_terms
        ]
        for term, structure in zip(terms, spec.structure[intercept:], strict=True)
    }


def build(blocks: Sequence[Block], width: int, batch: Batch) -> Array:
    """The design matrix of a batch."""
    matrix, start = np.empty((width, len(batch))), 0
    shared: dict[tuple[Factor, bool], Array] = {}
    in_products = {part for block in blocks if len(block.parts) > 1 for part in block.parts}
    for block in blocks:
        product = None
        for part in block.parts:
            columns = shared[part] if part in shared else part[0].columns(batch, part[1])
            if part in in_products:
                shared[part] = columns
            if product is not None:
                columns = (columns[:, None] * product).reshape(-1, len(batch))
            product = columns
        assert product is not None
        matrix[start : start + len(product)] = product
        start += len(product)
    return matrix.T
