"""Many integrals at once by adaptive Gauss–Legendre panels, and the distributions that result.

The integrands may behave like |x − kink|^q. With x = kink ± |t|^power they are smooth enough in t.
SciPy's integrators neither give each integral its own panels nor return them, as a cdf needs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inversion import invert
from twinbayes.distributions.panels import gauss_rule

NODES, WEIGHTS, SERIES = gauss_rule(16)
FIRST_PANELS, MOST_HALVINGS = 4, 30

#: Values at x, which is panels by nodes, given the integral that owns each panel.
type Integrand = Callable[[Indices, Array], Array]


def _warp(t: Array, power: int) -> tuple[Array, Any]:
    """x − kink, and its slope."""
    return (t, 1.0) if power == 1 else (t * np.abs(t), 2 * np.abs(t))


def _unwarp(x: Array, power: int) -> Array:
    return x if power == 1 else np.sign(x) * np.sqrt(np.abs(x))


class Pieces(NamedTuple):
    """Panels of t, from middle − half to middle + half, and the integrand at their nodes."""

    owner: Indices
    kink: Array
    middle: Array
    half: Array
    values: Array

    def nodes(self, power: int) -> tuple[Array, Array]:
        """x, and the weight of each in ∫dx."""
        x, slope = _warp(self.middle[:, None] + self.half[:, None] * NODES, power)
        return self.kink[:, None] + x, slope * (self.half[:, None] * WEIGHTS)

    def take(self, index: Any) -> "Pieces":
        return Pieces(*(part[index] for part in self))


def _first_pieces(low: Array, high: Array, kinks: tuple[Array, Array], power: int) -> Pieces:
    span = high - low
    left, right = np.clip(np.sort(kinks, axis=0), low - span, high + span)
    cuts = np.clip([low, left, (left + right) / 2 if power > 1 else left, right, high], low, high).T
    share = np.diff(cuts) / np.where(span > 0, span, 1)[:, None]
    counts = np.ceil(FIRST_PANELS * share - 1e-12).astype(int).ravel() * (span > 0).repeat(4)
    owner, side = np.divmod(np.arange(len(counts)).repeat(counts), 4)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts).repeat(counts)
    kink = np.where(side < 2, left[owner], right[owner])
    start, stop = (_unwarp(cuts[owner, side + end] - kink, power) for end in (0, 1))
    half = (stop - start) / (2 * counts.repeat(counts))
    return Pieces(owner, kink, start + (2 * place + 1) * half, half, half)


def integrate(
    integrand: Integrand,
    low: Array,
    high: Array,
    kinks: tuple[Array, Array],
    power: int,
    tolerance: float,
    floor: float | None = None,
) -> tuple[Array, Pieces]:
    """Each integral from low to high, and its panels.

    A panel is halved until the end of its Legendre series is within `tolerance` of the integral.
    Integrals that are to be added up may give a `floor`: the largest of their kind so far.
    """
    pieces, totals, done = _first_pieces(low, high, kinks, power), np.zeros(len(low)), []
    for halvings in range(MOST_HALVINGS + 1):
        x, weights = pieces.nodes(power)
        pieces = pieces._replace(values=integrand(pieces.owner, x))
        terms = pieces.values * weights
        areas = terms.sum(axis=1)
        size = totals + np.bincount(pieces.owner, areas, len(low))
        size = size[pieces.owner] if floor is None else size.max(initial=floor, keepdims=True)
        error = np.abs(terms @ (SERIES[:, -2:] / WEIGHTS[:, None])).sum(axis=1)
        rough = (error > tolerance * size) & (halvings < MOST_HALVINGS)
        totals += np.bincount(pieces.owner, areas * ~rough, len(low))
        done.append(pieces.take(~rough))
        if not rough.any():
            break
        pieces = pieces.take(np.flatnonzero(rough).repeat(2))
        half = pieces.half / 2
        pieces = pieces._replace(
            half=half, middle=pieces.middle + half * np.resize([-1, 1], len(half))
        )
    return totals, Pieces(*map(np.concatenate, zip(*done, strict=True)))


class Piecewise:
    """The normalised densities that `integrate` tabulated, each with a single kink."""

    def __init__(self, totals: Array, pieces: Pieces, power: int) -> None:
        pieces = pieces.take(np.lexsort([pieces.middle, pieces.owner]))
        self.pieces = pieces = pieces._replace(values=pieces.values / totals[pieces.owner, None])
        self.power, self.log_totals = power, np.log(totals)
        x, weights = pieces.nodes(power)
        masses = weights * pieces.values
        self.means = np.bincount(pieces.owner, np.vecdot(masses, x))
        spread = np.vecdot(masses, (x - self.means[pieces.owner, None]) ** 2)
        self.variances = np.bincount(pieces.owner, spread)
        self._first = np.searchsorted(pieces.owner, np.arange(len(totals) + 1))
        running = np.cumsum(masses.sum(axis=1)) - masses.sum(axis=1)
        self._before = running - running[self._first[pieces.owner]]
        self._density = (pieces.values @ SERIES).T
        self._area = legendre.legint((masses / WEIGHTS @ SERIES).T, lbnd=-1)
        self._starts, self._stops = (
            pieces.kink + _warp(pieces.middle + end * pieces.half, power)[0] for end in (-1, 1)
        )

    def _find(self, keys: Array, owner: Indices, value: Array) -> Indices:
        """The owner's last panel whose key is at most `value`."""
        low, high = self._first[owner], self._first[owner + 1]
        for _ in range(int(np.diff(self._first).max(initial=0)).bit_length()):
            middle = (low + high) // 2
            below = keys[middle] <= value
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return low

    def _within(self, panel: Indices, x: Array) -> tuple[Array, Array]:
        _, kink, middle, half, _ = self.pieces
        place = (_unwarp(x - kink[panel], self.power) - middle[panel]) / half[panel]
        area, density = (
            legendre.legval(np.clip(place, -1, 1), series[:, panel], tensor=False)
            for series in (self._area, self._density)
        )
        inside = np.abs(place) < 1 + 1e-6
        return np.clip(self._before[panel] + area, 0, 1), np.maximum(density, 0) * inside

    def cdf_and_pdf(self, owner: Indices, x: Array) -> tuple[Array, Array]:
        return self._within(self._find(self._starts, owner, x), x)

    def ppf(self, owner: Indices, q: Array) -> Array:
        panel = self._find(self._before, owner, q)
        low, high = self._starts[panel], self._stops[panel]
        return invert(lambda x: self._within(panel, x), q, low, high, (low + high) / 2)

    def points(self, owner: int, frequency: float) -> tuple[Array, Array]:
        """One density as points and masses, close enough for waves up to this frequency."""
        own = np.arange(*self._first[owner : owner + 2])
        counts = np.ceil((self._stops - self._starts)[own] * frequency * self.power / 10)
        counts = np.maximum(counts, 1).astype(int)
        pieces, parts = self.pieces.take(own.repeat(counts)), counts.repeat(counts)
        if len(parts) > len(own):
            place = np.arange(len(parts)) - (np.cumsum(counts) - counts).repeat(counts)
            centre = (2 * place + 1) / parts - 1
            series = self._density[:, own.repeat(counts), None]
            values = legendre.legval(centre[:, None] + NODES / parts[:, None], series, tensor=False)
            middle, half = pieces.middle + pieces.half * centre, pieces.half / parts
            pieces = pieces._replace(middle=middle, half=half, values=np.maximum(values, 0))
        x, weights = pieces.nodes(self.power)
        return x.ravel(), (weights * pieces.values).ravel()


class Stretched(Distribution):
    """factor·X, where X is the density `owner` of a `Piecewise`."""

    def __init__(
        self,
        table: Piecewise,
        owner: Any,
        factor: Any,
        log_density: Integrand | None = None,
    ) -> None:
        self._table, self._owner, self._factor = table, np.asarray(owner), np.asarray(factor)
        self._log_density, self.shape = log_density, self._owner.shape

    def mean(self) -> Array:
        return np.asarray(self._factor * self._table.means[self._owner])

    def var(self) -> Array:
        return np.asarray(self._factor**2 * self._table.variances[self._owner])

    def points(self, frequency: float) -> tuple[Array, Array]:
        x, masses = self._table.points(int(self._owner), frequency * abs(float(self._factor)))
        return self._factor * x, masses

    def _own(self, x: Any) -> tuple[Indices, Array]:
        owner, x = np.broadcast_arrays(self._owner, x / self._factor)
        return owner, x

    def cdf(self, x: Any) -> Array:
        below = self._table.cdf_and_pdf(*self._own(x))[0]
        return np.where(self._factor > 0, below, 1 - below)

    def logpdf(self, x: Any) -> Array:
        owner, x = self._own(x)
        with np.errstate(divide="ignore", over="ignore"):
            if self._log_density is None:
                log = np.log(self._table.cdf_and_pdf(owner, x)[1])
            else:
                log = self._log_density(owner, x) - self._table.log_totals[owner]
        return np.asarray(log - np.log(np.abs(self._factor)))

    def ppf(self, q: Any) -> Array:
        owner, level = np.broadcast_arrays(self._owner, np.where(self._factor > 0, q, 1 - q))
        return np.asarray(self._factor * self._table.ppf(owner, level))
