"""Plug-in against predictive

The plug-in prediction treats the best estimate as the truth. The predictive distribution averages
over everything that the data leave possible:

    plug-in  p(new | θ_MAP)        predictive  ∫ p(new | θ) p(θ | data) dθ

With few rows the plug-in is too sure of itself. For a coin, it all but rules out lopsided results
that could well happen. For a regression, its band has one width everywhere, even far from the
data.

Here the noise precision β is unknown too. Its conjugate prior is the Normal-Gamma, and integrating
β out gives a Student-t, whose tails are heavier than a Gaussian's.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
coin = tb.solve(tb.Coin(3, 2, tb.Beta(2, 2)))
laws = {"predictive": coin.predictive(trials=20), "plug-in": coin.plug_in(trials=20)}
for name, law in laws.items():
    print(f"{name:10}  P(18 or more heads in 20) = {law.sf(17):.4f}")
tb.plots.counts(laws, left).set(xlabel="heads in the next 20", title="after 3 heads and 2 tails")

rng = np.random.default_rng(5)
x, grid = rng.uniform(-1, 1, 6), np.linspace(-3, 3, 200)
y = x / 2 + rng.normal(0, 0.3, 6)
line = tb.solve(tb.Regression(x, y, tb.NormalGamma(0, 10, tb.Gamma(1, 0.1))))
for name, at_3 in {"predictive": line.predictive([3]), "plug-in": line.plug_in([3])}.items():
    print(f"{name:10}  sd of y at x = 3: {at_3.std()[0]:.3f}")
tb.plots.plug_in(line, grid, right).plot(x, y, "k.")
right.set(xlabel="x", ylabel="y", title="after 6 points")
plt.show()
