"""All that a Gaussian regression needs of its rows: a count, the means and a factor of [X y]."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array
from twinbayes.design.group_sums import GroupSums


@dataclass(frozen=True, eq=False)
class Summary:
    """With A = [X y] and row weights c: rows = Σ cᵢ and FᵀF = Σ cᵢ (aᵢ − means)(aᵢ − means)ᵀ.

    With more rows than columns, F is the R of a QR decomposition, from which the rows cannot be
    recovered. Otherwise it is all but one of the rows, centred.
    """

    rows: float
    means: Array
    factor: Array
    #: The sums within each level of each group term, if there are any.
    groups: GroupSums | None = None

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows. The order of merging does not matter."""
        rows = self.rows + other.rows
        gap = other.means - self.means
        between = np.sqrt(self.rows * other.rows / rows) * gap
        factor = triangular(np.vstack([self.factor, other.factor, between]))
        groups = self.groups.merge(other.groups) if self.groups and other.groups else None
        return Summary(rows, self.means + gap * (other.rows / rows), factor, groups)

    def scatter_factor(self, centred: bool) -> Array:
        """A factor of the cross-products about the means, or about zero."""
        return self.factor if centred else np.vstack([self.factor, np.sqrt(self.rows) * self.means])


def triangular(matrix: Array) -> Array:
    """The R of a matrix's QR decomposition. A matrix that is clearly wide is left as it is."""
    rows, columns = matrix.shape
    if rows < columns - 1 or not matrix.size:
        return matrix[:columns]
    # On a narrow matrix that fits in the cache, blocking costs more than it saves.
    if matrix.size <= (2**17 if columns <= 64 else 8192):
        packed: Array = lapack.dgeqrf(matrix)[0]
    else:
        packed = lapack.dgeqrt(min(rows, columns, 8 if columns < 128 else 32), matrix)[0]
    upper = packed[:columns]
    return np.where(_upper_mask(*upper.shape), upper, 0.0) if columns <= 64 else np.triu(upper)


@cache
def _upper_mask(rows: int, columns: int) -> Any:
    """np.triu makes this at each call, which takes a tenth of a small fit's time."""
    return np.triu(np.ones((rows, columns), bool))
