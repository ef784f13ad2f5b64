"""Beta-Bernoulli: the prior Beta(a, b), s successes and f failures give Beta(a + s, b + f).

The evidence is c·B(a + s, b + f)/B(a, b), or c·pˢ(1 − p)ᶠ for a fixed bias p.
"""

import math

import numpy as np

from twinbayes.analytic.categories import mode
from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.beta import BetaDistribution, exceeds
from twinbayes.distributions.flips import Bias, Successes, Wait
from twinbayes.distributions.log_counts import (
    log_coefficient,
    log_dirichlet_multinomial,
    log_multinomial,
    pair,
)
from twinbayes.problems.coin import Coin
from twinbayes.problems.count_priors import Fixed, as_count


def solve(problem: Coin) -> "CoinPosterior":
    return CoinPosterior(problem)


class CoinPosterior(Posterior[Coin]):
    """What is known of a coin's bias."""

    def __init__(self, problem: Coin) -> None:
        self.problem, prior = problem, problem.prior
        self._bias: Bias = (
            np.asarray(prior.p)
            if isinstance(prior, Fixed)
            else BetaDistribution(prior.a + problem.successes, prior.b + problem.failures)
        )

    @property
    def log_evidence(self) -> float:
        coin, prior = self.problem, self.problem.prior
        if isinstance(prior, Fixed):
            binomial = float(log_multinomial(coin.counts, pair(prior.p, 1 - prior.p)))
        else:
            binomial = float(log_dirichlet_multinomial(coin.counts, pair(prior.a, prior.b)))
        if coin.likelihood == "binomial" or not coin.successes:
            return binomial
        if coin.likelihood == "negative_binomial":
            return binomial - math.log1p(coin.failures / coin.successes)
        return binomial - float(log_coefficient(coin.counts))

    def _marginal(self, name: str) -> Bias:
        return self._bias

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return {name: self.marginal(name).rvs(n, rng) for name in self.problem.variables}

    def predictive(
        self, trials: int | None = None, *, successes: int | None = None
    ) -> Successes | Wait:
        """The successes in the next `trials` flips; or the flips needed for `successes` more.

        With neither, it is one flip; or the wait for one success, where the likelihood stops on
        a success. Either way, `pmf(1)` is the probability that the next flip succeeds.
        """
        return self._future(self._bias, trials, successes)

    def plug_in(
        self, trials: int | None = None, *, successes: int | None = None
    ) -> Successes | Wait:
        """The same prediction, as if the MAP were the truth."""
        return self._future(np.asarray(self.map()["probability"]), trials, successes)

    def _future(self, bias: Bias, trials: int | None, successes: int | None) -> Successes | Wait:
        if successes is None:
            if trials is None and self.problem.stops_on_success:
                return Wait(1, bias)
            return Successes(1 if trials is None else as_count(trials, "trials"), bias)
        if trials is not None:
            raise InputError("give trials or successes, not both")
        if not as_count(successes, "successes"):
            raise InputError("successes must be at least 1")
        return Wait(int(successes), bias)

    def map(self) -> dict[str, float]:
        """The most probable bias, (s + a − 1)/(s + f + a + b − 2), kept within [0, 1]."""
        prior = self.problem.prior
        if isinstance(prior, Fixed):
            return {"probability": prior.p}
        return {"probability": float(mode(self.problem.counts, pair(prior.a, prior.b))[0])}

    def ml(self) -> dict[str, float]:
        """The maximum-likelihood bias, s/(s + f)."""
        return {"probability": float(mode(self.problem.counts, 1)[0])}

    def probability_exceeds(self, other: "CoinPosterior | Coin | float") -> float:
        """The probability that this coin's bias is above another coin's, or above a number."""
        if not isinstance(other, CoinPosterior):
            other = solve(other if isinstance(other, Coin) else Coin(0, 0, Fixed(other)))
        own, rival = self._bias, other._bias
        if isinstance(own, BetaDistribution):
            if isinstance(rival, BetaDistribution):
                return exceeds(float(own.a), float(own.b), float(rival.a), float(rival.b))
            return float(own.sf(rival))
        return float(rival.cdf(own) if isinstance(rival, BetaDistribution) else own > rival)

    def update(self, successes: int, failures: int) -> "CoinPosterior":
        """The posterior and evidence of the pooled counts."""
        return solve(self.problem.with_flips(successes, failures))
