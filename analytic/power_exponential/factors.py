"""The density ∝ exp(−½‖y − Ax‖² − Σ|xⱼ|^q), as a product over orthogonal groups of columns."""

import math
from functools import partial
from typing import Any

import numpy as np

from twinbayes.analytic.power_exponential.blocks import DEPTH, Block, Penalty, Singles
from twinbayes.analytic.power_exponential.map import minimise
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.convolution import Convolution, Term
from twinbayes.distributions.mixture import Mixture

#: Where density × sd is below this, a tabulated density has too few digits left.
LOG_FAINT = math.log(1e-6)
#: One tilted density serves the values within this many sds of the one that it was made for.
NEIGHBOURS = 5


class Factors:
    """The distribution of δ = x − mode: `singles` at the columns `alone`, and `blocks` at theirs.

    Args:
        A: The columns.
        groups: Sets of columns, each orthogonal to every other set.
        penalty: The mode, the pull there, and q.
        budgets: For each group, a bound on Σ|xⱼ|^q wherever the density matters.
    """

    def __init__(self, A: Array, groups: list[Indices], penalty: Penalty, budgets: Array) -> None:
        most, single = 2 * budgets ** (1 / penalty.q), np.array([len(g) == 1 for g in groups], bool)
        self.alone = alone = np.array([g[0] for g in groups if len(g) == 1], dtype=np.intp)
        squares = np.square(A[:, alone]).sum(axis=0)
        self.singles = Singles(squares, penalty.take(alone), most[single])
        self.blocks = [
            (columns, Block(A[:, columns], penalty.take(columns), bound))
            for columns, bound in zip(groups, most, strict=True)
            if len(columns) > 1
        ]
        self.size, self.mean = A.shape[1], np.empty(A.shape[1])
        self.mean[alone] = self.singles.table.means
        self.log_total = float(self.singles.table.log_totals.sum())
        for columns, block in self.blocks:
            self.mean[columns] = block.mean
            self.log_total += block.log_total

    def times_covariance(self, loadings: Array) -> Array:
        product = np.empty_like(loadings)
        product[:, self.alone] = loadings[:, self.alone] * self.singles.table.variances
        for columns, block in self.blocks:
            product[:, columns] = loadings[:, columns] @ block.covariance
        return product

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        draws = np.empty((n, self.size))
        draws[:, self.alone] = self.singles.draw(n, rng)
        for columns, block in self.blocks:
            draws[:, columns] = block.draw(n, rng)
        return draws

    def law(self, loading: Array, noise: float, sd: float) -> Distribution:
        """loading·δ + N(0, noise²), whose sd is known."""
        singles = [(j, factor) for j, factor in enumerate(loading[self.alone]) if factor]
        blocks = [
            (block, loading[columns]) for columns, block in self.blocks if loading[columns].any()
        ]
        if not singles and not blocks:
            return Mixture(0.0, noise)
        if not noise and not singles and len(blocks) == 1:
            return blocks[0][0].law(blocks[0][1])
        terms: list[Term] = [self.singles.law(*single).points for single in singles]
        terms += [partial(block.points, part, []) for block, part in blocks]
        return Convolution(terms, noise, float(loading @ self.mean), sd)


class PeakedFactors(Factors):
    """The factors about the density's own mode, where its negative log is `energy`."""

    def __init__(self, A: Array, y: Array, q: float, groups: list[Indices]) -> None:
        self._A, self._y, self._q, self._groups = A, y, q, groups
        self.mode = minimise(A, y, q)
        residual = y - A @ self.mode
        self.energy = float(residual @ residual / 2 + np.sum(np.abs(self.mode) ** q))
        # A group can lower the misfit by no more than the part of it that lies in its own span.
        misfits = [np.square(residual @ np.linalg.qr(A[:, g])[0]).sum() / 2 for g in groups]
        penalties = [np.sum(np.abs(self.mode[g]) ** q) for g in groups]
        self._budgets = np.add(misfits, penalties) + DEPTH
        super().__init__(A, groups, Penalty(self.mode, residual @ A, q), self._budgets)

    def far_logpdf(self, loading: Array, noise: float, sd: float, x: Array, floor: float) -> Array:
        """The log density of loading·δ + N(0, noise²), of this sd, in its far tails.

        The density only falls from there on, so beyond a value below `floor` it is left at −∞.
        """
        found, centre = np.full(len(x), -np.inf), loading @ self.mean
        left = np.argsort(np.abs(x - centre))
        while len(left):
            first = left[0]
            near = left[np.abs(x[left] - x[first]) <= NEIGHBOURS * sd]
            logs, sound = self._tilted(loading, noise, sd, x[near])
            sound[0] = True
            found[near[sound]] = logs[sound]
            left = left[~np.isin(left, near[sound])]
            if found[first] < floor:
                left = left[(x[left] > centre) != (x[first] > centre)]
        return found

    def _tilted(self, loading: Array, noise: float, sd: float, x: Array) -> tuple[Array, Any]:
        """The log density at x, and whether it is sound there, by a tilt that makes x[0] central.

        Times exp(t·loading·δ), the density has the same groups. The t that is wanted, and the new
        mode, are those of the regression that has x[0] as one more row.
        """
        A, q, width = self._A, self._q, max(noise, 1e-3 * sd)
        target = x[0] + loading @ self.mode
        mode = minimise(np.vstack([A, loading / width]), np.append(self._y, target / width), q)
        residual, tilt = self._y - A @ mode, (target - loading @ mode) / width**2
        rise = residual @ residual / 2 + np.sum(np.abs(mode) ** q) - self.energy
        pull = residual @ A + tilt * loading
        # At a mode the pull is the penalty's slope, which rounding must not let it pass.
        slope = q * np.abs(mode) ** (q - 1)
        pull = np.clip(pull, -1, 1) if q == 1 else np.where(mode, np.sign(mode) * slope, pull)
        budgets = self._budgets + rise + (tilt * width) ** 2 / 2
        tilted = Factors(A, self._groups, Penalty(mode, pull, q), budgets)

        spread = math.sqrt(tilted.times_covariance(loading[None])[0] @ loading + noise**2)
        gap = x - loading @ (mode - self.mode)
        logs = tilted.law(loading, noise, spread).logpdf(gap - tilt * noise**2)
        shift = tilted.log_total - self.log_total - rise + (tilt * noise) ** 2 / 2
        return logs + shift - tilt * gap, np.asarray(logs + math.log(spread) > LOG_FAINT)
