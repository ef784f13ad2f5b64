"""Documents as a sparse matrix of word counts. Most counts are 1, and need no further work."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from twinbayes.common.arrays import Array, Indices, real_array
from twinbayes.common.errors import InputError
from twinbayes.common.threads import map_shares

#: The fewest stored counts that are worth a thread.
SHARE_CELLS = 2**18


def word_counts(X: Any) -> Any:
    """X as a CSR matrix with each word once in a row. It may share X's memory."""
    counts = sparse.csr_array(X if sparse.issparse(X) else real_array(X, "X"))
    if real_array(counts.data, "X").dtype not in (np.float64, np.int64):
        counts = counts.astype(float)
    # Adding zero sums any repeated entries, in a third of the time that sorting the rows takes.
    return counts if counts.has_canonical_format else counts + sparse.csr_array(counts.shape)


def map_documents[T](work: Callable[[Any, slice], T], documents: Any) -> list[T]:
    """`work` of each thread's share of the documents, and of those documents' rows."""

    def share(rows: slice) -> T:
        starts = documents.indptr[rows.start : rows.stop + 1]
        cells = slice(starts[0], starts[-1])
        # Neither SciPy's slicing nor its constructor would leave a part of an array uncopied.
        some = sparse.csr_array((len(starts) - 1, documents.shape[1]))
        some.data, some.indices = documents.data[cells], documents.indices[cells]
        some.indptr = starts - starts[0]
        return work(some, rows)

    count = documents.shape[0]
    if documents.nnz < 2 * SHARE_CELLS:
        return [work(documents, slice(0, count))]
    return map_shares(share, count, max(count * SHARE_CELLS // documents.nnz, 1))


class Repeats(NamedTuple):
    """The stored counts that are not 1.

    Attributes:
        places: Where they are among the matrix's stored cells.
        counts: Their values.
        starts: Where each document's own begin, as in a CSR matrix.
        lengths: The total of all the counts in each document.
    """

    places: Indices
    counts: Array
    starts: Indices
    lengths: Array

    @classmethod
    def of(cls, documents: Any) -> "Repeats":
        """Find them, and so check every count."""
        places = np.flatnonzero(documents.data != 1)
        counts, starts = documents.data.take(places), np.searchsorted(places, documents.indptr)
        if not 0 <= counts.min(initial=0) <= counts.max(initial=0) < np.inf:
            raise InputError("X's word counts must be finite and not negative")
        lengths = np.diff(documents.indptr - starts).astype(counts.dtype)
        some = np.flatnonzero(np.diff(starts))
        lengths[some] += np.add.reduceat(counts, starts[some])
        return cls(places, counts, starts, lengths)


def distinct(values: Any) -> tuple[Indices, Any]:
    """Codes, and the distinct values that they index. Small whole numbers need no hash table."""
    top = values.max(initial=0)
    if top >= 8 * len(values) or ((whole := values.astype(np.intp, copy=False)) != values).any():
        return pd.factorize(values)  # type: ignore[no-any-return]
    seen = np.zeros(int(top) + 1, bool)
    seen[whole] = True
    found, codes = np.flatnonzero(seen), np.empty(len(seen), np.intp)
    codes[found] = np.arange(len(found))
    return codes.take(whole), found
