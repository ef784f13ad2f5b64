"""Group terms such as (x | g): for each level of g, a few effects that add to the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Indices

#: The code of a level that the training rows did not have.
NEW_LEVEL = -1


@dataclass(frozen=True)
class GroupTerm:
    """The effects of one term are correlated, so (x || g) is two terms.

    Attributes:
        factor: The grouping, such as "g" or "a:b".
        effects: "1" for the intercept, and the name of the column of each slope.
        levels: The labels of the groups, in the order of their codes.
    """

    factor: str
    effects: tuple[str, ...]
    levels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The variable of each effect, such as "1|g" and "x|g"."""
        return tuple(f"{effect}|{self.factor}" for effect in self.effects)


class GroupRows(NamedTuple):
    """One group term on some rows. Row i adds values[i] · effects[codes[i]] to the fit.

    Attributes:
        codes: Each row's level. In new rows, the levels not seen in training are numbered
            downwards from `NEW_LEVEL`, so that rows of one new group share a code.
        values: Rows by effects: ones for an intercept, and a slope's column in the user's units.
    """

    codes: Indices
    values: Array

    def take(self, index: Indices | slice) -> "GroupRows":
        return GroupRows(self.codes[index], self.values[index])


def join_groups(parts: Sequence[tuple[GroupRows, ...]]) -> tuple[GroupRows, ...]:
    """The group terms of several sets of rows, one set under another."""
    return tuple(
        GroupRows(*map(np.concatenate, zip(*term, strict=True)))
        for term in zip(*parts, strict=True)
    )
