"""The cross-products of all the columns, laid out for elimination at many precisions at once.

The first tier's levels, with cross-products G among their own effects and C with the rest, leave

    rest − Σₗ Cₗᵀ·Wₗ·Cₗ,    Wₗ = (Gₗ + Σ⁻¹)⁻¹,

where Σ is the effects' covariance over the noise variance. That is linear in W, so its
coefficients are found once. Levels with the same G, such as equal counts, share a pattern and a W.

The rest is one flat vector. It has a front for each later tier, as own effects by (own effects,
the ancestors' effects, the border) by levels, and then the border's upper triangle.
"""

from typing import Any

import numpy as np
from scipy import sparse

from twinbayes.analytic.blocks import limits
from twinbayes.analytic.blocks.columns import working_columns
from twinbayes.analytic.blocks.groupings import FactorTerms, elimination_order, patterns
from twinbayes.common.arrays import Array, Indices
from twinbayes.design.group_sums import padded
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.dataset import Dataset

#: The most cells for which the coefficients of W are stored as a dense array.
STORED_CELLS = 2**23

type Entries = tuple[Indices, Indices, Array]


class System:
    """What a dataset and the kinds of its priors fix, whatever the precisions.

    The columns after the first tier are numbered: later tiers, crossed factors, dense columns.

    Attributes:
        width: The border's width, with y as its last column.
        freedom: The rows, less the columns with a flat prior.
        grams, counts, pattern: The distinct G, how many levels have each, and each level's.
        full: The first tier's C on the last, well-filled columns, as effects by columns by levels.
        thin: Its C on the columns before those, sparse, with a row for each level and effect.
        fits_exactly: Set once the blocks are found to leave no noise that the sums can resolve.
        cells, seconds: Roughly the memory and time that one node takes, to size batches of work.
    """

    def __init__(self, dataset: Dataset, blocks: Blocks) -> None:
        terms, sums = dataset.design.group_terms, dataset.summary.groups
        self.tiers, self.ancestors, self.crossed = elimination_order(terms, sums)
        self.crossed_width = sum(grouping.size for grouping in self.crossed)
        limits.require_width(self.crossed_width, dataset.design.width, self.tiers[1:])
        self.columns = working_columns(dataset, blocks)
        self.width = self.crossed_width + len(self.columns.gram)
        self.freedom = dataset.summary.rows - self.columns.flat
        self.rows, self.residual_floor = dataset.summary.rows, dataset.residual_floor
        self.fits_exactly = False
        self._lay_out()
        self.border(self.rest)[self.crossed_width :, self.crossed_width :] = self.columns.gram
        self.cells, work = len(self.rest), self.width**3 / 60 + 3 * len(self.rest)
        work += 60 * len(self.columns.centre) ** 2 + len(self.columns.centre) ** 3 / 2
        if sums is not None:
            self.sums = sums.about(self.columns.origin, sums.shifts)
            self._fill_rest()
            work += self._prepare_first_tier()
            self.cells += self.grams.size * (1 if self._stored is not None else self.full.shape[1])
        self.seconds = 1e-9 * (work + 2000)

    def _lay_out(self) -> None:
        """Entry (i, j ≥ i) of the rest is at `_start[i] + _stride[i]·_slot[j]`."""
        later = self.tiers[1:]
        self._first_column: dict[FactorTerms, int] = {}
        self._fronts: list[tuple[slice, tuple[int, int, int]]] = []
        slots = sum(tier.effects for tier in later) + self.width
        parts, offset, slot = [], 0, 0
        for tier in later:
            level, effect = np.divmod(np.arange(tier.size), tier.effects)
            start = offset + (effect * (slots - slot) - slot) * tier.levels + level
            parts.append((start, np.full(tier.size, tier.levels), slot + effect))
            shape = tier.effects, slots - slot, tier.levels
            self._fronts.append((slice(offset, offset := offset + tier.size * shape[1]), shape))
            slot += tier.effects
        column = np.arange(self.width)
        parts.append((offset + column * self.width - slot, np.ones_like(column), slot + column))
        self._start, self._stride, self._slot = map(np.concatenate, zip(*parts, strict=True))
        self.rest = np.zeros(offset + self.width**2)
        count = 0
        for grouping in (*later, *self.crossed):
            self._first_column[grouping], count = count, count + grouping.size

    def fronts(self, rest: Array) -> list[Array]:
        """The later tiers' fronts, as effects by columns by nodes by levels."""
        views = (rest[:, place].reshape(-1, *shape) for place, shape in self._fronts)
        return [view.transpose(1, 2, 0, 3).copy() for view in views]

    def border(self, rest: Array) -> Array:
        """A view of the border in the rest, of one node or of many."""
        return rest[..., -(self.width**2) :].reshape(*rest.shape[:-1], self.width, self.width)

    def border_columns(self, grouping: FactorTerms) -> slice:
        """Where a crossed factor's effects are in the border."""
        start = self._first_column[grouping] - self._first_column[self.crossed[0]]
        return slice(start, start + grouping.size)

    def _place(self, i: Indices, j: Indices) -> Indices:
        return np.asarray(self._start[i] + self._stride[i] * self._slot[j])

    def _entries(self, one: FactorTerms, other: FactorTerms) -> Entries:
        """The cross-products of two factors, each with effect e of level l at l·effects + e."""
        parts = []
        for s, down in one.terms.items():
            for t, across in other.terms.items():
                left, right, sums = self.sums.pair(s, t)
                i = left[:, None, None] * one.effects + np.arange(down.start, down.stop)[:, None]
                j = right[:, None, None] * other.effects + np.arange(across.start, across.stop)
                parts.append([part.ravel() for part in np.broadcast_arrays(i, j, sums)])
        i, j, values = map(np.concatenate, zip(*parts, strict=True))
        return i, j, values

    def _with_dense(self, grouping: FactorTerms) -> Array:
        """A factor's cross-products with the working columns, a row for each level and effect."""
        parts = [padded(self.sums.dense[term], grouping.levels) for term in grouping.terms]
        return np.concatenate(parts, axis=1).reshape(grouping.size, -1) @ self.columns.seen

    def _fill_rest(self) -> None:
        dense = np.arange(len(self._slot))[-len(self.columns.gram) :]
        groupings = list(self._first_column.items())
        for index, (one, start) in enumerate(groupings):
            own = start + np.arange(one.size)[:, None]
            self.rest[self._place(own, dense)] = self._with_dense(one)
            for other, other_start in groupings[index:]:
                i, j, values = self._entries(one, other)
                self.rest[self._place(i + start, j + other_start)] = values

    def _prepare_first_tier(self) -> float:
        """Find the coefficients of W. Returns the nanoseconds that applying them takes."""
        first = self.tiers[0]
        levels, q = first.levels, first.effects
        i, j, values = self._entries(first, first)
        grams = np.zeros((q, q, levels))
        grams[i % q, j % q, i // q] = values
        self.grams, self.counts, self.pattern = patterns(grams)

        full, thin = [], []
        entries = {other: self._entries(first, other) for other in self._first_column}
        filled = sum(len(entries[other][2]) for other in self.crossed)
        crossed_is_full = first.size * self.crossed_width <= max(5 * filled, 2**12)
        for other, (i, j, values) in entries.items():
            if crossed_is_full and other in self.crossed:
                full.append(np.zeros((first.size, other.size)))
                full[-1][i, j] = values
            else:
                thin.append((i, j + self._first_column[other], values))
        wide = np.hstack([*full, self._with_dense(first)])
        self.full = wide.reshape(levels, q, -1).transpose(1, 2, 0).copy()
        self._stored = self._full_coefficients(wide)
        work = len(self.counts) * (8.0 + 3 * q**3)
        work += (wide.size * wide.shape[1] if self._stored is None else self._stored.size) / 4
        self.thin: Any = None
        if thin:
            i, j, values = map(np.concatenate, zip(*thin, strict=True))
            shape = first.size, len(self._slot) - wide.shape[1]
            self.thin = sparse.csr_array((values, (i, j)), shape=shape)
            self._scatter = self._thin_coefficients(wide)
            work += 2 * self._scatter.nnz
        return float(work)

    def _full_coefficients(self, wide: Array) -> Array | None:
        """Σ C[a]ᵀ·C[b] over each pattern's levels, with a row for each a, b and pattern."""
        q, width, levels = self.full.shape
        if len(self.counts) * (q * width) ** 2 > STORED_CELLS:
            return None
        if len(self.counts) == levels:
            products = self.full[:, None, :, None] * self.full[:, None]
            return np.asarray(products).transpose(0, 1, 4, 2, 3).reshape(-1, width**2)
        rows = wide.reshape(levels, -1)[np.argsort(self.pattern, kind="stable")]
        ends = np.cumsum(self.counts).tolist()
        parts = (rows[start:end] for start, end in zip([0, *ends], ends, strict=False))
        found = np.array([part.T.dot(part) for part in parts]).reshape(-1, q, width, q, width)
        return found.transpose(1, 3, 0, 2, 4).reshape(-1, width**2)

    def _thin_coefficients(self, wide: Array) -> Any:
        """The same for the thin columns, as a sparse map from W to the rest."""
        q, kinds, thin = self.tiers[0].effects, len(self.counts), self.thin
        row, count = np.repeat(np.arange(thin.shape[0]), np.diff(thin.indptr)), thin.shape[1]
        level, a = np.divmod(row, q)
        keys = (a * kinds + self.pattern[level]) * count + thin.indices
        keys, key = np.unique(keys, return_inverse=True)
        neighbours = np.bincount(level) / q + wide.shape[1]
        limits.require_links(q * min(neighbours[level].sum(), len(keys) * len(self._slot)))
        left = sparse.csr_array((thin.data, (key, level)), shape=(len(keys), len(self.pattern)))
        (a, pattern), i = np.divmod(keys // count, kinds), keys % count
        parts = []
        for b in range(q):
            source = (a * q + b) * kinds + pattern
            inner = (left @ (thin[b::q] if q > 1 else thin)).tocoo()
            upper = inner.col >= i[inner.row]
            k = inner.row[upper]
            parts.append((self._place(i[k], inner.col[upper]), source[k], inner.data[upper]))
            places = self._place(i[:, None], np.arange(count, len(self._slot)))
            outer = left @ wide[b::q]
            parts.append((places.ravel(), np.repeat(source, wide.shape[1]), outer.ravel()))
        places, sources, values = map(np.concatenate, zip(*parts, strict=True))
        return sparse.coo_array((-values, (places, sources)), (len(self.rest), q * q * kinds))

    def after_first_tier(self, W: Array) -> Array:
        """The rest at each node, given W as nodes by its entries by patterns."""
        nodes, (q, width, _) = len(W), self.full.shape
        flat = W.reshape(nodes, -1)
        if self.thin is None:
            rest = self.rest[None].repeat(nodes, 0)
        else:
            rest = np.ascontiguousarray((self._scatter @ flat.T).T).reshape(nodes, -1)
            rest += self.rest
        corner = self.border(rest)[:, -width:, -width:]
        if self._stored is not None:
            corner -= (flat @ self._stored).reshape(corner.shape)
            return rest
        weighted = np.einsum("nabl,bjl->anjl", self.by_level(W).reshape(nodes, q, q, -1), self.full)
        for part, columns in zip(weighted, self.full, strict=True):
            corner -= (part.reshape(nodes * width, -1) @ columns.T).reshape(corner.shape)
        return rest

    def first_cross(self, levels: Indices) -> Array:
        """C of some of the first tier's levels, as effects by (ancestors, border) by levels."""
        if self.thin is None:
            return self.full[..., levels]
        q, width = self.full.shape[:2]
        found = np.zeros((q, self._slot[-1] + 1, len(levels)))
        found[:, -width:] = self.full[..., levels]
        rows = self.thin[(levels[:, None] * q + np.arange(q)).ravel()].tocoo()
        found[rows.row % q, self._slot[rows.col], rows.row // q] = rows.data
        return found

    def first_cross_times(self, rest: Array) -> Array:
        """C times each row of values for the later columns, as rows by levels by effects."""
        width = self.full.shape[1]
        found = np.moveaxis(rest[:, -width:] @ self.full, 0, -1)
        if self.thin is not None:
            found = found + (self.thin @ rest[:, :-width].T).T.reshape(found.shape)
        return np.asarray(found)

    def by_level(self, values: Array) -> Array:
        """Values for each pattern, on the last axis, as values for each level."""
        return values if len(self.counts) == len(self.pattern) else values.take(self.pattern, -1)
