"""Each problem's model, ready for NUTS."""

from importlib import import_module

from twinbayes.models.coordinates import blocks, naive_bayes, regression
from twinbayes.models.sampling.reparameterised import reparameterised
from twinbayes.models.sampling.target import Target
from twinbayes.problems.base import Problem
from twinbayes.problems.naive_bayes.problem import NaiveBayes
from twinbayes.problems.regression.problem import Regression


def twin_target(problem: Problem) -> Target:
    """`build`'s model: in coordinates of its own if its family has any, and otherwise in PyMC's."""
    match problem:
        case Regression() if problem.blocks:
            return blocks.target(problem, problem.blocks)
        case Regression():
            return regression.target(problem)
        case NaiveBayes():
            return naive_bayes.target(problem)
    return reparameterised(import_module(f"twinbayes.models.{problem.family}").build(problem))
