"""Which of two coins is better?

In an A/B test, page A sold to 30 of 400 visitors and page B to 44 of 400. The two posteriors are
independent, so the question has a direct answer:

    P(θ_B > θ_A) = ∫ p_B(θ) · P(θ_A < θ) dθ

It does not matter why the experiment stopped. Fixing the visitors (binomial), fixing the sales
(negative binomial) or recording every visit (Bernoulli, geometric) changes the likelihood only by
a constant. That moves the evidence, and leaves the posterior as it is.
"""

import matplotlib.pyplot as plt

import twinbayes as tb

a, b = tb.solve(tb.Coin(30, 370)), tb.solve(tb.Coin(44, 356))
print(f"P(B is better than A) = {b.probability_exceeds(a):.4f}\n")

for likelihood in ["binomial", "negative_binomial", "bernoulli", "geometric"]:
    posterior = tb.solve(tb.Coin(30, 370, likelihood=likelihood))
    mean = posterior.marginal("probability").mean()
    print(f"A, {likelihood:17}  mean {mean:.4f}  log evidence {posterior.log_evidence:8.3f}")

tb.plots.coins({"A": a, "B": b}).set_xlabel("probability of a sale")
plt.show()
