"""Linear regression in closed form: the one place where this twin asks which prior it has."""

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.one_block import conjugate, full_bayes
from twinbayes.analytic.one_block.empirical_bayes import EmpiricalPosterior
from twinbayes.problems import priors
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.problem import Regression


def solve(problem: Regression) -> RegressionPosterior:
    match prior := problem.prior:
        case priors.Broad() | priors.Gaussian(noise_precision=None):
            return full_bayes.unknown_noise(problem, prior)
        case priors.FullBayes():
            return full_bayes.full_bayes(problem, prior)
        case priors.EmpiricalBayes():
            return EmpiricalPosterior(problem)
        case priors.Gaussian() | priors.PowerExponential(q=2):
            return conjugate.gaussian(problem, prior)
        case priors.NormalGamma():
            return conjugate.normal_gamma(problem, prior)
        case priors.Flat():
            return conjugate.flat(problem)
        case priors.GPrior():
            return conjugate.zellner(problem, prior)
        case priors.ZellnerSiow():
            return full_bayes.zellner_siow(problem, prior)
        case Blocks():
            from twinbayes.analytic.blocks import solve as solve_blocks

            return solve_blocks(problem)
        case _:
            from twinbayes.analytic.power_exponential import posterior

            return posterior.solve(problem)
