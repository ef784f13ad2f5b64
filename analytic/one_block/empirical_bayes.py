"""Empirical Bayes: α and β at the global maximum of the evidence.

Given λ = α/β the best noise precision is β = freedom/misfit(λ), which leaves one curve in λ. Its
slope is scanned for every local maximum, and those are compared with the two ends.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from twinbayes.analytic.one_block.conjugate import gaussian
from twinbayes.analytic.one_block.linear_law import Rotated
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.spectrum import Curve, decompose
from twinbayes.common.arrays import Array, positive, whole
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.priors import Gaussian
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.simulation import squared_error

if TYPE_CHECKING:
    import pandas as pd

SCAN_STEP = 0.125
#: An end of the curve is reached, to double precision, this far from the spectrum.
FAR = 1e32


class Maximum(NamedTuple):
    """A local maximum of the evidence. `boundary` names the precision that is infinite there."""

    log_evidence: float
    ratio: float
    variance: float
    boundary: str | None


def _profile(curve: Curve, ratio: Array) -> tuple[Array, Array]:
    """The log evidence at the best β for each λ, and that 1/β."""
    log_det, misfit = curve.terms(ratio)
    variance = misfit / curve.freedom
    return curve.constant - (log_det + curve.freedom * (np.log(variance) + 1)) / 2, variance


def maxima(curve: Curve) -> list[Maximum]:
    """Every local maximum, the highest first."""
    from scipy.optimize import brentq

    def at(ratio: float, boundary: str | None) -> Maximum:
        log_evidence, variance = _profile(curve, np.array([ratio]))
        return Maximum(float(log_evidence[0]), ratio, float(variance[0]), boundary)

    def slope(t: Array) -> Array:
        """By a complex step, which subtracts nothing."""
        return _profile(curve, np.exp(t + 1e-30j))[0].imag * 1e30

    spectrum = curve.spectrum
    if not spectrum.pull.any():
        return [at(math.inf, "weight_precision")]
    share = spectrum.residual / spectrum.total / curve.freedom if spectrum.residual else 1
    low, high = math.log(spectrum.squares[0] * share) - 24, math.log(spectrum.squares[-1]) + 24
    # Curves that differ by one row then share a grid, and most of the work on it.
    t = np.arange(4 * math.floor(low / 4), high, SCAN_STEP)
    rising = slope(t) > 0
    found = []
    if rising[-1]:
        found.append(at(math.inf, "weight_precision"))
    if not rising[0]:
        found.append(at(spectrum.squares[0] / FAR, "noise_precision"))
    for i in np.flatnonzero(rising[:-1] & ~rising[1:]):
        try:
            root = brentq(lambda x: slope(np.array([x]))[0], t[i], t[i + 1], xtol=1e-13)
        except ValueError:  # The curve is level here to rounding error, so any point will do.
            root = t[i]
        at_floor = spectrum.noiseless and math.exp(root) < 1e-12 * spectrum.squares[0]
        found.append(at(math.exp(root), "noise_precision" if at_floor else None))
    # Ties, on a curve that is level, go to the simplest fit.
    return sorted(found, key=lambda m: -m.log_evidence - 1e-9 * (m.ratio == math.inf))


class EmpiricalPosterior(LinearPosterior):
    """The Gaussian posterior of the weights at the precisions that maximise the evidence.

    Attributes:
        weight_precision, noise_precision: α and β; either may be infinite.
        boundary: The name of the infinite precision, or None at an interior maximum.
        shrinkage: MAP/ML = λᵢ/(λᵢ + α) along each eigen-direction, the best determined first.
        gamma: Their sum, the number of weights that the data determine.
        maxima: Every local maximum of the evidence, the highest first.
    """

    evidence_is_maximised = True

    def __init__(self, problem: Regression) -> None:
        spectrum = decompose(problem.dataset, problem.scaling)
        self.maxima = maxima(spectrum)
        log_evidence, ratio, variance, self.boundary = self.maxima[0]
        rotated = Rotated(spectrum, Nodes.single(ratio, variance))
        super().__init__(problem, problem.scaling, rotated, log_evidence)
        self.weight_precision = ratio / variance
        self.noise_precision = math.inf if self.boundary == "noise_precision" else 1 / variance
        self._squares = np.zeros(problem.scaling.size)
        self._squares[: len(spectrum.squares)] = spectrum.squares[::-1]
        self.shrinkage = self._squares / (self._squares + ratio)
        self.gamma = float(self.shrinkage.sum())

    @property
    def eigenvalues(self) -> Array:
        """The eigenvalues λᵢ of βΦᵀΦ, the largest first."""
        return self._squares * np.where(self._squares > 0, self.noise_precision, 0)

    @property
    def directions(self) -> Array:
        """The eigenvectors of the positive eigenvalues, as columns, in the same order."""
        return self.rotated.spectrum.directions[:, ::-1]

    def _marginal(self, name: str) -> Distribution:
        known = {"noise_sd": self.noise_precision**-0.5, "noise_precision": self.noise_precision}
        known["weight_precision"] = self.weight_precision
        return Mixture(known[name], 0.0) if name in known else super()._marginal(name)

    def _precision_values(self, ratio: Array, variance: Array) -> dict[str, Array]:
        names = "weight_precision", "noise_precision"
        return {name: np.full(ratio.shape, getattr(self, name))[()] for name in names}

    def _footer(self) -> list[str]:
        edge = [f"The evidence is highest at {self.boundary} = ∞."] if self.boundary else []
        return [f"γ = {self.gamma:.4g} of {len(self.shrinkage)} weights", *edge, *super()._footer()]

    def twin_problem(self) -> Regression:
        """The same rows with α and β known: what the sampled twin is handed.

        An infinite precision is replaced by one so large that the evidence is at its limit.
        """
        spectrum = self.rotated.spectrum
        ratio = self.maxima[0].ratio
        if self.boundary == "weight_precision":
            ratio = 1e8 * (spectrum.squares.sum() or 1.0)
        elif self.boundary and not spectrum.noiseless:
            ratio = 1e-8 * spectrum.squares[0] / len(spectrum.squares)
        variance = float(_profile(spectrum, np.array([ratio]))[1][0])
        prior = Gaussian(0, variance / ratio, 1 / variance)
        return self.problem.with_prior(prior, standardize=self.problem.standardize)

    def as_sampled(self) -> LinearPosterior:
        if not self.boundary:
            return self
        twin = self.twin_problem()
        return gaussian(twin, cast(Gaussian, twin.prior))

    def expectations(self, values: Mapping[str, Array]) -> dict[str, tuple[Array, float]]:
        """At an interior maximum, E‖w‖² = n/α and E‖y − Φw‖² = m/β."""
        problem = self.problem
        if not {*self.twin_problem().variables} <= {*values}:
            return {}
        theta = problem.scaling.theta(values["weights"])
        return {
            "‖w‖² = n/α": (np.vecdot(theta, theta), theta.shape[-1] / self.weight_precision),
            "‖y − Φw‖² = m/β": (
                squared_error(problem.dataset, values),
                problem.dataset.summary.rows / self.noise_precision,
            ),
        }

    def path(
        self,
        weight_precision: float | None = None,
        noise_precision: float | None = None,
        steps: int = 200,
    ) -> "pd.DataFrame":
        """The lecture's iteration α ← γ/μᵀμ, 1/β ← ‖y − Φμ‖²/(freedom − γ), a row to a step.

        It starts, by default, from 1/var(y) for both. It may stop at a lower local maximum.
        """
        import pandas as pd

        spectrum = self.rotated.spectrum
        squares, freedom = spectrum.squares, spectrum.freedom
        start = 1 / float(_profile(spectrum, np.array([math.inf]))[1][0])
        alpha = positive(weight_precision or start, "weight_precision")
        beta = positive(noise_precision or start, "noise_precision")
        rows = []
        for _ in range(whole(steps, "steps") + 1):
            ratio = alpha / beta
            gamma = (squares / (squares + ratio)).sum()
            log_det, misfit = spectrum.terms(np.array([ratio]))
            evidence = spectrum.constant + (freedom * math.log(beta) - log_det - beta * misfit) / 2
            rows.append((alpha, beta, gamma, evidence[0]))
            mean = spectrum.pull / (squares + ratio)
            error = spectrum.residual + ((ratio * mean) ** 2 / squares).sum()
            with np.errstate(all="ignore"):
                moved = np.array([gamma / (mean @ mean), (freedom - gamma) / error])
                change = np.abs(np.log(moved / (alpha, beta))).max()
            if not 1e-12 < change < math.inf or not ((moved > 1e-150) & (moved < 1e150)).all():
                break
            alpha, beta = moved
        columns = ["weight_precision", "noise_precision", "gamma", "log_evidence"]
        return pd.DataFrame(rows, columns=columns).rename_axis("step")
