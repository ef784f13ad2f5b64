"""Ordinary terms as runs of columns, each run a product of coded factors."""

import itertools
import math
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd
from formulaic import Formula

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.batches import Batch
from twinbayes.design.terms.factors import Factor, Term, term_name

#: The most categories in an interaction that lacks its lower terms.
MAX_BARE_CATEGORIES = 8


class Product(NamedTuple):
    """Each factor comes with whether it is reduced. The first factor varies fastest."""

    term: str
    parts: tuple[tuple[Factor, bool], ...]

    @property
    def size(self) -> int:
        return math.prod(factor.size(reduced) for factor, reduced in self.parts)

    def names(self) -> list[str]:
        each = [factor.names(reduced) for factor, reduced in reversed(self.parts)]
        return [":".join(reversed(product)) for product in itertools.product(*each)]


def lay_out(terms: Sequence[Term], intercept: bool) -> list[Product]:
    """The products of the terms, with the codings that leave no column redundant."""
    coded = {}
    if bare := _without_lower_terms(terms, intercept):
        # Only the terms within these bear on their codings.
        within = [term for term in terms if any(whole.issuperset(term) for whole in bare)]
        coded = _codings(within, intercept)
    products = []
    for term in terms:
        codings = coded[term] if bare and frozenset(term) in bare else None
        reduced = [tuple([(factor, True) for factor in term])]
        products += [Product(term_name(term), parts) for parts in codings or reduced]
    return products


def _without_lower_terms(terms: Sequence[Term], intercept: bool) -> set[frozenset[Factor]]:
    """The terms that the model lacks less one of their categories. The rest are all reduced."""
    spanning = [term for term in terms if any(factor.sums_to_one for factor in term)]
    present = set(map(frozenset, [*terms, *[()] * intercept])) if spanning else set()
    bare = set()
    for term in spanning:
        categories = [factor for factor in term if factor.sums_to_one]
        if any(frozenset(term) - {factor} not in present for factor in categories):
            if len(categories) > MAX_BARE_CATEGORIES:
                raise InputError(
                    f"{term_name(term)} is past the size limit of {MAX_BARE_CATEGORIES} "
                    "categories in an interaction that lacks its lower terms"
                )
            bare.add(frozenset(term))
    return bare


def _codings(
    terms: Sequence[Term], intercept: bool
) -> dict[Term, list[tuple[tuple[Factor, bool], ...]]]:
    factors = list(dict.fromkeys(itertools.chain(*terms)))
    numbers = {factor: number for number, factor in enumerate(factors)}
    numbered = tuple(tuple(numbers[factor] for factor in term) for term in terms)
    found = _formulaic_codings(numbered, tuple(f.sums_to_one for f in factors), intercept)
    return {
        term: [tuple((factors[n], reduced) for n, reduced in parts) for parts in codings]
        for term, codings in zip(terms, found, strict=True)
    }


@lru_cache(maxsize=64)
def _formulaic_codings(
    terms: tuple[tuple[int, ...], ...], categorical: tuple[bool, ...], intercept: bool
) -> list[list[list[tuple[int, bool]]]]:
    """Formulaic's choice of full or reduced codings, from its model spec of a stand-in table."""
    category, number = pd.Categorical(["a", "b"]), [0.0, 1.0]
    table = pd.DataFrame({f"f{n}": category if c else number for n, c in enumerate(categorical)})
    written = ["1"] * intercept + [":".join(f"f{n}" for n in term) for term in terms]
    spec = Formula(written, _ordering="none").get_model_matrix(table, output="numpy").model_spec
    return [
        [
            [(n := int(f.factor.expr[1:]), f.reduced or not categorical[n]) for f in scoped.factors]
            for scoped in structure.scoped_terms
        ]
        for structure in spec.structure[intercept:]
    ]


def fill(
    out: Array, products: Sequence[Product], batch: Batch, wanted: Container[str] | None = None
) -> None:
    """Write the products, or those of the `wanted` terms, into `out`: columns by a batch's rows."""
    shared: dict[tuple[Factor, bool], Array] = {}
    crossed = {part for product in products if len(product.parts) > 1 for part in product.parts}
    start = 0
    for product in products:
        if wanted is not None and product.term not in wanted:
            start += product.size
            continue
        result = None
        for part in product.parts:
            columns = shared[part] if part in shared else part[0].columns(batch, part[1])
            if part in crossed:
                shared[part] = columns
            if result is not None:
                columns = (columns[:, None] * result).reshape(-1, len(batch))
            result = columns
        assert result is not None
        out[start : start + len(result)] = result
        start += len(result)
