"""The evidence chooses a degree

A higher degree always fits the training rows better. The evidence does not always rise, because it
averages the likelihood over the prior, and most curves of high degree fit badly. It peaks at the
simplest model that explains the data, and needs no held-out rows.

With a prior over models, Bayes' rule gives each one's probability. We can select the best, or keep
them all and average their predictions:

    p(model | data) ∝ p(data | model)·p(model)
    p(new | data) = Σ p(new | data, model)·p(model | data)
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(8)
x, grid = rng.uniform(0, 1, 25), np.linspace(0, 1, 200)
y = np.sin(2 * np.pi * x) + rng.normal(0, 0.2, 25)

comparison = tb.compare_sizes(x, y, range(10), weight_prior=tb.FullBayes())
models = {d: tb.Regression(x, y, tb.FullBayes(), basis=tb.Polynomial(d)) for d in range(10)}
held_out = tb.choose_model(models)
print("degree  probability  held-out squared error")
for degree in models:
    print(f"{degree:6}  {comparison.probabilities[degree]:11.3f}  {held_out.errors[degree]:22.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
tb.plots.sizes(comparison, left).set_xlabel("degree")
tb.plots.predictive(comparison, grid, right).plot(x, y, "k.")
right.set(xlabel="x", ylabel="y", title="the average of all ten models")
plt.show()
