"""Blocks of array work, shared among as many threads as BLAS is allowed."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

#: BLAS's thread count is global, so one caller at a time lowers and restores it.
_LOCK = threading.Lock()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def map_shares[T](work: Callable[[slice], T], count: int, least: int) -> list[T]:
    """Split range(count) among threads, at least `least` to each, with one BLAS thread apiece."""
    if count < 2 * least or not _LOCK.acquire(blocking=False):
        return [work(slice(0, count))]
    try:
        allowed = min((library["num_threads"] for library in _blas().info()), default=1)
        workers = min(allowed, count // least)
        edges = [count * share // workers for share in range(workers + 1)]
        with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, map(slice, edges, edges[1:])))
    finally:
        _LOCK.release()


def block_rows(columns: int) -> int:
    """How many rows of this width stay in a processor's cache."""
    return max(2**16 // (columns + 8), 256)


def map_blocks(work: Callable[[slice], None], count: int, size: int) -> None:
    """Call `work` on every block of `size` items of range(count)."""

    if count <= size:
        return work(slice(0, count))

    def share(blocks: slice) -> None:
        for block in range(blocks.start, blocks.stop):
            work(slice(block * size, min((block + 1) * size, count)))

    map_shares(share, -(-count // size), 4)
