"""Formulaic's transforms that learn from the data, taught from a `Spread` so that they stream."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import basis_spline, cyclic_cubic_spline, natural_cubic_spline

from twinbayes.arrays import Array, whole
from twinbayes.bases.base import Basis
from twinbayes.bases.spread import Spread
from twinbayes.errors import InputError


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

    def learn(self, spread: Spread) -> tuple[float, float]:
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
    def nodes(self) -> int | None:
        return None if self.knots is None and self._inner else 0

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

    def learn(self, spread: Spread) -> dict[str, Any]:
        options = self.get_params() | {"df": None}
        if self.nodes is None:
            options["knots"] = spread.quantiles(np.linspace(0, 1, self._inner + 2)[1:-1])
        state: dict[str, Any] = {}
        basis_spline(np.array([spread.low, spread.high]), **options, _state=state)
        return state

    def expand(self, x: Array, state: dict[str, Any]) -> Array:
        return _stacked(basis_spline(x, **self.get_params(), _state=state))

    def whitening(self, state: Any) -> Array | None:
        """(I + 11ᵀ)^½, so that the spline which is left out is not singled out."""
        size = len(self.labels())
        if self.include_intercept or size < 2:
            return None
        return np.eye(size) + (math.sqrt(size + 1) - 1) / size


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

    @property
    def nodes(self) -> int | None:
        return None if self.df is not None or self.constraints is not None else 0

    def labels(self) -> list[str]:
        if self.constraints not in (None, "center"):
            raise InputError("constraints must be None or 'center'")
        if self.knots is None:
            return self._numbered(whole(self.df, "df"))
        return self._numbered(len(set(self.knots)) + 2 - self.cyclic - bool(self.constraints))

    def learn(self, spread: Spread) -> dict[str, Any]:
        state: dict[str, Any] = {}
        points = spread.points if self.nodes is None else np.array([spread.low, spread.high])
        self.expand(points, state)
        if self.constraints:
            # Centre over the rows, not over the distinct values.
            free = self.expand(points, state | {"constraints": None})
            state["constraints"] = np.average(free, axis=0, weights=spread.weights)[None]
        return state

    def expand(self, x: Array, state: dict[str, Any]) -> Array:
        transform = cyclic_cubic_spline if self.cyclic else natural_cubic_spline
        return _stacked(transform(x, **self.get_params(), _state=state))


def _stacked(columns: dict[Any, Array]) -> Array:
    return np.array(list(columns.values()), dtype=float).T
