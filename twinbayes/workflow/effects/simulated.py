"""Effects on the original scale, from exact and independent draws of the unknowns."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array, Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import number
from twinbayes.distributions.base import Distribution
from twinbayes.workflow.effects.averaging import Change, average_draws
from twinbayes.workflow.effects.original_scale import Exponential, Inverse, inverse_of
from twinbayes.workflow.effects.tails import Moment, Tails, warn_of_mean

#: By default there are as many draws as keep draws × rows under `CELLS`, within these bounds.
FEWEST_DRAWS, MOST_DRAWS, CELLS = 2_000, 20_000, 10_000_000
#: The most draws × unknowns, which are held together; and the most draws × rows.
MAX_DRAWN, MAX_WORK = 100_000_000, 20_000_000_000


class Simulation(NamedTuple):
    """How averages are taken on the original scale: of the mean of y, or of its median."""

    fit: RegressionPosterior
    inverse: Inverse
    of_mean: bool
    draws: int | None
    seed: Seed

    @classmethod
    def asked(
        cls, fit: RegressionPosterior, original_scale: bool, of: str, draws: int | None, seed: Seed
    ) -> Self | None:
        """None where the answer is on the response's own scale, and so needs no draws."""
        if of not in ("mean", "median"):
            raise InputError(f'of must be "mean" or "median", not {of!r}')
        draws = None if draws is None else whole(draws, "draws", 100)
        inverse = inverse_of(fit) if original_scale else None
        return cls(fit, inverse, of == "mean", draws, seed) if inverse else None

    def averages(self, changes: Iterable[Change], size: int, rows: float) -> Array:
        """Averages by draws. `rows` is about how many rows the changes hold."""
        problem = self.fit.problem
        usual = int(np.clip(CELLS / rows, FEWEST_DRAWS, MOST_DRAWS))
        levels = sum(len(term.levels) * len(term.effects) for term in problem.design.group_terms)
        room = MAX_DRAWN // (problem.design.width + levels + size)
        draws = self.draws or min(usual, max(room, 100))
        if draws > room or draws * rows > MAX_WORK:
            raise InputError(
                f"{draws:,} draws of this effect on the original scale are past the size limit; "
                "pass fewer draws=, a sample of the rows as rows=, or a few levels as values="
            )
        values = self.fit.draw(draws, self.seed)
        precision: Any = values.get("noise_precision", problem.noise)
        variance = np.full(draws, self.of_mean) / precision
        return average_draws(problem.design, changes, size, values, self.inverse, variance)

    def moment(self, power: int) -> Moment:
        """Whether an average's posterior has a mean (power 1), or a variance (power 2)."""
        if isinstance(self.inverse, Exponential):
            # exp(μ + σ²/2) to this power is as if the noise were counted 1/power times.
            tails = Tails.of(self.fit, None, self.of_mean / power)
            return tails.moment((power * self.inverse.rate) ** 2)
        problem = self.fit.problem
        if isinstance(problem.noise, float) or problem.prior.maximised:
            return "finite"
        # A square has this moment if σ has twice as many. Read the tail's power off two quantiles.
        near, far = self.fit.marginal("noise_sd").ppf([1 - 1e-6, 1 - 1e-9])
        return "finite" if math.log(1e3) > (2 * power + 0.1) * math.log(far / near) else "infinite"


class Draws(Distribution):
    """The distribution of some draws, which lie along the last axis.

    A mean that does not exist is NaN, since the quantity may be of either sign.
    """

    def __init__(self, draws: Array, simulation: Simulation) -> None:
        self.draws, self.shape, self._simulation = draws, draws.shape[:-1], simulation
        self.joint_draws = self._resample

    def _resample(self, n: int, rng: np.random.Generator) -> Array:
        return rng.choice(np.moveaxis(self.draws, -1, 0), n)

    def mean(self) -> Array:
        moment = self._simulation.moment(1)
        mean = np.where(moment == "infinite", math.nan, self.draws.mean(axis=-1))[()]
        warn_of_mean(moment, mean)
        return mean

    def var(self) -> Array:
        infinite = self._simulation.moment(2) == "infinite"
        return np.where(infinite, math.inf, self.draws.var(axis=-1))[()]

    def cdf(self, x: Any) -> Array:
        return np.asarray(np.mean(self.draws <= np.asarray(x)[..., None], axis=-1))[()]

    def ppf(self, q: Any) -> Array:
        quantile = np.vectorize(np.quantile, signature="(n),()->()")
        return np.asarray(quantile(self.draws, q))[()]

    def logpdf(self, x: Any) -> Array:
        """A normal kernel's estimate, with Silverman's bandwidth."""
        count, (low, high) = self.draws.shape[-1], self.interval(0.5)
        width = 0.9 * (high - low) / 1.34 * count**-0.2
        z = (np.asarray(x)[..., None] - self.draws) / np.asarray(width)[..., None]
        total = special.logsumexp(-z * z / 2, axis=-1)
        return np.asarray(total - np.log(count * width * math.sqrt(2 * math.pi)))[()]

    def __repr__(self) -> str:
        if self.shape:
            return super().__repr__()
        median, low, high = map(number, self.ppf([0.5, 0.05, 0.95]))
        return f"<On the original scale: median {median}, 90% from {low} to {high}>"
