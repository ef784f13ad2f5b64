"""What is learnt from all the training rows before any is coded: levels and the state of bases."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array
from twinbayes.design.batches import Batch, Batches
from twinbayes.design.expressions import Code, Column, Expansion, Expression
from twinbayes.design.factors import Factor
from twinbayes.io.frames import listed
from twinbayes.io.numerals import numeral
from twinbayes.io.spellings import Kind


def survey(factors: Sequence[Factor], batches: Batches) -> None:
    """One pass over the rows, if any is needed, and one more for each basis inside another."""
    spellings, waiting = batches.reader.spellings, []
    for factor in factors:
        value = factor.expression
        if not isinstance(value, Column) or spellings[value.use].kind is Kind.TEXT:
            waiting.append(factor)
    parts = [part for factor in waiting for part in factor.expression.walk()]
    for column in (part for part in parts if isinstance(part, Column)):
        column.spelling = spellings[column.use]
    while parts or waiting:
        ready = [part for part in parts if all(map(_has_learnt, part.parts))]
        known = [factor for factor in waiting if _has_learnt(factor.expression)]
        for code in (part for part in ready if isinstance(part, Code)):
            code.require_rowwise(batches.first)
        learners: list[Any] = [part for part in ready if isinstance(part, Expansion)]
        learners += [factor for factor in known if _needs_levels(factor, batches)]
        if learners:
            found, _ = batches.scan(partial(_observe, learners), _merge)
            for learner, observed in zip(learners, found, strict=True):
                learner.learn(observed)
        done = {*filter(_has_learnt, ready), *known}
        parts = [part for part in parts if part not in done]
        waiting = [factor for factor in waiting if factor not in done]


def _has_learnt(expression: Expression) -> bool:
    return all(part.learnt for part in expression.walk() if isinstance(part, Expansion))


def _needs_levels(factor: Factor, batches: Batches) -> bool:
    if factor.insisted:
        return factor.levels is None
    if isinstance(factor.expression, Code):
        return isinstance(factor.expression.evaluate(batches.first), pd.Categorical)
    return isinstance(factor.expression, Column)


def _observe(learners: list[Any], batch: Batch) -> list[Any]:
    return [learner.observe(batch) for learner in learners]


def _merge(first: list[Any], second: list[Any]) -> list[Any]:
    return [a.merge(b) for a, b in zip(first, second, strict=True)]


def find_centres(factors: Sequence[Factor], batches: Batches) -> None:
    """A pass for the means of factors that appear only in interactions, if there are any."""
    if factors:
        sums, _ = batches.scan(partial(_sums, factors), operator.add)
        stops = np.cumsum([factor.size(True) for factor in factors])
        for factor, centre in zip(factors, np.split(sums[1:] / sums[0], stops), strict=False):
            factor.centre = centre


def _sums(factors: Sequence[Factor], batch: Batch) -> Array:
    weights = np.ones(len(batch)) if batch.weights is None else batch.weights
    return np.hstack([weights.sum(), *(f.columns(batch, True) @ weights for f in factors)])


def level_notes(factor: Factor) -> list[str]:
    """What the user should know of how a column came to be a category."""
    levels, notes = factor.levels or (), []
    if len(levels) == 1:
        notes.append(f"{factor.name!r} is always {levels[0]!r}, so it explains nothing.")
    if not factor.insisted and 2 * sum(map(bool, map(numeral, levels))) > len(levels):
        shown = listed(map(repr, levels), 3)
        notes.append(f"{factor.name!r} is a category with the codes {shown}, not a number.")
    spelled: dict[str, str] = {}
    for level in levels:
        if (other := spelled.setdefault(level.casefold(), level)) != level:
            notes.append(
                f"In {factor.name!r}, {other!r} and {level!r} differ only in case, "
                "and are separate levels."
            )
            break
    return notes
