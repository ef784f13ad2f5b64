"""The categories problem: how often each category came up, and a prior on their probabilities."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.log_counts import log_coefficient
from twinbayes.problems.base import Problem
from twinbayes.problems.count_priors import Dirichlet, as_counts, require_choice, split_labels

UNIFORM = Dirichlet(1)


class Categories(Problem):
    """Counts nₖ with likelihood c·Π θₖ^nₖ, and θ ~ Dirichlet.

    Args:
        counts: A sequence, or a dict or Series by label.
        prior: The prior on the probabilities.
        likelihood: "multinomial" for the counts, where c = N!/Π nₖ!; or "categorical" for one
            sequence of draws with these counts, where c = 1.
    """

    family = "categories"
    prior: Dirichlet
    counts: Array
    labels: tuple[Any, ...]
    #: The prior's concentration for each label.
    concentration: Array
    likelihood: str

    def __init__(
        self, counts: Any, prior: Dirichlet = UNIFORM, likelihood: str = "multinomial"
    ) -> None:
        if not isinstance(prior, Dirichlet):
            raise InputError(f"the prior must be Dirichlet(concentration), not {prior!r}")
        require_choice(likelihood, "likelihood", ("multinomial", "categorical"))
        labels, values = _labelled(counts)
        if len(values) < 2:
            raise InputError(f"counts must be of at least two categories, not {len(values)}")
        self._set(
            counts=values,
            labels=labels,
            prior=prior,
            concentration=prior.over(labels),
            likelihood=likelihood,
        )

    @property
    def log_constant(self) -> float:
        """log c."""
        return float(log_coefficient(self.counts)) if self.likelihood == "multinomial" else 0.0

    def _with(self, counts: Array) -> Self:
        return type(self)(dict(zip(self.labels, counts, strict=True)), self.prior, self.likelihood)

    def with_counts(self, counts: Any) -> Self:
        """This problem and more counts: one for each category, or some of them by label."""
        labels, values = _labelled(counts)
        if hasattr(counts, "items"):
            more = dict(zip(labels, values, strict=True))
            values = np.array([more.pop(label, 0.0) for label in self.labels])
            if more:
                raise InputError(
                    f"counts has the new category {next(iter(more))!r}, which the prior does not "
                    "cover; list it from the start, with a count of 0"
                )
        if len(values) != len(self.labels):
            raise InputError(f"counts has {len(values)} categories, not {len(self.labels)}")
        return self._with(self.counts + values)

    def describe(self) -> str:
        size = f"{self.counts.sum():,.0f} draws in {len(self.labels):,} categories"
        return f"Categories: {size}, {self.likelihood}, {self.prior!r}"

    @property
    def variables(self) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
        return {"probabilities": {"category": self.labels}}

    def observed(self) -> Array:
        """The counts and log c, since the same draws under another c are another event."""
        return np.append(self.counts, self.log_constant)

    def simulate(self, rng: np.random.Generator) -> tuple[dict[str, Array], Self]:
        probabilities = rng.dirichlet(self.concentration)
        counts = rng.multinomial(int(self.counts.sum()), probabilities)
        return {"probabilities": probabilities}, self._with(counts.astype(float))

    def log_likelihood(self, values: Mapping[str, Array]) -> Array:
        return np.asarray(self.log_constant + xlogy(self.counts, values["probabilities"]).sum(-1))


def _labelled(counts: Any) -> tuple[tuple[Any, ...], Array]:
    labels, values = split_labels(counts)
    values = as_counts(values, "counts")
    if values.ndim != 1:
        raise InputError(f"counts must hold one count a category, not be of shape {values.shape}")
    if repeated := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(f"counts has the category {repeated[0]!r} more than once")
    return labels or tuple(range(len(values))), values
