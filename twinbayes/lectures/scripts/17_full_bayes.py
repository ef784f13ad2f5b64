"""Full Bayes

Empirical Bayes is itself a plug-in, one level up: it treats the best α and β as the truth. Full
Bayes gives them priors, and integrates them out as well:

    p(new | data) = ∭ p(new | w, β) · p(w | α, β, data) · p(α, β | data) dw dα dβ

The integral over w is Gaussian, so only two dimensions are left, and quadrature does those.

With many rows β is pinned down and α hardly matters, so the two methods agree. With eight rows
both are in doubt (compare the axes), and the empirical intervals are too narrow.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(10)
X = rng.normal(size=(200, 4))
y = X @ [1, -1, 0.5, 0] + rng.normal(0, 0.5, 200)

_, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for m, ax in zip([8, 200], axes, strict=True):
    both = tb.full_vs_empirical(tb.Regression(X[:m], y[:m], tb.FullBayes()))
    low, high = both.empirical.predictive(X[:m]).interval(0.9)
    full = both.full.predictive(X[:m])
    held = np.mean(full.cdf(high) - full.cdf(low))
    print(f"m = {m:3}: empirical 90% intervals hold {held:.1%} of the full Bayes predictive")
    tb.plots.surface(both, ax).text(0.03, 0.03, f"m = {m}", transform=ax.transAxes)
plt.show()
