"""Gauss rules that stand in for a fine grid when many rows are predicted."""

from collections.abc import Callable

import numpy as np

from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.quadrature import DEPTH, Joint
from twinbayes.common.gauss_rule import GaussRule

ORDERS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 28, 40, 60)


def _fewer_ratios(joint: Joint, nodes: Nodes, order: int) -> Nodes:
    """A rule in λ/(λ + its median), in which predictions are smooth out to both plateaus."""
    mass = nodes.mass.sum(axis=1)
    median = nodes.ratio[np.searchsorted(np.cumsum(mass), 0.5)]
    rule = GaussRule.of(nodes.ratio / (nodes.ratio + median), mass, order)
    shares = np.clip(rule.points, 1e-15, 1 - 1e-15)
    slices = joint.slices(np.log(median * shares / (1 - shares)))
    level = sum((np.log1p(knee) for knee in slices.knees), np.zeros(len(shares)))
    reduced = joint.nodes(slices._replace(level=level), 0, DEPTH)[0]
    reduced.mass *= (rule.weights / reduced.mass.sum(axis=1))[:, None]
    return reduced


def reduce(joint: Joint, nodes: Nodes, agrees: Callable[[Nodes], bool]) -> Nodes:
    """The smallest rule in λ that `agrees` with the grid."""
    rules = (_fewer_ratios(joint, nodes, order) for order in ORDERS if order < len(nodes.ratio))
    return next(filter(agrees, rules), nodes)
