"""Bases

A linear model is linear in its weights, not in x. Any fixed functions φⱼ(x) will do, and all the
formulas stay as they are. The choice says what kind of curve you expect.

Polynomials and Fourier waves are global: each weight moves the whole curve. Splines and radial
bumps are local. Logistic and tanh steps span the same curves as each other. Wavelets are local in
both place and scale, which suits jumps.

The evidence compares bases on the same data. Here the truth has one jump, at x = ½.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(7)
x, grid = np.linspace(0, 1, 80), np.linspace(0, 1, 500)
y = (x > 0.5) + rng.normal(0, 0.2, 80)
bases = [tb.Polynomial(5), tb.Spline(7), tb.Radial(7), tb.Logistic(7), tb.Tanh(7)]
bases += [tb.Fourier(2), tb.Wavelet(2, "haar"), tb.Wavelet(2, "db3")]

_, axes = plt.subplots(2, 4, figsize=(9, 4.4), sharex=True, layout="constrained")
for basis, ax in zip(bases, axes.flat, strict=True):
    name = f"{type(basis).__name__} {getattr(basis, 'family', '')}"
    posterior = tb.solve(tb.Regression(x, y, tb.FullBayes(), basis=basis))
    print(f"{name:13} log evidence {posterior.log_evidence:6.1f}")
    tb.plots.basis(basis, grid, ax).set_title(name)
plt.show()
