"""Fewer rows than weights

A cubic has four weights. With fewer than four rows, infinitely many cubics fit exactly, and least
squares has no answer, because ΦᵀΦ has no inverse. The posterior precision αI + βΦᵀΦ always has
one.

The result is a family of curves. All pass near the data. Along the directions that the data do not
reach, the weights keep their prior. Each new row pins down one more direction.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(3)
x, grid = np.array([-0.5, 0.6, 0.1, -0.9, 0.95, -0.2, 0.35, 0.8]), np.linspace(-1, 1, 100)
y = x**3 - x / 2 + rng.normal(0, 0.05, 8)
cubic = tb.Polynomial(3, raw=True, constant=True)
prior = tb.Gaussian(mean=0, cov=1, noise_precision=400)

print("sd of the weights along each principal direction (1 is the prior's)")
_, axes = plt.subplots(1, 4, figsize=(9, 3), sharey=True, layout="constrained")
for m, ax in zip([1, 2, 3, 8], axes, strict=True):
    posterior = tb.solve(tb.Regression(x[:m], y[:m], prior, intercept=False, basis=cubic))
    print(f"m = {m}:", np.sqrt(np.linalg.eigvalsh(posterior.covariance)).round(3))
    tb.plots.functions(posterior, grid, ax, count=15, seed=0).plot(x[:m], y[:m], "ko")
    ax.set(title=f"m = {m}", xlabel="x", ylim=(-1.5, 1.5))
plt.show()
