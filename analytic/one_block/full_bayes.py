"""Full Bayes: the weights in closed form, and the two precisions by quadrature."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from twinbayes.analytic.one_block.conjugate import zellner_coordinates
from twinbayes.analytic.one_block.linear_law import Rotated
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.quadrature import DEPTH, Joint, integrate
from twinbayes.analytic.one_block.spectrum import decompose
from twinbayes.common.arrays import Array
from twinbayes.distributions.base import Distribution
from twinbayes.problems.priors import Gamma, ZellnerSiow
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.scaling import Scaling

if TYPE_CHECKING:
    from twinbayes.analytic.one_block.surface import Surface


class FullPosterior(LinearPosterior):
    """A mixture, over a grid of precisions, of the posteriors at known precisions."""

    def __init__(self, problem: Regression, coordinates: Scaling, joint: Joint) -> None:
        self.joint, self.grid = joint, integrate(joint)
        rotated = Rotated(joint.curve.spectrum, self.grid.nodes, joint)
        super().__init__(problem, coordinates, rotated, self.grid.log_evidence)

    @cached_property
    def quadrature_error(self) -> float:
        """The change in the log evidence on a finer and wider grid."""
        return abs(integrate(self.joint, 2 * DEPTH).log_evidence - self.log_evidence)

    @cached_property
    def surface(self) -> "Surface":
        """The joint posterior of the two precisions."""
        from twinbayes.analytic.one_block.surface import Surface

        return Surface(self.joint)

    def _precision(self, name: str) -> Distribution:
        return getattr(self.surface, name)  # type: ignore[no-any-return]

    def _draw_precisions(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.surface.draw(n, rng)

    def _mode(self) -> tuple[float, float]:
        return self.surface.mode


def full_bayes(problem: Regression) -> FullPosterior:
    weight, noise = problem.hyperpriors()
    joint = Joint(decompose(problem, problem.scaling), weight.log_density(), noise.log_density())
    return FullPosterior(problem, problem.scaling, joint)


def zellner_siow(problem: Regression, prior: ZellnerSiow) -> FullPosterior:
    """λ = 1/g ~ Gamma(1/2, scale²·rows/2)."""
    coordinates = zellner_coordinates(problem)
    ratio = Gamma(0.5, math.pow(prior.scale, 2) * problem.reference.summary.rows / 2)
    joint = Joint(decompose(problem, coordinates), ratio=ratio.log_density())
    return FullPosterior(problem, coordinates, joint)
