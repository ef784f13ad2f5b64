"""Ridge and lasso as priors

A penalty is a log prior. One family holds both of the usual ones:

    p(w) = (q/2) · (α/2)^(1/q) / Γ(1/q) · exp(−(α/2)·|w|^q)

At q = 2 it is the Gaussian: it is conjugate, and its MAP is ridge, which here shrinks every
estimate by the same share. At q = 1 it is the Laplace, and its MAP is the lasso, which sets small
estimates to exactly zero.

That sparsity belongs to the MAP, and not to the posterior. The posterior has a sharp peak at zero
but no mass there, so its mean is zero only if the data are.
"""

import matplotlib.pyplot as plt
import numpy as np

import twinbayes as tb

# With X = I, each weight is measured once, and its least-squares estimate is its own y.
y = np.linspace(-4, 4, 80)
X = np.eye(len(y))
ridge = tb.solve(tb.Regression(X, y, tb.PowerExponential(2, 1, 1), intercept=False))
lasso = tb.solve(tb.Regression(X, y, tb.PowerExponential(1, 3, 1), intercept=False))

penalised = tb.lasso(X, y, penalty=3 / 2, intercept=False).weights
print("The MAP equals the lasso:", np.allclose(lasso.map()["weights"], penalised))
print("Zeros in the MAP:", np.sum(lasso.map()["weights"] == 0), "of", len(y))

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.plot(y, y, ":", color="grey", label="least squares")
left.plot(y, ridge.weights, label="q = 2: MAP and mean")
left.plot(y, lasso.map()["weights"], label="q = 1: MAP")
left.plot(y, lasso.weights, label="q = 1: mean")
left.set(xlabel="least-squares estimate", ylabel="weight")
left.legend(frameon=False)

one = tb.solve(tb.Regression([1], [1], tb.PowerExponential(1, 3, 1), intercept=False))
print(f"For an estimate of 1: MAP {one.map()['weights'][0]:.3f}, mean {one.weights[0]:.3f}")
tb.plots.marginal(one, "weights", right).set(title="q = 1, estimate 1", xlabel="weight")
plt.show()
