"""The coin problem: successes and failures, a stopping rule, and a prior on the bias."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import xlog1py, xlogy

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.log_counts import log_coefficient, pair
from twinbayes.problems.base import Problem
from twinbayes.problems.count_priors import MAX_COUNT, Beta, Fixed, as_count, require_choice

LIKELIHOODS = ("binomial", "bernoulli", "geometric", "negative_binomial")
UNIFORM = Beta(1, 1)
#: The most flips or waits that are ever written out one by one.
MAX_RECORDS = 10_000_000


class Coin(Problem):
    """s successes and f failures, with likelihood c·θˢ(1 − θ)ᶠ.

    The likelihood says what was recorded. It sets c, so it moves the evidence alone.

    - "binomial": the number of successes in s + f flips. c = C(s + f, s).
    - "bernoulli": each flip, in order. c = 1.
    - "geometric": s waits, each up to and including a success. c = 1.
    - "negative_binomial": the number of failures before success number s. c = C(s + f − 1, f).

    Args:
        successes, failures: The counts s and f.
        prior: `Beta(a, b)`, uniform by default; or `Fixed(p)` for a known bias.
        likelihood: One of the four above.
    """

    family = "coin"
    prior: Beta | Fixed
    successes: int
    failures: int
    likelihood: str

    def __init__(
        self,
        successes: int,
        failures: int,
        prior: Beta | Fixed = UNIFORM,
        likelihood: str = "binomial",
    ) -> None:
        if not isinstance(prior, Beta | Fixed):
            raise InputError(f"a coin's prior must be Beta(a, b) or Fixed(p), not {prior!r}")
        require_choice(likelihood, "likelihood", LIKELIHOODS)
        self._set(
            successes=as_count(successes, "successes"),
            failures=as_count(failures, "failures"),
            prior=prior,
            likelihood=likelihood,
        )
        if self.stops_on_success and self.failures and not self.successes:
            raise InputError(
                f"successes must be at least 1: {likelihood} data end on a success. "
                'For flips that stopped without one, use likelihood="bernoulli"'
            )

    @property
    def stops_on_success(self) -> bool:
        """Whether the experiment fixed the successes, and not the number of flips."""
        return self.likelihood in ("geometric", "negative_binomial")

    @property
    def counts(self) -> Array:
        return pair(self.successes, self.failures)

    @property
    def log_constant(self) -> float:
        """log c."""
        if self.likelihood in ("bernoulli", "geometric") or not self.successes:
            return 0.0
        return float(log_coefficient(pair(self.successes - self.stops_on_success, self.failures)))

    def with_flips(self, successes: int, failures: int) -> Self:
        """This problem and more flips, with the counts pooled."""
        return type(self)(
            self.successes + as_count(successes, "successes"),
            self.failures + as_count(failures, "failures"),
            self.prior,
            self.likelihood,
        )

    def describe(self) -> str:
        flips = f"{self.successes:,} successes and {self.failures:,} failures"
        return f"Coin: {flips}, {self.likelihood}, {self.prior!r}"

    @property
    def variables(self) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
        return {"probability": {}} if self.prior.known is None else {}

    def observed(self) -> Array:
        """Both counts and log c, since the same flips under another c are another event."""
        return np.append(self.counts, self.log_constant)

    def recorded(self) -> Array:
        """The data as the likelihood records them.

        The order of flips and the split of failures among waits are not known, and change
        nothing: successes come first, and waits are as equal as they can be.
        """
        s, f = self.successes, self.failures
        if self.likelihood == "binomial":
            return np.array([s])
        if self.likelihood == "negative_binomial":
            return np.array([f] if s else [], dtype=int)
        if (s if self.stops_on_success else s + f) > MAX_RECORDS:
            raise InputError(
                f"the {self.likelihood} model has one row a record, and the limit is "
                f"{MAX_RECORDS:,}; the binomial and negative_binomial have the same posterior"
            )
        if self.likelihood == "bernoulli":
            return np.repeat([1, 0], [s, f])
        each, longer = divmod(f, s or 1)
        return np.asarray(1 + each + (np.arange(s) < longer))

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        prior, successes, failures = self.prior, self.successes, 0
        bias = prior.draw(rng)
        if not self.stops_on_success:
            flips = successes + self.failures
            successes = int(rng.binomial(flips, bias))
            failures = flips - successes
        elif successes:
            rate = rng.gamma(successes) * (1 - bias) / bias if bias else math.inf
            if rate > MAX_COUNT / 2:
                raise InputError(f"{prior!r} gave a bias so small that the wait cannot be counted")
            failures = int(rng.poisson(rate))
        values = {name: np.asarray(bias) for name in self.variables}
        return values, type(self)(successes, failures, prior, self.likelihood)

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        bias = values["probability"] if self.prior.known is None else self.prior.known
        flips = xlogy(self.successes, bias) + xlog1py(self.failures, -bias)
        return np.asarray(self.log_constant + flips)
