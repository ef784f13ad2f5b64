"""The rows that an effect is averaged over, and their strata under `by`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design
from twinbayes.design.rows import Chunk
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.problem import Regression

#: The most values of a number that `by` takes as levels.
MAX_NUMERIC_LEVELS = 50

#: Gives the rows afresh at each call: frames, each with how many times its rows count.
type Source = Callable[[], Iterator[tuple[pd.DataFrame, Array]]]


class Piece(NamedTuple):
    """Some rows, how many times each counts, and the number of each one's stratum."""

    frame: pd.DataFrame
    counts: Array
    strata: Indices


def chunks_and_frames(problem: Regression, lacking: str) -> Iterator[tuple[Chunk, pd.DataFrame]]:
    """The training rows as they were given, both coded and as the table's own columns.

    Args:
        lacking: What to tell the user if the fit has only a summary, or only coded rows.
    """
    dataset: Dataset = problem.arguments["X"]
    error = InputError(f"this fit kept only a summary of its rows; {lacking}")
    if not dataset.has_rows:
        raise error
    for chunk, frame in zip(dataset.chunks(), dataset.rows.frames(), strict=True):
        if not {*dataset.design.inputs} <= {*frame.columns}:
            raise error
        yield chunk, frame


def fitted_rows(problem: Regression, names: Sequence[str]) -> Source:
    """These columns of the training rows. Streamed rows are read a chunk at a time."""
    lacking = (
        f"this effect depends on {', '.join(names[:8])}, so pass a table to average over as rows="
    )

    def read() -> Iterator[tuple[pd.DataFrame, Array]]:
        for chunk, frame in chunks_and_frames(problem, lacking):
            counts = np.ones(len(frame)) if chunk.weights is None else chunk.weights
            yield (frame if len(names) == frame.shape[1] else frame[list(names)]), counts

    return list(read()).__iter__ if problem.dataset.rows.in_memory else read


def given_rows(design: Design, rows: Any, names: Sequence[str]) -> Source:
    """These columns of the user's own rows."""

    def read() -> Iterator[tuple[pd.DataFrame, Array]]:
        frames = (frame for frame in design.frames(rows, names) if len(frame))
        if (first := next(frames, None)) is None:
            raise InputError("rows is empty, so there is nothing to average over")
        yield first, np.ones(len(first))
        yield from ((frame, np.ones(len(frame))) for frame in frames)

    return read


def one_row_each(by: str | None, levels: Sequence[Any]) -> Source:
    """For an effect that is the same in every row of a stratum: one row for each."""
    frame = pd.DataFrame({by: list(levels)} if by else {}, pd.RangeIndex(len(levels)))
    return lambda: iter([(frame, np.ones(len(frame)))])


def levels_in(source: Source, design: Design, column: str, most: int) -> list[Any] | None:
    """A column's values among the rows, in order; None for a number with more than `most`."""
    seen: set[Any] = set()
    known = design.levels(column) if column in design.inputs else None
    for frame, _ in source():
        seen.update(frame[column].unique().tolist())
        is_text = isinstance(frame[column].dtype, pd.CategoricalDtype)
        if len(seen) > most and not is_text and known is None:
            return None
    order = {level: place for place, level in enumerate(known or ())}
    return sorted(seen, key=lambda level: (order.get(level, len(order)), level))


def strata_of(source: Source, design: Design, by: str | None) -> list[Any]:
    """The levels of `by` among the rows; one stratum, None, if there is no `by`."""
    if by is None:
        return [None]
    if (levels := levels_in(source, design, by, MAX_NUMERIC_LEVELS)) is None:
        raise InputError(
            f"by={by!r} has over {MAX_NUMERIC_LEVELS} values, so it is not a category. To see the "
            "effect at a few of its values, pass rows that have only those"
        )
    return levels


def pieces(source: Source, by: str | None, strata: Sequence[Any]) -> Iterator[Piece]:
    """The rows, with their strata. Rows that hold only categories are merged where they repeat."""
    for frame, counts in source():
        if len(frame) > 500 and all(dtype in ("category", "bool") for dtype in frame.dtypes):
            alike = frame.groupby(list(frame), observed=True, sort=False).ngroup().to_numpy()
            frame, counts = frame.iloc[np.unique(alike, True)[1]], np.bincount(alike, counts)
        codes = pd.Index(strata).get_indexer(frame[by]) if by else np.zeros(len(frame), np.intp)
        yield Piece(frame, counts, codes)
