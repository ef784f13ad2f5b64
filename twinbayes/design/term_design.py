"""The columns of a model's terms, once their levels and the state of their bases are known."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design, NewRows
from twinbayes.design.batches import Batch
from twinbayes.design.groups import GroupRows
from twinbayes.design.rows import Chunk, require_size
from twinbayes.design.terms.expressions import Column
from twinbayes.design.terms.factors import term_name
from twinbayes.design.terms.groupings import Grouping
from twinbayes.design.terms.mixing import Mixer
from twinbayes.design.terms.model import ModelTerms, uses_of
from twinbayes.design.terms.products import fill, lay_out
from twinbayes.design.terms.syntax import transform_of
from twinbayes.io.frames import unused
from twinbayes.io.table import Use

#: The most cells in the summary of a design matrix that has more columns than its table.
MAX_SUMMARY_CELLS = 200_000_000

#: For each grouping, the codes given so far to levels that the training rows did not have.
type Unseen = dict[Grouping, dict[str, int]]


class TermDesign(Design):
    """Codes batches of rows. It holds none of them."""

    def __init__(self, model: ModelTerms) -> None:
        self.model, self.response_transform = model, transform_of(model.response)
        self.response_is_column = isinstance(model.response, Column)
        self.has_offset = bool(model.offsets)
        self._products = lay_out(model.ordinary, model.intercept)
        self._sizes = [product.size for product in self._products]
        #: Where the wiggles of each smooth term start, and where the last ones stop.
        self._edges = list(accumulate((s.size for s in model.smooths), initial=sum(self._sizes)))
        self.width = self._edges[-1]
        require_size(1, self.width)
        if max(self._sizes, default=0) > 1:
            self.shared_scales = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self.smooths = tuple(
            curve
            for smooth, start in zip(model.smooths, self._edges, strict=False)
            for curve in smooth.curves(start, model.ordinary)
        )
        self.group_terms = tuple(term for effects in model.varying for term in effects.terms())
        for name, count in Counter(n for term in self.group_terms for n in term.names).items():
            if count > 1:
                raise InputError(
                    f"the effect {name} is in {count} group terms. (x | g) has an intercept of "
                    "its own; for the slope alone, write (0 + x | g)"
                )

    @property
    def has_knots(self) -> bool:  # type: ignore[override]
        computed = (not isinstance(f.expression, Column) for f in self.model.factors())
        return bool(self.model.smooths) or any(computed)

    def require_size(self, rows: int) -> None:
        require_size(rows, self.width)
        cells = min(rows, self.width) * self.width
        if cells > MAX_SUMMARY_CELLS and self.width > len(self.inputs):
            raise InputError(
                f"{rows:,} rows by {self.width:,} columns is past the size limit of "
                f"{MAX_SUMMARY_CELLS:,} cells for a table with more columns than rows"
            )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return self.inputs_for(groups=True)

    def inputs_for(self, groups: bool) -> tuple[str, ...]:
        return tuple(dict.fromkeys(use.name for use in uses_of(self.model.predictors(groups))))

    @cached_property
    def names(self) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for name in (name for product in self._products for name in product.names()):
            names[unused(name, names) if name in names else name] = None
        for smooth in self.smooths:
            for number in range(smooth.columns.stop - smooth.columns.start):
                names[unused(f"{smooth.name}[{number + 1}]", names)] = None
        return tuple(names)

    @cached_property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        terms: dict[str, tuple[int, ...]] = {}
        spans = pairwise(accumulate(self._sizes, initial=0))
        for product, span in zip(self._products, spans, strict=True):
            terms[product.term] = (*terms.get(product.term, ()), *range(*span))
        return {term: columns for term, columns in terms.items() if columns}

    @cached_property
    def term_factors(self) -> Mapping[str, tuple[str, ...]]:
        found = {":".join(names := tuple(f.name for f in t)): names for t in self.model.ordinary}
        return {term: found[term] for term in self.terms}

    def plain_places(self) -> dict[Use, int]:
        """Where each column of the table that is a term as it stands is in the design matrix."""
        starts = zip(self._products, accumulate(self._sizes, initial=0), strict=False)
        alone = ((p.parts[0][0], start) for p, start in starts if len(p.parts) == 1)
        return {
            factor.expression.use: start
            for factor, start in alone
            if isinstance(factor.expression, Column) and not factor.category
        }

    def partners(self, column: str, groups: bool = True) -> tuple[str, ...]:
        self._require_input(column)
        uses = uses_of(self.model.involving(column).predictors(groups))
        return tuple(dict.fromkeys(use.name for use in uses if use.name != column))

    def mixer(self) -> Mixer | None:
        """What builds the mixing matrix, unless each term is one number on its own."""
        numbers = all(len(p.parts) == 1 and p.parts[0][1] for p in self._products)
        if numbers and max(self._sizes, default=0) <= 1:
            return None
        return Mixer(self._products, self.model.intercept)

    def mixing(self, means: Array) -> Array | None:
        return mixer.matrix(means) if (mixer := self.mixer()) else None

    def coded(
        self,
        batch: Batch,
        groups: bool = True,
        part: ModelTerms | None = None,
        unseen: Unseen | None = None,
    ) -> NewRows:
        """A batch's dense columns, group terms and offset. The terms not in `part` are 0."""
        part, unseen = part or self.model, {} if unseen is None else unseen
        terms = tuple(self._group_rows(batch, part, unseen)) if groups else ()
        return NewRows(self._dense(batch, part), terms, part.offset(batch))

    def chunk(self, batch: Batch) -> Chunk:
        """A batch of training rows, coded."""
        X, groups, offset = self.coded(batch)
        y = self.model.response.vector(batch)
        return Chunk(X, y - offset if self.has_offset else y, batch.weights, groups)

    def _dense(self, batch: Batch, part: ModelTerms) -> Array:
        if batch.matrix is not None:
            return batch.matrix
        columns = np.zeros((self.width, len(batch)))
        if len(batch):
            wanted = None if part is self.model else set(map(term_name, part.ordinary))
            with np.errstate(all="ignore"):
                fill(columns, self._products, batch, wanted)
                for smooth, edges in zip(self.model.smooths, pairwise(self._edges), strict=True):
                    if smooth in part.smooths:
                        smooth.fill(columns[slice(*edges)], batch)
        return columns.T

    def _group_rows(self, batch: Batch, part: ModelTerms, unseen: Unseen) -> Iterator[GroupRows]:
        codes = {
            grouping: grouping.codes(batch, unseen.setdefault(grouping, {}))
            for grouping in part.groupings()
        }
        for effects in self.model.varying:
            if effects in part.varying:
                yield from effects.rows(batch, codes[effects.grouping])
            else:
                for term in effects.terms():
                    shape = len(batch), len(term.effects)
                    yield GroupRows(np.zeros(len(batch), np.intp), np.zeros(shape))
