"""Regressions with groups, smooths or a prior for each term, with no sampling.

Given every sd as a ratio to the noise sd, the weights and effects are normal and integrate out:
`system` and `factor` do that, and `noise` then integrates over the noise. `grid` or `lattice`
integrates over the ratios, or `maximised` climbs to their best values. Every posterior is then a
finite mixture of normals, which `laws` builds.
"""

from twinbayes.analytic.blocks.full import FullBlockPosterior
from twinbayes.analytic.blocks.maximised import MaximisedBlockPosterior
from twinbayes.analytic.blocks.posterior import BlockPosterior
from twinbayes.problems.regression.problem import Regression

__all__ = ["BlockPosterior", "FullBlockPosterior", "MaximisedBlockPosterior", "solve"]


def solve(problem: Regression) -> BlockPosterior:
    """The posterior of a problem that has `blocks`."""
    maximised = problem.prior.maximised
    return MaximisedBlockPosterior(problem) if maximised else FullBlockPosterior(problem)
