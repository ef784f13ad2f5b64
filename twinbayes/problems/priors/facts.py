"""The facts that a regression's prior states, so that nothing else need ask for its class.

With weights = T·θ, where T is the problem's scaling, every prior but the power-exponential is

    θ = mean + sd · cov^½ · z,    z ~ N(0, I),

and sd is further multiplied by the noise sd where `times_noise` is true.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.priors.base import Prior
from twinbayes.problems.priors.moments import label_order, split_labels
from twinbayes.problems.priors.precisions import HalfNormalSd, Hyperprior

NOISE_IS_IMPROPER = "p(noise_precision) = 1/noise_precision"


class DataScale(NamedTuple):
    """All that a prior given no numbers takes from the data. `columns` is the length of θ."""

    target_sd: float
    rows: float
    columns: int


class RegressionPrior(Prior):
    """A prior on the weights and the noise of a regression."""

    #: The columns that θ multiplies: as they are given, each scaled to unit variance, or
    #: turned so that ΦᵀΦ = rows·I.
    columns: Literal["given", "standardised", "whitened"] = "given"
    #: Whether `standardize` can change the posterior.
    may_standardize = True
    #: Whether the prior exists only where no column is a combination of the others.
    needs_independent_columns = False
    #: Whether the weights are normal given the precisions.
    is_normal = True
    #: Whether all the weights are shrunk by one precision that is learnt from them.
    shrinks_together = False
    times_noise = False
    #: Whether terms that are given this same prior are one block of columns.
    pools = False
    #: The unknowns beside the intercept and the weights.
    unknowns: tuple[str, ...] = ("noise_precision",)

    @property
    def variables(self) -> dict[str, dict[str, tuple[Any, ...]]]:
        return {name: {} for name in self.unknowns}

    @property
    def has_moments(self) -> bool:
        """Whether `moments` are the user's own, and so must be matched to the columns."""
        return "labels" in vars(self)

    @property
    def moments(self) -> tuple[Array, Array]:
        """The mean and the cov of the formula above. Either may be one number."""
        return np.zeros(()), np.ones(())

    def weight_sd(self, scale: DataScale) -> Hyperprior | float | None:
        """The sd of the formula above, or its hyperprior. None is a flat prior on θ."""
        return 1.0

    def noise(self, scale: DataScale) -> Hyperprior | float | None:
        """The noise precision β, or its hyperprior. None is the improper p(β) = 1/β."""
        return HalfNormalSd(scale.target_sd)

    @property
    def states_noise(self) -> bool:
        """Whether the user gave the noise a prior or a value here."""
        return False

    def improper(self, columns: Sequence[str]) -> tuple[str, ...]:
        """The parts of the prior that do not integrate to one."""
        return ()

    def least_rows(self, columns: int) -> int:
        """The fewest rows from which the noise can be learnt, beside one for an intercept."""
        return int(self.scaled_by_data)

    def widened(self, width: float, scale: DataScale) -> "RegressionPrior | None":
        """The prior with the weights' sd `width` times as large; None if it has no such sd."""
        return None

    def for_no_columns(self, scale: DataScale) -> "RegressionPrior":
        """The same prior on the noise, for a model of the intercept alone."""
        return self

    def standard_draw(self, size: int, rng: np.random.Generator) -> Array:
        """cov^½ · z."""
        cov, unit = self.moments[1], rng.standard_normal(size)
        return np.linalg.cholesky(cov) @ unit if cov.ndim == 2 else np.sqrt(cov) * unit

    def _keep_labels(self, *names: str) -> None:
        labels = {}
        for name in names:
            values, found = split_labels(getattr(self, name), f"{type(self).__name__}'s {name}")
            object.__setattr__(self, name, values)
            if found is not None:
                labels[name] = found
        object.__setattr__(self, "labels", labels)

    def matched_to(self, columns: Sequence[str]) -> Self:
        """The prior with its mean and cov in the order of these columns."""
        if not self.has_moments:
            return self
        matched, moved = copy(self), []
        moments: dict[str, Any] = dict(zip(("mean", "cov"), self.moments, strict=True))
        for name, labels in self.labels.items():
            order, value = label_order(labels, columns, name), moments[name]
            object.__setattr__(matched, name, value[np.ix_(*[order] * value.ndim)])
            moved += [name] * (labels != tuple(columns))
        object.__setattr__(matched, "labels", dict.fromkeys(self.labels, tuple(columns)))
        for name, value in moments.items():
            if value.ndim and len(value) != len(columns):
                raise InputError(
                    f"the prior's {name} is for {len(value)} weights, but there are "
                    f"{len(columns)} columns (an intercept has its own flat prior)"
                )
            if value.ndim and moved and name not in self.labels:
                raise InputError(
                    f"the prior's {moved[0]} is labelled in another order than the columns, and "
                    f"its {name} has no labels, so its order is in doubt; label both"
                )
        return matched
