"""The distribution of a linear function of the weights, under a power-exponential prior."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from twinbayes.analytic.power_exponential.blocks import Block, Singles
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.convolution import Convolution, Term
from twinbayes.distributions.mixture import Mixture

#: Laws are kept between calls for at most this many rows.
KEPT_ROWS = 200


class Factors:
    """The posterior of δ: `singles` at the columns `alone`, and blocks at their own columns."""

    def __init__(self, alone: Indices, singles: Singles, blocks: list[tuple[Indices, Block]]):
        self.alone, self.singles, self.blocks = alone, singles, blocks
        self.size = len(alone) + sum(len(columns) for columns, _ in blocks)
        self.mean = np.empty(self.size)
        self.mean[alone] = singles.table.means
        for columns, block in blocks:
            self.mean[columns] = block.mean
        self.log_total = singles.table.log_totals.sum() + sum(b.log_total for _, b in blocks)

    def times_covariance(self, loadings: Array) -> Array:
        product = np.empty_like(loadings)
        product[:, self.alone] = loadings[:, self.alone] * self.singles.table.variances
        for columns, block in self.blocks:
            product[:, columns] = loadings[:, columns] @ block.covariance
        return product

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        draws = np.empty((n, self.size))
        draws[:, self.alone] = self.singles.draw(n, rng)
        for columns, block in self.blocks:
            draws[:, columns] = block.draw(n, rng)
        return draws

    def law(self, loading: Array, noise: float, sd: float) -> Distribution:
        """loading·δ + N(0, noise²), whose sd is known."""
        singles = [(j, factor) for j, factor in enumerate(loading[self.alone]) if factor]
        blocks = [
            (block, loading[columns]) for columns, block in self.blocks if loading[columns].any()
        ]
        if not singles and not blocks:
            return Mixture(0.0, noise)
        if not noise and not singles and len(blocks) == 1:
            return blocks[0][0].law(blocks[0][1])
        terms: list[Term] = [self.singles.law(*single).points for single in singles]
        terms += [partial(block.points, part, []) for block, part in blocks]
        return Convolution(terms, noise, float(loading @ self.mean), sd)


class Combination(Distribution):
    """offset + loadings·δ + N(0, noise²), for each row of `loadings`.

    Means and variances are immediate. Anything else is worked out row by row, when asked for.
    """

    def __init__(self, factors: Factors, offset: Array, loadings: Array, noise: float) -> None:
        self._factors, self._loadings, self._noise = factors, loadings, noise
        self._offset, self.shape = offset.ravel(), offset.shape
        self._laws: dict[int, Distribution] = {}

    def mean(self) -> Array:
        return np.asarray(self._offset + self._loadings @ self._factors.mean).reshape(self.shape)[
            ()
        ]

    @cached_property
    def _variances(self) -> Array:
        spread = np.vecdot(self._factors.times_covariance(self._loadings), self._loadings)
        return np.asarray(spread + self._noise**2)

    def var(self) -> Array:
        return self._variances.reshape(self.shape)[()]

    def _groups(self, rows: Indices) -> Iterator[tuple[Any, Distribution]]:
        """Places in `rows`, and their law less the offset."""
        factors, own = self._factors, self._loadings[:, self._factors.alone]
        simple = (
            (np.count_nonzero(self._loadings, axis=1) == 1) & own.any(axis=1) & (not self._noise)
        )
        if len(places := np.flatnonzero(simple[rows])):
            column = np.abs(own).argmax(axis=1)[rows[places]]
            yield places, factors.singles.law(column, own[rows[places], column])
        order = np.argsort(rows, kind="stable")
        edges = np.searchsorted(rows[order], np.arange(len(simple) + 1))
        for row in np.flatnonzero(~simple & (np.diff(edges) > 0)).tolist():
            sd = math.sqrt(self._variances[row])
            law = self._laws.get(row) or factors.law(self._loadings[row], self._noise, sd)
            if len(self._laws) < KEPT_ROWS:
                self._laws[row] = law
            yield order[edges[row] : edges[row + 1]], law

    def _apply(self, verb: str, x: Any) -> Array:
        rows, x = np.broadcast_arrays(np.arange(len(self._offset)).reshape(self.shape), x)
        result, offset = np.empty(x.size), self._offset[rows.ravel()]
        values = x.ravel() - (0 if verb == "ppf" else offset)
        with np.errstate(invalid="ignore"):
            for places, law in self._groups(rows.ravel()):
                result[places] = getattr(law, verb)(values[places])
        if verb == "logpdf":
            result[np.isinf(values)] = -np.inf
        result[np.isnan(values)] = np.nan
        return np.asarray(result + (offset if verb == "ppf" else 0)).reshape(x.shape)[()]

    def cdf(self, x: Any) -> Array:
        return self._apply("cdf", x)

    def logpdf(self, x: Any) -> Array:
        return self._apply("logpdf", x)

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, float)
        inside = (q > 0) & (q < 1)
        found = self._apply("ppf", np.where(inside, q, 0.5))
        return np.select([inside, q == 0, q == 1], [found, -np.inf, np.inf], np.nan)[()]

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws = rng.normal(
            self._offset, self._noise, (math.prod(size) // len(self._offset), len(self._offset))
        )
        for part in np.array_split(draws, 1 + draws.size * self._factors.size // 2**22):
            joint = self._factors.draw(part.size, rng).reshape(*part.shape, self._factors.size)
            part += np.vecdot(joint, self._loadings)
        return draws.reshape(size)[()]
