"""Empirical Bayes: every unknown sd and correlation at the global maximum of the evidence.

Under flat priors on the ordinary weights, that is REML. The search is over x = asinh(L/a) for the
entries of each Cholesky factor L. The evidence is even about a zero on L's diagonal, so a
maximum on that boundary is found as quickly as any other.
"""

from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from twinbayes.analytic.blocks.ascent import Peak, climb, maxima
from twinbayes.analytic.blocks.full import FullBlockPosterior
from twinbayes.analytic.blocks.nodes import Components, Evaluated
from twinbayes.analytic.blocks.posterior import BlockPosterior
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.point_mass import PointMass
from twinbayes.problems.priors import Hyperprior
from twinbayes.problems.regression.problem import Regression

#: A boundary whose log evidence is within this of the maximum's is the maximum.
TIE = 1e-7
#: Ratios are searched up to this multiple of their typical size; beyond it, the noise is nil.
FARTHEST = 1e6


class MaximisedBlockPosterior(BlockPosterior):
    """The normal posterior of the weights and effects, at the best sds and correlations.

    Attributes:
        boundary: None at an interior maximum. Otherwise the variables that are on a boundary,
            joined by ", ": an sd of zero, or correlations whose matrix is singular.
        maxima: The log evidence at each local maximum that was found, the highest first.
    """

    evidence_is_maximised = True

    def __init__(self, problem: Regression) -> None:
        super().__init__(problem)
        x, self.maxima = np.empty(0), list[float]()
        if self.model.size:
            peaks = self._search()
            x = self._snapped(peaks[0])
            values = [peak.value for peak in peaks]
            self.maxima = [b for a, b in pairwise(values) if a - b > 1e-4]
        self._mode, self._log_evidence = Evaluated(self.model).single(self._points(x[None]))
        self.maxima.insert(0, self._log_evidence)
        self._values = self._spread_values(self._mode.points, self._mode.variance[0])
        self._values["noise_sd"] = np.sqrt(self._mode.variance[0])
        self.boundary = ", ".join(self._on_boundary(x)) or None

    def _points(self, x: Array) -> Array:
        model, count = self.model, len(self.model.ratios)
        points, largest = np.sinh(np.clip(x, -60, 60)), FARTHEST * model.typical
        points[:, :count] = np.clip(points[:, :count] * model.least, -largest, largest)
        if model.owners:
            points[:, count:] *= np.hypot(points[:, model.owners], model.least[model.owners])
        return points

    def _evidence(self, x: Array) -> Array:
        return self.model.peak(self._points(x))

    def _search(self) -> list[Peak]:
        model, ones = self.model, np.ones(len(self.model.owners))
        low = np.append(np.full(len(model.ratios), 0.02), -2 * ones)
        high = np.append(np.arcsinh(30 * model.typical / model.least), 2 * ones)
        guess = np.append(np.arcsinh(model.typical / model.least / 2), 0 * ones)
        box, seconds = np.array([low, high]), model.system.seconds
        return model.searched(
            partial(maxima, self._evidence, box, guess, seconds, 1e-5, 2e-3), self._points
        )

    def _snapped(self, peak: Peak) -> Array:
        """The maximum, with exact zeros wherever they do as well."""
        x = peak.x.copy()
        doubtful = np.flatnonzero(peak.curvature.diagonal() * x**2 < 0.01)
        if len(doubtful):  # A boundary may be very flat, so climb the last of the way.
            peak = climb(self._evidence, x[None], TIE / 10, 2e-3)[0]
            x = peak.x
        for k in doubtful:
            trial = np.where(np.arange(len(x)) == k, 0, x)
            if self._evidence(trial[None])[0] > peak.value - TIE:
                x = trial
        return x

    def _on_boundary(self, x: Array) -> list[str]:
        model, point = self.model, self._mode.points
        names = [n for n, value in self._values.items() if n.endswith("_sd") and not value.any()]
        for group, root in zip(model.blocks.groups, model.roots(point)[1], strict=True):
            varies = not any(f"{name}_sd" in names for name in group.term.names)
            if varies and group.correlation_name in self._values and not root[0].diagonal().all():
                names.append(group.correlation_name)
        sizes = np.abs(point[0, : len(model.ratios)]) / model.typical
        if (sizes > 100).any() and np.isnan(model.noise_sd):
            level = model.peak(3 * point)[0] > self._log_evidence - 1e-3
            names += ["noise_sd"] * bool(level or model.system.fits_exactly)
        elif self._mode.variance[0, 0] < 1e-11 * self.problem.dataset.target_sd**2:
            names += ["noise_sd"] * bool(np.isnan(model.noise_sd))
        return names

    @property
    def log_evidence(self) -> float:
        return self._log_evidence

    @property
    def components(self) -> Components:
        return self._mode

    @property
    def mode(self) -> Components:
        return self._mode

    def _spread(self, name: str) -> Distribution:
        return PointMass(self._values[name][0])

    def _draw_points(self, n: int, rng: np.random.Generator) -> tuple[Array, Indices, Array]:
        return self._mode.points, np.zeros(n, np.intp), np.full(n, self._mode.variance[0, 0])

    def _footer(self) -> list[str]:
        said = []
        if self.boundary:
            places = [
                f"{name} = 0" if name.endswith("_sd") else f"{name} is singular"
                for name in self.boundary.split(", ")
            ]
            said = [f"The evidence is highest on a boundary, where {' and '.join(places)}."]
        return [*said, *super()._footer()]

    def twin_problem(self) -> Regression:
        """The same rows with every sd and correlation known: what the sampled twin is handed.

        An sd of zero is replaced by one so small that the evidence is at its limit.
        """
        model, point = self.model, self._mode.points.copy()
        count, noise_sd = len(model.ratios), float(self._values["noise_sd"][0])
        point[0, :count] = np.where(point[0, :count] == 0, 1e-4 * model.least, point[0, :count])
        ratios, roots = model.roots(point)
        sds = {
            block: abs(float(ratio)) * (1 if block.times_noise else noise_sd)
            for (block, _), ratio in zip(model.system.columns.scaled, ratios[0], strict=True)
            if isinstance(block.sd, Hyperprior)
        }
        columns = tuple(replace(b, sd=sds.get(b, b.sd)) for b in model.blocks.columns)
        groups = []
        for group, mixing, root in zip(model.blocks.groups, model.mixings, roots, strict=True):
            root = noise_sd * np.linalg.solve(group.mixing, mixing) @ root[0]
            norms = np.linalg.norm(root, axis=1)
            correlation = root @ root.T / np.outer(norms, norms) if len(norms) > 1 else None
            groups.append(replace(group, sds=tuple(norms.tolist()), correlation=correlation))
        known = replace(
            model.blocks, columns=columns, groups=tuple(groups), noise=noise_sd**-2, maximised=False
        )
        return self.problem.with_prior(known)

    @cached_property
    def _as_sampled(self) -> BlockPosterior:
        return FullBlockPosterior(self.twin_problem())

    def as_sampled(self) -> BlockPosterior:
        return self._as_sampled if self.boundary else self
