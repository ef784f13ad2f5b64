"""The integral over three or more ratios and correlations, by a rank-1 lattice rule.

The points pass through a proposal that is fitted to the posterior and then widened, so that the
integrand vanishes smoothly at the faces of the cube. It is then periodic, and a lattice is several
times more accurate than Sobol points. The rule's error is the sum of the integrand's Fourier
coefficients at some high frequencies. The terms' own Fourier transform shows how large those are.
"""

import math
from functools import cached_property

import numpy as np
from scipy import fft

from twinbayes.analytic.blocks import limits
from twinbayes.analytic.blocks.ascent import Peak
from twinbayes.analytic.blocks.lattice_points import PRIMITIVE_ROOTS, logistic_points
from twinbayes.analytic.blocks.model import Model
from twinbayes.analytic.blocks.nodes import Evaluated, Integral
from twinbayes.analytic.blocks.proposal import LatticeProposal
from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.smoothed import Smoothed, Stacked

#: The targets: in nats for the evidence, and in posterior sds for the sds and correlations.
EVIDENCE_ERROR, MOMENT_ERROR = 0.002, 0.005
FEWEST = 1021
#: Nodes are no longer added once they would take about this many seconds.
PATIENCE = 120
#: The step and the depth of the rule for the noise.
NOISE_RULE = 0.7, 10


class Lattice(Integral):
    tolerance = 2e-4

    def __init__(self, model: Model, peaks: list[Peak]) -> None:
        self.model, self._width = model, 1 + 2.4 / model.size
        limits.require_time(2 * FEWEST * model.system.seconds)
        most = max(PATIENCE / model.system.seconds, FEWEST)
        counts = [count for count in PRIMITIVE_ROOTS if FEWEST <= count <= most]
        count = counts[: 1 + (model.size > 3)][-1]
        self.proposal = self._adapted(LatticeProposal.around(peaks), len(peaks) > 1)
        while True:
            self._evaluate(count)
            self.error, moments = self._errors()
            rounding = self.evaluated.rounding(self.mass.sum(axis=1))
            excess = max(self.error / EVIDENCE_ERROR, moments / MOMENT_ERROR)
            self.converged = excess <= 1 + 10 * rounding / EVIDENCE_ERROR
            if self.converged or count == counts[-1]:
                break
            # The error falls about as 1/count. The points so far give a better proposal, too.
            wanted = count * min(1.1 * excess, 7)
            count = next((each for each in counts if each > wanted), counts[-1])
            self.proposal = LatticeProposal.fitted(self._free, _tempered(self._log_weights, 30))
        self.error += rounding
        self.wave_error = float(np.linalg.norm(self.mass.sum(axis=1)))

    def _adapted(self, proposal: LatticeProposal, several_modes: bool) -> LatticeProposal:
        """Refit the proposal to small samples, until their weights are even enough to trust."""
        size = self.model.size
        logits = logistic_points(size, 257 if size <= 5 else 509 if size <= 10 else 1021)
        for _ in range(8):
            free, log_density = proposal(logits, 1 + 0.5 / size)
            log_weights = self.model.peak(self.model.from_free(free)) - log_density
            share = 1 / np.square(_tempered(log_weights, 1)).sum() / len(logits)
            proposal = LatticeProposal.fitted(free, _tempered(log_weights, len(logits) / 8))
            if share > 0.8**size and not several_modes:
                break
            several_modes = False
        return proposal

    def _evaluate(self, count: int) -> None:
        self.evaluated, logits = Evaluated(self.model), logistic_points(self.model.size, count)
        self._free, self._log_density = self.proposal(logits, self._width)
        curve = self.evaluated.add(self.model.from_free(self._free))
        self._set_masses(curve.shifted(-self._log_density - math.log(count)).rule(*NOISE_RULE))
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(self.mass.sum(axis=1))

    def _errors(self) -> tuple[float, float]:
        """Bounds on the error of the evidence, and of the unknowns' means and sds in their sds."""
        weights, points = self.mass.sum(axis=1), self.evaluated.points
        ratios = points[:, : len(self.model.ratios)]
        # An sd may have no mean, so its far tail is taken on the log scale.
        middle = 2 * np.exp(weights @ np.log(ratios))
        values = np.hstack([np.arcsinh(ratios / middle), points[:, ratios.shape[1] :]])
        values -= weights @ values
        values /= np.sqrt(weights @ values**2) + 1e-300
        terms = np.column_stack([np.ones(len(values)), values, (values**2 - 1) / 2])
        # The smallest coefficients are those of the highest frequencies. In many dimensions all
        # are alike, as for random points, and then the twentieth part are a quarter of the error.
        sizes, rank = np.abs(fft.rfft(weights * terms.T)), len(weights) // 40
        errors = np.partition(sizes, rank)[:, rank] * min(max(0.6 * self.model.size, 3), 11)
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
        logs = np.log(values)
        mass, middle = weights, math.exp(weights @ logs)
        if times_noise:
            # Beside a ratio that is much the more uncertain, half the noise's points are enough.
            spread = math.sqrt(weights @ (logs - weights @ logs) ** 2)
            stride = 1 + (
                spread > 5 * (weights @ (self.t[:, -1] - self.t[:, 0])) / self.t.shape[1] > 0
            )
            mass, t = self.mass[:, ::stride], self.t[:, ::stride]
            values, middle = (
                values[:, None] * np.exp(t),
                middle * math.exp(np.vdot(self.mass, self.t)),
            )
        return Smoothed(values, mass, middle / 2, self.wave_error)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """A node, and then Metropolis steps from the proposal, which leave the nodes behind."""
        weights, size = self.mass.sum(axis=1), self.model.size
        chosen = rng.choice(len(weights), count, p=weights / weights.sum())
        free, current = self._free[chosen], self._log_weights[chosen] + self._log_density[chosen]
        # The nodes are spread more widely than the offers, which are to be accepted often.
        logits = logistic_points(size, len(weights))[chosen] * self._width
        current += self.log_evidence + math.log(len(weights)) - self.proposal(logits, 1)[1]
        for _ in range(4):
            offered, log_density = self.proposal(rng.logistic(size=(count, size)), 1)
            points = self.model.from_free(offered)
            curve = self.model.curve(points, self.model.spectrum(points))
            log_weights = curve.shifted(-log_density).rule(*NOISE_RULE).totals()
            moves = log_weights - current > -rng.exponential(size=count)
            free[moves], current[moves] = offered[moves], log_weights[moves]
        return self.model.from_free(free)


def _tempered(log_weights: Array, least: float) -> Array:
    """Weights that sum to 1, flattened by a power until they count as `least` equal ones."""
    weights = np.exp(log_weights - log_weights.max())
    for _ in range(40):
        if weights.sum() ** 2 >= least * (weights @ weights):
            break
        weights = weights**0.7
    return np.asarray(weights / weights.sum())
