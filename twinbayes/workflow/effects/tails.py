"""Whether exp(Z) has a mean, where Z is normal given some unknown sds.

Given an sd s that adds c·s² to the variance of Z, E[exp(t·Z)] grows as exp(t²·c·s²/2). So the
moment exists only if the posterior of s falls faster than that, as it does under a HalfNormal(a)
prior with t²·c·a² < 1. It never exists where the posterior of s has a power-law tail, as under
`Flat()` or a Gamma prior on the precision: a log-Student-t has no mean.
"""

import warnings
from typing import Literal, NamedTuple, Self

import numpy as np

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array
from twinbayes.design.base import NewRows
from twinbayes.problems.priors import Hyperprior

#: "remote": the moment is infinite only through sds that the data have ruled out.
type Moment = Literal["finite", "remote", "infinite"]

#: An sd beyond this upper tail probability is ruled out.
RULED_OUT = 1e-10

NO_MEAN = (
    "The mean does not exist on the original scale: under this prior, with these rows, the tail "
    "is too heavy. Read the median and the interval."
)
REMOTE_MEAN = (
    "Strictly, the mean does not exist on the original scale, since the prior allows a very large "
    f"sd. The mean that is given leaves out sds whose posterior probability is below {RULED_OUT:g}."
)


class Spread(NamedTuple):
    """An unknown sd by its variable's name, its hyperprior, and the factor c above."""

    name: str
    prior: Hyperprior | None
    factor: float


class Tails(NamedTuple):
    """The unknown sds that a prediction's variance grows with."""

    fit: RegressionPosterior
    spreads: tuple[Spread, ...]

    @classmethod
    def of(cls, fit: RegressionPosterior, rows: NewRows | None, noise: float) -> Self:
        """The sds of the noise, counted `noise` times, and of any new groups among the rows."""
        problem, spreads = fit.problem, []
        if problem.prior.maximised:
            return cls(fit, ())
        if not isinstance(problem.noise, float):
            # The intercept is flat, so its own variance grows with the noise too.
            share = noise + problem.intercept / problem.dataset.summary.rows
            spreads.append(Spread("noise_sd", problem.noise, share))
        blocks = problem.blocks.groups if problem.blocks else ()
        for block, (codes, values) in zip(blocks, rows.groups if rows else (), strict=False):
            if (codes < 0).any():
                factors = np.square(values[codes < 0] @ block.mixing).max(axis=0)
                each = zip(block.term.names, block.sds, factors, strict=True)
                spreads += [Spread(f"{n}_sd", p, c) for n, p, c in each if not isinstance(p, float)]
        return cls(fit, tuple(spreads))

    def moment(self, rate_squared: float) -> Moment:
        """Whether E[exp(t·Z)] is finite, given t²."""
        found: Moment = "finite"
        for name, prior, factor in self.spreads:
            # Far out, the log density of the sd is −decay·s², and the moment's is growth·s².
            decay, growth = prior.log_density().normal if prior else 0, rate_squared * factor / 2
            if growth >= decay:
                if not decay or not self._dies_away(name, growth):
                    return "infinite"
                found = "remote"
        return found

    def _dies_away(self, name: str, growth: float) -> bool:
        """Whether the sds near the end of the posterior add next to nothing to the moment."""
        median, far = self.fit.marginal(name).ppf([0.5, 1 - RULED_OUT])
        return bool(growth * (far**2 - median**2) < np.log(1e-4 / RULED_OUT))


def warn_of_mean(moment: Moment, mean: Array) -> None:
    """Say so, where a mean does not exist."""
    if not np.isfinite(mean).all():
        warnings.warn(NO_MEAN, RuntimeWarning, stacklevel=4)
    elif moment == "remote":
        warnings.warn(REMOTE_MEAN, RuntimeWarning, stacklevel=4)
