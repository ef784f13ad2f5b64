"""The factors of terms, each with its own columns: a number, a basis or a category."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.bases.base import reference_whitening
from twinbayes.design.batches import Batch
from twinbayes.design.rows import MAX_RANK
from twinbayes.design.terms.categories import Category, SeenLevels, as_contrasts
from twinbayes.design.terms.expressions import Expansion, Expression
from twinbayes.io.frames import listed, place, quoted
from twinbayes.io.labels import label
from twinbayes.io.numerals import numeral

#: The most levels of a category that the user has not asked for with C().
MAX_LEVELS = 1_000
#: The most levels of the `by` of a smooth.
MAX_CURVES = 50


class Factor:
    """A factor that adds up to 1 has a full coding, and a reduced one with a column fewer."""

    #: Whether the formula makes it a category with C(), whatever its cells hold.
    declared = False
    #: Whether it is the `by` of a smooth.
    splits_smooth = False
    #: The contrasts that C() asked for, until the levels are known.
    contrasts: Any = None
    category: Category | None = None
    #: The training means of the reduced columns, where the design matrix does not show them.
    centre: Array | None = None

    def __init__(self, expression: Expression) -> None:
        self.expression, self.name = expression, expression.name

    @classmethod
    def declare(
        cls,
        name: str,
        expression: Expression,
        contrasts: Any = None,
        *,
        levels: Iterable[Any] | None = None,
    ) -> Self:
        """C(x, contrasts, levels=...)."""
        factor = cls(expression)
        factor.name, factor.declared, factor.contrasts = name, True, as_contrasts(contrasts)
        if levels is not None:
            if not (labels := tuple(dict.fromkeys(map(label, levels)))):
                raise InputError("levels is empty")
            factor.category = Category.of(name, labels, factor.contrasts)
        return factor

    def observe(self, batch: Batch) -> list[SeenLevels]:
        return [SeenLevels.of(self.expression.categories(batch))]

    def require_few(self, seen: SeenLevels, complete: bool) -> None:
        """Refuse too many levels. Unless `complete`, there are more rows to come."""
        count, name = len(seen.labels), quoted(self.name)
        if self.splits_smooth and (count > MAX_CURVES or (complete and 3 * count > seen.rows)):
            raise InputError(
                f"by={name} gives each level its own curve, but it has {count:,} levels in "
                f"{seen.rows:,} rows. It must be a category of at most {MAX_CURVES} levels, "
                "with several rows in each"
            )
        mostly_unique = count == seen.rows >= 8 or count > max(20, seen.rows / 2)
        if not self.declared and (count > MAX_LEVELS or (complete and mostly_unique)):
            raise InputError(
                f"column {self.name!r} has {count:,} different values in {seen.rows:,} rows, such "
                f"as {min(seen.labels)[:40]!r}, so it looks like an identifier. Leave it out "
                f"('y ~ . - {name}'), make it a grouping factor with (1 | {name}), or ask for a "
                f"weight for each value with C({name})"
            )
        if count > MAX_RANK + 1:
            raise InputError(
                f"{self.name} has over {MAX_RANK:,} levels, which is past the size limit. "
                f"A grouping factor, (1 | {quoted(self.expression.name)}), may have more"
            )

    def learn(self, observed: list[SeenLevels]) -> None:
        self.require_few(observed[0], complete=True)
        self.category = Category.of(self.name, observed[0].ordered(), self.contrasts)

    @property
    def sums_to_one(self) -> bool:
        expanded = isinstance(self.expression, Expansion) and self.expression.sums_to_one
        return expanded or self.category is not None

    def size(self, reduced: bool) -> int:
        labels = self.category.levels if self.category else self.expression.labels
        return len(labels) - (reduced and self.sums_to_one)

    def names(self, reduced: bool) -> list[str]:
        if self.category and reduced:
            return [self.name + suffix for suffix in self.category.suffixes]
        labels = self.category.levels if self.category else self.expression.labels
        kept = labels[reduced and self.sums_to_one :]
        return [f"{self.name}[{text}]" if text or self.category else self.name for text in kept]

    def codes(self, batch: Batch) -> Indices:
        """The position of each row's level in a category."""
        assert self.category
        cells, column = self.expression.categories(batch), self.expression.name
        codes = self.category.index.find(cells.categories)[cells.codes]
        if (unseen := codes < 0).any():
            raise InputError(
                f"column {column!r} has the level {cells[unseen.argmax()]!r} at "
                f"{place(batch.index, unseen)}, which the fit has not seen; it knows "
                f"{listed(map(repr, self.category.levels), 8)}. To allow for further levels, "
                f"list them all when fitting: C({quoted(column)}, levels=[...])"
            )
        return np.asarray(codes)

    def columns(self, batch: Batch, reduced: bool) -> Array:
        """Columns by rows."""
        if self.category:
            return self.category.columns(self.codes(batch), reduced)
        values = self.expression.numbers(batch)
        return values[None] if values.ndim == 1 else values.T[reduced and self.sums_to_one :]

    def coding(self) -> Array:
        """The full columns times this are the reduced columns."""
        size = self.size(False)
        if self.category:
            return self.category.columns(np.arange(size), True).T
        return np.eye(size, size - 1, k=-1)

    def whitening(self) -> Array:
        """A matrix that turns the reduced columns into ones that a prior may treat alike."""
        if self.category:
            return self.category.whitening()
        if self.sums_to_one:
            return reference_whitening(self.size(True))
        found = None
        if isinstance(self.expression, Expansion) and len(self.expression.states) == 1:
            found = self.expression.basis.whitening(self.expression.states[0])
        return np.eye(self.size(True)) if found is None else found

    def notes(self) -> list[str]:
        """What the user should know of how a column came to be a category."""
        levels, notes = self.category.levels if self.category else (), []
        if len(levels) == 1:
            notes.append(f"{self.name!r} is always {levels[0]!r}, so it explains nothing.")
        if not self.declared and 2 * sum(map(bool, map(numeral, levels))) > len(levels):
            shown = listed(map(repr, levels), 3)
            notes.append(f"{self.name!r} is a category with the codes {shown}, not a number.")
        spelled: dict[str, str] = {}
        for level in levels:
            if (other := spelled.setdefault(level.casefold(), level)) != level:
                notes.append(
                    f"In {self.name!r}, {other!r} and {level!r} differ only in case, "
                    "and are separate levels."
                )
                break
        return notes


#: A product of factors, such as a:b.
type Term = tuple[Factor, ...]


def term_name(term: Term) -> str:
    return ":".join(factor.name for factor in term)
