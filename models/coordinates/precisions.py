"""Coordinates for one or two log precisions, in which NUTS passes freely between modes.

The first, t, is the quantile at Φ(a) of a rough copy q of its density, so `a` is nearly a standard
normal. The second is u = centre(t) + width(t)·b. No formula goes into q, the centre or the width:
they are tabulated from the compiled model's own density. The map covers every real number, so a
poor table would slow the sampler and would not change the posterior.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_clip

from twinbayes.common.arrays import Array

#: The search for t's mass reaches this far either side of its start, in so many steps.
REACH, CELLS = 160, 256
#: The table ends where the density is this far below its peak, in nats.
DEPTH = 22.0
#: The slope in `a` is clipped here, so that a step passes over the valley between two modes. The
#: gradient only steers the steps, so clipping it leaves the posterior exact.
MAX_SLOPE = 4.0
#: The data that make t = a and u = b.
UNTABULATED = {"tabulated": 0.0, "cells": np.array([[0.0], [0], [1], [1], [0], [0], [0], [0]])}

#: From t and u, to the log density and its slope in u.
type Surface = Callable[[Array, Array], tuple[Array, Array]]


def graph(a: Any, b: Any, data: Any) -> tuple[Any, Any, Any]:
    """t, u and the log Jacobian. Without a second precision, `b` is None and u is t.

    q is exponential within each cell. A column of `data.cells` has the cell's first t; the mass
    below that; q there and the slope of log q; and the value and slope of u's centre and log width.
    """
    on = data.tabulated
    level = pt.erfc(-on * grad_clip(a, -MAX_SLOPE, MAX_SLOPE) / math.sqrt(2)) / 2
    cell = data.cells[:, (data.cells[1, 1:] < level).sum()]
    rise = pt.log1p(cell[3] * (level - cell[1]) / cell[2])
    step = rise / cell[3]
    t = on * (cell[0] + step) + (1 - on) * a
    log_jacobian = -on * ((a**2 + math.log(2 * math.pi)) / 2 + pt.log(cell[2]) + rise)
    if b is None:
        return t, t, log_jacobian
    log_width = cell[6] + cell[7] * step
    return t, cell[4] + cell[5] * step + pt.exp(log_width) * b, log_jacobian + log_width


def tabulate(surface: Surface, t_start: float, u_start: float | None) -> dict[str, Any]:
    """The data of `graph`, from grids that close in on the mass of t.

    Args:
        surface: The density in the untabulated coordinates.
        t_start, u_start: Where to start looking. `u_start` is None if there is no u.
    """
    t = np.linspace(t_start - REACH, t_start + REACH, CELLS + 1)
    u, log_width = np.full(len(t), u_start or 0.0), np.zeros(len(t))
    while True:
        with np.errstate(all="ignore"):
            if u_start is None:
                log = surface(t, u)[0]
            else:
                u, log_width, log = _conditional_modes(surface, t, u)
        log = np.where(np.isfinite(log), log, -np.inf)
        if not np.isfinite(log.max()):
            return UNTABULATED
        live = np.flatnonzero(log >= log.max() - DEPTH)
        finer = np.linspace(t[max(live[0] - 1, 0)], t[min(live[-1] + 1, CELLS)], CELLS + 1)
        if np.ptp(finer) > np.ptp(t) / 3 or np.ptp(finer) < 1e-6:
            return {"tabulated": 1.0, "cells": _cells(t, log, u, log_width)}
        t, u = finer, np.interp(finer, t, u)


def _conditional_modes(surface: Surface, t: Array, u: Array) -> tuple[Array, Array, Array]:
    """At each t: u's mode, the log of its width there, and Laplace's estimate of t's log density.

    Each step is exact for the log of a Gamma variable, which u nearly is.
    """
    u, log, curvature, step = u.copy(), np.zeros(len(t)), np.ones(len(t)), 1e-3
    moving = np.arange(len(t))
    for attempt in range(40):
        log[moving], slope = surface(t[moving], u[moving])
        bend = (slope - surface(t[moving], u[moving] + step)[1]) / step
        curvature[moving] = bend = np.where(np.isfinite(bend) & (bend > 1e-2), bend, 1e-2)
        change = np.nan_to_num(np.log(np.clip(1 + slope / bend, 1e-3, 1e3)))
        u[moving] += change
        unsettled = np.abs(change) * np.sqrt(bend) > 0.1
        hopeless = (attempt > 5) & ~(log[moving] > np.nanmax(log) - 50 * DEPTH)
        if not len(moving := moving[unsettled & ~hopeless]):
            break
    log_width = -np.log(curvature) / 2
    return u, log_width, log + log_width


def _cells(t: Array, log: Array, centre: Array, log_width: Array) -> Array:
    """The table, with a cell at each end for an exponential tail."""
    # The slight tilt leaves no cell exactly level, whose slope could not be divided by.
    log = np.maximum(log - log.max(), -DEPTH) + 1e-7 * np.arange(len(t))
    height, tail = np.exp(log), 10 / np.ptp(t)
    slope, centre_slope, width_slope = np.diff([log, centre, log_width]) / np.diff(t)
    mass = np.r_[height[0] / tail, height[:-1] * np.expm1(np.diff(log)) / slope, height[-1] / tail]
    below, first = np.cumsum(mass) / mass.sum(), np.r_[0, np.arange(len(t))]
    return np.array(
        [
            t[first],
            below[first],
            height[first] / mass.sum(),
            np.r_[tail, slope, -tail],
            centre[first],
            np.r_[0, centre_slope, 0],
            log_width[first],
            np.r_[0, width_slope, 0],
        ]
    )
