"""The search for a posterior's modes, and the mass of each by Laplace's approximation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from twinbayes.common.arrays import Array, Indices
from twinbayes.validation.evidence.ascent import ascend
from twinbayes.validation.evidence.laplace import curvatures, inverse_roots
from twinbayes.validation.evidence.mixture import StudentMixture
from twinbayes.validation.evidence.sample import Density, robust_scale
from twinbayes.validation.evidence.symmetry import MAX_PAIRED, Folding, pairs_of

#: Starts in one round: from the draws, and dispersed.
FROM_DRAWS, DISPERSED = 16, 64
#: A mode with a smaller share of the mass than this is left out.
NEGLIGIBLE = 1e-4
#: The most modes whose curvature is worked out, times the square of the dimension.
MAX_CELLS = 3e7
MAX_MODES = 1000
MAX_FAILURES = 8
MAX_ROUNDS, MAX_STARTS, MAX_SWAPS = 12, 1000, 100
#: The search ends when its last two rounds added less than this share of the mass.
SETTLED = 0.002


class Mode(NamedTuple):
    point: Array
    logp: float
    #: The covariance of Laplace's approximation is root · rootᵀ.
    root: Array
    log_mass: float
    #: Whether some climb that ended here started at a draw.
    from_draws: bool


def as_mixture(modes: Sequence[Mode]) -> StudentMixture:
    masses = np.array([mode.log_mass for mode in modes])
    shares = np.exp(masses - logsumexp(masses)) + 1e-300
    scales = np.array([mode.root @ mode.root.T for mode in modes])
    scales *= 1 + 1e-10 * np.eye(scales.shape[1])
    centres = np.array([mode.point for mode in modes])
    return StudentMixture(shares, centres, scales, df=4 + centres.shape[1])


def find_modes(
    positions: Array,
    density: Density,
    folding: Folding,
    log_known: float,
    starts: Array,
    rng: np.random.Generator,
) -> tuple[list[Mode], bool]:
    """The modes that hold draws or mass, and whether the search ran out of new ones.

    Args:
        positions: Folded draws, as chains × draws × dimensions.
        density: The log density there.
        folding: The symmetries, whose copies of a mode count as one.
        log_known: The log of the mass around the draws, beside which a mode may be negligible.
        starts: More points to climb from, such as draws of the prior.
        rng: For the dispersed starts.
    """
    search, labels = _Search.of(density, positions, folding, rng), folding.labels
    draws = search.draws[np.linspace(0, len(search.draws) - 1, FROM_DRAWS).astype(int)]
    swaps = [t[pair] for t in labels.tables if len(t) <= MAX_PAIRED for pair in pairs_of(len(t))]
    swaps += [np.array(pair)[:, None] for pair in pairs_of(labels.dim)[:MAX_SWAPS]]
    starts = np.vstack([draws, starts, search.dispersed(), search.images(draws[:1], swaps, 8)])
    modes = search.new_modes(starts, [], FROM_DRAWS)
    # Finding a second mode shows that there may be many. The search then goes on, also from
    # relabellings of the latest modes, until two rounds together add next to nothing.
    fresh, added = modes, [1.0]
    for _ in range(MAX_ROUNDS):
        total = logsumexp([log_known, *(mode.log_mass for mode in modes)])
        floor = total + math.log(NEGLIGIBLE)
        fresh = [mode for mode in fresh if mode.log_mass > floor]
        added.append(sum(math.exp(mode.log_mass - total) for mode in fresh))
        complete = len(modes) <= all(mode.from_draws for mode in modes) or sum(added[-2:]) < SETTLED
        if complete or len(modes) >= search.most:
            break
        peaks = np.array([mode.point for mode in fresh]).reshape(-1, labels.dim)
        images = search.images(peaks, swaps, min(24 * len(peaks), MAX_STARTS), modes)
        fresh = search.new_modes(np.vstack([images, search.dispersed(modes=modes)]), modes)
        modes += fresh
    return [mode for mode in modes if mode.from_draws or mode.log_mass > floor], bool(complete)


@dataclass(frozen=True)
class _Search:
    density: Density
    draws: Array
    folding: Folding
    sds: Array
    #: The climbs run in the coordinates that this root of the draws' covariance whitens.
    root: Array
    rng: np.random.Generator

    @classmethod
    def of(
        cls, density: Density, positions: Array, folding: Folding, rng: np.random.Generator
    ) -> Self:
        # Within chains, since chains in different modes say nothing of a mode's width.
        sds = np.median([robust_scale(chain)[1] for chain in positions], axis=0)
        draws = positions.reshape(-1, positions.shape[2])
        within = (positions - positions.mean(axis=1, keepdims=True)).reshape(draws.shape)
        within = within / (within.std(axis=0) + 1e-300)
        ridge = 1e-9 + min(len(sds) / len(draws), 1) ** 2
        root = np.linalg.cholesky(within.T @ within / len(draws) + ridge * np.eye(len(sds)))
        return cls(density, draws, folding, sds, root * sds[:, None], rng)

    @property
    def most(self) -> int:
        return int(np.clip(MAX_CELLS / len(self.sds) ** 2, 4, MAX_MODES))

    def images(
        self, points: Array, swaps: list[Indices], count: int, known: Sequence[Mode] = ()
    ) -> Array:
        """The `count` likeliest relabellings of the points, other than known modes."""
        images = self.folding.labels.swapped(points, swaps).reshape(-1, len(self.sds))
        images = self.folding.fold(images)
        logp = self.density.logp(images)
        images = images[np.argsort(-np.nan_to_num(logp, nan=-np.inf))[: 8 * count]]
        images = images[np.sort(np.unique(images, axis=0, return_index=True)[1])]
        return np.compress(~_within(known, images), images, axis=0)[:count]

    def dispersed(self, modes: Sequence[Mode] = ()) -> Array:
        """Starts from 3 to 300 sds around the draws or the modes, and around the origin."""
        centres = np.array([mode.point for mode in modes]) if modes else self.draws
        count = DISPERSED if len(self.sds) <= 100 else DISPERSED // 3
        if modes:
            count *= 4 if len(self.sds) <= 20 else 2
        starts = centres[self.rng.integers(len(centres), size=count)]
        noise = self.rng.standard_normal(starts.shape)
        dim, (wide, few, origin, mirrored) = starts.shape[1], np.array_split(np.arange(count), 4)
        reach = np.geomspace(3, 300, len(wide))[:, None] * self.sds
        starts[wide] += reach * noise[wide]
        # A move of one or two coordinates leaves the others where they fit.
        moved = self.rng.random((len(few), dim)).argsort(axis=1) < 1 + few[:, None] % 2
        starts[few] += moved * noise[few] * np.geomspace(5, 100, len(few))[:, None] * self.sds
        starts[origin] = noise[origin] * np.geomspace(0.5, 10, len(origin))[:, None]
        flipped = self.rng.random((len(mirrored), dim)) < np.linspace(1, 0, len(mirrored))[:, None]
        starts[mirrored] *= np.where(flipped, -1, 1)
        return starts

    def new_modes(self, starts: Array, known: list[Mode], draws: int = 0) -> list[Mode]:
        """The modes, other than those known, above some starts. The first `draws` are draws."""

        def whitened(points: Array) -> tuple[Array, Array]:
            logp, gradient = self.density.logp_and_gradient(points @ self.root.T)
            return logp, gradient @ self.root

        ends, logp, flat = ascend(whitened, np.linalg.solve(self.root, starts.T).T)
        ends = self.folding.fold(ends @ self.root.T)
        left, from_draws = np.isfinite(logp) & ~_within(known, ends), np.arange(len(ends)) < draws
        modes: list[Mode] = []
        failures = 0
        # The draws' climbs come first, so that a mode reached from both kinds is marked as theirs.
        for row in np.lexsort((-logp, ~from_draws)):
            if not left[row] or len(known) + len(modes) >= self.most:
                continue
            # A climb may stall at a kink, which is a mode, or on its way down a neck, which is not.
            if not flat[row] and failures >= MAX_FAILURES:
                continue
            left &= np.abs((ends - ends[row]) / self.sds).max(axis=1) > 0.03
            if found := self._laplace(ends[row], logp[row], bool(from_draws[row])):
                modes.append(found)
                left &= ~_within([found], ends)
            failures += not found
        return modes

    def _laplace(self, point: Array, logp: float, from_draws: bool) -> Mode | None:
        """None at a saddle, an edge or a funnel's bottomless neck."""
        dim, steps = len(point), 0.01 * self.sds
        gradient = self.density.logp_and_gradient(point[None])[1]
        # The second differences span a good part of the mode, which smooths over any kink.
        for _ in range(2):
            sides = (
                curvatures(self.density, point[None], gradient, np.arange(dim), side * steps)[0]
                for side in (1, -1)
            )
            curvature = sum(sides, np.zeros((dim, dim))) / 2
            if not (np.diagonal(curvature) > 0).all():
                return None
            steps = 0.1 / np.sqrt(np.diagonal(curvature))
        (root,), (log_det,) = inverse_roots(curvature[None])
        concave = np.trace(root.T @ curvature @ root) > dim - 0.5
        if not (concave and np.linalg.norm(gradient @ root) < 1):
            return None
        log_mass = logp + log_det + dim / 2 * math.log(2 * math.pi)
        return Mode(point, float(logp), root, float(log_mass), from_draws)


def _within(modes: Sequence[Mode], points: Array) -> np.ndarray:
    """Which points are within one sd of any of the modes."""
    if not modes:
        return np.zeros(len(points), dtype=bool)
    return np.asarray((as_mixture(modes).squared_distances(points) < 1).any(axis=0))
