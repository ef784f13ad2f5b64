"""A problem's unknown sds and correlations, and its evidence as a function of them.

A point lists every unknown sd as a ratio to the noise sd, and then the partial correlations of
each term, which range freely over (−1, 1) and under an LKJ prior are independent Betas.
In the maximised form a term's covariance is LLᵀ, and a point lists the diagonal of each L among
the ratios, and then the entries below it. Any sign will do, so a boundary is an ordinary place.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.blocks import limits
from twinbayes.analytic.blocks.ascent import Peak
from twinbayes.analytic.blocks.factor import Factorisation, NoiseTerms, Scales, factorise
from twinbayes.analytic.blocks.noise import NoiseCurve
from twinbayes.analytic.blocks.system import System
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.priors import Hyperprior
from twinbayes.problems.regression.blocks import Blocks, GroupBlock
from twinbayes.problems.regression.dataset import Dataset

#: The nodes of one batch hold about this many numbers, which keeps them in the cache.
BATCH_CELLS = 2**17


class Ratio(NamedTuple):
    """An unknown ratio.

    Attributes:
        times_noise: Whether `prior` is on the ratio itself, and not on the sd.
        typical: The ratio at which the block adds as much to a row as the noise does.
        least: Well below this ratio the data cannot tell the block from none.
        size: How many weights or levels share it.
    """

    prior: Hyperprior
    times_noise: bool
    typical: float
    least: float
    size: int


class Model:
    """The evidence and the hyperpriors at any points.

    Attributes:
        ratios: The unknown ratios.
        shapes: For each partial correlation r, the b in its density (1 − r²)^(b − 1).
        owners: For each partial correlation, the ratio of its row in L.
        mixings: For each group term, the map from the u of a point to a level's effects.
    """

    def __init__(self, dataset: Dataset, blocks: Blocks) -> None:
        self.blocks = blocks
        sds = [block.sd for block in blocks.columns] + [s for g in blocks.groups for s in g.sds]
        self.shapes = np.array([b for block in blocks.groups for b in _beta_shapes(block)])
        self.size = sum(isinstance(sd, Hyperprior) for sd in sds) + len(self.shapes)
        limits.require_unknowns(self.size)
        self.system = system = System(dataset, blocks)
        self.noise_sd = blocks.noise**-0.5 if isinstance(blocks.noise, float) else math.nan
        self.ratios: list[Ratio] = []
        self._known: list[float] = []  # Every ratio, with NaN for the unknown ones.
        for block, place in system.columns.scaled:
            squares = system.columns.gram.diagonal()[place].sum()
            self._add(block.sd, block.times_noise, squares, squares, place.stop - place.start)
        self.mixings, self._to_working = [], []
        self.owners: list[int] = []
        for term, group in enumerate(blocks.groups):
            grams, unshift = system.sums.pair(term, term).sums, np.eye(len(group.sds))
            unshift[0] += system.sums.shifts[term]
            working = unshift @ group.mixing
            if blocks.maximised and _beta_shapes(group):
                # The maximum is the same in any coordinates, and easiest to find in these.
                total = grams.sum(axis=0) / system.rows
                ridge = np.diag(1e-10 * total.diagonal())
                working = np.linalg.inv(np.linalg.cholesky(total + ridge)).T
            if _beta_shapes(group):
                self.owners += [len(self.ratios) + i for i, _ in _below_diagonal(len(unshift))]
            self._to_working.append(working)
            self.mixings.append((2 * np.eye(len(unshift)) - unshift) @ working)
            for sd, column in zip(group.sds, working.T, strict=True):
                squares = grams.reshape(len(grams), -1) @ np.outer(column, column).ravel()
                self._add(sd, False, squares.sum(), squares.max(), len(squares))
        self._unknown = np.flatnonzero(np.isnan(self._known))
        self.typical = np.array([ratio.typical for ratio in self.ratios])
        self.least = np.array([ratio.least for ratio in self.ratios])

    def _add(
        self, sd: Hyperprior | float | None, relative: bool, total: float, most: float, size: int
    ) -> None:
        if isinstance(sd, Hyperprior):
            typical = math.sqrt(self.system.rows / total) if total > 0 else 1.0
            self.ratios.append(Ratio(sd, relative, typical, most**-0.5 if total > 0 else 1.0, size))
            self._known.append(math.nan)
        elif sd is not None and (relative or not math.isnan(self.noise_sd)):
            self._known.append(sd if relative else sd / self.noise_sd)
        else:
            raise InputError("a group's sd can be given as a number only if the noise is known too")

    def roots(self, points: Array) -> tuple[Array, list[Array]]:
        """The dense blocks' ratios, and for each group term a root of cov(u)/(noise variance)."""
        ratios = np.array([self._known]).repeat(len(points), 0)
        ratios[:, self._unknown] = points[:, : len(self.ratios)]
        start, partial = len(self.system.columns.scaled), iter(points.T[len(self.ratios) :])
        dense, roots = ratios[:, :start], []
        for block in self.blocks.groups:
            q = len(block.sds)
            root = np.zeros((len(points), q, q))
            root[:, :, 0] = ratios[:, start : (start := start + q)]
            if block.correlation is not None:
                values, vectors = np.linalg.eigh(block.correlation)
                root = root[:, :, :1] * vectors * np.sqrt(np.maximum(values, 0))
            elif self.blocks.maximised:
                root = root[:, :, :1] * np.eye(q)
                for i, j in _below_diagonal(q):
                    root[:, i, j] = next(partial)
            else:
                for i, j in _below_diagonal(q):
                    r = next(partial)
                    root[:, i, j + 1] = root[:, i, j] * np.sqrt((1 - r) * (1 + r))
                    root[:, i, j] *= r
            roots.append(root)
        return dense, roots

    def batches(self, count: int, cells: int = 0) -> Iterator[slice]:
        """Slices of `count` nodes, each node needing `cells` numbers beyond its factor."""
        cells += self.system.cells
        size = max(BATCH_CELLS // cells, min(64, 8 * BATCH_CELLS // cells), 1)
        return (slice(start, start + size) for start in range(0, count, size))

    def factor(self, points: Array) -> Factorisation:
        """The factor at one batch of points."""
        dense, roots = self.roots(points)
        roots = [working @ root for working, root in zip(self._to_working, roots, strict=True)]
        return factorise(self.system, Scales(dense, roots))

    def spectrum(self, points: Array) -> NoiseTerms:
        """The spectrum at any number of points."""
        return joined([self.factor(points[part]).spectrum for part in self.batches(len(points))])

    def curve(self, points: Array, spectrum: NoiseTerms) -> NoiseCurve:
        """The log of evidence × hyperpriors, as a density in log ratios, atanh(r) and t.

        In the maximised form there are no hyperpriors.
        """
        count = len(points)
        constant, rate = -spectrum.log_det / 2, spectrum.residual / 2
        power, normal, cauchy = self.system.freedom, np.zeros(count), []
        priors = [] if self.blocks.maximised else [ratio[:2] for ratio in self.ratios]
        squares: list[Array | float] = list(points.T[: len(priors)] ** 2)
        if not self.blocks.maximised:
            for b, r in zip(self.shapes, points.T[len(priors) :], strict=True):
                constant += b * np.log((1 - r) * (1 + r) + 1e-300)
                constant -= (2 * b - 1) * math.log(2) + 2 * math.lgamma(b) - math.lgamma(2 * b)
            if isinstance(self.blocks.noise, Hyperprior):
                priors.append((self.blocks.noise, False))
                squares.append(1.0)
            elif self.blocks.noise is None:
                constant += math.log(2)
        for (prior, times_noise), square in zip(priors, squares, strict=True):
            form = prior.log_density()
            constant += math.log(2) + form.constant - form.power * np.log(square)
            if times_noise:
                constant -= form.rate / square + form.normal * square
                constant -= np.log1p(form.cauchy * square)
                continue
            power += 2 * form.power
            if form.rate:
                rate += form.rate / square
            if form.normal:
                normal += form.normal * square
            if form.cauchy:
                cauchy.append(np.full(count, form.cauchy) * square)
        return NoiseCurve(
            constant,
            np.full(count, power),
            rate,
            normal,
            np.reshape(cauchy, (len(cauchy), count)).T,
            spectrum.d,
            spectrum.fits,
            np.full(count, math.log(self.noise_sd)),
        )

    def peak(self, points: Array) -> Array:
        """The highest value of each point's curve."""
        return self.curve(points, self.spectrum(points)).peak()

    def searched(
        self, search: Callable[[], list[Peak]], to_points: Callable[[Array], Array]
    ) -> list[Peak]:
        """The result of a search for maxima, which is repeated if the blocks fit y exactly."""
        peaks = search()
        if peaks and math.isnan(self.noise_sd):
            ratios = to_points(peaks[0].x[None])[:, : len(self.ratios)]
            if (np.abs(ratios) > 1e4 * self.typical).any():
                rounding = self.spectrum(to_points(peaks[0].x[None])).rounding[0]
                self.system.fits_exactly = not rounding < 1e-4 * min(self.system.freedom, 100)
                peaks = search() if self.system.fits_exactly else peaks
        if not peaks:
            raise InputError("rounding error hides the evidence of this model; rescale its columns")
        return peaks

    def from_free(self, free: Array) -> Array:
        """Points, from log ratios and atanh(r)."""
        count, middle = len(self.ratios), np.log(self.typical)
        ratios = np.exp(np.minimum(np.maximum(free[:, :count], middle - 150), middle + 60))
        return np.concatenate([ratios, np.tanh(free[:, count:])], axis=1)

    def reported(self, points: Array) -> dict[str, tuple[Array, bool]]:
        """Each sd and correlation at these points, and whether to multiply it by the noise sd."""
        dense, roots = self.roots(points)
        found = {
            f"{block.name}_sd": (np.abs(ratio), not block.times_noise)
            for (block, _), ratio in zip(self.system.columns.scaled, dense.T, strict=True)
            if isinstance(block.sd, Hyperprior)
        }
        for group, mixing, root in zip(self.blocks.groups, self.mixings, roots, strict=True):
            if self.blocks.maximised:
                root = np.linalg.solve(group.mixing, mixing) @ root
            for name, values in group.reported(root @ root.mT).items():
                found[name] = values, name != group.correlation_name
        return found


def joined[T: tuple[Array, ...]](parts: Sequence[T]) -> T:
    """Named tuples of arrays, joined along their first axis."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _below_diagonal(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i)]


def _beta_shapes(block: GroupBlock) -> list[float]:
    size = len(block.sds) if block.correlation is None else 0
    return [block.eta + (size - 2 - j) / 2 for _, j in _below_diagonal(size)]
