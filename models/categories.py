"""Categories in PyMC: probabilities ~ Dirichlet(concentration), and the counts or the draws."""

import numpy as np
import pymc as pm

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.graphs import new_model
from twinbayes.problems.categories import Categories
from twinbayes.problems.coin import MAX_RECORDS


def require_countable(counts: Array) -> None:
    """PyMC holds counts in 32 bits, and wraps larger ones round without a word."""
    if counts.sum() >= 2**31:
        raise InputError("PyMC cannot hold counts that add up to 2**31 or more; solve can")


def build(problem: Categories) -> pm.Model:
    require_countable(problem.counts)
    labels = np.fromiter(problem.labels, object)
    with new_model(coords={"category": labels}) as model:
        concentration = pm.Data("concentration", problem.concentration, dims="category")
        probabilities = pm.Dirichlet("probabilities", concentration, dims="category")
        if problem.likelihood == "multinomial":
            counts = pm.Data("recorded", problem.counts.astype(int), dims="category")
            total = pm.Data("total", np.array(problem.counts.sum(), dtype=int))
            pm.Multinomial("counts", total, probabilities, observed=counts, dims="category")
        elif problem.counts.sum() <= MAX_RECORDS:
            # The order of the draws is not known, and changes nothing.
            codes = np.repeat(np.arange(len(labels)), problem.counts.astype(int))
            draws = pm.Data("recorded", codes)
            pm.Categorical("draws", probabilities, observed=draws, shape=draws.shape)
        else:
            raise InputError(
                f"the categorical model has one row a draw, and the limit is {MAX_RECORDS:,}; "
                "the multinomial has the same posterior"
            )
    return model
