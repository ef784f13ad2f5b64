"""Whether a regression's prior and data go together."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import qr

from twinbayes.common.arrays import Indices
from twinbayes.common.errors import InputError
from twinbayes.problems.priors import RegressionPrior
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.notes import listed


def require_prior(prior: object) -> None:
    if not (prior is None or isinstance(prior, RegressionPrior | Blocks | Mapping)):
        raise InputError(
            "a regression's prior must be one of Broad(), FullBayes(), EmpiricalBayes(), Flat(), "
            "Gaussian(...), NormalGamma(...), GPrior(...), ZellnerSiow() and "
            f"PowerExponential(...), or a dict with a prior for each term, not {prior!r}"
        )


def require_term_prior(term: str, prior: object) -> None:
    if not isinstance(prior, RegressionPrior) or prior.times_noise or prior.maximised:
        raise InputError(
            f"the prior of {term!r} must be Gaussian(mean, sd=...), Broad(), Flat() or "
            f"FullBayes(), not {prior!r}"
        )
    if prior.states_noise:
        raise InputError(
            f"the prior of {term!r}, {prior!r}, also states the noise. Leave that out, and give "
            "the noise its prior under the key 'noise'"
        )


def require_fit(dataset: Dataset, prior: RegressionPrior, columns: Indices | slice) -> None:
    """The rows must be enough for this prior on these columns."""
    rows, squares = dataset.summary.rows, dataset.squares[columns]
    needed = prior.least_rows(len(squares))
    if needed and rows < needed + dataset.intercept:
        raise InputError(
            f"{prior!r} needs at least {needed + dataset.intercept} rows here to learn the noise, "
            f"but the data count as {rows:.15g} (n_samples={rows:.15g}; sample_weight counts "
            "rows). Add rows, or give a prior with numbers, such as NormalGamma"
        )
    if prior.needs_independent_columns and len(squares):
        _require_full_rank(dataset, prior, columns)


def _require_full_rank(dataset: Dataset, prior: RegressionPrior, columns: Indices | slice) -> None:
    norms = np.sqrt(dataset.squares[columns])
    if len(norms) > dataset.freedom:
        cause = f"there are {len(norms)} columns and only {dataset.summary.rows:g} rows"
    else:
        unit = dataset.factor[:, columns] / np.where(norms, norms, 1)
        upper, order = qr(unit, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(upper.diagonal()) > dataset.rounding_level)
        if rank == len(norms):
            return
        labels = np.array([*dataset.design.names, dataset.design.target], dtype=object)
        names = labels[columns][order[rank:]]
        cause = f"these are constant, or a combination of other columns: {listed(list(names))}"
    raise InputError(
        f"{prior!r} needs independent columns, but {cause}. "
        "Drop columns, or use the default prior, which allows this"
    )
