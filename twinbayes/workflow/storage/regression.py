"""A regression as plain data, and back: its design, the summary of its rows, and its prior."""

from dataclasses import replace

import numpy as np

from twinbayes.common.arrays import finite_array, positive
from twinbayes.design.base import Design
from twinbayes.design.group_sums import GroupSums, PairSums
from twinbayes.design.rows import ArrayRows, ForgottenRows
from twinbayes.design.state import design_from_state
from twinbayes.design.summary import Summary
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression
from twinbayes.problems.regression.repeats import without_rows
from twinbayes.workflow.storage.archive import State
from twinbayes.workflow.storage.priors import prior_from_state, prior_to_state


def to_state(problem: Regression) -> State:
    arguments = problem.arguments
    return {
        "design": problem.design.to_state(),
        "data": _data_to_state(arguments["X"]),
        "scaled_by": arguments["scaled_by"] and _data_to_state(arguments["scaled_by"]),
        "prior": prior_to_state(arguments["prior"]),
        "standardize": arguments["standardize"],
        "maximised": arguments["maximised"],
    }


def from_state(state: State) -> Regression:
    design = design_from_state(state["design"])
    return Regression(
        _data_from_state(state["data"], design),
        prior=prior_from_state(state["prior"]),
        standardize=state["standardize"],
        maximised=state["maximised"],
        scaled_by=state["scaled_by"] and _data_from_state(state["scaled_by"], design),
    )


def _data_to_state(dataset: Dataset) -> State:
    summary, kept = dataset.summary, without_rows(dataset)
    groups = summary.groups and vars(summary.groups) | {
        "pairs": [pair._asdict() for pair in summary.groups.pairs]
    }
    return {
        "rows": summary.rows,
        "means": summary.means,
        "factor": summary.factor,
        "groups": groups,
        "intercept": dataset.intercept,
        "float32_columns": dataset.float32_columns,
        "distinct_rows": kept.whole[:3] if kept.has_rows else None,
        "dropped": dataset.rows.dropped,
        "notes": dataset.rows.notes,
    }


def _data_from_state(state: State, design: Design) -> Dataset:
    means, factor = (finite_array(state[name], name) for name in ("means", "factor"))
    if not means.shape == factor.shape[1:] == (design.width + 1,):
        raise ValueError("its summary does not have the design's columns")
    summary = Summary(positive(state["rows"], "rows"), means, factor)
    if design.group_terms:
        summary = replace(summary, groups=_group_sums(state["groups"], design))
    rows = ArrayRows(*state["distinct_rows"]) if state["distinct_rows"] else ForgottenRows()
    rows.dropped, rows.notes = int(state["dropped"]), tuple(map(str, state["notes"]))
    return Dataset(design, rows, summary, state["intercept"], tuple(state["float32_columns"]))


def _group_sums(state: State, design: Design) -> GroupSums:
    pairs = tuple(PairSums(**pair) for pair in state["pairs"])
    sums = GroupSums(state["origin"], tuple(state["shifts"]), tuple(state["dense"]), pairs)
    counts = [len(term.levels) for term in design.group_terms]
    for s, t in np.ndindex(len(counts), len(counts)):
        if not 0 <= sums.pair(s, t).left.min() <= sums.pair(s, t).left.max() < counts[s]:
            raise ValueError("its sums are of levels that the design lacks")
    return sums
