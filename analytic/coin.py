"""Beta-Bernoulli: the prior Beta(a, b), s successes and f failures give Beta(a + s, b + f).

The evidence is c·B(a + s, b + f)/B(a, b), or c·pˢ(1 − p)ᶠ for a fixed bias p.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from twinbayes.analytic.categories import mode
from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.distributions.flips import Bias, Successes, Wait
from twinbayes.distributions.log_counts import (
    log_coefficient,
    log_dirichlet_multinomial,
    log_multinomial,
    pair,
)
from twinbayes.distributions.two_betas import exceeds
from twinbayes.problems.coin import Coin
from twinbayes.problems.count_priors import Beta, Fixed, as_count


def solve(problem: Coin) -> "CoinPosterior":
    return CoinPosterior(problem)


class CoinPosterior(Posterior[Coin]):
    """What is known of a coin's bias.

    Attributes:
        bias: Its Beta distribution; or the number, under a `Fixed` prior.
    """

    def __init__(self, problem: Coin) -> None:
        self.problem, counts = problem, problem.counts
        match problem.prior:
            case Beta(a, b):
                self.bias: Bias = BetaDistribution(a + problem.successes, b + problem.failures)
                self._log_binomial = partial(log_dirichlet_multinomial, counts, pair(a, b))
                self._mode: Callable[[], Array] = partial(mode, counts, pair(a, b))
            case Fixed(p):
                self.bias = np.asarray(p)
                self._log_binomial = partial(log_multinomial, counts, pair(p, 1 - p))
                self._mode = partial(pair, p, 1 - p)

    @property
    def log_evidence(self) -> float:
        coin, binomial = self.problem, float(self._log_binomial())
        if coin.likelihood == "binomial" or not coin.successes:
            return binomial
        if coin.likelihood == "negative_binomial":
            return binomial - math.log1p(coin.failures / coin.successes)
        return binomial - float(log_coefficient(coin.counts))

    def _marginal(self, name: str) -> Bias:
        return self.bias

    def _draw(self, n: int, rng: np.random.Generator) -> dict[str, Array]:
        return {name: self.marginal(name).rvs(n, rng) for name in self.problem.variables}

    def predictive(
        self, trials: int | None = None, *, successes: int | None = None
    ) -> Successes | Wait:
        """The successes in the next `trials` flips; or the flips needed for `successes` more.

        With neither, it is one flip; or the wait for one success, where the likelihood stops on
        a success. Either way, `pmf(1)` is the probability that the next flip succeeds.
        """
        return self._future(self.bias, trials, successes)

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
        return {"probability": float(self._mode()[0])}

    def ml(self) -> dict[str, float]:
        """The maximum-likelihood bias, s/(s + f)."""
        return {"probability": float(mode(self.problem.counts, 1)[0])}

    def probability_exceeds(self, other: "CoinPosterior | Coin | float") -> float:
        """The probability that this coin's bias is above another coin's, or above a number."""
        if not isinstance(other, CoinPosterior):
            other = solve(other if isinstance(other, Coin) else Coin(0, 0, Fixed(other)))
        own, rival = self.bias, other.bias
        if isinstance(own, BetaDistribution):
            if isinstance(rival, BetaDistribution):
                return exceeds(float(own.a), float(own.b), float(rival.a), float(rival.b))
            return float(own.sf(rival))
        return float(rival.cdf(own) if isinstance(rival, BetaDistribution) else own > rival)

    def update(self, successes: int, failures: int) -> "CoinPosterior":
        """The posterior and evidence of the pooled counts."""
        return solve(self.problem.with_flips(successes, failures))
