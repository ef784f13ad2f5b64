"""A progress bar for a pass over a large file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def progress(path: Path, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """A function to call with the position reached. It shows only on a terminal's stderr."""
    if total is None or not (sys.stderr and sys.stderr.isatty()):
        yield lambda position: None
        return
    from tqdm import tqdm

    with tqdm(
        desc=f"Reading {path.name}", total=total, unit=unit, unit_scale=True, leave=False
    ) as bar:
        yield lambda position: bar.update(position - bar.n)
