"""Laying a smooth's or a basis's knots again, when later rows lie well outside the first rows'.

Beyond its knots a curve is a straight line, or worse, however many rows are there.
"""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import reduce
from typing import Any

import numpy as np

from twinbayes.common.errors import InputError
from twinbayes.design.bases.base import RangeBasis
from twinbayes.design.bases.borrowed import BSplines, CubicSplines
from twinbayes.design.batches import Batch
from twinbayes.design.rows import JoinedRows, Rows
from twinbayes.design.table_design import TableDesign
from twinbayes.design.table_rows import CodedRows, StreamedRows, recoded
from twinbayes.design.terms.expressions import Expansion
from twinbayes.design.terms.model import ModelTerms
from twinbayes.design.terms.smooths import SmoothTerm

#: Later rows may lie this share of the knots' range outside it.
SLACK = 0.2


def covering(design: TableDesign, rows: JoinedRows) -> tuple[TableDesign, Rows]:
    """The design and rows as they are, or learnt afresh if the last part has outgrown the knots."""
    parts = [part for part in rows.parts if isinstance(part, CodedRows | StreamedRows)]
    complete = len(parts) == len(rows.parts)
    learners = _with_knots(design.model)
    outgrown = [each.name for each in learners if _is_outgrown(each, parts[-1].batches, complete)]
    if not outgrown:
        return design, rows
    if not complete:
        raise InputError(
            f"the new rows lie well outside the range that {outgrown[0]} was fitted on, and this "
            "fit has no rows from which to lay its knots again; fit all the rows together"
        )
    model = deepcopy(design.model)
    for learner in _with_knots(model):
        learner.forget()
        while not learner.learnt:
            seen = (learner.observe(batch) for part in parts for batch in part.batches)
            learner.learn(reduce(_merged, seen))
    design = TableDesign(model, design.spellings, design.origin)
    return design, JoinedRows(*(recoded(part, design) for part in parts))


def _merged(ones: list[Any], others: list[Any]) -> list[Any]:
    return [one.merge(other) for one, other in zip(ones, others, strict=True)]


def _with_knots(model: ModelTerms) -> list[Expansion | SmoothTerm]:
    """The bases whose range came from the rows, the innermost first; and then the smooths."""
    values = dict.fromkeys(part for value in model.predictors() for part in value.walk())
    bases = [value for value in values if isinstance(value, Expansion) and list(_ranges(value))]
    return [*sorted(bases, key=lambda basis: len(list(basis.walk()))), *model.smooths]


def _ranges(expansion: Expansion) -> Iterator[tuple[float, float]]:
    basis = expansion.basis
    for state in expansion.states:
        if isinstance(basis, RangeBasis) and basis.domain is None:
            yield state[0], state[0] + state[1]
        elif isinstance(basis, BSplines | CubicSplines) and basis.upper_bound is None:
            yield state["lower_bound"], state["upper_bound"]


def _is_outgrown(learner: Expansion | SmoothTerm, later: Iterable[Batch], has_rows: bool) -> bool:
    for batch in later:
        if isinstance(learner, Expansion):
            x, ends = learner.argument.numbers(batch), np.array(list(_ranges(learner))).T
        else:
            x, knots = learner.x.expression.vector(batch), learner.wiggles.knots
            ends = knots[[0, -1], None]
            # The first rows may have had too few distinct values for all the wiggles asked for.
            if has_rows and learner.wiggles.size < learner.k - 2 and not np.isin(x, knots).all():
                return True
        x, slack = x.reshape(len(batch), -1), SLACK * (ends[1] - ends[0])
        if ((x < ends[0] - slack) | (x > ends[1] + slack)).any():
            return True
    return False
