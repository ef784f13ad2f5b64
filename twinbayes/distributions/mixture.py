"""Finite mixtures of normal or Student-t distributions, evaluated in blocks of bounded memory."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.common.threads import map_blocks
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inversion import invert, last_step
from twinbayes.distributions.pilots import DIRECTIONS, Guess
from twinbayes.distributions.standard import StudentT, t_variance

BLOCK_CELLS = 2**17
#: A scale of zero is a point mass. This stands in for it in divisions.
TINY = 1e-300
#: So many mixtures are solved first, where there are at least eight times as many in all.
PILOTS = 128


class Parts(NamedTuple):
    """The components of some distributions; `loc` and `scale` are components by distributions."""

    loc: Array
    scale: Array
    weights: Array
    standard: Any

    def _standardise(self, x: Array) -> Array:
        z = x[:, None, :] - self.loc
        z /= self.scale
        return z

    def cdf(self, x: Array) -> Array:
        return np.asarray(self.weights @ self.standard.cdf(self._standardise(x))).clip(0, 1)

    def sf(self, x: Array) -> Array:
        return self._replace(loc=-self.loc).cdf(-x)

    def logpdf(self, x: Array) -> Array:
        logs = self.standard.logpdf(self._standardise(x)) - np.log(self.scale)
        logs += np.log(self.weights)[:, None]
        top = np.maximum(logs.max(axis=1), -1e300)
        return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))

    def ppf(self, q: Array) -> Array:
        # Upper quantiles are lower quantiles of the mirror image, which keeps their digits.
        sign, level = np.where(q > 0.5, -1.0, 1.0), np.minimum(q, 1 - q)
        loc, spread = sign[:, None, :] * self.loc, self.scale.max(axis=0) > TINY
        each = loc + self.standard.ppf(level) * self.scale
        if len(self.weights) == 1 and isinstance(self.standard, StudentT):
            return np.asarray(sign * np.where(spread, each[:, 0], loc[:, 0]))
        inverse = 1 / self.scale

        # Start from the components' own quantiles, to second order in their scatter.
        precision = self.weights @ inverse
        start = self.weights @ (each * inverse) / precision
        scatter = self.weights @ np.square((start[:, None, :] - each) * inverse)
        start += special.ndtri(level) / 2 * np.minimum(scatter, 1) / precision
        low, high = each.min(axis=1) - 0.1 / precision, each.max(axis=1) + 0.1 / precision
        found = np.where(spread, self._solve(loc, inverse, level, low, high, start), loc[:, 0])
        return np.asarray(sign * np.where(level > 0, found, np.where(level == 0, -np.inf, np.nan)))

    def ppf_from(self, q: Array, guess: Guess) -> Array:
        """The same from a guess. Only those that two Newton steps do not settle get a bracket."""
        found, parts, left = guess(self.loc, self.scale), self, np.arange(self.loc.shape[1])
        for attempt in range(2):
            x = found[:, left] if attempt else found
            x, close = last_step(x, q, *parts._cdf_and_pdf(parts.loc, 1 / parts.scale, x))
            found[:, left if attempt else slice(None)] = x
            if not len(left := left[~close.all(axis=0)]):
                return found
            parts = self._replace(loc=self.loc[:, left], scale=self.scale[:, left])
        found[:, left] = parts.ppf(q)
        return found

    def _cdf_and_pdf(self, loc: Array, inverse: Array, x: Array) -> tuple[Array, Array]:
        z = x[:, None, :] - loc
        z *= inverse
        cdf, pdf = self.standard.cdf_and_pdf(z)
        pdf *= inverse
        return self.weights @ cdf, self.weights @ pdf

    def _solve(self, loc: Array, inverse: Array, level: Array, *bracket: Array) -> Array:
        def narrow(columns: Indices, *bracket: Array) -> Array:
            levels = level if level.shape[1] == 1 else level[:, columns]
            return self._solve(loc[..., columns], inverse[:, columns], levels, *bracket)

        low, high, start = bracket
        return invert(partial(self._cdf_and_pdf, loc, inverse), level, low, high, start, narrow)


type Verb = Callable[[Parts, Array], Array]


class BlockMixture(Distribution):
    """Mixtures whose components are made a block of distributions at a time."""

    @abstractmethod
    def _parts(self, index: slice | Indices) -> Parts: ...

    @abstractmethod
    def _components(self) -> int: ...

    def _blocks(self, verb: Verb, x: Array, index: Indices | None = None) -> Array:
        """Apply a verb to x, which is values by distributions (all of them, or `index`).

        Where every distribution gets the same values, x may have one column.
        """
        count = math.prod(self.shape) if index is None else len(index)
        result = np.empty((len(x), count))
        cells = max(BLOCK_CELLS // self._components(), 1)
        width = min(max(cells // max(len(x), 1), 1), 8192)

        if verb is Parts.ppf and index is None:
            verb = self._ppf_with_pilots(x) or verb

        def fill(block: slice) -> None:
            parts = self._divisible_parts(block if index is None else index[block])
            values = x if x.shape[1] == 1 else x[:, block]
            with np.errstate(all="ignore"):
                for start in range(0, len(x), cells):
                    some = slice(start, start + cells)
                    result[some, block] = verb(parts, values[some])

        map_blocks(fill, count, width)
        return result

    def _divisible_parts(self, index: slice | Indices) -> Parts:
        parts = self._parts(index)
        return parts._replace(scale=np.maximum(parts.scale, TINY))

    def _ppf_with_pilots(self, q: Array) -> Verb | None:
        """A quicker `Parts.ppf`, where very many mixtures share a few levels short of the tails."""
        count = math.prod(self.shape)
        if count < 8 * PILOTS or q.shape[1] > 1 or not (np.abs(q - 0.5) < 0.4999).all():
            return None
        if len(q) * self._components() * 8 > BLOCK_CELLS:
            return None  # The pilots' components would take too much memory.
        chosen = np.linspace(0, count - 1, PILOTS).astype(np.intp)
        loc, scale, weights, _ = self._divisible_parts(chosen)
        if 2 * len(weights) < DIRECTIONS:
            return None
        with np.errstate(all="ignore"):
            guess = Guess(loc, scale, weights, self._blocks(Parts.ppf, q, chosen))
        return partial(Parts.ppf_from, guess=guess)

    def over_components(self, function: Callable[[Parts], Array]) -> Array:
        """One number for each distribution, worked out from its components."""
        found = self._blocks(lambda parts, _: function(parts)[None], np.zeros((1, 1)))
        return found.reshape(self.shape)[()]

    def _evaluate(self, verb: Verb, x: Array) -> Array:
        return self._blocks(verb, x)

    def _broadcast(self, verb: Verb, x: Any) -> Array:
        values = np.asarray(x, dtype=float)
        try:
            shape = np.broadcast_shapes(values.shape, self.shape)
        except ValueError:
            raise InputError(
                f"values of shape {values.shape} do not match distributions of shape {self.shape}"
            ) from None
        lead = len(shape) - len(self.shape)
        if shape[lead:] != self.shape:
            index = np.broadcast_to(np.arange(math.prod(self.shape)).reshape(self.shape), shape)
            if math.prod(self.shape) == 1:
                return self._evaluate(verb, values.reshape(-1, 1)).reshape(shape)
            flat = np.broadcast_to(values, shape).reshape(1, -1)
            return self._blocks(verb, flat, index.ravel()).reshape(shape)
        count = math.prod(shape[:lead])
        if values.size != count:
            values = np.broadcast_to(values, shape)
        flat = values.reshape(count, values.size // max(count, 1))
        return self._evaluate(verb, flat).reshape(shape)[()]

    def cdf(self, x: Any) -> Array:
        return self._broadcast(Parts.cdf, x)

    def sf(self, x: Any) -> Array:
        return self._broadcast(Parts.sf, x)

    def logpdf(self, x: Any) -> Array:
        return self._broadcast(Parts.logpdf, x)

    def ppf(self, q: Any) -> Array:
        return self._broadcast(Parts.ppf, q)

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        def locate(parts: Parts, uniform: Array) -> Array:
            chosen = np.searchsorted(np.cumsum(parts.weights)[:-1], uniform)
            loc, scale = (np.take_along_axis(part, chosen, 0) for part in parts[:2])
            # A child seeded by the block's own values is the same whichever thread runs it.
            child = np.random.default_rng(int(uniform.flat[0] * 2**53))
            return np.asarray(loc + scale * parts.standard.draw(loc.shape, child))

        count = math.prod(self.shape)
        uniform = rng.random((math.prod(size) // max(count, 1), count))
        return self._blocks(locate, uniform).reshape(size)[()]


class Mixture(BlockMixture):
    """Σₖ weightsₖ · t_df(locₖ, scaleₖ), with k on the last axis; normal at df = ∞."""

    def __init__(self, loc: Any, scale: Any, weights: Any = None, df: float = math.inf) -> None:
        loc, scale = np.broadcast_arrays(*np.atleast_1d(np.asarray(loc, float), scale))
        count = loc.shape[-1]
        self.shape = loc.shape[:-1]
        weights = np.full(count, 1 / count) if weights is None else np.asarray(weights, float)
        self.parts = Parts(
            loc.reshape(-1, count).T, scale.reshape(-1, count).T, weights, StudentT(df)
        )

    def _parts(self, index: slice | Indices) -> Parts:
        return self.parts._replace(loc=self.parts.loc[:, index], scale=self.parts.scale[:, index])

    def _components(self) -> int:
        return len(self.parts.weights)

    def mean(self) -> Array:
        return np.asarray(self.parts.weights @ self.parts.loc).reshape(self.shape)[()]

    def var(self) -> Array:
        loc, scale, weights, standard = self.parts
        variance = times(weights @ scale**2, t_variance(standard.df))
        if len(weights) > 1:
            variance += weights @ (loc - weights @ loc) ** 2
        return variance.reshape(self.shape)[()]


def times(values: Array, factor: float) -> Array:
    """values · factor, where 0 · ∞ = 0."""
    return values * factor if factor < math.inf else np.where(values > 0, factor, 0.0)
