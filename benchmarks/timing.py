"""Timing two things side by side, and printing the result."""

import time
import tracemalloc


def seconds(*calls, budget=1.5):
    """The least time of each call. They take turns, so that they share any change in load."""
    best, spent, rounds = [float("inf")] * len(calls), 0.0, 0
    while rounds < 3 or (spent < budget * len(calls) and rounds < 15):
        for index, call in enumerate(calls):
            # Let the previous call's BLAS threads stop spinning, then run until the cache is warm.
            time.sleep(0.12)
            began = time.perf_counter()
            while True:
                start = time.perf_counter()
                call()
                best[index] = min(best[index], time.perf_counter() - start)
                if time.perf_counter() - began > 0.1:
                    break
            spent += time.perf_counter() - began
        rounds += 1
    return best


def peak_bytes(call):
    """The most memory that a call holds at once, beyond its input."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ratio(theirs, ours):
    return f"{theirs / ours:.3g}×"
