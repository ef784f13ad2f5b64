"""Full Bayes: the weights in closed form, and the two precisions by quadrature."""

from functools import cached_property

import numpy as np

from twinbayes.analytic.one_block.conjugate import isotropic
from twinbayes.analytic.one_block.linear_law import Rotated
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.noise_only import NoiseMarginal, NoiseOnly
from twinbayes.analytic.one_block.quadrature import Joint
from twinbayes.analytic.one_block.scan import DEPTH, Integrand
from twinbayes.analytic.one_block.spectrum import decompose
from twinbayes.analytic.one_block.surface import Surface
from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.problems.priors import Broad, FullBayes, Gaussian, HalfNormalSd, ZellnerSiow
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.scaling import Scaling


class FullPosterior(LinearPosterior):
    """A mixture, over a grid of precisions, of the posteriors at known precisions."""

    def __init__(
        self,
        problem: Regression,
        coordinates: Scaling,
        joint: Integrand,
        centre: Array | None = None,
    ) -> None:
        self.joint, self.grid = joint, joint.integrate()
        rotated = Rotated(joint.curve.spectrum, self.grid.nodes, joint)
        super().__init__(problem, coordinates, rotated, self.grid.log_evidence, centre)

    @cached_property
    def quadrature_error(self) -> float:
        """The change in the log evidence on a finer and wider grid."""
        return abs(self.joint.integrate(2 * DEPTH).log_evidence - self.log_evidence)

    @cached_property
    def surface(self) -> Surface:
        """The joint posterior of the two precisions."""
        assert isinstance(self.joint, Joint)
        return Surface(self.joint)

    def _precision(self, name: str) -> Distribution:
        if name == "g":
            return self.surface.g(self.problem.data_scale.rows)
        return getattr(self.surface, name)  # type: ignore[no-any-return]

    def _draw_precisions(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.surface.draw(n, rng)

    def _mode(self) -> tuple[float, float]:
        return self.surface.mode


class NoisePosterior(FullPosterior):
    """The same where the weights' precision is known, so that the grid is over the noise alone."""

    joint: NoiseOnly

    @cached_property
    def surface(self) -> NoiseMarginal:  # type: ignore[override]
        return NoiseMarginal(self.joint)


def unknown_noise(problem: Regression, prior: Broad | Gaussian) -> NoisePosterior:
    coordinates, centre = isotropic(problem, prior)
    spectrum, scale = decompose(problem.dataset, coordinates, centre), problem.data_scale
    joint = NoiseOnly(spectrum, prior.weight_sd(scale) ** -2, HalfNormalSd(scale.target_sd))
    return NoisePosterior(problem, coordinates, joint, centre)


def full_bayes(problem: Regression, prior: FullBayes) -> FullPosterior:
    spectrum, scale = decompose(problem.dataset, problem.scaling), problem.data_scale
    joint = Joint(spectrum, prior.weight_sd(scale).log_density(), prior.noise(scale).log_density())
    return FullPosterior(problem, problem.scaling, joint)


def zellner_siow(problem: Regression, prior: ZellnerSiow) -> FullPosterior:
    """On whitened columns, λ = rows/g ~ Gamma(1/2, scale²/2)."""
    ratio = prior.weight_sd(problem.data_scale).log_density()
    joint = Joint(decompose(problem.dataset, problem.scaling), ratio=ratio)
    return FullPosterior(problem, problem.scaling, joint)
