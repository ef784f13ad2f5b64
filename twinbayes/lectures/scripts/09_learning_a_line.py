"""Learning a line

The data come from y = x/2 plus noise of variance 0.01. The model is y = w₀ + w₁x, with the prior
N(0, I/4). Each point in the upper plots is a whole line, and the lower plots show five such lines
drawn from the posterior. The red cross is the truth.

One row says only that the line passes near it, which leaves a ridge of possible weights. A second
ridge crosses the first, and the posterior closes in. Each posterior is the prior for the next row,
so updating one row at a time gives the same answer as one fit to them all.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(1)
x, grid = rng.uniform(-1, 1, 20), np.linspace(-1, 1, 2)
y = x / 2 + rng.normal(0, 0.1, 20)
X, new = np.vander(x, 2, increasing=True), np.vander(grid, 2, increasing=True)
prior = tb.Gaussian(mean=0, cov=1 / 4, noise_precision=100)

# A row of zeros says nothing about the weights, so this posterior is the prior.
after = [tb.solve(tb.Regression([[0, 0]], [0], prior, intercept=False))]
for row in range(20):
    after.append(after[-1].update(X[row], y[row]))

_, axes = plt.subplots(2, 4, figsize=(9, 4.8), sharey="row", layout="constrained")
for m, (upper, lower) in zip([0, 1, 2, 20], axes.T, strict=True):
    law = after[m].marginal("weights")
    print(f"m = {m:2}: mean {law.mean().round(3)}, sd {law.std().round(3)}")
    tb.plots.weight_plane(after[m], upper).plot(0, 0.5, "+", color="red")
    upper.set(title=f"m = {m}", xlim=(-1, 1), ylim=(-1, 1), xlabel="w₀", ylabel="" if m else "w₁")
    tb.plots.functions(after[m], grid, lower, new=new, seed=m).plot(x[:m], y[:m], "k.")
    lower.set(ylim=(-1, 1), xlabel="x", ylabel="" if m else "y")

at_once = tb.solve(tb.Regression(X, y, prior, intercept=False))
print("The same as one fit:", np.allclose(at_once.weights, after[20].weights))
plt.show()
