"""The equivalent kernel

Under a prior of mean zero the posterior mean is μ = βΣΦᵀy, so a prediction is a weighted sum of
the training targets:

    prediction(x) = Σᵢ k(x, xᵢ)·yᵢ,   where   k(x, x′) = β·φ(x)ᵀΣφ(x′)

Nearby rows count most, although nothing in a polynomial basis is local. The weights add up to 1,
and some are negative. Choosing the kernel directly, in place of the basis, leads to Gaussian
processes.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(6)
x, places = np.linspace(-1, 1, 200), [-0.6, 0, 0.6]
y = np.sin(np.pi * x) + rng.normal(0, 0.3, 200)

_, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for basis, ax in zip([tb.Radial(12), tb.Polynomial(11)], axes, strict=True):
    posterior = tb.solve(tb.Regression(x, y, tb.Gaussian(0, 1, 1 / 0.09), basis=basis))
    kernel, name = posterior.kernel([0.6])[0], type(basis).__name__
    print(f"{name:10}  at 0.6: Σk = {kernel.sum():.3f}, Σk·y = {kernel @ y:.4f}", end="")
    print(f", prediction = {posterior.predict([0.6])[0]:.4f}")
    tb.plots.kernel(posterior, places, x, ax).set_title(name)
plt.show()
