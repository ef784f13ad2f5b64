"""What happens to the coded rows when one column is changed: to another level, or by a step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from twinbayes.common.arrays import EPSILON, Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design, NewRows
from twinbayes.design.table_design import TableDesign
from twinbayes.io.spellings import Kind
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.workflow.effects.averaging import Change
from twinbayes.workflow.effects.population import Piece

#: A slope is a central difference over this share of the column's sd, to about ten digits.
STEP = 1e-5
#: A coded column that moves by this share of its sd within one step has a jump there.
JUMP = 0.05
#: The most cells of the design matrix that are coded at once.
BLOCK_CELLS = 2**21

type Coder = Callable[[pd.DataFrame], NewRows]


def with_column(frame: pd.DataFrame, column: str, values: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[column] = values
    return changed


def one_unit_apart(design: Design, column: str) -> Sequence[Any]:
    """Two values of a number or a date. Along a straight line, their difference is the slope."""
    spellings = design.spellings if isinstance(design, TableDesign) else {}
    if any(use.name == column and found.kind is Kind.DATE for use, found in spellings.items()):
        return list(pd.date_range("2000-01-01", periods=2))
    return [0.0, 1.0]


def level_changes(
    code: Coder, pieces: Iterable[Piece], column: str, levels: Sequence[Any], width: int
) -> Iterator[Change]:
    """Each later level against the first. Stratum s and level l make average s·(levels − 1) + l."""
    cells, count = pd.Series(levels).array, len(levels) - 1
    cells = pd.Categorical(cells) if isinstance(levels[0], str) else cells
    for frame, counts, strata in pieces:
        rows = len(frame)
        together = max(BLOCK_CELLS // (rows * (width + 1)), 1)
        for start in range(0, count, together):
            later = np.arange(start, min(start + together, count))
            # The first level rides along with the first block, as one call costs less than two.
            chosen = np.r_[0, later + 1] if start == 0 else later + 1
            copies = np.tile(np.arange(rows), len(chosen))
            coded = code(with_column(frame.take(copies), column, cells.take(chosen.repeat(rows))))
            if start == 0:
                first, coded = coded.take(slice(rows)), coded.take(slice(rows, None))
                copies = copies[rows:]
            targets = strata[copies] * count + later.repeat(rows)
            yield Change(coded, first.take(copies), targets, counts[copies])


def slope_changes(
    code: Coder, pieces: Iterable[Piece], column: str, dataset: Dataset
) -> Iterator[Change]:
    """A small step either side of each row's own value. A date's slope is for one day."""
    sds, moves = np.sqrt(dataset.squares[:-1] / dataset.summary.rows), False
    advice = "to compare two of its values, pass values=[a, b]"
    for frame, counts, strata in pieces:
        rows, (sides, steps) = len(frame), _either_side(frame[column])
        try:
            both = code(with_column(frame.take(np.tile(np.arange(rows), 2)), column, sides))
        except InputError as error:
            raise InputError(
                f"the fit has no slope in {column!r} at some of these rows; {advice}. "
                f"A small step away from them, {error}"
            ) from None
        after, before = both.take(slice(rows)), both.take(slice(rows, None))
        gap = after.X - before.X
        moved = np.maximum(gap.max(axis=0), -gap.min(axis=0))
        if ((moved > JUMP * sds) & (sds > 0)).any():
            raise InputError(f"the fit jumps with {column!r}, so it has no slope; {advice}")
        terms = zip(after.groups, before.groups, strict=True)
        moves = moves or bool(moved.any() or np.any(after.offset != before.offset))
        moves = moves or any((one.values != other.values).any() for one, other in terms)
        yield Change(after, before, strata, counts, steps, gap)
    if not moves:
        raise InputError(f"at these rows the fit is level in {column!r}; {advice}")


def _either_side(cells: pd.Series) -> tuple[Any, Array]:
    """The values a step above followed by those a step below, and the distance between them."""
    if cells.dtype.kind == "M":
        day = pd.Timedelta(days=1)
        half = max(STEP * cells.std(ddof=0), pd.Timedelta(milliseconds=1)).round("ms")
        return pd.concat([cells + half, cells - half]).array, np.full(len(cells), 2 * half / day)
    x = cells.to_numpy(float)
    size = np.abs(x)
    sd = x.std() if np.ptp(x) else 0.01 * (size[0] or 1.0)
    # Near zero the step shrinks with x, so that log(x) and 1/x keep their accuracy.
    half = STEP * np.where(size, np.clip(size, 1e-7 * sd, sd), sd) + 64 * EPSILON * size
    high, low = x + half, x - half
    return np.concatenate([high, low]), high - low
