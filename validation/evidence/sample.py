"""The types that the estimators share: a density, points on it, and a change of variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from twinbayes.common.arrays import Array


class Density(Protocol):
    """An unnormalised log density on the unconstrained space, for points[N, dim]."""

    def logp(self, points: Array, /) -> Array: ...

    def logp_and_gradient(self, points: Array, /) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Restricted:
    """A density that is zero outside a region. Climbs, which use the gradient, may leave it."""

    whole: Density
    holds: Callable[[Array], np.ndarray]

    def logp(self, points: Array, /) -> Array:
        inside, logp = self.holds(points), np.full(len(points), -np.inf)
        logp[inside] = self.whole.logp(points[inside])
        return logp

    def logp_and_gradient(self, points: Array, /) -> tuple[Array, Array]:
        return self.whole.logp_and_gradient(points)


class Sample(NamedTuple):
    """Points[N, dim], with the target's log density and its gradient at each."""

    points: Array
    logp: Array
    gradient: Array


class Layer(Protocol):
    """An invertible map x → u that brings the target nearer to a standard normal."""

    def forward(self, sample: Sample) -> Sample:
        """The same draws as u, with the density of u."""

    def inverse(self, points: Array) -> tuple[Array, Array | float]:
        """x for each u, and log |dx/du|."""


def robust_scale(points: Array) -> tuple[Array, Array]:
    """A centre and a spread of each column that heavy tails do not move."""
    low, centre, high = np.quantile(points[:: 1 + len(points) // 1000], [0.16, 0.5, 0.84], axis=0)
    return centre, np.where(high > low, (high - low) / 2, 1.0)


def squared_norms(points: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", points, points))
