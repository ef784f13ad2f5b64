"""The factors of terms, each with its own columns: a number, a basis or a category."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET
from scipy import sparse

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.batches import Batch
from twinbayes.design.expressions import Code, Expansion, Expression
from twinbayes.design.rows import MAX_RANK
from twinbayes.io.frames import listed, place, quoted
from twinbayes.io.spellings import as_labels, label

#: The most levels of a category that the user has not asked for with C().
MAX_LEVELS = 1_000


@dataclass(frozen=True)
class Levels:
    """The levels in some rows, and their order if the table declares one."""

    name: str
    insisted: bool
    rows: int
    seen: frozenset[str]
    order: tuple[str, ...] | None

    def __post_init__(self) -> None:
        if not self.insisted and len(self.seen) > MAX_LEVELS:
            raise self.identifier()
        if len(self.seen) > MAX_RANK + 1:
            raise InputError(
                f"{self.name} has over {MAX_RANK:,} levels, which is past the size limit"
            )

    def merge(self, other: "Levels") -> "Levels":
        order = self.order if self.order == other.order else None
        return Levels(
            self.name, self.insisted, self.rows + other.rows, self.seen | other.seen, order
        )

    def identifier(self) -> InputError:
        name = quoted(self.name)
        return InputError(
            f"column {self.name!r} has {len(self.seen):,} different values in {self.rows:,} rows, "
            f"such as {min(self.seen)[:40]!r}, so it looks like an identifier. Leave it out "
            f"('y ~ . - {name}'), or insist on a weight for each with C({name}) in a formula"
        )

    def ordered(self) -> tuple[str, ...]:
        count = len(self.seen)
        if not self.insisted and (count == self.rows >= 8 or count > max(20, self.rows / 2)):
            raise self.identifier()
        if self.order:
            return tuple(level for level in self.order if level in self.seen)
        try:
            return tuple(sorted(sorted(self.seen), key=float))
        except ValueError:
            return tuple(sorted(self.seen))


class Factor:
    """A factor that adds up to 1 has a full coding, and a reduced one with a column fewer."""

    insisted = False
    contrasts: Contrasts = TreatmentContrasts()
    #: A category's levels, once they are known.
    levels: tuple[str, ...] | None = None
    #: The training means of the reduced columns, where the design matrix does not show them.
    centre: Array | None = None

    def __init__(self, expression: Expression) -> None:
        self.expression, self.name = expression, expression.name

    @classmethod
    def category(
        cls,
        name: str,
        expression: Expression,
        contrasts: Any = None,
        *,
        levels: Iterable[Any] | None = None,
    ) -> Self:
        """C(x, contrasts, levels=...)."""
        factor = cls(expression)
        factor.name, factor.insisted = name, True
        if levels is not None:
            factor.levels = tuple(dict.fromkeys(map(label, levels)))
        contrasts = contrasts() if isinstance(contrasts, type) else contrasts
        if isinstance(contrasts, TreatmentContrasts) and contrasts.base is not UNSET:
            contrasts = type(contrasts)(label(contrasts.base))
        if contrasts is not None:
            known = isinstance(contrasts, Contrasts)
            factor.contrasts = contrasts if known else CustomContrasts(contrasts)
        return factor

    def _labels(self, batch: Batch) -> pd.Categorical:
        if isinstance(self.expression, Code):
            self.expression.evaluate(batch)
            return as_labels(self.expression.cells(batch), frozenset())
        values = self.expression.evaluate(batch)
        if not isinstance(values, pd.Categorical):
            raise InputError(f"{self.name} cannot be a category")
        return values

    def observe(self, batch: Batch) -> Levels:
        labels = self._labels(batch)
        seen = frozenset(labels.categories[np.flatnonzero(np.bincount(labels.codes))])
        order = tuple(labels.categories) if labels.ordered else None
        return Levels(self.name, self.insisted, len(batch), seen, order)

    def learn(self, levels: Levels) -> None:
        self.levels = levels.ordered()

    @property
    def sums_to_one(self) -> bool:
        expanded = isinstance(self.expression, Expansion) and self.expression.basis.sums_to_one
        return expanded or self.levels is not None

    @property
    def _fields(self) -> Any:
        if self.levels is not None:
            return self.levels
        return self.expression.labels if isinstance(self.expression, Expansion) else [""]

    def size(self, reduced: bool) -> int:
        return len(self._fields) - (reduced and self.sums_to_one)

    def names(self, reduced: bool) -> list[str]:
        if self.levels is None:
            fields = self._fields[reduced and self.sums_to_one :]
            return [f"{self.name}[{field}]" if field else self.name for field in fields]
        if not reduced:
            return [f"{self.name}[{level}]" for level in self.levels]
        self.coding  # noqa: B018 - it explains contrasts that do not fit the levels
        form = self.contrasts.get_factor_format(self.levels, reduced_rank=True)
        fields = self.contrasts.get_coding_column_names(self.levels, reduced_rank=True)
        return [form.format(name=self.name, field=field) for field in fields]

    @cached_property
    def coding(self) -> sparse.csr_array:
        """The full columns times this are the reduced columns."""
        size = self.size(False)
        if self.levels is None or size == 1 or self.contrasts is Factor.contrasts:
            return sparse.eye_array(size, size - 1, k=-1, format="csr")
        try:
            coding = sparse.csr_array(self.contrasts.get_coding_matrix(self.levels, sparse=True))
        except ValueError as error:
            raise InputError(f"in {self.name}, {error}") from None
        treatment = isinstance(self.contrasts, TreatmentContrasts)
        if coding.shape != (size, size - 1) or not (
            treatment or np.linalg.matrix_rank(np.c_[np.ones(size), coding.toarray()]) == size
        ):
            raise InputError(f"{self.name} needs {size - 1} independent contrasts of {size} levels")
        return coding

    def columns(self, batch: Batch, reduced: bool) -> Array:
        """Columns by rows."""
        if self.levels is None:
            values = self.expression.numbers(batch)
            return values[None] if values.ndim == 1 else values.T[reduced and self.sums_to_one :]
        labels = self._labels(batch)
        codes = pd.Index(self.levels, dtype=object).get_indexer(labels.categories)[labels.codes]
        if (unseen := codes < 0).any():
            raise InputError(
                f"column {self.expression.name!r} has the level {labels[unseen.argmax()]!r} at "
                f"{place(batch.index, unseen)}, which the fit has not seen; it knows "
                f"{listed(map(repr, self.levels), 8)}. To allow for further levels, "
                f"list them all when fitting: C({quoted(self.expression.name)}, levels=[...])"
            )
        if reduced and self.contrasts is not Factor.contrasts:
            return np.asarray(self.coding[codes].toarray().T)
        return np.asarray(np.arange(int(reduced), len(self.levels))[:, None] == codes)

    def whitening(self) -> Array:
        """A matrix that turns the reduced columns into ones that a prior may treat alike.

        For a coding C of K levels it is (CᵀHC)^(−½), where H = I − 11ᵀ/K: then the levels are
        exchangeable. For treatment coding that is (I + 11ᵀ)^½.
        """
        size = self.size(True)
        if isinstance(self.expression, Expansion) and not self.sums_to_one:
            found = self.expression.basis.whitening(self.expression.state)
            return np.eye(size) if found is None else found
        if size < 2:
            return np.eye(size)
        if isinstance(self.contrasts, TreatmentContrasts):
            return np.asarray(np.eye(size) + (np.sqrt(size + 1) - 1) / size)
        coding = self.coding.toarray()
        _, singular, rotation = np.linalg.svd(coding - coding.mean(axis=0), full_matrices=False)
        return np.asarray(rotation.T / singular @ rotation)
