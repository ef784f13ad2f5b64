"""Blocks of array work, shared among as many threads as BLAS is allowed."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, reduce
from itertools import chain, islice
from typing import Any

#: Each thread that takes pieces of a table holds one in memory, so there are no more than this.
MOST_THREADS = 4
#: BLAS's thread count is global, so one caller at a time lowers and restores it.
_LOCK = threading.Lock()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def worker_threads(most: int) -> Iterator[int]:
    """How many threads to start. Meanwhile they share BLAS's threads, and start none themselves."""
    if not _LOCK.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = min((library["num_threads"] for library in _blas().info()), default=1)
        workers = min(allowed, most)
        with _blas().limit(limits=allowed // workers):
            yield workers
    finally:
        _LOCK.release()


def map_shares[T](work: Callable[[slice], T], count: int, least: int) -> list[T]:
    """Split range(count) among threads, at least `least` to each."""
    if count < 2 * least:
        return [work(slice(0, count))]
    with worker_threads(count // least) as workers:
        edges = [count * share // workers for share in range(workers + 1)]
        return list(in_threads(work, map(slice, edges, edges[1:]), workers))


def in_threads[A, B](function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map`, with only a few items in hand at once. `Executor.map` would read them all first."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[B]] = deque()
        for item in items:
            # The context carries the caller's `np.errstate`.
            running.append(pool.submit(copy_context().run, function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def map_and_merge[A, T](
    function: Callable[[A], T], items: Iterable[A], merge: Callable[[T, T], T]
) -> T:
    """`function` of each of one or more items, merged in a balanced tree as the results arrive."""
    rest = iter(items)
    # Many jobs have one item, and need no threads. The first also fills any caches for the rest.
    stack = [function(next(rest))]
    if not (second := [*islice(rest, 1)]):
        return stack[0]
    rest = chain(iter(second), rest)
    del second
    with worker_threads(MOST_THREADS) as workers:
        for count, result in enumerate(in_threads(function, rest, workers), 2):
            stack.append(result)
            for _ in range((count & -count).bit_length() - 1):
                stack[-2:] = [merge(*stack[-2:])]
    return reduce(merge, stack)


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
