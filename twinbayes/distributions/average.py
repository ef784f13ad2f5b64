"""The average of several models' predictive distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.categorical import Categorical
from twinbayes.distributions.inversion import invert, invert_count


def average(components: Sequence[Any], weights: Array) -> Any:
    """Σₖ weightsₖ · componentsₖ, for distributions of one kind and shape and positive weights."""
    first = components[0]
    if len({(type(each) if hasattr(each, "pmf") else None, each.shape) for each in components}) > 1:
        raise InputError("the models' predictions are not of one kind and shape")
    if isinstance(first, Categorical):
        return _labels(components, weights)
    return (CountAverage if hasattr(first, "pmf") else Average)(components, weights)


def _labels(components: Sequence[Categorical], weights: Array) -> Categorical:
    labels = tuple(components[0].labels.tolist())
    logs = []
    for each, weight in zip(components, weights, strict=True):
        places = {label: place for place, label in enumerate(each.labels.tolist())}
        logs.append(each.log_probabilities[..., [places[x] for x in labels]] + np.log(weight))
    return Categorical(labels, logsumexp(logs, axis=0))


class Average(Distribution):
    """A mixture of continuous distributions."""

    def __init__(self, components: Sequence[Any], weights: Array) -> None:
        self.components, self.weights = tuple(components), weights / weights.sum()
        self.shape = components[0].shape

    def _mix(self, verb: str, *args: Any) -> Array:
        pairs = zip(self.weights, self.components, strict=True)
        return np.asarray(sum(weight * getattr(each, verb)(*args) for weight, each in pairs))[()]

    def mean(self) -> Array:
        return self._mix("mean")

    def var(self) -> Array:
        mean, pairs = self.mean(), zip(self.weights, self.components, strict=True)
        with np.errstate(invalid="ignore"):
            between = sum(weight * (each.mean() - mean) ** 2 for weight, each in pairs)
        return np.where(np.isinf(mean), np.inf, self._mix("var") + between)[()]

    def cdf(self, x: Any) -> Array:
        return np.minimum(self._mix("cdf", x), 1)

    def sf(self, x: Any) -> Array:
        return np.minimum(self._mix("sf", x), 1)

    def logpdf(self, x: Any) -> Array:
        total = -np.inf
        for weight, each in zip(self.weights, self.components, strict=True):
            total = np.logaddexp(total, np.log(weight) + each.logpdf(x))
        return np.asarray(total)[()]

    def ppf(self, q: Any) -> Array:
        """The mixture's quantile lies between the least and the greatest of its components'."""
        each = np.array([component.ppf(q) for component in self.components], dtype=float)
        low, high = each.min(axis=0), each.max(axis=0)
        level = np.broadcast_to(np.asarray(q, dtype=float), low.shape)
        inside = (level > 0) & (level < 1) & (low < high)
        ends = np.where(inside, [low, high], 0)
        start = np.where(inside, each[self.weights.argmax()], 0)
        found = self._solve(np.where(inside, level, 0.5), ends[0], ends[1], start)
        return np.where(inside, found, np.where(level == 0, low, high))[()]

    def _solve(self, q: Array, low: Array, high: Array, start: Array) -> Array:
        return invert(lambda x: (self.cdf(x), self._mix("pdf", x)), q, low, high, start)

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        """One model for each draw of the whole array, and then that model's own draw."""
        lead = size[: len(size) - len(self.shape)]
        chosen = rng.choice(len(self.weights), lead, p=self.weights)
        counts = np.bincount(np.ravel(chosen), minlength=len(self.weights))
        pairs = zip(counts, self.components, strict=True)
        drawn = np.concatenate([each.rvs((n, *self.shape), rng) for n, each in pairs if n])
        return np.asarray(rng.permutation(drawn).reshape(size))[()]


class CountAverage(Average):
    """A mixture of distributions on the whole numbers."""

    def logpmf(self, k: Any) -> Array:
        return self.logpdf(k)

    def pmf(self, k: Any) -> Array:
        return self.pdf(k)

    def _solve(self, q: Array, low: Array, high: Array, start: Array) -> Array:
        return invert_count(self.cdf, q, low - 1, np.minimum(high, 1e300))
