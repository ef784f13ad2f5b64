"""A regression as blocks of columns, each with its own prior.

    y = intercept + Σ Φₖwₖ + Σ Zₖbₖ + N(0, 1/β)

The ordinary terms and the wiggles of each smooth are dense columns Φ. A group term has columns Z
for each of its levels, which are never formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.design.groups import GroupTerm
from twinbayes.problems.priors import Hyperprior, Prior
from twinbayes.problems.priors.facts import NOISE_IS_IMPROPER

type Dimensions = dict[str, tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """The block adds mean + root·θ to the dense weights, with θ ~ N(0, sd²·I).

    Attributes:
        name: Where the sd is unknown, its variable is this name and "_sd".
        mean: One number for each dense column.
        root: Dense columns by the length of θ. Its rows are zero outside the block.
        sd: A number, a hyperprior, or None for a flat prior of density 1 on θ.
        times_noise: Whether the sd is further multiplied by the noise sd.
        wiggles: For a smooth, its dense columns. Their weights are the variable `name`.
    """

    name: str
    mean: Array
    root: Array
    sd: Hyperprior | float | None
    times_noise: bool = False
    wiggles: slice | None = None

    @property
    def variables(self) -> dict[str, Dimensions]:
        found: dict[str, Dimensions] = {}
        if self.wiggles:
            found[self.name] = {f"{self.name}_wiggle": tuple(range(self.root.shape[1]))}
        if isinstance(self.sd, Hyperprior):
            found[f"{self.name}_sd"] = {}
        return found


@dataclass(frozen=True, eq=False)
class GroupBlock:
    """Each level's effects are mixing·u, with u ~ N(0, diag(sds)·R·diag(sds)) and R ~ LKJ(eta).

    The sds and correlations that are reported are those of the effects, not of u.

    Attributes:
        sds: For each element of u, a hyperprior or a number.
        mixing: By default u's intercept is that at the mean of the slopes' columns, so that the
            prior does not depend on their origin. Where the user gave the intercept's prior,
            this is the identity.
        correlation_name: The variable of the correlations, such as "g_correlation".
        correlation: R, where it is known.
    """

    term: GroupTerm
    sds: tuple[Hyperprior | float, ...]
    mixing: Array
    correlation_name: str
    eta: float = 1.0
    correlation: Array | None = None

    @property
    def variables(self) -> dict[str, Dimensions]:
        term = self.term
        levels = {f"{term.factor}_level": term.levels}
        found: dict[str, Dimensions] = dict.fromkeys(term.names, levels)
        if any(isinstance(sd, Hyperprior) for sd in self.sds):
            found |= {f"{name}_sd": {} for name in term.names}
        pairs = tuple(f"{one}, {other}" for one, other in combinations(term.effects, 2))
        if pairs and self.correlation is None:
            several = {f"{self.correlation_name}_pair": pairs}
            found[self.correlation_name] = several if len(pairs) > 1 else {}
        return found

    def reported(self, covariance: Array) -> dict[str, Array]:
        """The sds and correlations as variables, given the covariance of u on the last two axes.

        The correlations are in the order of `numpy.triu_indices`.
        """
        effects = self.mixing @ covariance @ self.mixing.T
        sds = np.sqrt(np.diagonal(effects, axis1=-2, axis2=-1))
        found = {f"{name}_sd": sds[..., i] for i, name in enumerate(self.term.names)}
        i, j = np.triu_indices(sds.shape[-1], 1)
        with np.errstate(invalid="ignore"):
            correlations = effects[..., i, j] / (sds[..., i] * sds[..., j])
        found[self.correlation_name] = correlations[..., 0] if len(i) == 1 else correlations
        return {name: found[name] for name in self.variables if name in found}


@dataclass(frozen=True, eq=False, repr=False)
class Blocks(Prior):
    """The prior of a regression with groups, smooths or a prior for each term, with its numbers.

    Attributes:
        noise: The noise precision, its hyperprior, or None for p(β) = 1/β.
        label: How the prior prints.
        flat: The names of the columns whose prior is flat.
        maximised: Whether the unknown sds and correlations are set to the evidence's maximum.
        notes: Sentences for the user, on the columns and on the choice of default.
    """

    columns: tuple[ColumnBlock, ...]
    groups: tuple[GroupBlock, ...]
    noise: Hyperprior | float | None
    label: str
    flat: tuple[str, ...] = ()
    maximised: bool = False
    notes: tuple[str, ...] = ()

    scaled_by_data = True

    def __repr__(self) -> str:
        return self.label

    @property
    def variables(self) -> dict[str, Dimensions]:
        """The unknowns beside the intercept and the ordinary weights."""
        found: dict[str, Dimensions] = {}
        for column_block in self.columns:
            found |= column_block.variables
        for group_block in self.groups:
            found |= group_block.variables
        return found if isinstance(self.noise, float) else found | {"noise_precision": {}}

    def improper(self, columns: Sequence[str]) -> tuple[str, ...]:
        noise = (NOISE_IS_IMPROPER,) if self.noise is None else ()
        return noise + ((f"flat weights on {', '.join(sorted(self.flat))}",) if self.flat else ())
