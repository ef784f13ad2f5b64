"""The coin in PyMC: probability ~ Beta(a, b), and the flips as the likelihood records them."""

import numpy as np
import pymc as pm

from twinbayes.models.categories import require_countable
from twinbayes.models.sampling.graphs import new_model
from twinbayes.problems.coin import Coin
from twinbayes.problems.count_priors import Fixed


def build(problem: Coin) -> pm.Model:
    require_countable(problem.counts)
    prior, likelihood = problem.prior, problem.likelihood
    with new_model() as model:
        if isinstance(prior, Fixed):
            probability = pm.Data("p", prior.p)
        else:
            probability = pm.Beta("probability", pm.Data("a", prior.a), pm.Data("b", prior.b))

        data = pm.Data("recorded", problem.recorded())
        seen = {"observed": data, "shape": data.shape}
        if likelihood == "bernoulli":
            pm.Bernoulli("flips", probability, **seen)
        elif likelihood == "geometric":
            pm.Geometric("waits", probability, **seen)
        elif likelihood == "binomial":
            trials = pm.Data("trials", np.array(problem.successes + problem.failures))
            pm.Binomial("successes", n=trials, p=probability, **seen)
        else:
            successes = pm.Data("successes", float(max(problem.successes, 1)))
            pm.NegativeBinomial("failures", n=successes, p=probability, **seen)
    return model
