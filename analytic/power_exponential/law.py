"""The distribution of a linear function of the weights, under a power-exponential prior."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from twinbayes.analytic.power_exponential.factors import LOG_FAINT, PeakedFactors
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution

#: Laws are kept between calls for at most this many rows.
KEPT_ROWS = 200


class Combination(Distribution):
    """offset + loadings·δ + N(0, noise²), for each row of `loadings` and of `noise`.

    Means and variances are immediate. Anything else is worked out row by row, when asked for.
    """

    def __init__(
        self, factors: PeakedFactors, offset: Array, loadings: Array, noise: Array
    ) -> None:
        self._factors, self._loadings, self._noise = factors, loadings, noise
        self._offset, self.shape = offset.ravel(), offset.shape
        self._laws: dict[int, Distribution] = {}

    def mean(self) -> Array:
        means = self._offset + self._loadings @ self._factors.mean
        return means.reshape(self.shape)[()]

    @cached_property
    def _variances(self) -> Array:
        spread = np.vecdot(self._factors.times_covariance(self._loadings), self._loadings)
        return np.asarray(spread + self._noise**2)

    def var(self) -> Array:
        return self._variances.reshape(self.shape)[()]

    @cached_property
    def _simple(self) -> Any:
        """Which rows are a multiple of one weight that is independent of the others."""
        single = self._loadings[:, self._factors.alone].any(axis=1)
        return (np.count_nonzero(self._loadings, axis=1) == 1) & single & (self._noise == 0)

    def _groups(self, rows: Indices) -> Iterator[tuple[Any, Distribution]]:
        """Places in `rows`, and their law less the offset."""
        factors, own, simple = self._factors, self._loadings[:, self._factors.alone], self._simple
        if len(places := np.flatnonzero(simple[rows])):
            column = np.abs(own).argmax(axis=1)[rows[places]]
            yield places, factors.singles.law(column, own[rows[places], column])
        order = np.argsort(rows, kind="stable")
        edges = np.searchsorted(rows[order], np.arange(len(simple) + 1))
        for row in np.flatnonzero(~simple & (np.diff(edges) > 0)).tolist():
            sd = math.sqrt(self._variances[row])
            law = self._laws.get(row) or factors.law(self._loadings[row], self._noise[row], sd)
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
        return self._logpdf(x, -math.inf)

    def pdf(self, x: Any) -> Array:
        return np.exp(self._logpdf(x, math.log(math.ulp(0))))

    def _logpdf(self, x: Any, floor: float) -> Array:
        """From the tables near the centre, and by tilting in the tails, down to `floor`."""
        logs, sds = np.array(self._apply("logpdf", x)), np.sqrt(self._variances)
        rows, x = np.broadcast_arrays(np.arange(len(self._offset)).reshape(self.shape), x)
        tabulated = self._loadings.any(axis=1) & ~self._simple
        with np.errstate(divide="ignore", invalid="ignore"):
            far = (logs + np.log(sds[rows]) < LOG_FAINT) & np.isfinite(x) & tabulated[rows]
        for row in np.unique(rows[far]).tolist():
            own = far & (rows == row)
            function = self._loadings[row], self._noise[row], sds[row]
            logs[own] = self._factors.far_logpdf(*function, x[own] - self._offset[row], floor)
        return logs[()]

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
