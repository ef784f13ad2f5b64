"""Bases ordered by frequency."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from twinbayes.common.arrays import Array, positive, whole
from twinbayes.common.errors import InputError
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.design.bases.base import RangeBasis

MAX_LEVELS = 10
#: A wavelet is tabulated at 2^DETAIL points for each shift of its finest level.
DETAIL = 8


@dataclass(eq=False)
class Fourier(RangeBasis):
    """sin(2πkx/period) and cos(2πkx/period), for k = 1 to `harmonics`.

    With no `period`, one period runs from end to end of the range. Outside it the curve repeats.
    """

    harmonics: int = 3
    period: float | None = None

    def labels(self) -> list[str]:
        numbers = self._numbered(whole(self.harmonics, "Fourier's harmonics"))
        return [f"{wave}{k}" for k in numbers for wave in ("sin", "cos")]

    def learn(self, spread: GaussRule) -> tuple[float, float]:
        if self.period is None:
            return super().learn(spread)
        return 0.0, positive(self.period, "Fourier's period")

    def functions(self, u: Array) -> Array:
        turns = np.outer(u % 1, np.arange(1, self.harmonics + 1))
        # Exact zeros: rounding error in sin(π) would pass for a column of its own.
        waves = np.exp(2j * np.pi * turns).view(float)
        waves[np.abs(waves) < 1e-14] = 0
        return waves[:, np.arange(2 * self.harmonics) ^ 1]


@dataclass(eq=False)
class Wavelet(RangeBasis):
    """The 2^levels − 1 wavelets 2^(j/2)·ψ(2ʲu − k), for j < `levels`, wrapped around the range.

    `family` is an orthogonal wavelet of PyWavelets, such as "haar", "db2" or "sym4".
    Outside the range each keeps its value at the nearer end.
    """

    levels: int = 3
    family: str = "haar"

    def labels(self) -> list[str]:
        if whole(self.levels, "Wavelet's levels") > MAX_LEVELS:
            raise InputError(f"Wavelet's levels must be at most {MAX_LEVELS}, not {self.levels}")
        _tabulated(self.family, self.levels)
        return [f"{level}.{shift}" for level in range(self.levels) for shift in range(2**level)]

    def functions(self, u: Array) -> Array:
        table = _tabulated(self.family, self.levels)
        size = table.shape[1]
        # The nudge keeps a value that lies on a jump on the same side in any units.
        cells = (u * size + 1e-6).clip(0, size - 1).astype(int)[:, None]
        shifts = (np.arange(0, size, size >> level) for level in range(self.levels))
        return np.hstack([row[cells - shift] for row, shift in zip(table, shifts, strict=True)])


@lru_cache(maxsize=8)
def _tabulated(family: str, levels: int) -> Array:
    """The first wavelet of each level, on a fine grid: the inverse transform of a single 1."""
    import pywt

    if family not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(family).orthogonal:
        raise InputError(
            f"Wavelet's family must be an orthogonal one such as 'haar' or 'db2', not {family!r}"
        )
    depth, rows = levels + DETAIL, []
    for level in range(levels):
        details = [np.zeros(2**finer) for finer in range(level, depth)]
        details[0][0] = 2 ** (depth / 2)
        rows.append(pywt.waverec([np.zeros(2**level), *details], family, "periodization"))
    return np.array(rows)
