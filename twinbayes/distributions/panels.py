"""Gauss–Legendre quadrature on consecutive panels, with the running integral at every node."""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from twinbayes.common.arrays import Array


@cache
def gauss_rule(order: int) -> tuple[Array, Array, Array]:
    """Nodes and weights on [−1, 1], and the matrix from values there to Legendre coefficients."""
    nodes, weights = legendre.leggauss(order)
    series = legendre.legvander(nodes, order - 1) * weights[:, None] * (np.arange(order) + 0.5)
    return nodes, weights, series


class Panels:
    """`order` nodes between each two edges. Edges run along the last axis."""

    def __init__(self, edges: Array, order: int) -> None:
        self.order = order
        nodes, weights, _ = gauss_rule(order)
        self.half = np.diff(edges)[..., None] / 2
        self.nodes = edges[..., :-1, None] + self.half * (nodes + 1)
        self.weights = self.half * weights

    def running(self, values: Array) -> Array:
        """The integral from the first edge to each node, of a function given at the nodes."""
        nodes, _, series = gauss_rule(self.order)
        within = legendre.legval(nodes, legendre.legint(series.T, lbnd=-1))
        totals = (values * self.weights).sum(axis=-1)
        before = np.cumsum(np.insert(totals[..., :-1], 0, 0, axis=-1), axis=-1)
        return np.asarray(before[..., None] + values @ within * self.half)
