"""Gauss rules that stand in for a fine grid when many rows are predicted."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from twinbayes.analytic.nodes import Nodes
from twinbayes.analytic.quadrature import DEPTH, Joint
from twinbayes.arrays import Array

ORDERS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 28, 40, 60)


def gauss_rule(points: Array, mass: Array, order: int) -> tuple[Array, Array]:
    """The rule that matches 2·order − 1 moments of a discrete measure (Lanczos, Golub-Welsch)."""
    order = min(order, int(np.count_nonzero(mass > 1e-20 * mass.max())))
    basis = np.zeros((order, len(points)))
    diagonal, beside = np.empty(order), np.empty(order)
    vector = np.sqrt(mass)
    for k in range(order):
        beside[k] = np.linalg.norm(vector)
        basis[k] = vector / beside[k]
        vector = points * basis[k]
        diagonal[k] = basis[k] @ vector
        for _ in range(2):
            vector -= (basis @ vector) @ basis
    values, vectors = eigh_tridiagonal(diagonal, beside[1:])
    return values, vectors[0] ** 2


def _fewer_ratios(joint: Joint, nodes: Nodes, order: int) -> Nodes:
    """A rule in λ/(λ + its median), in which predictions are smooth out to both plateaus."""
    mass = nodes.mass.sum(axis=1)
    median = nodes.ratio[np.searchsorted(np.cumsum(mass), 0.5)]
    shares, weights = gauss_rule(nodes.ratio / (nodes.ratio + median), mass, order)
    shares = np.clip(shares, 1e-15, 1 - 1e-15)
    slices = joint.slices(np.log(median * shares / (1 - shares)))
    level = sum((np.log1p(knee) for knee in slices.knees), np.zeros(len(shares)))
    reduced = joint.nodes(slices._replace(level=level), 0, DEPTH)[0]
    reduced.mass *= (weights / reduced.mass.sum(axis=1))[:, None]
    return reduced


def reduce(joint: Joint, nodes: Nodes, agrees: Callable[[Nodes], bool]) -> Nodes:
    """The smallest rule in λ that `agrees` with the grid."""
    rules = (_fewer_ratios(joint, nodes, order) for order in ORDERS if order < len(nodes.ratio))
    return next(filter(agrees, rules), nodes)
