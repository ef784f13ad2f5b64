"""Bases of one shape, repeated at equal steps across the range."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from twinbayes.common.arrays import Array, positive, whole
from twinbayes.design.bases.base import RangeBasis


@dataclass(eq=False)
class Spline(RangeBasis):
    """`size` B-splines on equally spaced knots. Outside the range they go on as straight lines.

    They add up to 1, so beside an intercept a regression leaves the first out, as it does a
    category's first level. The degree is lowered to size − 1 where it must be.
    """

    size: int = 8
    degree: int = 3

    @property
    def sums_to_one(self) -> bool:
        return True

    def labels(self) -> list[str]:
        whole(self.degree, "Spline's degree")
        return self._numbered(whole(self.size, "Spline's size", 2))

    def functions(self, u: Array) -> Array:
        from scipy.interpolate import BSpline

        degree = min(self.degree, self.size - 1)
        knots = np.arange(-degree, self.size + 1) / (self.size - degree)
        splines = BSpline(knots, np.eye(self.size), degree)
        inside = u.clip(0, 1)
        values: Array = splines(inside)
        outside = u != inside
        values[outside] += (u - inside)[outside, None] * splines(inside[outside], nu=1)
        return values


@dataclass(eq=False)
class _Centred(RangeBasis):
    size: int = 8
    width: float = 1.0

    def labels(self) -> list[str]:
        positive(self.width, f"{type(self).__name__}'s width")
        return self._numbered(whole(self.size, f"{type(self).__name__}'s size"))

    def distances(self, u: Array) -> Array:
        """(x − centre)/s, for centres from end to end of the range, and s = width × their gap."""
        gaps = max(self.size - 1, 1)
        centres = np.arange(self.size) - (self.size - 1) / 2
        return ((u[:, None] - 0.5) * gaps - centres) / self.width


@dataclass(eq=False)
class Radial(_Centred):
    """`size` bumps exp(−(x − centre)²/2s²), with s = `width` × the gap between centres.

    Outside the range they fade to 0, so predictions return to the intercept.
    """

    def functions(self, u: Array) -> Array:
        return np.exp(-0.5 * self.distances(u) ** 2)


@dataclass(eq=False)
class Logistic(_Centred):
    """`size` steps 1/(1 + exp(−(x − centre)/s)), with s = `width` × the gap between centres.

    Outside the range they level off.
    """

    width: float = 0.5

    def functions(self, u: Array) -> Array:
        return np.asarray(expit(self.distances(u)))


@dataclass(eq=False)
class Tanh(_Centred):
    """`size` steps tanh((x − centre)/s), with s = `width` × the gap between centres.

    Outside the range they level off. tanh(a) = 2·logistic(2a) − 1, so with an intercept and the
    default widths this is the same model as `Logistic`.
    """

    def functions(self, u: Array) -> Array:
        return np.tanh(self.distances(u))
