"""The A/B test: two coins, each with a rate of its own, against one rate for both."""

import math
from dataclasses import dataclass

from twinbayes.analytic.coin import CoinPosterior
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import number
from twinbayes.distributions.beta import BetaDistribution
from twinbayes.distributions.log_counts import log_dirichlet_multinomial, pair
from twinbayes.distributions.two_betas import Difference, Lift, exceeds, log_exceeds, log_overlap
from twinbayes.problems.coin import Coin
from twinbayes.problems.count_priors import require_choice
from twinbayes.workflow.differences import ALTERNATIVES, DifferenceTest, estimate_line


@dataclass(frozen=True, eq=False, repr=False)
class RateComparison(DifferenceTest):
    """Two rates compared. `difference` is b's rate less a's.

    Attributes:
        a, b: The two coins' posteriors.
        probability_better: The probability that b's rate is the higher.
        lift: The distribution of b's rate over a's, less 1.
        expected_loss: The rate that is lost on average by choosing b: E max(a − b, 0).
        expected_loss_of_a: The same for choosing a.
    """

    a: CoinPosterior
    b: CoinPosterior
    probability_better: float
    lift: Lift
    expected_loss: float
    expected_loss_of_a: float

    def __repr__(self) -> str:
        a, b = (
            f"{coin.successes:,} of {coin.successes + coin.failures:,}"
            for coin in (self.a.problem, self.b.problem)
        )
        losses = number(self.expected_loss_of_a), number(self.expected_loss)
        lines = [
            f"Successes: {a} for a, and {b} for b.",
            f"The probability that b's rate is the higher is {number(self.probability_better)}.",
            estimate_line("Difference, b − a", self.difference),
            estimate_line("Lift, b/a − 1", self.lift, 100, "%"),
            "Expected loss in rate: {} by choosing a, and {} by choosing b.".format(*losses),
        ]
        return "\n".join([*lines, self._verdict()])


def compare_rates(
    a: Coin | CoinPosterior, b: Coin | CoinPosterior, *, alternative: str = "two-sided"
) -> RateComparison:
    """Compare two rates of success, with no sampling.

    The Bayes factor sets independent rates against one shared rate, which has the coins' prior.
    Where their priors differ, it has the average of their Beta parameters.

    Args:
        a, b: The two groups, as `Coin(successes, failures)` with Beta priors, or their posteriors.
        alternative: For the Bayes factor: "greater" tests whether b's rate is above a's, and
            "less" whether it is below.

    Returns:
        `probability_better`, `difference`, `lift`, `expected_loss` and `bayes_factor`.
    """
    require_choice(alternative, "alternative", ALTERNATIVES)
    (a, before_a, after_a), (b, before_b, after_b) = _solved(a, "a"), _solved(b, "b")

    # Each group's counts under its own prior, against the same counts taken in turn by one rate.
    shared, log_factor = (pair(*before_a) + pair(*before_b)) / 2, 0.0
    for counts, own in ((a.problem.counts, before_a), (b.problem.counts, before_b)):
        log_factor += float(log_dirichlet_multinomial(counts, pair(*own)))
        log_factor -= float(log_dirichlet_multinomial(counts, shared))
        shared = shared + counts
    if alternative == "greater":
        log_factor += log_exceeds(*after_b, *after_a) - log_exceeds(*before_b, *before_a)
    elif alternative == "less":
        log_factor += log_exceeds(*after_a, *after_b) - log_exceeds(*before_a, *before_b)

    rates = BetaDistribution(*after_a), BetaDistribution(*after_b)
    better, losses = exceeds(*after_b, *after_a), (_loss(after_a, after_b), _loss(after_b, after_a))
    difference, lift = Difference(*rates), Lift(*rates)
    return RateComparison(log_factor, alternative, difference, a, b, better, lift, *losses)


type Shapes = tuple[float, float]


def _solved(coin: Coin | CoinPosterior, name: str) -> tuple[CoinPosterior, Shapes, Shapes]:
    """The posterior, and the Beta parameters before and after the data."""
    if not isinstance(coin, Coin | CoinPosterior):
        raise InputError(f"{name} must be a Coin(successes, failures), not {type(coin).__name__}")
    posterior = CoinPosterior(coin) if isinstance(coin, Coin) else coin
    if (before := posterior.problem.prior.shapes) is None:
        raise InputError(
            f"the rate of {name} is fixed, and compare_rates needs two unknown rates. "
            "To compare one rate with a number p, use solve(coin).probability_exceeds(p)"
        )
    successes, failures = posterior.problem.successes, posterior.problem.failures
    return posterior, before, (before[0] + successes, before[1] + failures)


def _loss(x: Shapes, y: Shapes) -> float:
    """E max(X − Y, 0) = (E X − E Y)·P(X > Y) + overlap·(1/size of X + 1/size of Y)."""
    gap = x[0] / sum(x) - y[0] / sum(y)
    spread = math.exp(log_overlap(*x, *y)) * (1 / sum(x) + 1 / sum(y))
    return max(gap * exceeds(*x, *y) + spread, 0.0)
