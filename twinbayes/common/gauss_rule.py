"""Weighted values as their range and their Gauss quadrature, which merge across chunks."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from twinbayes.common.arrays import Array

BLOCK = 2**14


class Recurrence(NamedTuple):
    """Orthonormal polynomials: steps[k]·pₖ₊₁ = (x − centres[k])·pₖ − steps[k−1]·pₖ₋₁, p₀ = 1."""

    centres: Array
    steps: Array


@dataclass(frozen=True, eq=False)
class GaussRule:
    """The range of some weighted values, and weighted points that stand in for them.

    The k = `nodes` points are the values' Gauss quadrature, which has the same moments up
    to order 2k − 1.
    """

    low: float
    high: float
    points: Array
    weights: Array
    nodes: int

    @classmethod
    def of(cls, x: Array, weights: Array | None, nodes: int) -> "GaussRule":
        weights = np.ones(len(x)) if weights is None else weights
        low, high, size = float(x.min()), float(x.max()), BLOCK if nodes else len(x)
        parts = (
            cls(low, high, x[start : start + size], weights[start : start + size], nodes)._reduced()
            for start in range(0, len(x), size)
        )
        return reduce(GaussRule.merge, parts)

    def merge(self, other: "GaussRule") -> "GaussRule":
        low, high = min(self.low, other.low), max(self.high, other.high)
        points, weights = (
            np.append(self.points, other.points),
            np.append(self.weights, other.weights),
        )
        return GaussRule(low, high, points, weights, self.nodes)._reduced()

    def _reduced(self) -> Self:
        if self.nodes:
            centres, steps = self.recurrence()
            offsets, vectors = np.linalg.eigh(np.diag(centres - centres[0]) + np.diag(steps, -1))
            points, weights = centres[0] + offsets, self.total * vectors[0] ** 2
        else:
            points = weights = np.empty(0)
        return type(self)(self.low, self.high, points, weights, self.nodes)

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def recurrence(self) -> Recurrence:
        """By Lanczos' method. It stops short of `nodes` where the distinct values run out."""
        assert self.nodes
        span = (self.high - self.low) or 1.0
        x = (self.points - self.low) / span
        noise = 1e-12 + 2e-15 * abs(self.low) / span
        vectors = np.empty((self.nodes, len(x)))
        vectors[0] = np.sqrt(self.weights / self.total)
        centres, steps = [x @ vectors[0] ** 2], []
        for k in range(1, min(self.nodes, len(x))):
            vector = x * vectors[k - 1]
            for _ in range(2):
                vector -= (vectors[:k] @ vector) @ vectors[:k]
            if (step := np.linalg.norm(vector)) <= noise:
                break
            vectors[k] = vector / step
            centres.append(x @ vectors[k] ** 2)
            steps.append(step)
        return Recurrence(self.low + span * np.array(centres), span * np.array(steps))
