"""Categories and naive Bayes

With more than two outcomes the Beta becomes a Dirichlet, and updating is still counting. With
counts nₖ and concentrations aₖ:

    ML  nₖ/N      MAP  (nₖ + aₖ − 1)/Σ(n + a − 1)      predictive  (nₖ + aₖ)/Σ(n + a)

So Laplace's rule, to add 1 to every count, is the MAP at a = 2 and the predictive at a = 1. The
first table below is for the counts 3, 1 and 0, at a = 2.

Naive Bayes puts one such model on the class, and one on each feature within each class. It then
multiplies them: p(class | x) ∝ p(class) · Π p(xⱼ | class). Under ML a single count of zero vetoes
a class. Below, no walk has yet been in the rain, so ML is certain that none ever will be.
"""

import matplotlib.pyplot as plt
import pandas as pd

import twinbayes as tb

die = tb.solve(tb.Categories({"red": 3, "green": 1, "blue": 0}, tb.Dirichlet(2)))
shares = {"ML": die.ml()["probabilities"], "MAP": die.map()["probabilities"]}
shares["predictive"] = die.predictive().probabilities
print(pd.DataFrame(shares, die.problem.labels).round(3), end="\n\n")

days = pd.DataFrame(
    {
        "sky": ["sun", "sun", "cloud", "sun", "cloud", "rain", "cloud", "rain"],
        "weekend": [True, True, True, False, True, False, False, True],
    }
)
went = ["walk"] * 5 + ["bus"] * 3
posterior = tb.solve(tb.NaiveBayes(days, went, tb.Dirichlet(2)))

new = pd.DataFrame({"sky": ["cloud", "rain"], "weekend": [True, True]})
methods = {"ML": "ml", "MAP": "map", "predictive": "predictive"}
walk = {name: posterior.predictive(new, method).pmf("walk") for name, method in methods.items()}
table = pd.DataFrame(walk, ["cloudy weekend", "rainy weekend"])
print("P(walk)", table.round(3), sep="\n")

ax = table.plot.bar(rot=0, ylabel="probability of walking", figsize=(6.4, 3.6), ylim=(0, 1))
for bars in ax.containers:
    ax.bar_label(bars, fmt="%.2f")
plt.show()
