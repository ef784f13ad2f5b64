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


def processor_seconds(*calls, budget=2.0):
    """The same in processor time, which other work on the machine disturbs less."""
    best, spent, rounds = [float("inf")] * len(calls), 0.0, 0
    while rounds < 2 or (spent < budget and rounds < 20):
        for index, call in enumerate(calls):
            began = time.process_time()
            while (start := time.process_time()) - began < 0.03:
                call()
                best[index] = min(best[index], time.process_time() - start)
            spent += time.process_time() - began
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
    unit, scale = ("s", 1) if value >= 0.9995 else ("ms", 1e3) if value >= 9.995e-4 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ratio(theirs, ours):
    return f"{theirs / ours:.3g}×"
