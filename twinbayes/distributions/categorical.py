"""A distribution over labels."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from twinbayes.common.arrays import Array, Indices, Seed, tail_levels
from twinbayes.common.formatting import Printable, text_table
from twinbayes.distributions.base import Size

if TYPE_CHECKING:
    import pandas as pd


def label_array(labels: Any) -> NDArray[Any]:
    """Labels as a vector in which each keeps its type."""
    kinds = {type(label) for label in labels}
    if len(kinds) == 1 and np.isscalar(labels[0]):
        return np.array(labels)
    return np.fromiter(labels, object)


class Categorical(Printable):
    """An array of distributions over `labels`, which run along the last axis.

    `mean`, `var` and `std` are those of each label's indicator, so `mean` is `probabilities`.
    `cdf`, `ppf` and `interval` follow the order of `labels`.
    """

    def __init__(self, labels: tuple[Any, ...], log_weights: Array) -> None:
        self.labels, self.shape = label_array(labels), log_weights.shape[:-1]
        self._shifted = log_weights - log_weights.max(axis=-1, keepdims=True)

    @property
    def log_probabilities(self) -> Array:
        return np.asarray(self._shifted - np.log(np.exp(self._shifted).sum(-1, keepdims=True)))

    @property
    def probabilities(self) -> Array:
        weights = np.exp(self._shifted)
        return np.divide(weights, weights.sum(axis=-1, keepdims=True), out=weights)

    def mean(self) -> Array:
        return self.probabilities

    def var(self) -> Array:
        return self.probabilities * (1 - self.probabilities)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def mode(self) -> NDArray[Any]:
        """The most probable label."""
        return self.labels[self._shifted.argmax(axis=-1)]

    def _at(self, values: Array, label: Any, unknown: float) -> Array:
        places = {known: place for place, known in enumerate(self.labels.tolist())}
        find = np.vectorize(lambda one: places.get(one, -1), otypes=[np.intp])
        index = find(np.asarray(label, dtype=object)) + np.zeros(self.shape, np.intp)
        values = np.broadcast_to(values, index.shape + self.labels.shape)
        found = np.take_along_axis(values, index[..., None], axis=-1)[..., 0]
        return np.where(index < 0, unknown, found)[()]

    def logpmf(self, label: Any) -> Array:
        return self._at(self.log_probabilities, label, -np.inf)

    def pmf(self, label: Any) -> Array:
        return np.exp(self.logpmf(label))

    def cdf(self, label: Any) -> Array:
        return self._at(np.cumsum(self.probabilities, axis=-1), label, np.nan)

    def ppf(self, q: Any) -> NDArray[Any]:
        below = np.cumsum(self.probabilities, axis=-1)[..., :-1]
        index: Indices = (below < np.asarray(q)[..., None]).sum(axis=-1)
        return self.labels[index]

    def interval(self, confidence: float = 0.9) -> tuple[NDArray[Any], NDArray[Any]]:
        low, high = tail_levels(confidence)
        return self.ppf(low), self.ppf(high)

    def rvs(self, size: Size = None, random_state: Seed = None, *, seed: Seed = None) -> Any:
        """Independent labels, of shape `size` + `shape`."""
        sizes = () if size is None else tuple(np.atleast_1d(size))
        rng = np.random.default_rng(random_state if seed is None else seed)
        return self.ppf(rng.random(sizes + self.shape))

    def to_frame(self) -> "pd.DataFrame":
        """The probabilities, with one column for each label."""
        import pandas as pd

        return pd.DataFrame(np.atleast_2d(self.probabilities), columns=self.labels)

    def __repr__(self) -> str:
        return text_table(self.to_frame())
