"""Smooth terms such as s(x) and s(x, by=g). Their straight lines are ordinary terms."""

from collections.abc import Iterator, Sequence

import numpy as np

from twinbayes.common.arrays import Array, whole
from twinbayes.common.errors import InputError
from twinbayes.design.base import Smooth
from twinbayes.design.bases.ranks import Brackets, Ranks, observe_ranks
from twinbayes.design.bases.wiggles import Wiggles, learn_wiggles
from twinbayes.design.batches import Batch
from twinbayes.design.terms.factors import Factor, Term, term_name

#: k counts the constant and the straight line too, as in mgcv.
DEFAULT_K = 20
MAX_K = 200


class SmoothTerm:
    """The wiggles of x; with `by`, a copy of them for the rows of each level."""

    state: Wiggles | Brackets | None = None

    def __init__(self, x: Factor, by: Factor | None = None, k: int = DEFAULT_K) -> None:
        self.x, self.by, self.name = x, by, f"s({x.name})"
        self.k = whole(k, "k", 3)
        if self.k > MAX_K:
            raise InputError(f"k={self.k:,} is past the size limit of {MAX_K}")

    @property
    def learnt(self) -> bool:
        return isinstance(self.state, Wiggles)

    @property
    def wiggles(self) -> Wiggles:
        assert isinstance(self.state, Wiggles)
        return self.state

    def observe(self, batch: Batch) -> list[Ranks]:
        if self.x.declared:
            raise InputError(f"{self.name} needs numbers, not a category")
        assert not isinstance(self.state, Wiggles)
        x = self.x.expression.vector(batch)
        if np.abs(x).max() > 1e300:
            raise InputError(f"the values in {self.name} are too large; rescale them")
        return [observe_ranks(x, batch.weights, self.state)]

    def forget(self) -> None:
        self.state = None

    def learn(self, observed: list[Ranks]) -> None:
        self.state = learn_wiggles(observed[0], self.k - 2)

    @property
    def _levels(self) -> Sequence[str | None]:
        return self.by.category.levels if self.by and self.by.category else [None]

    @property
    def size(self) -> int:
        return self.wiggles.size * len(self._levels)

    def curves(self, start: int, ordinary: Sequence[Term]) -> Iterator[Smooth]:
        """Each curve that has wiggles, given where the term's columns start."""
        factors = (self.x, self.by) if self.by else (self.x,)
        line = next((term for term in ordinary if set(term) == set(factors)), factors)
        inputs = tuple(dict.fromkeys(use.name for use in self.x.expression.uses()))
        by, size = self.by.name if self.by else None, self.wiggles.size
        for number, level in enumerate(self._levels if size else ()):
            name = f"{self.name}:{by}[{level}]" if by else self.name
            columns = slice(start + number * size, start + (number + 1) * size)
            yield Smooth(name, columns, inputs, self.name, term_name(line), by, level)

    def fill(self, out: Array, batch: Batch) -> None:
        """Write the wiggles of a batch into `out`, which is columns by rows."""
        if not self.size:
            return
        x, codes = self.x.expression.vector(batch), self.by.codes(batch) if self.by else None
        curves = out.reshape(-1, self.wiggles.size, len(x))
        # A few rows at a time, which stay in the processor's cache while they are transposed.
        for rows in (slice(start, start + 8192) for start in range(0, len(x), 8192)):
            columns = self.wiggles(x[rows]).T
            if codes is not None:
                columns = columns * (np.arange(len(curves))[:, None, None] == codes[rows])
            curves[:, :, rows] = columns

    def notes(self) -> list[str]:
        few = f"{self.x.name!r} has fewer than three different values, so {self.name} is a line."
        return [] if self.size else [few]
