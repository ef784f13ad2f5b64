"""Ten heads in ten

A coin has an unknown probability θ of heads. Maximum likelihood (ML) picks the θ that makes the
data most probable. After ten heads in ten that is θ = 1: tails can never happen. The bootstrap
cannot doubt it, since every resample is all heads too.

Bayes' rule multiplies the likelihood by a prior. A Beta(a, b) prior is conjugate, which means that
the posterior is a Beta too, and updating is just counting. With s heads and f tails:

    p(θ | data) ∝ θˢ(1 − θ)ᶠ · θᵃ⁻¹(1 − θ)ᵇ⁻¹,   so   θ | data ~ Beta(a + s, b + f)

The posterior's peak is the MAP estimate. The predictive probability of heads goes further, and
averages over every θ. Neither rules out tails.
"""

import matplotlib.pyplot as plt

import twinbayes as tb

coin = tb.Coin(successes=10, failures=0, prior=tb.Beta(2, 2))
posterior = tb.solve(coin)

print(f"ML                   {posterior.ml()['probability']:.4f}")
print(f"its bootstrap error  {tb.bootstrap(coin, seed=0).standard_error:.4f}")
print(f"MAP                  {posterior.map()['probability']:.4f}")
print(f"P(next is heads)     {posterior.predictive(trials=1).pmf(1):.4f}")

tb.plots.coin(posterior)
plt.show()
