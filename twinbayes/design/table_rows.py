"""The training rows of a table: coded once if they are few, and otherwise at each reading."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce

import pandas as pd

from twinbayes.common.arrays import Array
from twinbayes.common.threads import map_and_merge
from twinbayes.design.batches import Batch, TrainingBatches
from twinbayes.design.one_pass import summarise
from twinbayes.design.rows import ArrayRows, Chunk, Rows
from twinbayes.design.summary import Summary
from twinbayes.design.term_design import TermDesign

#: A design matrix is kept whole up to the first size; past it, it is made in chunks of the second.
KEPT_CELLS = 2**24
CHUNK_CELLS = 2**21


def table_rows(design: TermDesign, batches: TrainingBatches) -> Rows:
    """The rows of a table under a design. Of a table in memory they keep only the columns used."""
    rows: Rows
    whole = batches.first if batches.table.in_memory else None
    if whole and (whole.matrix is not None or len(whole) * design.width <= KEPT_CELLS):
        design.require_size(len(whole))
        rows, tally = CodedRows(design, whole), whole.tally
    else:
        summary, tally = batches.scan(partial(_summarise, design), partial(_merge, design))
        rows = StreamedRows(design, [whole.detached()] if whole else batches, summary)
    rows.dropped, rows.notes = tally.dropped, batches.table.row_notes + tally.notes()
    rows.positions = whole.positions if whole else None
    return rows


class CodedRows(ArrayRows):
    """Rows whose design matrix is in memory, beside the columns that it was made from."""

    def __init__(self, design: TermDesign, batch: Batch) -> None:
        super().__init__(*design.chunk(batch))
        places = design.plain_places() if batch.matrix is None else {}
        self.design, self.batch = design, batch.detached(self.chunk.X, places)
        self.batches = [self.batch]

    def frames(self) -> Iterator[pd.DataFrame]:
        yield self.batch.frame(self.design.inputs)

    def offsets(self) -> Iterator[Array | float]:
        yield self.design.model.offset(self.batch)


class StreamedRows(Rows):
    """Rows that are coded again each time they are read."""

    def __init__(self, design: TermDesign, batches: Iterable[Batch], summary: Summary) -> None:
        self.design, self.batches, self.summary = design, batches, summary

    def _parts(self) -> Iterator[Batch]:
        return (part for batch in self.batches for part in _split(self.design, batch))

    def chunks(self) -> Iterator[Chunk]:
        return map(self.design.chunk, self._parts())

    def frames(self) -> Iterator[pd.DataFrame]:
        return (part.frame(self.design.inputs) for part in self._parts())

    def offsets(self) -> Iterator[Array | float]:
        return map(self.design.model.offset, self._parts())

    def summarise(self) -> Summary:
        return self.summary


def recoded(rows: CodedRows | StreamedRows, design: TermDesign) -> Rows:
    """The same rows under a design whose bases have changed."""
    again: Rows
    if isinstance(rows, CodedRows):
        again = CodedRows(design, rows.batch)
    else:
        summaries = (_summarise(design, batch) for batch in rows.batches)
        again = StreamedRows(design, rows.batches, reduce(partial(_merge, design), summaries))
    again.dropped, again.notes = rows.dropped, rows.notes
    return again


def _split(design: TermDesign, batch: Batch) -> Iterator[Batch]:
    design.require_size(len(batch))
    step = max(CHUNK_CELLS // max(design.width, 1), 2 * design.width, 1)
    return (batch.take(slice(start, start + step)) for start in range(0, len(batch), step))


def _summarise(design: TermDesign, batch: Batch) -> Summary:
    def of_part(part: Batch) -> Summary:
        return summarise(*design.chunk(part))

    merge: Callable[[Summary, Summary], Summary] = partial(_merge, design)
    return map_and_merge(of_part, _split(design, batch), merge)


def _merge(design: TermDesign, first: Summary, second: Summary) -> Summary:
    design.require_size(len(first.factor) + len(second.factor) or 1)
    return first.merge(second)
