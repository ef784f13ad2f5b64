"""A posterior over λ = α/β and the noise variance, as a finite set of weighted points."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import poch

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.distributions.standard import ScaleMixtures


@dataclass(eq=False)
class Nodes:
    """mass[i, j] at λ = ratio[i] and noise variance unit[i]·factors[j].

    With finite `df` the variance is further multiplied by df/χ²(df), which gives Student-t laws.
    """

    ratio: Array
    unit: Array
    factors: Array
    mass: Array
    df: float = math.inf
    #: The true mean of 1/β, or of 1/α, may be infinite, which no finite sum would show.
    noise_has_mean: bool = True
    prior_has_mean: bool = True

    @classmethod
    def single(cls, ratio: float, variance: float, df: float = math.inf) -> "Nodes":
        one = np.ones(1)
        return cls(ratio * one, variance * one, one, one[None], df, df > 2, df > 2)

    @cached_property
    def points(self) -> tuple[Indices, Array, Array]:
        """The points in one list: the index of each one's λ, its variance and its mass."""
        # The corners of a grid in two dimensions are far lighter than its edges.
        least = self.mass.sum(axis=0).min() * 1e-6 if len(self.factors) > 1 else 0.0
        rows, columns = np.nonzero(self.mass > least)
        mass = self.mass[rows, columns]
        return rows, self.unit[rows] * self.factors[columns], mass / mass.sum()

    @cached_property
    def noise_table(self) -> ScaleMixtures:
        """At each λ, the normal distribution with the noise variance summed out."""
        return ScaleMixtures(self.factors, self.mass + 1e-300)

    def gauss_rule(self, order: int) -> tuple[Array, Array]:
        """A few values of λ, and their masses, that stand in for all of these.

        The rule is in λ/(λ + its median), in which predictions are smooth out to both plateaus.
        """
        mass = self.mass.sum(axis=1)
        median = self.ratio[np.searchsorted(np.cumsum(mass), 0.5)]
        rule = GaussRule.of(self.ratio / (self.ratio + median), mass, order)
        shares = np.clip(rule.points, 1e-15, 1 - 1e-15)
        return median * shares / (1 - shares), rule.weights

    def noise_sd_moments(self) -> tuple[float, float]:
        """The mean and the variance of 1/√β."""
        sds, df = np.sqrt(np.outer(self.unit, self.factors)), self.df
        mean = float(np.vdot(self.mass, sds))
        variance = float(np.vdot(self.mass, (sds - mean) ** 2))
        if df < math.inf:
            stretch = math.sqrt(df / 2) / float(poch((df - 1) / 2, 0.5)) if df > 1 else math.inf
            variance = mean**2 * (df / (df - 2) - stretch**2) if df > 2 else math.inf
            mean *= stretch
        return mean, variance if self.noise_has_mean else math.inf

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of λ and the noise variance."""
        rows, variance, mass = self.points
        chosen = rng.choice(len(mass), n, p=mass)
        stretch = self.df / rng.chisquare(self.df, n) if self.df < math.inf else 1.0
        return self.ratio[rows[chosen]], variance[chosen] * stretch
