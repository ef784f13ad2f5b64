"""The density of `build`'s model, row by row, against which the fast forms are checked."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.design.rows import Chunk
from twinbayes.models.regression import build
from twinbayes.problems.regression.problem import Regression

BLOCK_CELLS = 2**21
#: Evaluate the graph by NumPy, with no rewriting.
AS_WRITTEN = pytensor.compile.Mode(linker="py", optimizer=None)


def _blocks(problem: Regression) -> Iterator[Chunk]:
    size = max(BLOCK_CELLS // (problem.design.width + 8), 1)
    for chunk in problem.dataset.chunks():
        for start in range(0, len(chunk.y), size):
            part = slice(start, start + size)
            counts = None if chunk.weights is None else chunk.weights[part]
            yield Chunk(np.asarray(chunk.X[part], float), np.asarray(chunk.y[part], float), counts)


def _compile(model: pm.Model) -> Any:
    """A function from the value variables to the log prior and the log likelihood."""
    factors = [*model.basic_RVs, *model.potentials]
    terms = [term.sum() for term in model.logp(factors, sum=False)]
    is_data = [factor.name in ("y", "further_copies") for factor in factors]
    outputs = [sum(t for t, data in zip(terms, is_data, strict=True) if data == k) for k in (0, 1)]
    return pytensor.function(model.value_vars, outputs, mode=AS_WRITTEN, on_unused_input="ignore")


def row_by_row(problem: Regression, values: Mapping[str, Array]) -> tuple[Array, Array]:
    """The log density of each draw, in the unconstrained space, and a bound on its rounding."""
    count = len(values["weights"])
    prior, likelihood = np.zeros((2, count))
    compiled: dict[bool, tuple[pm.Model, Any]] = {}
    for block in _blocks(problem):
        weighted = block.weights is not None
        if weighted not in compiled:
            model = build(problem, block)
            compiled[weighted] = model, _compile(model)
        model, function = compiled[weighted]
        for name, part in zip(("X", "target", "sample_weight"), block[:3], strict=True):
            if part is not None:
                model[name].set_value(part, borrow=True)
        # Every constrained variable of these models is positive, and sampled as its logarithm.
        free = [
            np.log(values[var.name]) if model.rvs_to_transforms[var] else values[var.name]
            for var in model.free_RVs
        ]
        for draw in range(count):
            prior[draw], term = function(*(np.asarray(value[draw]) for value in free))
            likelihood[draw] += term

    summary = problem.dataset.summary
    beta: Any = values.get("noise_precision", getattr(problem.prior, "noise_precision", None))
    sizes = np.abs(summary.means) + np.sqrt(problem.dataset.squares / summary.rows)
    cell = 32 * EPSILON * (problem.dataset.target_size + np.abs(values["weights"]) @ sizes[:-1])
    terms = np.abs(prior) + np.abs(likelihood) + summary.rows
    # A residual is wrong by up to `cell`, and the summary holds ten digits.
    return prior + likelihood, 1e-7 + 1e-9 * terms + summary.rows * cell * (
        np.sqrt(beta) + beta * cell
    )
