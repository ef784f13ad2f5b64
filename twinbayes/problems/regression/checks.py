"""Whether a regression's prior and data go together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import qr

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import Chunk, require_size
from twinbayes.problems import priors
from twinbayes.problems.priors import EmpiricalBayes, Flat, FullBayes, GPrior, ZellnerSiow

if TYPE_CHECKING:
    from twinbayes.problems.regression.problem import Regression

#: The most cells of streamed rows that are ever put in memory together.
MAX_GATHERED_CELLS = 200_000_000


def require_prior(prior: object) -> None:
    kinds = priors.RegressionPrior.__value__
    if not isinstance(prior, kinds):
        known = ", ".join(f"{kind.__name__}(...)" for kind in kinds.__args__)
        raise InputError(f"a regression's prior must be one of {known}, not {prior!r}")


def require_range(problem: "Regression") -> None:
    """Squares of the data, and their ratios, must fit in double precision."""
    squares = problem.squares
    if np.minimum.reduce(squares) > 1e-140 and np.maximum.reduce(squares) < 1e140:
        return
    wrong = ~(squares < 1e140) | ((squares <= 1e-140) & problem.factor.any(axis=0))
    if wrong.any():
        name = (*problem.names, problem.design.target)[wrong.argmax()]
        raise InputError(f"the spread of {name!r} is outside 1e-70 to 1e70; rescale it")


def require_fit(problem: "Regression") -> None:
    prior, rows, width = problem.prior, problem.summary.rows, problem.design.width
    require_size(len(problem.factor) or 1, width)
    if not width and not problem.intercept:
        raise InputError("there is nothing to fit: no columns and no intercept")
    for name in ("mean", "cov"):
        value = getattr(prior, name, None)
        if value is not None and value.ndim and len(value) != problem.scaling.size:
            raise InputError(
                f"the prior's {name} is for {len(value)} weights, but there are "
                f"{problem.scaling.size} columns (an intercept has its own flat prior)"
            )
    learns_scale = isinstance(prior, EmpiricalBayes | Flat | GPrior | ZellnerSiow) or (
        isinstance(prior, FullBayes) and None in (prior.weight_precision, prior.noise_precision)
    )
    least = 1 + problem.intercept + (width if isinstance(prior, Flat) else 0)
    if learns_scale and rows < least:
        raise InputError(
            f"{prior!r} needs at least {least} rows here to learn the noise, but there are "
            f"{rows:g} (n_samples={rows:g}; sample_weight counts rows). "
            "Add rows, or give a prior with numbers, such as NormalGamma"
        )
    if isinstance(prior, Flat | GPrior | ZellnerSiow):
        _require_full_rank(problem)


def rounding_level(problem: "Regression") -> float:
    """Below this, a singular value of the columns scaled to unit norm is rounding error."""
    squares, means = problem.squares[:-1], problem.summary.means[:-1]
    offset = problem.intercept * problem.summary.rows * means**2
    ratios = np.divide(offset, squares, out=np.zeros_like(squares), where=squares > 0)
    level = 8 * np.sqrt(len(squares) * max(problem.factor.shape)) + np.sqrt(ratios.sum())
    return min(EPSILON * float(level), 1e-6)


def _require_full_rank(problem: "Regression") -> None:
    norms = np.sqrt(problem.squares[:-1])
    if not len(norms):
        return
    if len(norms) > problem.freedom:
        cause = f"there are {len(norms)} columns and only {problem.summary.rows:g} rows"
    else:
        upper, order = qr(
            problem.factor[:, :-1] / np.where(norms, norms, 1), mode="r", pivoting=True
        )
        rank = np.count_nonzero(np.abs(upper.diagonal()) > rounding_level(problem))
        if rank == len(norms):
            return
        cause = f"{_listed(problem, order[rank:])}: constant, or a combination of other columns"
    raise InputError(
        f"{problem.prior!r} needs independent columns, but {cause}. "
        "Drop columns, or use FullBayes(), which allows this"
    )


def constant_notes(problem: "Regression") -> tuple[str, ...]:
    if isinstance(problem.scaling.kept, slice):
        return ()
    constant = np.flatnonzero(problem.scaling.scale == 0)
    return (f"Constant in these rows, and given weight 0: {_listed(problem, constant)}.",)


def _listed(problem: "Regression", columns: Array | np.ndarray) -> str:
    more = f" and {len(columns) - 5} more" if len(columns) > 5 else ""
    return ", ".join(repr(problem.names[column]) for column in columns[:5]) + more


def unchanged_chunks(problem: "Regression", whole: bool = False) -> Iterator[Chunk]:
    """The rows again. Large arrays and files are not copied, so check that they still add up."""
    summary, cells = problem.summary, 0
    totals = np.zeros_like(summary.means)
    for chunk in problem.rows.chunks():
        cells += chunk.X.size + chunk.y.size
        if whole and not problem.rows.in_memory and cells > MAX_GATHERED_CELLS:
            raise InputError(
                f"this needs every row in memory, and the limit is {MAX_GATHERED_CELLS:,} cells"
            )
        weights = np.ones(len(chunk.y)) if chunk.weights is None else chunk.weights
        totals += np.append(weights @ chunk.X, weights @ chunk.y)
        yield chunk
    size = np.abs(summary.means) + np.sqrt(problem.squares / summary.rows)
    if not (np.abs(totals / summary.rows - summary.means) <= 1e-9 * size).all():
        raise InputError("the data have changed since this problem was made; make it again")
