"""One unknown: the intercept

Take y = b + 2x + noise, where the slope and the noise variance σ² are known. Only b is not, and
its prior is N(0, v). A Gaussian prior times a Gaussian likelihood is Gaussian. After m rows:

    mean = m·v/(m·v + σ²) × the ML intercept        variance = σ²·v/(m·v + σ²)

The posterior mean is the ML estimate shrunk towards the prior's mean. As rows arrive the data take
over: the factor tends to 1, and the variance to σ²/m.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

rng = np.random.default_rng(1)
v, noise_variance = 0.5, 1.0
x = rng.uniform(0, 1, 50)
y = 1.5 + 2 * x + rng.normal(0, noise_variance**0.5, 50)
prior = tb.Gaussian(mean=0, cov=v, noise_precision=1 / noise_variance)

_, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
b = np.linspace(-2, 3, 300)
ax.plot(b, np.exp(-(b**2) / (2 * v)) / np.sqrt(2 * np.pi * v), "--", color="grey", label="prior")
print("rows     ML    mean  formula  variance  formula")
for m in [1, 5, 50]:
    # Move the known part to the left. Then b is the weight of a column of ones.
    rest = y[:m] - 2 * x[:m]
    law = tb.solve(tb.Regression(np.ones(m), rest, prior, intercept=False)).marginal("weights")
    kept = m * v / (m * v + noise_variance)
    print(f"{m:4} {rest.mean():6.3f} {law.mean()[0]:7.3f} {kept * rest.mean():8.3f}", end="")
    print(f" {law.var()[0]:9.4f} {kept * noise_variance / m:8.4f}")
    ax.plot(b, law.pdf(b), label=f"m = {m}")
ax.axvline(1.5, color="black", linestyle=":", label="truth")
ax.set(xlabel="intercept b", ylabel="density")
ax.legend(frameon=False)
plt.show()
