"""Interpolation on an even grid.

SciPy's splines would do, but importing them takes a fifth of a whole `twinbayes fit`.
"""

import numpy as np

from twinbayes.common.arrays import Array

POINTS = 8
MIDDLE = (POINTS - 1) / 2
#: From the values at neighbouring points to their polynomial's coefficients, the highest first.
TO_COEFFICIENTS = np.linalg.inv(np.vander(np.arange(POINTS) - MIDDLE))


class EvenInterpolant:
    """At each x, the polynomial through the eight nearest points of the grid."""

    def __init__(self, grid: Array, values: Array) -> None:
        self._start, self._step = grid[0], (grid[-1] - grid[0]) / (len(grid) - 1)
        windows = np.arange(POINTS)[:, None] + np.arange(len(grid) - POINTS + 1)
        self._coefficients = TO_COEFFICIENTS @ values[windows]

    def __call__(self, x: Array) -> Array:
        place = (x - self._start) / self._step - MIDDLE
        window = np.fmin(np.fmax(np.rint(place), 0), self._coefficients.shape[1] - 1)
        offset = place - window
        result, *others = self._coefficients.take(window.astype(np.intp), axis=1)
        for coefficients in others:
            result *= offset
            result += coefficients
        return np.asarray(result)
