"""The verbs of a continuous distribution, as SciPy's frozen distributions have them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from twinbayes.common.arrays import Array, Seed, tail_levels
from twinbayes.common.formatting import Printable, text_table

type Size = int | tuple[int, ...] | None


class Distribution(Printable, ABC):
    """An array of univariate distributions. Arguments broadcast against `shape`."""

    shape: tuple[int, ...] = ()
    #: The name of each element of a vector.
    labels: Sequence[Any] | None = None
    #: Where the elements depend on each other, what makes n draws of them all together.
    joint_draws: Callable[[int, np.random.Generator], Array] | None = None

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def var(self) -> Array: ...

    @abstractmethod
    def cdf(self, x: Any) -> Array: ...

    @abstractmethod
    def ppf(self, q: Any) -> Array: ...

    @abstractmethod
    def logpdf(self, x: Any) -> Array: ...

    def std(self) -> Array:
        return np.sqrt(self.var())

    def median(self) -> Array:
        return self.ppf(0.5)

    def pdf(self, x: Any) -> Array:
        return np.exp(self.logpdf(x))

    def sf(self, x: Any) -> Array:
        return 1 - self.cdf(x)

    def interval(self, confidence: Any = 0.9) -> tuple[Array, Array]:
        """The equal-tailed interval that holds `confidence` of the mass."""
        if np.ndim(confidence):
            lower, upper = np.vectorize(tail_levels)(confidence)
            return self.ppf(lower), self.ppf(upper)
        low, high = self.ppf(np.reshape(tail_levels(confidence), (2,) + (1,) * len(self.shape)))
        return low, high

    def rvs(self, size: Size = None, random_state: Seed = None, *, seed: Seed = None) -> Array:
        """Independent draws. A `size` that does not end in `shape` is put in front of it."""
        sizes = () if size is None else tuple(int(n) for n in np.atleast_1d(size))
        if sizes[len(sizes) - len(self.shape) :] != self.shape:
            sizes += self.shape
        rng = np.random.default_rng(random_state if seed is None else seed)
        if self.joint_draws is None:
            return self._draw(sizes, rng)
        count = math.prod(sizes[: len(sizes) - len(self.shape)])
        return self.joint_draws(count, rng).reshape(sizes)[()]

    def _draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.ppf(rng.random(size))

    def __repr__(self) -> str:
        if self.labels is not None and self.shape == (len(self.labels),):
            import pandas as pd

            figures = {"mean": self.mean(), "sd": self.std()}
            return text_table(pd.DataFrame(figures, list(map(str, self.labels))))
        with np.printoptions(precision=4, threshold=8):
            return f"<{type(self).__name__}: mean {self.mean()}, sd {self.std()}>"
