"""Integrals of exp(−½‖y − Ax‖² − Σ|xⱼ|^q) over independent blocks of columns.

About the mode x*, where the pull is z = Aᵀ(y − Ax*), the energy rises by ½‖Aδ‖² + Σ riseⱼ, with
δ = x − x* and riseⱼ = |xⱼ|^q − |x*ⱼ|^q − zⱼδⱼ. No term is negative, so each one bounds the region
that holds the mass. All distributions here are those of δ.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.adaptive import Pieces, Piecewise, Stretched, integrate

#: Points whose energy is this far above the mode's are left out.
DEPTH = 50.0
#: How much a box counts, beside the likelihood, in the ellipsoid that encloses both.
BOX_WEIGHT = 0.1
CHUNK = 1024


class Penalty(NamedTuple):
    mode: Array
    pull: Array
    q: float

    @property
    def power(self) -> int:
        """At whole q, |x|^q is already smooth on each side of 0."""
        return 1 if self.q % 1 == 0 else 2

    def take(self, index: Indices) -> "Penalty":
        return Penalty(self.mode[index], self.pull[index], self.q)

    def rise(self, column: Indices | int, delta: Array) -> Array:
        mode, pull = self.mode[column], self.pull[column]
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(mode + delta) ** self.q - abs(mode) ** self.q - pull * delta)

    def box(self, curvature: Array, most: Array | float) -> Array:
        """The least and greatest δⱼ with ½·curvatureⱼ·δⱼ² + riseⱼ ≤ DEPTH and |δⱼ| ≤ most."""
        columns, sides = np.arange(len(self.mode)), np.array([[-1.0], [1.0]])
        inside = np.full((2, len(columns)), np.log(1e-150))
        outside = np.full(inside.shape, np.log(most))
        for _ in range(30):
            delta = sides * np.exp(middle := (inside + outside) / 2)
            with np.errstate(over="ignore"):
                within = curvature * delta**2 / 2 + self.rise(columns, delta) <= DEPTH
            inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
        return np.asarray(sides * np.exp(outside))


class Singles:
    """Columns orthogonal to all others: one integral each, over |δ| ≤ most at the widest."""

    def __init__(self, squares: Array, penalty: Penalty, most: Array) -> None:
        self.squares, self.penalty = squares, penalty
        (low, high), kink = penalty.box(squares, most), -penalty.mode
        found = integrate(self._density, low, high, (kink, kink), penalty.power, 1e-9)
        self.table = Piecewise(*found, penalty.power)

    def _log_density(self, column: Indices, delta: Array) -> Array:
        return -self.squares[column] * delta**2 / 2 - self.penalty.rise(column, delta)

    def _density(self, column: Indices, delta: Array) -> Array:
        return np.exp(self._log_density(column[:, None], delta))

    def law(self, column: Indices | int, factor: Array | float) -> Stretched:
        return Stretched(self.table, column, factor, self._log_density)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        draws = rng.random((n, len(self.squares)))
        for part in np.array_split(draws, 1 + draws.size // 2**14):
            part[:] = self.table.ppf(np.broadcast_to(np.arange(part.shape[1]), part.shape), part)
        return draws


class Block:
    """A few correlated columns, integrated over |δⱼ| ≤ most at the widest."""

    def __init__(self, A: Array, penalty: Penalty, most: float) -> None:
        self.A, self.penalty, size = np.linalg.qr(A, mode="r"), penalty, A.shape[1]
        # Each column's curvature once the others have made up for it.
        turned = [np.linalg.qr(np.roll(self.A, -1 - j, axis=1), mode="r") for j in range(size)]
        curvature = np.array([upper[size - 1 :, -1] @ upper[size - 1 :, -1] for upper in turned])
        self.box = penalty.box(curvature, most)

        slices = _Slices(self, np.eye(size)[0])
        self._tables = {0: slices.table}
        self.log_total = float(slices.table.log_totals[0])
        self._cloud, self._masses = slices.cloud()
        self.mean = self._masses @ self._cloud
        centred = self._cloud - self.mean
        self.covariance = centred.T * self._masses @ centred

    def energy(self, delta: Array) -> Array:
        rise = self.penalty.rise(np.arange(len(self.mean)), delta).sum(axis=-1)
        return np.asarray(np.square(delta @ self.A.T).sum(axis=-1) / 2 + rise)

    def law(self, loading: Array) -> Stretched:
        """The distribution of loading·δ."""
        lead = int(np.argmax(np.abs(loading) * np.sqrt(self.covariance.diagonal())))
        alone = np.count_nonzero(loading) == 1
        table = (alone and self._tables.get(lead)) or _Slices(self, loading, lead).table
        if alone:
            self._tables[lead] = table
        return Stretched(table, 0, loading[lead])

    def points(
        self, loading: Array, laws: list[Stretched], frequency: float
    ) -> tuple[Array, Array]:
        """loading·δ as points and masses. `laws` keeps its law from one frequency to the next."""
        if frequency**2 * (loading @ self.covariance @ loading) < 50:
            return self._cloud @ loading, self._masses
        if not laws:
            laws.append(self.law(loading))
        return laws[0].points(frequency)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Rejection from a Student-t, whose tails are heavier than any log-concave density's."""
        size, df = len(self.mean), 5
        root = np.linalg.qr((self._cloud - self.mean) * np.sqrt(self._masses)[:, None], mode="r")

        def log_ratio(unit: Array) -> Array:
            envelope = -(df + size) / 2 * np.log1p(np.vecdot(unit, unit) / (df - 2))
            return np.asarray(-self.energy(self.mean + unit @ root) - envelope)

        known = np.vstack([np.zeros(size), self._cloud[::7]]) - self.mean
        bound, kept = log_ratio(known @ np.linalg.inv(root)).max() + 0.1, np.empty((0, size))
        while len(kept) < n:
            count = min(4 * n, 2**20)
            unit = rng.normal(size=(count, size)) * np.sqrt(
                (df - 2) / rng.chisquare(df, (count, 1))
            )
            ratio = log_ratio(unit)
            if ratio.max() > bound:
                bound, kept = ratio.max() + 0.1, kept[:0]
            else:
                kept = np.vstack([kept, unit[ratio - bound > -rng.exponential(size=count)]])
        return np.asarray(self.mean + kept[:n] @ root)


class _Slices:
    """The density of u₀ = loading·δ/loading[lead], by nested integrals over the other δⱼ."""

    def __init__(self, block: Block, loading: Array, lead: int = 0) -> None:
        self.block, self.lead, size = block, lead, len(loading)
        self.columns = [lead, *(j for j in range(size) if j != lead)]
        loading = loading / loading[lead]
        #: δ = u·to_delta.
        self.to_delta = np.eye(size)[self.columns]
        self.to_delta[1:, lead] = -loading[self.columns[1:]]
        # The region lies within ‖lower·u − centre‖² ≤ 1, whose row k holds only u₀ to uₖ.
        middle, weight = block.box.mean(axis=0), 2 * BOX_WEIGHT**0.5 / np.diff(block.box, axis=0)[0]
        rows = np.vstack([block.A / np.sqrt(2 * DEPTH), np.diag(weight)]) @ self.to_delta.T
        target = np.append(np.zeros(len(block.A)), weight * middle)
        upper = np.linalg.qr(np.column_stack([rows[:, ::-1], target]), mode="r")
        upper /= np.sqrt(1 + BOX_WEIGHT * size - upper[-1, -1] ** 2)
        self.lower, self.centre = upper[-2::-1, -2::-1], upper[-2::-1, -1]
        self.first = np.sort(block.box * loading, axis=0).sum(axis=1), -loading @ block.penalty.mode
        self.floors = [0.0] * size
        self.table = Piecewise(*self._integrate(np.empty((1, 0))), block.penalty.power)

    def _integrate(self, outer: Array) -> tuple[Array, Pieces]:
        """Integrate out every u after those that each row of `outer` fixes."""
        block, level, lead = self.block, outer.shape[1], self.lead
        fixed = outer @ self.lower[: level + 1, :level].T - self.centre[: level + 1]
        slope, room = self.lower[level, level], 1 - np.square(fixed[:, :-1]).sum(axis=1)
        centre, half = -fixed[:, -1] / slope, np.sqrt(np.maximum(room, 0)) / abs(slope)
        ends, kink = self.first
        if level:
            ends, kink = block.box[:, self.columns[level]], -block.penalty.mode[self.columns[level]]
        low, high = np.maximum(centre - half, ends[0]), np.minimum(centre + half, ends[1])
        kinks = (np.full(len(outer), kink),) * 2
        last, step = level == len(self.columns) - 1, self.to_delta[level]
        base = outer @ self.to_delta[:level]
        if level and step[lead]:
            # Where the lead column, and every column still to be integrated, is at its kink.
            later = block.penalty.mode[self.columns[level + 1 :]] @ self.to_delta[level + 1 :, lead]
            kinks = kinks[0], (later - block.penalty.mode[lead] - base[:, lead]) / step[lead]
            if last:
                bounds = np.sort((block.box[:, lead, None] - base[:, lead]) / step[lead], axis=0)
                low, high = np.maximum(low, bounds[0]), np.minimum(high, bounds[1])
        integrand = partial(self._innermost, base) if last else partial(self._inner, outer)
        tolerance, power = 3e-6 if level else 1e-7, block.penalty.power
        found = integrate(integrand, low, high, kinks, power, tolerance, self.floors[level])
        self.floors[level] = found[0].max(initial=self.floors[level])
        return found

    def _inner(self, outer: Array, owner: Indices, u: Array) -> Array:
        rows = np.column_stack([outer[owner].repeat(u.shape[1], axis=0), u.ravel()])
        parts = np.array_split(rows, 1 + len(rows) // CHUNK)
        return np.concatenate([self._integrate(part)[0] for part in parts]).reshape(u.shape)

    def _innermost(self, base: Array, owner: Indices, u: Array) -> Array:
        block, step = self.block, self.to_delta[-1]
        base, along = base[owner] + u[:, :1] * step, u - u[:, :1]
        start, slope = base @ block.A.T, block.A @ step
        energy = ((start @ slope)[:, None] + slope @ slope / 2 * along) * along
        energy += np.vecdot(start, start)[:, None] / 2
        for column, rate in enumerate(step):
            moved = base[:, column, None] + rate * along if rate else base[:, column, None]
            energy += block.penalty.rise(column, moved)
        return np.asarray(np.exp(-energy))

    def cloud(self) -> tuple[Array, Array]:
        """The nodes of the whole integral, as δ, and their masses."""
        outer, weights, pieces = np.empty((1, 0)), np.ones(1), self.table.pieces
        total = 1.0
        for level in range(len(self.columns)):
            if level:
                pieces, total = self._integrate(outer)[1], np.exp(self.table.log_totals[0])
            u, own = pieces.nodes(self.block.penalty.power)
            own *= weights[pieces.owner, None]
            panel, node = np.nonzero(own * pieces.values > 1e-24 * total)
            outer = np.column_stack([outer[pieces.owner[panel]], u[panel, node]])
            weights = own[panel, node]
        masses = weights * pieces.values[panel, node]
        return outer @ self.to_delta, masses / masses.sum()
