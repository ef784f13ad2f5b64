"""The one progress bar, for every long job."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    description: str, total: int | None, unit: str = "it", shown: bool | None = None
) -> Iterator[Callable[[int], object]]:
    """A bar on standard error, which is erased at the end.

    Args:
        description: The words before the bar.
        total: The position at which the job is done.
        unit: What the position counts.
        shown: By default the bar shows only on a terminal. It never shows if there is no
            standard error, as under pythonw.

    Yields:
        A function to call with the position reached.
    """
    if sys.stderr is None or not (sys.stderr.isatty() if shown is None else shown):
        yield lambda position: None
        return
    from tqdm import tqdm

    large = total is not None and total >= 10**5
    with tqdm(desc=description, total=total, unit=unit, unit_scale=large, leave=False) as bar:
        yield lambda position: bar.update(position - bar.n)
