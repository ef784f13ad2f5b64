"""The predictive band

The data come from sin(πx) plus noise of variance 0.2. The model is a polynomial of degree 4, with
the prior N(0, I). The band holds 90% of the predictive distribution, whose variance is

    σ²(x) = 1/β + φ(x)ᵀΣφ(x)

A new row adds βφφᵀ to Σ⁻¹, so it can never make this larger, at any x. The band narrows first
where the data are. With many rows only the noise 1/β is left.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(4)
x, grid = rng.uniform(-1, 1, 100), np.linspace(-1, 1, 200)
y = np.sin(np.pi * x) + rng.normal(0, 0.2**0.5, 100)
quartic = tb.Polynomial(4, raw=True, constant=True)
prior = tb.Gaussian(mean=0, cov=1, noise_precision=1 / 0.2)

_, axes = plt.subplots(2, 2, figsize=(9, 5.4), sharex=True, sharey=True, layout="constrained")
for m, ax in zip([1, 4, 20, 100], axes.flat, strict=True):
    posterior = tb.solve(tb.Regression(x[:m], y[:m], prior, intercept=False, basis=quartic))
    variance = posterior.predictive(grid).var()
    print(f"m = {m:3}: predictive variance from {variance.min():.3f} to {variance.max():.3f}")
    tb.plots.predictive(posterior, grid, ax)
    ax.plot(grid, np.sin(np.pi * grid), "--", color="grey", label="truth")
    ax.plot(x[:m], y[:m], "k.")
    ax.set_title(f"m = {m}")
axes[1, 1].legend(frameon=False)
plt.show()
