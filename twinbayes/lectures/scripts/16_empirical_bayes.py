"""Empirical Bayes, and shrinkage by direction

Where do α and β come from? Empirical Bayes picks the pair with the greatest evidence.

Let λᵢ be the eigenvalues of βΦᵀΦ. Along each eigenvector, the posterior mean keeps the share
λᵢ/(λᵢ + α) of the least-squares weight: nearly all where the data are strong, and nearly none
where they are weak. The shares add up to γ, the number of weights that the data determine. At the
maximum of the evidence,

    α = γ/μᵀμ        1/β = ‖y − Φμ‖²/(m − γ)

The second is the usual unbiased variance, with γ in place of the number of weights.
"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(9)
x = rng.uniform(0, 1, 30)
y = np.sin(2 * np.pi * x) + rng.normal(0, 0.2, 30)
X = tb.Radial(12).fit_transform(x)
fit: Any = tb.solve(tb.Regression(X, y, tb.EmpiricalBayes(), intercept=False, standardize=False))

mean, gamma = fit.weights, fit.gamma
print(f"α   = {fit.weight_precision:.5f}   γ/μᵀμ             = {gamma / (mean @ mean):.5f}")
variance = np.sum((y - X @ mean) ** 2) / (len(y) - gamma)
print(f"1/β = {1 / fit.noise_precision:.5f}   ‖y − Φμ‖²/(m − γ) = {variance:.5f}")
print("\nIterating the two equations:", fit.path().head(5).round(4), sep="\n")

tb.plots.shrinkage(fit)
plt.show()
