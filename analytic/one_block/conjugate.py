"""Regression priors whose posterior is one normal or one Student-t.

With S⁻¹ = Σ₀⁻¹ + βΦᵀΦ, the weights' posterior is N(S(Σ₀⁻¹μ₀ + βΦᵀy), S). With unknown noise,
β ~ Gamma(shape + freedom/2, rate + misfit/2), and the weights are Student-t.
"""

import math

import numpy as np
from scipy.special import betaln

from twinbayes.analytic.one_block.linear_law import Rotated
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.spectrum import Spectrum, decompose
from twinbayes.common.arrays import Array
from twinbayes.distributions.gamma import GammaDistribution
from twinbayes.problems.priors import (
    Gaussian,
    GPrior,
    NormalGamma,
    PowerExponential,
    RegressionPrior,
)
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.scaling import Scaling


class StudentPosterior(LinearPosterior):
    def _precision(self, name: str) -> GammaDistribution:
        nodes = self.rotated.nodes
        return GammaDistribution(nodes.df / 2, nodes.df / 2 * float(nodes.unit[0]))


def isotropic(problem: Regression, prior: RegressionPrior) -> tuple[Scaling, Array | None]:
    """Coordinates in which the prior's cov is I, and its mean in the user's units."""
    scaling, (mean, cov) = problem.scaling, prior.moments
    if not prior.has_moments:
        return scaling, None
    centre = scaling.weights(np.broadcast_to(mean, scaling.size))
    if cov.ndim == 2:
        root = scaling.weights(np.linalg.cholesky(cov).T).T
        return Scaling(np.ones(scaling.size), root), centre
    scale = scaling.scale.copy()
    scale[scaling.kept] /= np.sqrt(cov)
    return Scaling(scale, scaling.mixing), centre


def _terms(spectrum: Spectrum, ratio: float) -> tuple[float, float]:
    log_det, misfit = spectrum.terms(np.array([ratio]))
    return float(log_det[0]), float(misfit[0])


def gaussian(problem: Regression, prior: Gaussian | PowerExponential) -> LinearPosterior:
    coordinates, centre = isotropic(problem, prior)
    spectrum, beta = decompose(problem.dataset, coordinates, centre), prior.noise_precision
    assert beta is not None
    ratio = 1 / (beta * prior.weight_sd(problem.data_scale) ** 2)
    log_det, misfit = _terms(spectrum, ratio)
    evidence = spectrum.constant + (spectrum.freedom * math.log(beta) - log_det - beta * misfit) / 2
    rotated = Rotated(spectrum, Nodes.single(ratio, 1 / beta))
    return LinearPosterior(problem, coordinates, rotated, evidence, centre)


def _student(spectrum: Spectrum, ratio: float, shape: float, rate: float) -> tuple[Rotated, float]:
    """The posterior with β ~ Gamma(shape, rate), and log(Γ(shape)/rate^shape) + constant."""
    rotated = Rotated(spectrum, Nodes.single(ratio, rate / shape, 2 * shape))
    return rotated, spectrum.constant + math.lgamma(shape) - shape * math.log(rate)


def normal_gamma(problem: Regression, prior: NormalGamma) -> LinearPosterior:
    coordinates, centre = isotropic(problem, prior)
    spectrum, noise = decompose(problem.dataset, coordinates, centre), prior.noise_precision
    log_det, misfit = _terms(spectrum, 1)
    half, rate = spectrum.freedom / 2, noise.rate + misfit / 2
    rotated, _ = _student(spectrum, 1, noise.shape + half, rate)
    # log Γ(shape + half)/Γ(shape) and shape·log(rate₀/rate), in forms that do not cancel.
    gammas = math.lgamma(half) - betaln(noise.shape, half) if half else 0.0
    rates = noise.shape * math.log1p(misfit / 2 / noise.rate) + half * math.log(rate)
    evidence = spectrum.constant + gammas - rates - log_det / 2
    return StudentPosterior(problem, coordinates, rotated, float(evidence), centre)


def flat(problem: Regression) -> LinearPosterior:
    coordinates = Scaling(np.sqrt(problem.dataset.squares[:-1]))
    spectrum = decompose(problem.dataset, coordinates)
    columns = len(spectrum.squares)
    rotated, evidence = _student(
        spectrum, 0, (spectrum.freedom - columns) / 2, spectrum.residual / 2
    )
    log_det = float(np.log(spectrum.squares).sum() + np.log(problem.dataset.squares[:-1]).sum())
    evidence += (columns * math.log(2 * math.pi) - log_det) / 2
    return StudentPosterior(problem, coordinates, rotated, evidence)


def zellner(problem: Regression, prior: GPrior) -> LinearPosterior:
    spectrum, ratio = decompose(problem.dataset, problem.scaling), problem.data_scale.rows / prior.g
    log_det, misfit = _terms(spectrum, ratio)
    rotated, evidence = _student(spectrum, ratio, spectrum.freedom / 2, misfit / 2)
    return StudentPosterior(problem, problem.scaling, rotated, evidence - log_det / 2)
