"""Bayes factors and shrinkage under Zellner's priors, for millions of models at once.

For k columns that leave the share u = 1 − R² of y's scatter, with f degrees of freedom and
c = 1/(1 + g), the Bayes factor against no columns is c^(k/2) · (u + (1 − u)·c)^(−f/2). Zellner and
Siow's prior averages it over g, here by the trapezoid rule in log g.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from twinbayes.common.arrays import Array, Indices
from twinbayes.problems.priors import Gamma

#: The step of the tables in log(1/f + R²/(1 − R²)), and the points that interpolate in them.
STEP = 0.02
STENCIL = np.arange(-2, 4)


@dataclass(frozen=True)
class Zellner:
    """`sd` is the prior's `weight_sd`: √(g/rows) itself, or a Gamma prior on rows/g."""

    sd: float | Gamma
    rows: float
    freedom: float

    @property
    def nodes(self) -> int:
        """How many values of g stand for its whole posterior in a prediction."""
        return 1 if isinstance(self.sd, float) else 16 if self.freedom < 20 else 8

    def _joint(self, k: int, odds: Array) -> tuple[Array, Array]:
        """Values of c; and for each odds R²/(1 − R²), log(prior mass · Bayes factor · u^(f/2))."""
        if isinstance(self.sd, float):
            g, log_mass = np.array([self.sd**2 * self.rows]), np.zeros(1)
        else:
            rate, step = self.sd.rate * self.rows, min(0.3, 1 / math.sqrt(k + 1))
            high = math.log(max(rate, self.freedom * (1 + odds.max()))) + 2 + 60 / (k + 1)
            g = np.exp(np.arange(math.log(rate / (2 * k + 60)), high, step))
            log_mass = np.log(step * np.sqrt(rate / g / math.pi)) - rate / g
        c = 1 / (1 + g)
        return c, log_mass - k / 2 * np.log1p(g) - self.freedom / 2 * np.log1p(odds[:, None] * c)

    def _direct(self, k: int, odds: Array, powers: range) -> Array:
        c, joint = self._joint(k, odds)
        return np.array([logsumexp(joint + power * np.log(c), axis=1) for power in powers])

    def _integrals(self, k: int, odds: Array, powers: range) -> Array:
        """log ∫ c^power · joint. It is smooth in the odds, so many models share one table."""
        if isinstance(self.sd, float):
            c, joint = self._joint(k, odds)
            return np.asarray(joint.T + np.array(powers)[:, None] * np.log(c))
        place = np.log1p(odds * self.freedom) / STEP
        cell = place.astype(np.intp)
        occupied = np.flatnonzero(np.bincount(cell))
        grid = np.unique(occupied[:, None] + STENCIL)
        if len(odds) <= len(grid):
            return self._direct(k, odds, powers)
        table = np.zeros((len(powers), grid[-1] - STENCIL[0] + 1))
        table[:, grid - STENCIL[0]] = self._direct(k, np.expm1(grid * STEP) / self.freedom, powers)
        found, place = np.zeros((len(powers), len(odds))), place - cell
        for point in STENCIL:
            others = STENCIL[point != STENCIL]
            lagrange = math.prod((place - other) / (point - other) for other in others)
            found += lagrange * table[:, cell + point - STENCIL[0]]
        return found

    def _each(self, columns: Indices, unexplained: Array, powers: range) -> Array:
        found = np.zeros((len(powers), len(columns)))
        for k in np.flatnonzero(np.bincount(columns)):
            models = np.flatnonzero(columns == k)
            found[:, models] = self._integrals(int(k), 1 / unexplained[models] - 1, powers)
        return found

    def log_bayes_factors(self, columns: Indices, unexplained: Array) -> Array:
        logs = self._each(columns, unexplained, range(1))[0]
        return np.where(columns > 0, logs - self.freedom / 2 * np.log(unexplained), 0.0)

    def moments(self, columns: Indices, unexplained: Array) -> tuple[Array, Array]:
        """The posterior means of c and of c²."""
        logs = self._each(columns, unexplained, range(3))
        return np.exp(logs[1] - logs[0]), np.exp(logs[2] - logs[0])

    def quadrature(self, columns: Indices, unexplained: Array) -> tuple[Array, Array]:
        """For each model, a few values of c and their weights, which stand for its posterior."""
        values, weights = np.ones((2, len(columns), self.nodes))
        if isinstance(self.sd, float):
            return values / (1 + self.sd**2 * self.rows), weights
        for k in np.flatnonzero(np.bincount(columns)):
            models = np.flatnonzero(columns == k)
            u = unexplained[models, None]
            c, joint = self._joint(int(k), 1 / u[:, 0] - 1)
            # A prediction is smooth in the log of its variance, which is about log(u + c).
            nodes, weights[models] = _gauss(np.log1p(c / u), softmax(joint, axis=1), self.nodes)
            values[models] = np.clip(u * np.expm1(nodes), 0, 1)
        return values, weights


def _gauss(points: Array, masses: Array, count: int) -> tuple[Array, Array]:
    """Gaussian quadrature for each row's discrete distribution, by Lanczos and Golub–Welsch.

    `common.gauss_rule` takes one distribution at a time, and there are thousands here.
    """
    jacobi = np.zeros((len(points), count + 1, count + 1))
    vector, previous = np.sqrt(masses), np.zeros_like(masses)
    for j in range(count):
        following = points * vector - jacobi[:, j, j - 1, None] * previous
        jacobi[:, j, j] = np.vecdot(following, vector)
        following -= jacobi[:, j, j, None] * vector
        jacobi[:, j + 1, j] = np.linalg.norm(following, axis=1)
        previous, vector = vector, following / (jacobi[:, j + 1, j, None] + 1e-300)
    nodes, vectors = np.linalg.eigh(jacobi[:, :-1, :-1])
    return nodes, np.square(vectors[:, 0])
