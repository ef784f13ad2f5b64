"""Full Bayes: every unknown sd and correlation is integrated out."""

from functools import cached_property

import numpy as np

from twinbayes.analytic.blocks import tails
from twinbayes.analytic.blocks.ascent import climb
from twinbayes.analytic.blocks.grid import RatioGrid
from twinbayes.analytic.blocks.lattice import Lattice
from twinbayes.analytic.blocks.nodes import Components, Evaluated, Integral, modes
from twinbayes.analytic.blocks.posterior import BlockPosterior
from twinbayes.common.arrays import Array, Indices
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.smoothed import Smoothed
from twinbayes.problems.regression.problem import Regression


class FullBlockPosterior(BlockPosterior):
    """The posterior, with the evidence, by quadrature.

    Attributes:
        quadrature_error: An estimate of the error in `log_evidence`, on the safe side.
    """

    integral: Integral

    def __init__(self, problem: Regression) -> None:
        super().__init__(problem)
        model = self.model
        self._peaks = modes(model)
        # The grid's marginals take each reported sd to be one of its axes.
        mixed = any(len(group.sds) > 1 for group in model.blocks.groups)
        on_grid = not model.size or (model.size <= 2 and not mixed)
        self.integral = (RatioGrid if on_grid else Lattice)(model, self._peaks)
        self.quadrature_error = self.integral.error
        self._spreads: dict[str, Distribution] = {}

    @property
    def log_evidence(self) -> float:
        return self.integral.log_evidence

    @cached_property
    def components(self) -> Components:
        found, model = self.integral.components(), self.model
        variance = np.full((2, 1), np.median(found.variance[:, 0]))
        far = [(points, variance) for _, points in self._endless.values()]
        if tails.noise_moments(model) < 2:
            points, growth = model.from_free(self._peaks[0].x[None]).repeat(2, 0), [[1e3], [1e4]]
            points[:, : len(model.ratios)] /= growth
            far.append((points, variance * np.square(growth)))
        return found._replace(far=tuple(far))

    @cached_property
    def _endless(self) -> dict[int, tuple[int, Array]]:
        return tails.endless(self.model, self.model.from_free(self._peaks[0].x[None])[0])

    @cached_property
    def mode(self) -> Components:
        model, free = self.model, self._peaks[0].x[None]
        if model.size:
            free = climb(lambda x: model.peak(model.from_free(x)), free, 1e-9, 1e-3)[0].x[None]
        return Evaluated(model).single(model.from_free(free))[0]

    def _spread(self, name: str) -> Distribution:
        if name in ("noise_sd", "noise_precision"):
            return self.integral.noise[name]
        if name not in self._spreads:
            self._spreads[name] = law = self.integral.marginal(name)
            for moments, far in self._endless.values():
                near, farther = self.model.reported(far)[name][0]
                if isinstance(law, Smoothed) and name.endswith("_sd") and farther > 3 * near:
                    law.finite_moments = min(law.finite_moments, moments)
        return self._spreads[name]

    def _draw_points(self, n: int, rng: np.random.Generator) -> tuple[Array, Indices, Array]:
        model, t = self.model, np.empty(n)
        if not model.size:
            t = self.integral.evaluated.curve.draw(n, rng)[0]
            return np.empty((1, 0)), np.zeros(n, np.intp), np.exp(2 * t)
        points = self.integral.draw(n, rng)
        for start in range(0, n, 2048):
            some = points[start : start + 2048]
            t[start : start + 2048] = model.curve(some, model.spectrum(some)).draw(1, rng)[:, 0]
        return points, np.arange(n), np.exp(2 * t)

    def _footer(self) -> list[str]:
        if self.integral.converged:
            return super()._footer()
        short = (
            f"The integral stopped at its limit of {len(self.integral.mass):,} nodes, with an "
            f"error of about {self.quadrature_error:.2g} in the log evidence."
        )
        return [*super()._footer(), short]
