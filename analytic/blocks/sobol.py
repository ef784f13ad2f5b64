"""The integral over three or more ratios and correlations, by importance sampling.

Scrambled Sobol points pass through a proposal that is fitted to the posterior. Each eighth of the
points is a balanced set of its own, so the eighths' spread bounds the error of the whole.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from twinbayes.analytic.blocks import limits
from twinbayes.analytic.blocks.ascent import Peak
from twinbayes.analytic.blocks.model import Model
from twinbayes.analytic.blocks.nodes import Evaluated, Integral
from twinbayes.analytic.blocks.noise import NoiseCurve
from twinbayes.analytic.blocks.proposal import Proposal
from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.smoothed import Smoothed, Stacked

#: The targets: in nats for the evidence, and in posterior sds for the sds and correlations.
EVIDENCE_ERROR, MOMENT_ERROR = 0.002, 0.005
PILOT, FEWEST, MOST = 256, 1024, 2**19
#: Nodes are no longer added once they would take about this many seconds.
PATIENCE = 120
PARTS = 8


@lru_cache(maxsize=16)
def _uniform(size: int, count: int) -> Array:
    """The first points of one fixed scrambling, so that a fit is the same every time."""
    from scipy.stats import qmc

    return np.asarray(qmc.Sobol(size, rng=0).random(count) + 2.0**-31)


class Scatter(Integral):
    tolerance = 2e-4

    def __init__(self, model: Model, peaks: list[Peak]) -> None:
        self.model = model
        limits.require_time(2 * FEWEST * model.system.seconds)
        most = min(MOST, max(PATIENCE / model.system.seconds, FEWEST))
        rounding = float(model.spectrum(model.from_free(peaks[0].x[None])).rounding[0])
        self.proposal = self._adapted(Proposal.around(peaks))
        count = FEWEST
        self._restart()
        while True:
            self._extend(count)
            self.error, moments = self._errors()
            excess = max(self.error / EVIDENCE_ERROR, moments / MOMENT_ERROR)
            self.converged = excess <= 1 + 10 * rounding / EVIDENCE_ERROR
            if self.converged or 2 * count > most:
                break
            if excess > 3 and 4 * count <= most:  # These points can fit a better proposal.
                self.proposal = Proposal.fitted(self._free, _tempered(self._log_weights, 100))
                self._restart()
                count *= 2
            count *= 2
        self.error += rounding
        self.wave_error = float(np.linalg.norm(self.mass.sum(axis=1)))

    def _adapted(self, proposal: Proposal) -> Proposal:
        """Refit the proposal to small samples, until they are even enough to trust."""
        size = self.model.size
        count = PILOT * 2 ** max(math.ceil(math.log2(size / 5)), 0)
        for _ in range(8):
            free, log_density = proposal(_uniform(size, count))
            log_weights = self._heights(free) - log_density
            share = 1 / np.square(_tempered(log_weights, 1)).sum() / count
            if share > 0.97**size:
                break
            proposal = Proposal.fitted(free, _tempered(log_weights, count / 8))
            if share > 0.85**size:
                break
        return proposal

    def _heights(self, free: Array) -> Array:
        """The log posterior, with the noise integrated out by Laplace's method."""
        points = self.model.from_free(free)
        return _laplace(self.model.curve(points, self.model.spectrum(points)))

    def _restart(self) -> None:
        self.evaluated = Evaluated(self.model)
        self._free, self._log_density = np.empty((0, self.model.size)), np.empty(0)

    def _extend(self, count: int) -> None:
        uniform = _uniform(self.model.size, count)[len(self._free) :]
        free, log_density = self.proposal(uniform)
        self.evaluated.add(self.model.from_free(free))
        self._free = np.vstack([self._free, free])
        self._log_density = np.append(self._log_density, log_density)
        rule = self.evaluated.curve.shifted(-self._log_density - math.log(count)).rule(0.9, 10)
        self._set_masses(rule)
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(self.mass.sum(axis=1))

    def _errors(self) -> tuple[float, float]:
        """Twice the standard errors of the evidence, and of the worst mean in its own sds."""
        weights, points = self.mass.sum(axis=1), self.evaluated.points
        ratios = points[:, : len(self.model.ratios)]
        # An sd may have no mean, so its far tail is taken on the log scale.
        middle = 2 * np.exp(weights @ np.log(ratios))
        values = np.hstack([np.arcsinh(ratios / middle), points[:, ratios.shape[1] :]])
        values -= weights @ values
        values /= np.sqrt(weights @ values**2) + 1e-300
        terms = weights[:, None] * np.column_stack([np.ones(len(values)), values])
        parts = terms.reshape(PARTS, -1, terms.shape[1]).sum(axis=1)
        errors = 2 * math.sqrt(PARTS) * parts.std(axis=0, ddof=1)
        return float(errors[0]), float(errors[1:].max())

    @cached_property
    def _reported(self) -> dict[str, tuple[Array, bool]]:
        return self.model.reported(self.evaluated.points)

    def marginal(self, name: str) -> Distribution:
        (values, times_noise), weights = self._reported[name], self.mass.sum(axis=1)
        if not name.endswith("_sd"):
            each = [
                Smoothed(part, weights, None, self.wave_error) for part in np.atleast_2d(values.T)
            ]
            return each[0] if values.ndim == 1 else Stacked(each)
        mass = self.mass if times_noise else weights
        values = values[:, None] * np.exp(self.t) if times_noise else values
        middle = math.exp(np.sum(mass * np.log(values)))
        return Smoothed(values, mass, middle / 2, self.wave_error)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """A node, and then Metropolis steps from the proposal, which leave the nodes behind."""
        weights, size = self.mass.sum(axis=1), self.model.size
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        free = self._free[chosen]
        current = self._log_weights[chosen] + self.log_evidence + math.log(len(weights))
        for _ in range(3):
            offered, log_density = self.proposal(rng.uniform(1e-15, 1, (count, size)))
            points = self.model.from_free(offered)
            curve = self.model.curve(points, self.model.spectrum(points))
            log_weights = curve.shifted(-log_density).rule(0.9, 10).totals()
            moves = log_weights - current > -rng.exponential(size=count)
            free[moves], current[moves] = offered[moves], log_weights[moves]
        return self.model.from_free(free)


def _laplace(curve: NoiseCurve) -> Array:
    t, width = curve.mode()
    with np.errstate(all="ignore"):
        return np.asarray(np.fmax(curve(t) + np.log(width), -np.inf))


def _tempered(log_weights: Array, least: float) -> Array:
    """Weights that sum to 1, flattened by a power until they count as `least` equal ones."""
    weights = np.exp(log_weights - log_weights.max())
    for _ in range(40):
        if weights.sum() ** 2 >= least * (weights @ weights):
            break
        weights = weights**0.7
    return np.asarray(weights / weights.sum())
