"""Formulaic's transforms that learn from the data.

Formulaic learns their state from one whole column. Here it is learnt a chunk at a time, with the
rows' weights, and then handed to formulaic's own functions.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from formulaic.transforms import basis_spline, cyclic_cubic_spline, natural_cubic_spline

from twinbayes.common.arrays import Array, whole
from twinbayes.common.errors import InputError
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.design.bases.base import Basis, reference_whitening
from twinbayes.design.bases.ranks import Brackets, Ranks, observe_ranks

#: How many values are expanded at a time.
POINTS = 2**15


@dataclass(eq=False)
class Scale(Basis):
    """(x − mean)/sd. `center` and `scale` are True, False or a number to use instead."""

    center: bool | float = True
    scale: bool | float = True
    ddof: float = 1

    @property
    def nodes(self) -> int:
        return 2

    def labels(self) -> list[str]:
        return [""]

    def learn(self, spread: GaussRule) -> tuple[float, float]:
        centres, steps = spread.recurrence()
        centre = centres[0] if self.center is True else float(self.center)
        if self.scale is not True:
            return centre, float(self.scale) or 1.0
        squares = spread.total * (steps @ steps + (centres[0] - centre) ** 2)
        return centre, math.sqrt(squares / max(spread.total - self.ddof, 1)) or 1.0

    def expand(self, x: Array, state: tuple[float, float]) -> Array:
        return ((x - state[0]) / state[1])[:, None]


@dataclass(eq=False)
class BSplines(Basis):
    """`bs`. Unlike formulaic's default, the end polynomials go on outside the range, as in R."""

    df: int | None = None
    knots: Any = None
    degree: int = 3
    include_intercept: bool = False
    lower_bound: float | None = None
    upper_bound: float | None = None
    extrapolation: str = "extend"

    @property
    def sums_to_one(self) -> bool:
        return self.include_intercept

    @property
    def _inner(self) -> int:
        least = whole(self.degree, "degree", 0) + self.include_intercept
        if self.df is None:
            return 0 if self.knots is None else len(self.knots)
        if self.knots is not None:
            raise InputError("give df or knots, not both")
        return whole(self.df, "df", least) - least

    def labels(self) -> list[str]:
        count = self._inner + self.degree + self.include_intercept
        return self._numbered(count, 1 - self.include_intercept)

    def observe(self, x: Array, weights: Array | None, state: Brackets | None = None) -> Ranks:
        return observe_ranks(x, weights, state)

    def learn(self, spread: Ranks) -> dict[str, Any] | Brackets:
        """The state; or, where the values were thinned, where a second pass should look."""
        options, levels = self.get_params() | {"df": None}, np.linspace(0, 1, self._inner + 2)
        if self.knots is None and self._inner:
            if spread.slack:
                return spread.brackets(levels)
            options["knots"] = spread.quantiles(levels[1:-1])
        state: dict[str, Any] = {}
        basis_spline(spread.points[[0, -1]], **options, _state=state)
        return state

    def expand(self, x: Array, state: dict[str, Any]) -> Array:
        return _stacked(basis_spline(x, **self.get_params(), _state=state))

    def whitening(self, state: Any) -> Array | None:
        return None if self.include_intercept else reference_whitening(len(self.labels()))


@dataclass(eq=False)
class CubicSplines(Basis):
    """`cr`, the natural cubic splines, which are straight outside the range; or `cc`, cyclic."""

    df: int | None = None
    knots: Any = None
    lower_bound: float | None = None
    upper_bound: float | None = None
    constraints: Any = None
    cyclic: bool = False
    extrapolation: str = "extend"

    def labels(self) -> list[str]:
        if self.constraints not in (None, "center"):
            raise InputError("constraints must be None or 'center'")
        if self.knots is None:
            return self._numbered(
                whole(self.df, "df", 2 - self.cyclic - bool(self.constraints) or 1)
            )
        return self._numbered(len(set(self.knots)) + 2 - self.cyclic - bool(self.constraints))

    def observe(self, x: Array, weights: Array | None, state: Any = None) -> Ranks:
        """The knots are quantiles of the distinct values, so all of those are kept."""
        return Ranks.of(x, weights, None)

    def learn(self, spread: Ranks) -> dict[str, Any]:
        points, knots = spread.points, self.knots
        low = points[0] if self.lower_bound is None else self.lower_bound
        high = points[-1] if self.upper_bound is None else self.upper_bound
        if knots is None:
            count = len(self.labels()) + self.cyclic + bool(self.constraints)
            inside = points[(low <= points) & (points <= high)]
            knots = np.quantile(inside, np.linspace(0, 1, count)[1:-1])
        state: dict[str, Any] = {}
        free = replace(self, df=None, knots=knots, constraints=None)
        free.expand(points[[0, -1]], state)
        if self.constraints:
            parts = (slice(start, start + POINTS) for start in range(0, len(points), POINTS))
            sums = sum(spread.weights[part] @ free.expand(points[part], state) for part in parts)
            state["constraints"] = np.atleast_2d(sums / spread.weights.sum())
        return state

    def expand(self, x: Array, state: dict[str, Any]) -> Array:
        transform = cyclic_cubic_spline if self.cyclic else natural_cubic_spline
        return _stacked(transform(x, **self.get_params(), _state=state))


def _stacked(columns: dict[Any, Array]) -> Array:
    return np.array(list(columns.values()), dtype=float).T
