"""The change of units between the weights that the prior sees and those that the user sees."""

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.design.base import Design


class Scaling:
    """weights = T·θ, where the prior is on θ and T = mixing · diag(1/scale).

    A column of scale 0 is constant. It has no unit to scale a prior by, so θ leaves it out and
    its weight is 0.
    """

    def __init__(self, scale: Array, mixing: Array | None = None) -> None:
        self.scale, self.mixing = scale, mixing
        #: The length of θ, and the columns that it covers.
        self.size = int(np.count_nonzero(scale))
        self.kept: Indices | slice = (
            slice(None) if self.size == len(scale) else np.flatnonzero(scale)
        )

    def columns(self, X: Array) -> Array:
        """X·T: the columns that θ multiplies."""
        mixed = X if self.mixing is None else X @ self.mixing
        return mixed[..., self.kept] / self.scale[self.kept]

    def weights(self, theta: Array) -> Array:
        """T·θ, along the last axis."""
        weights = theta / self.scale[self.kept]
        if not isinstance(self.kept, slice):
            weights, varying = np.zeros(theta.shape[:-1] + self.scale.shape), weights
            weights[..., self.kept] = varying
        return weights if self.mixing is None else weights @ self.mixing.T

    def theta(self, weights: Array) -> Array:
        """The inverse of `weights`."""
        mixed = weights if self.mixing is None else weights @ np.linalg.inv(self.mixing).T
        return (mixed * self.scale)[..., self.kept]


def standard_scale(design: Design, mixing: Array | None, factor: Array, squares: Array) -> Array:
    """The norm of each column of factor·mixing, pooled within a group; `squares` are factor's."""
    if mixing is not None:
        rounding = 1e-26 * (squares @ mixing**2)
        squares = np.square(factor @ mixing).sum(axis=0)
        squares[squares <= rounding] = 0
    if design.groups is not None:
        pooled = np.bincount(design.groups, squares)[design.groups]
        squares = pooled / np.bincount(design.groups)[design.groups]
    return np.sqrt(squares)
