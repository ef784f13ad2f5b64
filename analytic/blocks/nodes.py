"""A posterior over the sds and correlations, as a finite set of weighted points."""

from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.blocks.ascent import Peak, maxima
from twinbayes.analytic.blocks.factor import Corner, NoiseTerms
from twinbayes.analytic.blocks.model import Model, joined
from twinbayes.analytic.blocks.noise import NoiseCurve, Rule, gauss_points
from twinbayes.analytic.blocks.tails import noise_moments
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inverse_power import InversePower
from twinbayes.distributions.smoothed import Smoothed

#: The most numbers kept from the factors, to spare a second pass for the ordinary weights.
KEPT_CELLS = 2**24
#: For work that is done row by row: the most nodes, and how far the noise's density is followed.
MOST_NODES, TAIL_DEPTH = 2048, 100.0


class Components(NamedTuple):
    """Each node with a few values of the noise variance: the components of every mixture.

    Attributes:
        variance, mass: Nodes by values. The masses sum to 1.
        corner: The end of each node's factor, from the first ordinary column on, if it was kept.
        tolerance: The error, in sds, that a mixture may take on by leaving out components.
        far: For each sd that has no variance, two points and noise variances far out along it.
    """

    points: Array
    variance: Array
    mass: Array
    corner: Corner | None
    tolerance: float
    far: tuple[tuple[Array, Array], ...] = ()

    def take(self, index: Indices | slice) -> "Components":
        corner = self.corner and Corner(*(part[index] for part in self.corner))
        parts = self.points[index], self.variance[index], self.mass[index]
        return Components(*parts, corner, self.tolerance, self.far)


class Evaluated:
    """Points, and what their factors say about the noise and the ordinary weights."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._points: list[Array] = []
        self._curves: list[NoiseCurve] = []
        self._rounding: list[Array] = []
        self._corners: list[Corner] | None = []

    def add(self, points: Array) -> NoiseCurve:
        """Evaluate more points, and return their curves."""
        columns = self.model.system.columns
        size = len(columns.gram) - columns.wiggles
        self._points.append(points)
        if sum(map(len, self._points)) * 2 * size**2 > KEPT_CELLS:
            self._corners = None
        spectra: list[NoiseTerms] = []
        for part in self.model.batches(len(points)):
            factor = self.model.factor(points[part])
            spectra.append(factor.spectrum)
            if self._corners is not None:
                upper = factor.corner.upper[:, -size:, -size:].copy()
                self._corners.append(factor.corner._replace(upper=upper))
        spectrum = joined(spectra)
        self._rounding.append(spectrum.rounding)
        self._curves.append(self.model.curve(points, spectrum))
        return self._curves[-1]

    def rounding(self, weights: Array) -> float:
        """The rounding error to expect in the log evidence, given the nodes' masses."""
        return float(np.nansum(weights * np.concatenate(self._rounding)))

    @property
    def points(self) -> Array:
        return np.concatenate(self._points)

    @property
    def curve(self) -> NoiseCurve:
        return joined(self._curves)

    def single(self, point: Array) -> tuple[Components, float]:
        """One point with its most probable noise, and the height of its curve there."""
        curve = self.add(point)
        t, corner = curve.mode(), self._corners[0] if self._corners else None
        found = Components(point, np.exp(2 * t)[:, None], np.ones((1, 1)), corner, 0.0)
        return found, float(curve(t)[0])

    def components(self, t: Array, mass: Array, tolerance: float) -> Components:
        """Put a short Gauss rule in place of each node's rule for the noise."""
        weights = mass.sum(axis=1)
        sizes = weights * (1 + np.square(self.points / (weights @ np.abs(self.points))).sum(axis=1))
        order = np.argsort(sizes)
        kept = np.sort(order[np.cumsum(sizes[order]) > tolerance / 10])
        t, mass, weights = t[kept], mass[kept], weights[kept]
        centre = np.vecdot(t, mass) / weights
        offsets = t - centre[:, None]
        # A k-point rule errs by about spreadᵏ·k!/2 in a normal cdf, where spread is t's variance.
        spread = float(np.sum(mass * offsets**2))
        errors = np.cumprod(1.5 * spread * np.arange(1, 17) ** 0.5)
        count = 1 + int(np.sum(errors > tolerance / 2))
        offsets, mass = gauss_points(offsets, mass, count)
        corner = joined(self._corners) if self._corners else None
        found = Components(self.points, self.points, self.points, corner, tolerance).take(kept)
        return found._replace(
            variance=np.exp(2 * (centre[:, None] + offsets)), mass=mass / mass.sum()
        )


class Integral(ABC):
    """The result of integrating over the unknown ratios, the correlations and the noise.

    Attributes:
        error: An estimate of the error in `log_evidence`.
        converged: Whether that met its target before the limit on nodes.
        tolerance, wave_error: The rule's accuracy, as `Components` and `Smoothed` take it.
        t, mass: Each node's rule for log(noise sd). The masses sum to 1.
    """

    evaluated: Evaluated
    log_evidence: float
    error: float
    converged: bool
    tolerance: float
    wave_error: float
    t: Array
    mass: Array

    def _set_masses(self, rule: Rule) -> None:
        top = rule.log_mass.max()
        mass = np.exp(rule.log_mass - top)
        self.t, self.mass = rule.t, mass / mass.sum()
        self.log_evidence = float(top + np.log(mass.sum()))

    def components(self) -> Components:
        return self.evaluated.components(self.t, self.mass, self.tolerance)

    def thinned(self) -> tuple[Array, Array, Array]:
        """At most `MOST_NODES` points; and their `t` and `mass`, with nodes on the last axis."""
        weights = self.mass.sum(axis=1)
        # Light nodes are thinned out evenly, and those that stay carry the others' weight.
        chance = np.minimum(weights**0.5 / (weights**0.5).sum() * MOST_NODES, 1)
        chance = chance if len(weights) > MOST_NODES else 1.0 * (weights > 1e-9 * weights.max())
        kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
        return self.evaluated.points[kept], self.t[kept].T, self.mass[kept].T / chance[kept]

    @cached_property
    def deep(self) -> Components:
        """Components whose noise reaches far enough for the densities of outliers."""
        model, (points, _, mass) = self.evaluated.model, self.thinned()
        curve = model.curve(points, model.spectrum(points))
        rule = curve.shifted(-curve.peak()).rule(0.6, TAIL_DEPTH)
        shares = np.exp(rule.log_mass - rule.totals()[:, None]) * mass.sum(axis=0)[:, None]
        return Components(points, np.exp(2 * rule.t), shares / mass.sum(), None, 0.0)

    @cached_property
    def noise(self) -> dict[str, Distribution]:
        """The distributions of the noise sd and the noise precision."""
        sds = np.exp(self.t)
        law = Smoothed(sds, self.mass, float(sds.min()) / 10, self.wave_error)
        law.finite_moments = noise_moments(self.evaluated.model)
        precisions = 1 / (sds * sds)
        mean = float(np.vdot(self.mass, precisions))
        variance = float(np.vdot(self.mass, np.square(precisions - mean)))
        return {"noise_sd": law, "noise_precision": InversePower(law, 2, mean, variance)}

    @abstractmethod
    def marginal(self, name: str) -> Distribution:
        """The distribution of a block's sd, or of a term's correlations."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent points from the continuous posterior."""


def modes(model: Model) -> list[Peak]:
    """The modes of the posterior of the log ratios, atanh(r) and t, the highest first."""
    if not model.size:
        return [Peak(np.empty(0), 0.0, np.empty((0, 0)))]
    ones, scale = np.ones(len(model.shapes)), prior_scales(model)
    low = np.append(np.log(np.minimum(model.least, scale)) - 1.5, -ones)
    high = np.append(np.log(np.maximum(model.typical, scale / 10)) + 4, ones)
    guess = np.append(np.log(model.typical) - 0.7, 0 * ones)

    def height(free: Array) -> Array:
        return model.peak(model.from_free(free))

    # A lattice's wide points are a search of their own.
    box, thorough = np.array([low, high]), model.size <= 2
    search = partial(maxima, height, box, guess, model.system.seconds, 0.15, 0.03, thorough)
    return model.searched(search, model.from_free)


def prior_scales(model: Model) -> Array:
    """For each ratio, a value at which its prior bends, if the noise were as large as y's sd."""
    system = model.system
    spread = np.sqrt((system.columns.gram[-1, -1] + system.residual_floor) / system.rows)
    noise = spread if np.isnan(model.noise_sd) else model.noise_sd
    found = []
    for prior, times_noise, *_ in model.ratios:
        form = prior.log_density()
        variance = (
            form.rate / (1 + form.power) if form.rate else 1 / (2 * form.normal + form.cauchy)
        )
        found.append(np.sqrt(variance) / (1 if times_noise else noise))
    return np.array(found)
