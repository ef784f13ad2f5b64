"""The matrix M that frees a prior from reference levels and from the origins of numbers.

Write each factor as its reduced columns r. Call the product of the r of a set of factors a
monomial; the empty product is the constant. The design matrix is Z·B, for the monomials Z and a
square B. The prior should see each term with every r replaced by (r − mean)·whitening, which is
Z·C wherever the model has the lower monomials that centring brings in. So M = B⁻¹C.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from operator import mul

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import MAX_RANK
from twinbayes.design.terms.factors import Factor
from twinbayes.design.terms.products import Product

type Monomial = frozenset[Factor]


def _monomials(product: Product) -> list[Monomial]:
    """What a product spans. A factor coded in full spans the constant too."""
    found = [frozenset(factor for factor, _ in product.parts)]
    for factor in (factor for factor, reduced in product.parts if not reduced):
        found += [monomial - {factor} for monomial in found]
    return found


class Mixer:
    """Builds M for the products of a design's ordinary terms."""

    def __init__(self, products: Sequence[Product], intercept: bool) -> None:
        self.intercept = intercept
        stops = list(accumulate((product.size for product in products), initial=0))
        self.width = stops[-1]
        chosen = self._affected(products)
        self.columns = [column for n in chosen for column in range(stops[n], stops[n + 1])]
        self.products = [Product("", ())] * intercept + [products[n] for n in chosen]
        self.monomials = dict.fromkeys(m for p in self.products for m in _monomials(p))
        self._spanned: dict[tuple[Monomial, Monomial], bool] = {}

    def _affected(self, products: Sequence[Product]) -> list[int]:
        """The products that M may touch. A number on its own is centred by the intercept."""
        if not self.intercept and any(frozenset() in _monomials(p) for p in products):
            return list(range(len(products)))
        crossed = {f for product in products if len(product.parts) > 1 for f, _ in product.parts}
        return [
            number
            for number, product in enumerate(products)
            if (factor := product.parts[0][0]) in crossed or factor.size(True) > 1
        ]

    def _spans(self, monomial: Monomial, optional: tuple[Factor, ...]) -> bool:
        """Whether the model has a monomial less each subset of the `optional` factors."""
        if not optional:
            return monomial in self.monomials
        if (key := (monomial, frozenset(optional))) not in self._spanned:
            *rest, last = optional
            lower = monomial, monomial - {last}
            self._spanned[key] = all(self._spans(each, tuple(rest)) for each in lower)
        return self._spanned[key]

    def _centred(self, product: Product) -> tuple[Factor, ...]:
        """The factors of a product that can be centred without leaving the model's span."""
        centred: tuple[Factor, ...] = ()
        monomials = _monomials(product)
        for factor in (factor for factor, reduced in product.parts if reduced):
            if all(self._spans(monomial, (*centred, factor)) for monomial in monomials):
                centred += (factor,)
        return centred

    def without_means(self) -> list[Factor]:
        """The factors to be centred whose means are not among the design matrix's."""
        lacking = {f for p in self.products for f, _ in p.parts} - {
            factor for monomial in self.monomials if len(monomial) == 1 for factor in monomial
        }
        products = (p for p in self.products if any(f in lacking for f, _ in p.parts))
        return list(dict.fromkeys(f for p in products for f in self._centred(p) if f in lacking))

    @cached_property
    def _digits(self) -> dict[Factor, list[int]]:
        """Numbers for each factor's [1, r], whose sums over factors name the columns of Z."""
        factors = list(dict.fromkeys(f for product in self.products for f, _ in product.parts))
        sizes = [factor.size(True) + 1 for factor in factors]
        strides = accumulate(sizes, mul, initial=1)
        return {
            factor: list(range(0, size * stride, stride))
            for factor, size, stride in zip(factors, sizes, strides, strict=False)
        }

    @cached_property
    def _places(self) -> dict[int, int]:
        """The position in Z of each column of each monomial, by its number."""
        numbers = (_sums(self._digits[f][1:] for f in monomial) for monomial in self.monomials)
        return {number: place for place, number in enumerate(n for each in numbers for n in each)}

    def _expanded(self, product: Product, local: Mapping[Factor, Array]) -> Array:
        """A product in terms of Z, given each factor's columns in terms of its [1, r]."""
        matrices, digits = [], []
        for factor, _ in reversed(product.parts):
            used = np.flatnonzero(local[factor].any(axis=1))
            matrices.append(local[factor][used])
            digits.append([self._digits[factor][row] for row in used])
        matrix = np.zeros((len(self._places), product.size))
        rows = [self._places[number] for number in _sums(digits)]
        matrix[rows] = reduce(_kronecker, matrices, np.ones((1, 1)))
        return matrix

    def matrix(self, means: Array) -> Array | None:
        """M, given the means of the design matrix's columns; or None for the identity."""
        if not self.columns:
            return None
        if self.width > MAX_RANK:
            raise InputError(
                f"with categories, bases or interactions, a prior free of units takes at most "
                f"{MAX_RANK:,} columns, not {self.width:,}; that is its size limit"
            )
        parts = dict.fromkeys(part for product in self.products for part in product.parts)
        as_stored = {part: _as_stored(*part) for part in parts}
        inverse = np.linalg.inv(
            np.hstack(
                [self._expanded(p, {f: as_stored[f, r] for f, r in p.parts}) for p in self.products]
            )
        )
        z_means = np.append([1.0] * self.intercept, means[self.columns]) @ inverse
        whitening = {factor: factor.whitening() for factor, reduced in parts if reduced}
        wanted = []
        for product in self.products:
            local, centred = {}, self._centred(product)
            for factor, reduced in product.parts:
                columns = as_stored[factor, reduced].copy()
                if factor in centred:
                    columns[0] -= self._mean(factor, z_means)
                local[factor] = columns @ whitening[factor] if reduced else columns
            wanted.append(self._expanded(product, local))
        mixed = (inverse @ np.hstack(wanted))[self.intercept :, self.intercept :]
        if np.array_equal(mixed, np.eye(len(mixed))):
            return None
        matrix = np.eye(self.width)
        matrix[np.ix_(self.columns, self.columns)] = mixed
        return matrix

    def _mean(self, factor: Factor, z_means: Array) -> Array:
        if factor.centre is not None:
            return factor.centre
        return z_means[[self._places[digit] for digit in self._digits[factor][1:]]]


def _sums(digits: Iterable[list[int]]) -> list[int]:
    """Every sum of one number from each list, with the last list varying fastest."""
    sums = [0]
    for each in digits:
        sums = [total + digit for total in sums for digit in each]
    return sums


def _kronecker(a: Array, b: Array) -> Array:
    """np.kron, less its overhead on the many small matrices here."""
    return (a[:, None, :, None] * b[:, None]).reshape(len(a) * len(b), a.shape[1] * b.shape[1])


def _as_stored(factor: Factor, reduced: bool) -> Array:
    """A factor's columns in the design matrix, in terms of [1, r]."""
    size = factor.size(True)
    if reduced:
        return np.eye(size + 1, size, k=-1)
    return np.linalg.inv(np.c_[np.ones(size + 1), factor.coding()])
