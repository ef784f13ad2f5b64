"""The training data of naive Bayes: a layout, the classes and a tally. There is no prior here."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinbayes.common.errors import DataWarning, InputError
from twinbayes.design.rows import as_weights
from twinbayes.problems.naive_bayes.columns import Layout
from twinbayes.problems.naive_bayes.inputs import read_labels
from twinbayes.problems.naive_bayes.tally import LabelledRows, Tally, tally


@dataclass(frozen=True, eq=False)
class Training:
    """Labelled rows, counted. All but `pieces` is plain data whose size does not grow with them.

    Attributes:
        layout: The columns, with their kinds and levels.
        classes: The class labels, sorted.
        tally: The counts and moments in each class.
        dropped: How many rows were left out because their class is missing.
        pieces: The coded rows, in the batches in which they came; None if they are not kept.
    """

    layout: Layout
    classes: tuple[Any, ...]
    tally: Tally
    dropped: int = 0
    pieces: tuple[LabelledRows, ...] | None = None

    @classmethod
    def empty(cls, layout: Layout, classes: Any = (), keep_rows: bool = True) -> "Training":
        """No rows yet. `classes` are included even if no row comes to have them."""
        labels = _sorted(read_labels(classes, len(classes))[1]) if len(classes) else ()
        return cls(
            layout, labels, Tally.empty(len(labels), layout), pieces=() if keep_rows else None
        )

    def extended(self, table: Any, y: Any, sample_weight: Any = None) -> "Training":
        """These rows and more, which may bring new classes and levels.

        Args:
            table: From `as_table`.
            y, sample_weight: As for `NaiveBayes`.
        """
        codes, labels = read_labels(y, table.shape[0])
        weights = None if sample_weight is None else as_weights(sample_weight, len(codes))
        keep: Any = codes >= 0 if weights is None else (codes >= 0) & (weights > 0)
        if not keep.any() and not self.tally.classes.any():
            raise InputError("there are no rows to fit" + (": y is all NaN" * bool(len(keep))))
        if dropped := int(np.count_nonzero(codes < 0)):
            warnings.warn(dropped_note(dropped), DataWarning, stacklevel=3)
        keep = None if keep.all() else np.flatnonzero(keep)
        if keep is not None:
            codes, weights = codes[keep], None if weights is None else weights[keep]
        layout, cells = self.layout.read(table, keep, learn=True)

        present = labels if keep is None else [labels[code] for code in np.unique(codes)]
        classes = _sorted({*self.classes, *present})
        places = {label: place for place, label in enumerate(classes)}
        recoded = np.array([places.get(label, -1) for label in labels], dtype=np.intp)
        moved = np.array([places[label] for label in self.classes], dtype=np.intp)
        rows, pieces = LabelledRows(recoded[codes], weights, cells), self.pieces
        counted = tally(rows, layout, len(classes))
        if self.tally.classes.any():
            counted = self.tally.widened(moved, len(classes)).merge(counted)
        if pieces is not None:
            if classes != self.classes:
                pieces = tuple(piece._replace(y=moved[piece.y]) for piece in pieces)
            # The cells may be the user's own arrays, which the user may go on to change.
            pieces += (rows._replace(cells=[None if c is None else c.copy() for c in cells]),)
        return Training(layout, classes, counted, self.dropped + dropped, pieces)


def _sorted(labels: Any) -> tuple[Any, ...]:
    try:
        return tuple(sorted(labels))
    except TypeError:
        raise InputError("y's labels must be all text or all numbers") from None


def dropped_note(count: int) -> str:
    return f"Dropped {count:,} {'row' if count == 1 else 'rows'} whose class is missing."
