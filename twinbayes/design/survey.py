"""What is learnt from all the training rows before any is coded: levels and the state of bases."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.design.batches import Batch, TrainingBatches
from twinbayes.design.terms.expressions import Code, Column, Expansion, Expression
from twinbayes.design.terms.factors import Factor
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.io.spellings import Kind
from twinbayes.io.table import Use


class Learner(Protocol):
    """A basis, a category, a smooth or a grouping."""

    def observe(self, batch: Batch) -> list[Any]:
        """What it needs of some rows, as values that each have a method `merge`."""

    def learn(self, observed: list[Any]) -> None: ...


def survey(model: ModelTerms, batches: TrainingBatches) -> None:
    """One pass over the rows, if any is needed, and one more for each basis inside another."""
    computed = [e for e in (model.response, *model.predictors()) if not isinstance(e, Column)]
    parts = list(dict.fromkeys(part for expression in computed for part in expression.walk()))
    text = {use for use, spelling in batches.reader.spellings.items() if spelling.kind is Kind.TEXT}
    # Each entry is what may have to learn, and the values that must have learnt before it.
    waiting: list[tuple[Any, Sequence[Expression]]] = [
        *((part, part.parts) for part in parts if not isinstance(part, Column)),
        *(
            (factor, [value])
            for factor in model.factors()
            if not isinstance(value := factor.expression, Column) or value.use in text
        ),
        *((smooth, [smooth.x.expression]) for smooth in model.smooths),
        *((grouping, grouping.parts) for grouping in model.groupings()),
    ]
    gives_text: set[Expression] = set()
    while waiting:
        learners, later = [], []
        for item, inputs in waiting:
            if not all(map(_has_learnt, inputs)):
                later.append((item, inputs))
            elif isinstance(item, Code):
                gives_text |= {item} if item.inspect(batches.first) else set()
            elif not isinstance(item, Factor) or _needs_levels(item, gives_text):
                learners.append((item, inputs))
        if learners:
            uses = uses_of(value for _, inputs in learners for value in inputs)
            found = observe_all([learner for learner, _ in learners], batches, uses)
            for (learner, _), observed in zip(learners, found, strict=True):
                learner.learn(observed)
        # Exact quantiles of a streamed column may take a second look.
        waiting = [entry for entry in learners if not getattr(entry[0], "learnt", True)] + later


def _has_learnt(expression: Expression) -> bool:
    return all(part.learnt for part in expression.walk() if isinstance(part, Expansion))


def _needs_levels(factor: Factor, gives_text: set[Expression]) -> bool:
    asked = factor.declared or factor.splits_smooth
    text = isinstance(factor.expression, Column) or factor.expression in gives_text
    return factor.category is None and (asked or text)


def observe_all(
    learners: Sequence[Learner], batches: TrainingBatches, uses: Sequence[Use] | None = None
) -> list[list[Any]]:
    """What each learner needs of all the rows, in one pass. `uses` are the columns they read."""
    found: list[list[Any]]
    found, _ = batches.scan(partial(_observe, learners), partial(_merge, learners), uses)
    return found


def _observe(learners: Sequence[Learner], batch: Batch) -> list[list[Any]]:
    return [learner.observe(batch) for learner in learners]


def _merge(
    learners: Sequence[Learner], first: list[list[Any]], second: list[list[Any]]
) -> list[list[Any]]:
    merged = []
    for learner, ones, others in zip(learners, first, second, strict=True):
        merged.append([one.merge(other) for one, other in zip(ones, others, strict=True)])
        if isinstance(learner, Factor):  # An identifier is refused before it fills the memory.
            learner.require_few(merged[-1][0], complete=False)
    return merged


def find_centres(factors: Sequence[Factor], batches: TrainingBatches) -> None:
    """A pass for the means of factors that appear only in interactions, if there are any."""
    if factors:
        uses = uses_of(factor.expression for factor in factors)
        sums, _ = batches.scan(partial(_sums, factors), operator.add, uses)
        stops = np.cumsum([factor.size(True) for factor in factors])
        for factor, centre in zip(factors, np.split(sums[1:] / sums[0], stops), strict=False):
            factor.centre = centre


def _sums(factors: Sequence[Factor], batch: Batch) -> Array:
    weights = np.ones(len(batch)) if batch.weights is None else batch.weights
    return np.hstack([weights.sum(), *(f.columns(batch, True) @ weights for f in factors)])
