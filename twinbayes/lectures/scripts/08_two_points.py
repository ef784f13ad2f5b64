"""Two points, by hand

With noise precision β and the prior w ~ N(μ₀, Σ₀), the posterior is N(μ, Σ), where

    Σ⁻¹ = Σ₀⁻¹ + βΦᵀΦ        μ = Σ(Σ₀⁻¹μ₀ + βΦᵀy)

A new y is N(μᵀφ(x), 1/β + φ(x)ᵀΣφ(x)). Its variance is the noise plus our doubt about w.

Try it with y = wx + N(0, 1), the prior w ~ N(0, 1), and the points (0, 0) and (1, 1). Then Σ⁻¹ = 1
+ 0² + 1² = 2 and μ = ½. At x = 2 the mean is 1, and the variance is 1 + 2²·½ = 3.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

x, y = [0, 1], [0, 1]
posterior = tb.solve(tb.Regression(x, y, tb.Gaussian(0, 1, 1), intercept=False))

w, new = posterior.marginal("weights"), posterior.predictive([2])
print(f"w ~ N({w.mean()[0]:g}, {w.var()[0]:g})")
print(f"at x = 2, y ~ N({new.mean()[0]:g}, {new.var()[0]:g})")

ax = tb.plots.predictive(posterior, np.linspace(-3, 3, 100))
ax.plot(x, y, "ko", label="data")
ax.set(xlabel="x", ylabel="y")
ax.legend(frameon=False)
plt.show()
