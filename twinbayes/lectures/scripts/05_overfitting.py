"""Overfitting, and ridge

Linear regression predicts y = w·φ(x) from fixed functions φ. Under Gaussian noise, ML is least
squares, which projects y onto the span of the columns of the design matrix Φ. A polynomial of
degree 20 has more weights than there are points, so it fits their noise. Ridge penalises large
weights:

    minimise ½‖y − Φw‖² + (λ/2)‖w‖²,   so   w = (ΦᵀΦ + λI)⁻¹Φᵀy

This is also least squares within a ball ½‖w‖² ≤ η, with λ as the Lagrange multiplier. And it is
the MAP under the prior w ~ N(0, I/α), with noise precision β, at λ = α/β.

The training error always rises with λ, so it cannot choose λ. Rows held out from the fit can.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(0)
x, grid = rng.uniform(0, 1, 20), np.linspace(0, 1, 400)
y = np.cos(1.5 * np.pi * x) + rng.normal(0, 0.1, 20)
truth = np.cos(1.5 * np.pi * grid)
powers = tb.Polynomial(20, raw=True).fit(x)
X, new = powers.transform(x), powers.transform(grid)

_, axes = plt.subplots(2, 3, figsize=(9, 5), sharex=True, sharey=True, layout="constrained")
for penalty, ax in zip([0, 1e-10, 1e-6, 1e-4, 1e-2, 1], axes.flat, strict=True):
    fit = tb.ridge(X, y, penalty)
    training, true = np.std(fit.residuals), np.sqrt(np.mean((fit.predict(new) - truth) ** 2))
    print(f"λ = {penalty:<6g}  training error {training:.3f}  error against the truth {true:.3g}")
    ax.plot(grid, fit.predict(new), label="fit")
    ax.plot(grid, truth, "--", color="grey", label="truth")
    ax.plot(x, y, "k.")
    ax.set(title=f"λ = {penalty:g}", ylim=(-1.6, 1.6))
axes[0, -1].legend(frameon=False)

choice = tb.choose_penalty(X, y, 10.0 ** np.arange(-12, 2))
print(f"\nHeld-out rows choose λ = {choice.best:g}")
bound = float(np.sum(choice.fit.weights**2) / 2)
multiplier = tb.constrained_least_squares(X, y, bound).penalty
print(f"The bound ½‖w‖² ≤ {bound:.1f} has the multiplier {multiplier:.4g}")
plt.show()
