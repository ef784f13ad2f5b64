"""The levels of a category, and the contrasts that turn them into columns.

Formulaic supplies each coding. Its own encoder is not used, since it must see all the rows at
once, and tells 6 from "6".
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.bases.base import reference_whitening
from twinbayes.io.labels import label, spelling_variants, word_key

#: The most levels under contrasts other than a reference level, whose matrix is dense.
MAX_CONTRASTED_LEVELS = 3_000


@dataclass(frozen=True)
class SeenLevels:
    """The levels in some rows, and their order if the table declares one."""

    rows: int
    labels: frozenset[str]
    order: tuple[str, ...] | None

    @classmethod
    def of(cls, cells: pd.Categorical) -> "SeenLevels":
        known = cells.categories.to_numpy(object)
        labels = frozenset(known[np.flatnonzero(np.bincount(cells.codes))].tolist())
        return cls(len(cells), labels, tuple(known.tolist()) if cells.ordered else None)

    def merge(self, other: "SeenLevels") -> "SeenLevels":
        order = self.order if self.order == other.order else None
        return SeenLevels(self.rows + other.rows, self.labels | other.labels, order)

    def ordered(self) -> tuple[str, ...]:
        """In the declared order; otherwise sorted, as numbers if they all are."""
        if self.order:
            return tuple(level for level in self.order if level in self.labels)
        levels = np.array(list(self.labels), object)
        try:
            numbers = levels.astype(float)
        except ValueError:
            return tuple(sorted(self.labels))
        order = np.argsort(numbers)
        if not (numbers[order[1:]] > numbers[order[:-1]]).all():  # Such as "1" and "01".
            order = np.lexsort([levels.astype(str), numbers])
        return tuple(levels[order].tolist())


class LevelIndex:
    """Finds labels among some levels. A new spelling of a level, as BERN of Bern, is that level."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels, self._positions = levels, dict(zip(levels, count(), strict=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return LevelIndex, (self.levels,)

    @cached_property
    def _words(self) -> dict[str, list[int]]:
        words: dict[str, list[int]] = {}
        for position, level in enumerate(self.levels):
            if not level.isdigit():
                words.setdefault(word_key(level), []).append(position)
        return words

    def find(self, labels: pd.Index) -> Indices:
        """The position of each label, or −1."""
        texts = labels.tolist()
        positions = np.fromiter(map(self._positions.get, texts, repeat(-1)), np.intp, len(texts))
        for place in np.flatnonzero(positions < 0):
            text = texts[place]
            alike = [] if text.isdigit() else self._words.get(word_key(text), [])
            if len(alike) == 1 and spelling_variants(Counter([text, self.levels[alike[0]]])):
                positions[place] = alike[0]
        return positions


def as_contrasts(contrasts: Any) -> Contrasts | None:
    """The second argument of C(): formulaic's contrasts, their class, or a matrix."""
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if isinstance(contrasts, TreatmentContrasts) and contrasts.base is not UNSET:
        return type(contrasts)(label(contrasts.base))
    known = contrasts is None or isinstance(contrasts, Contrasts)
    return contrasts if known else CustomContrasts(contrasts)


@dataclass(frozen=True, eq=False)
class Category:
    """K levels, coded in full by K indicators, or reduced to K − 1 columns.

    Attributes:
        levels: The labels, in order.
        suffixes: What follows the factor's name in each reduced column, such as "[T.b]".
        contrasts: The position of the reference level, or a matrix of levels by reduced columns.
    """

    levels: tuple[str, ...]
    suffixes: tuple[str, ...]
    contrasts: int | Array = 0

    @classmethod
    def of(cls, name: str, levels: Sequence[str], contrasts: Contrasts | None) -> "Category":
        levels, size = tuple(levels), len(levels)
        if contrasts is None or size == 1:
            return cls(levels, tuple(f"[T.{level}]" for level in levels[1:]))
        treatment = isinstance(contrasts, TreatmentContrasts)
        if not treatment and size > MAX_CONTRASTED_LEVELS:
            raise InputError(
                f"{name} has {size:,} levels, past the size limit of {MAX_CONTRASTED_LEVELS:,} "
                "for contrasts other than Treatment"
            )
        try:
            fields = list(contrasts.get_coding_column_names(levels, reduced_rank=True))
            form = contrasts.get_factor_format(levels, reduced_rank=True)
            suffixes = tuple(form.format(name="", field=field) for field in fields)
            if treatment:
                return cls(levels, suffixes, levels.index(min(set(levels) - set(fields))))
            matrix = np.array(contrasts.get_coding_matrix(levels), dtype=float)
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(f"in {name}, {error}") from None
        fits = matrix.shape == (size, size - 1) and np.isfinite(matrix).all()
        if not fits or np.linalg.matrix_rank(np.c_[np.ones(size), matrix]) < size:
            raise InputError(f"{name} needs {size - 1} independent contrasts of its {size} levels")
        return cls(levels, suffixes, matrix)

    @cached_property
    def index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    def columns(self, codes: Indices, reduced: bool) -> Array:
        """Columns by rows."""
        shown = np.arange(len(self.levels))
        if reduced and isinstance(self.contrasts, int):
            shown = shown[shown != self.contrasts]
        elif reduced:
            return np.asarray(self.contrasts).T[:, codes]
        return np.asarray(shown[:, None] == codes)

    def whitening(self) -> Array:
        """A matrix that turns the reduced columns into ones that make the levels exchangeable.

        For a coding C of K levels it is (CᵀHC)^(−½), where H = I − 11ᵀ/K.
        """
        if isinstance(self.contrasts, int) or len(self.levels) == 2:
            return reference_whitening(len(self.levels) - 1)
        centred = self.contrasts - self.contrasts.mean(axis=0)
        _, singular, rotation = np.linalg.svd(centred, full_matrices=False)
        return np.asarray(rotation.T / singular @ rotation)
