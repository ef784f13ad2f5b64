"""Linear regression in closed form, under each of its priors."""

from twinbayes.analytic.one_block import conjugate
from twinbayes.analytic.one_block.empirical_bayes import EmpiricalPosterior
from twinbayes.analytic.one_block.full_bayes import full_bayes, zellner_siow
from twinbayes.analytic.posterior import Posterior
from twinbayes.problems import priors
from twinbayes.problems.regression.problem import Regression


def solve(problem: Regression) -> Posterior[Regression]:
    match prior := problem.prior:
        case priors.FullBayes():
            return full_bayes(problem)
        case priors.EmpiricalBayes():
            return EmpiricalPosterior(problem)
        case priors.Gaussian():
            return conjugate.gaussian(problem, prior)
        case priors.NormalGamma():
            return conjugate.normal_gamma(problem, prior)
        case priors.Flat():
            return conjugate.flat(problem)
        case priors.GPrior():
            return conjugate.zellner(problem, prior)
        case priors.ZellnerSiow():
            return zellner_siow(problem, prior)
        case priors.PowerExponential(q=2):
            ridge = priors.Gaussian(prior.mean, 1 / prior.weight_precision, prior.noise_precision)
            return conjugate.gaussian(problem, ridge)
        case priors.PowerExponential():
            from twinbayes.analytic.power_exponential import posterior as power_exponential

            return power_exponential.solve(problem)
