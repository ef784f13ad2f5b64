"""Is the coin fair?

A coin shows 60 heads in 100. One model says that θ is exactly ½. Another says that θ is unknown,
with a Beta(2, 2) prior. A model's evidence is the probability that it gave to the data in advance:

    p(data | model) = ∫ p(data | θ) p(θ | model) dθ

The ratio of two evidences is the Bayes factor, which turns prior odds into posterior odds.

Each model has a total probability of 1 to spend on the possible results. The fair coin spends it
all near 50, and the flexible model spreads it thinly. So the flexible model wins only where the
simple one is surprised, and at 60 it barely does. This is Occam's razor, with no penalty added.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

models = {"fair": tb.Coin(60, 40, tb.Fixed(0.5)), "unknown bias": tb.Coin(60, 40, tb.Beta(2, 2))}
comparison = tb.compare(models)

for name, model in models.items():
    evidence, probability = np.exp(tb.solve(model).log_evidence), comparison.probabilities[name]
    print(f"{name:12}  evidence {evidence:.15f}  posterior probability {probability:.3f}")
print(f"Bayes factor  {np.exp(comparison.log_bayes_factor('unknown bias', 'fair')):.3f}")

before = {name: tb.solve(tb.Coin(0, 0, model.prior)) for name, model in models.items()}
ax = tb.plots.counts({name: prior.predictive(trials=100) for name, prior in before.items()})
ax.axvline(60, color="black", linestyle=":", label="observed")
ax.set_xlabel("heads in 100 flips")
ax.legend(frameon=False)
plt.show()
