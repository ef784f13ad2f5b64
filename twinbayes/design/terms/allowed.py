"""Everything that code in a formula may name. None of it reads, writes, imports or runs text."""

from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from twinbayes.common.errors import InputError

#: The most values that range, np.arange and np.linspace may give.
MAX_SEQUENCE = 100_000

_SHORT = "log log2 log10 log1p exp exp2 expm1 sqrt abs round sin cos tan tanh floor ceil sign"
_SHORT += " minimum maximum where"
_NUMPY = """
    all amax amin angle any argmax argmin around array asarray average choose clip column_stack
    count_nonzero datetime64 digitize e euler_gamma fix float32 float64 i0 imag inf int32 int64
    interp is_busday busday_count isclose isin isneginf isposinf max mean median min nan
    nan_to_num nanmax nanmean nanmedian nanmin nanstd nansum ones_like percentile pi polyval prod
    ptp quantile real round searchsorted select sinc stack std sum timedelta64 var vstack where
    zeros_like dot full_like int8 int16
"""
_CONTRASTS = "treatment SAS sum helmert diff poly custom"

#: Methods that do arithmetic, and so see booleans and whole numbers as floats.
ARITHMETIC_METHODS = frozenset(
    "add sub subtract mul multiply div divide truediv floordiv mod pow "  # noqa: SIM905
    "radd rsub rmul rdiv rtruediv rfloordiv rmod rpow".split()
)
_SERIES = """
    abs all any apply astype between case_when clip combine combine_first copy count eq fillna ge
    gt isin isna isnull le lt map mask max mean median min ne notna notnull pipe prod quantile
    replace round std sum to_numpy transform values var where T
"""
_DATES = """
    dt ceil components date day day_name day_of_week day_of_year dayofweek dayofyear days
    days_in_month daysinmonth floor hour hours is_leap_year is_month_end is_month_start
    is_quarter_end is_quarter_start is_year_end is_year_start isocalendar microsecond minute
    minutes month month_name nanosecond normalize quarter second seconds strftime time to_period
    as_unit total_seconds tz_convert tz_localize week weekday year
"""
_TEXT = """
    str capitalize casefold cat contains endswith extract find findall fullmatch get isalnum
    isalpha isascii isdecimal isdigit islower isnumeric isspace istitle isupper join len lower
    lstrip match removeprefix removesuffix rfind rsplit rstrip slice slice_replace split
    startswith strip swapcase title upper zfill
"""
#: The methods and attributes of a pandas Series, and of its `dt` and `str`.
METHODS = ARITHMETIC_METHODS | frozenset((_SERIES + _DATES + _TEXT).split())

_ACROSS = """
    argsort bfill cummax cummin cumprod cumsum diff duplicated ewm expanding ffill gradient groupby
    interpolate mode nunique pct_change rank roll rolling shift sort sort_values unique
    value_counts
"""
#: Functions and methods that always look at other rows, and are refused for that reason.
ACROSS_ROWS = frozenset(_ACROSS.split())


def require_short[T: float](length: T, most: int = MAX_SEQUENCE) -> T:
    if not length <= most:
        raise InputError(f"a length of {length} is past the size limit of {most:,}")
    return length


def _range(*bounds: int) -> list[int]:
    require_short(len(range(*bounds)))
    return list(range(*bounds))


def _arange(start: float, stop: float | None = None, step: float = 1) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    require_short((stop - start) / step)
    return np.arange(start, stop, step)


def _linspace(start: float, stop: float, num: int = 50, endpoint: bool = True) -> Any:
    require_short(num)
    return np.linspace(float(start), float(stop), num, endpoint)


def _is_elementwise(value: object) -> bool:
    return isinstance(value, np.ufunc) and value.signature is None


_BUILTINS: list[Callable[..., Any]] = [int, float, str, bool, list]

#: The functions and constants, by the names that a formula writes.
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SHORT.split()},
    **{f"np.{name}": value for name, value in vars(np).items() if _is_elementwise(value)},
    **{f"np.{name}": getattr(np, name) for name in _NUMPY.split() if name in vars(np)},
    **{name: TRANSFORMS[name] for name in ("I", "Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in _CONTRASTS.split()},
    **{builtin.__name__: builtin for builtin in _BUILTINS},
    "np.linalg.norm": np.linalg.norm,
    "range": _range,
    "np.arange": _arange,
    "np.linspace": _linspace,
}
