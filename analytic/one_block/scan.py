"""Laying an even grid over t = log(α/β) that holds every mode and plateau of an integrand.

The integrand is smooth and decays at both ends, so the trapezoid rule's error falls exponentially
with the step. The grid grows until both ends are negligible, and is refined by its curvature.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.analytic.one_block.spectrum import Curve
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError

#: Truncation and step errors are each held to about exp(−DEPTH) of the integral.
DEPTH = 24.0
#: No grid reaches further than this in a log precision, which keeps it inside double precision.
REACH = 200.0
TOO_VAGUE = (
    "these rows say too little to pin down so vague a prior: the posterior of a precision spans "
    "more than double precision can. Add rows, or use a less vague prior"
)


class Grid(NamedTuple):
    """The posterior of the precisions on a grid, with its steps in t and in u = log β."""

    nodes: Nodes
    log_evidence: float
    step_t: float
    step_u: float


class Integrand(Protocol):
    """The joint density of the data and the unknown precisions."""

    @property
    def curve(self) -> Curve: ...

    def integrate(self, depth: float = DEPTH) -> Grid:
        """The posterior on a grid whose errors are about exp(−depth)."""

    def at_ratios(self, ratio: Array, mass: Array) -> Nodes:
        """Nodes at these values of λ = α/β, which are given these masses."""

    def with_curve(self, curve: Curve) -> "Integrand":
        """The same priors on other data."""


class Scan[T](NamedTuple):
    """What was found at each point of the grid, of which only `kept` have any mass."""

    found: T
    kept: slice
    top: float
    step: float
    #: Whether the grid met the limit of its reach before the integrand became negligible.
    cut_short: bool


def scan[T](
    measure: Callable[[Array], tuple[Array, float, T]],
    low: float,
    high: float,
    step: float,
    depth: float,
) -> Scan[T]:
    """Grow and refine a first grid.

    `measure(t)` gives how far the log integrand stands above the level at which it could be
    ignored, its highest value, and anything that the caller wants back.
    """
    floor, ceiling, cut_short = low - REACH, high + REACH, False
    while True:
        t = np.arange(low, high + step, step)
        height, top, found = measure(t)
        grow_low, grow_high = height[0] > 0 and low > floor, height[-1] > 0 and high < ceiling
        if grow_low or grow_high:
            low, high = low - 2 * depth * grow_low, high + 2 * depth * grow_high
            continue
        if not math.isfinite(top):
            raise InputError(TOO_VAGUE)
        cut_short |= bool(height[0] > 0 or height[-1] > 0)
        rise = height[1:] - height[:-1]
        bend = np.abs(rise[1:] - rise[:-1])
        # A peak between two nodes stands at most a quarter of the bend above them.
        reach = np.minimum(height[1:-1] + 0.25 * bend, depth)
        live = (reach > 0.0).nonzero()[0]
        first, last = int(live[0]), int(live[-1]) + 2
        # A peak with second difference b is summed with a relative error of exp(−2π²/b).
        roughness = float(np.fmax.reduce(bend * reach)) / (2 * math.pi**2)
        if not roughness > 1:
            return Scan(found, slice(first, last + 1), top, step, cut_short)
        low, high = floor, ceiling = float(t[first]), float(t[last])
        step /= min(1.1 * math.sqrt(roughness), 8)
