"""Time and peak memory of a fit on a large file, against reading it whole with pandas.

    python benchmarks/streaming.py [ROWS ...]

Each fit runs in a fresh process, after a small fit that loads the libraries. The files, 160 MB
for each million rows, go in a temporary folder.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

NUMBERS = [f"x{column}" for column in range(8)]
FORMULAS = {
    "numbers": "y ~ " + " + ".join(NUMBERS),
    "category and spline": "y ~ g + spline(x0, 8) + " + " + ".join(NUMBERS[1:]),
    "a smooth": "y ~ s(x0) + " + " + ".join(NUMBERS[1:]),
    "groups": "y ~ (1 | site) + " + " + ".join(NUMBERS),
}
BATCH = 250_000


def write(folder, rows, name):
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv, parquet

    rng, writers = np.random.default_rng(0), []
    with ExitStack() as stack:
        for start in range(0, rows, BATCH):
            X = rng.normal(size=(len(NUMBERS), min(BATCH, rows - start))).round(6)
            group = rng.integers(5, size=X.shape[1])
            site = rng.integers(1000, size=len(group))
            y = X.sum(axis=0) + np.sin(X[0]) + group + np.cos(site) + rng.normal(size=len(group))
            columns = [*X, np.array(list("abcde"))[group], site, y.round(6)]
            table = pa.table(columns, names=[*NUMBERS, "g", "site", "y"])
            writers = writers or [
                stack.enter_context(csv.CSVWriter(f"{folder}/{name}.csv", table.schema)),
                stack.enter_context(
                    parquet.ParquetWriter(f"{folder}/{name}.parquet", table.schema)
                ),
            ]
            for writer in writers:
                writer.write_table(table)


def measure(path, formula, whole):
    import resource

    import pandas as pd

    import twinbayes as tb

    read = pd.read_csv if path.endswith("csv") else pd.read_parquet
    for file in (str(Path(path).with_stem("small")), path):
        start = time.perf_counter()
        posterior = tb.solve(tb.Regression.from_formula(formula, read(file) if whole else file))
    elapsed = time.perf_counter() - start
    unit = 2**20 if sys.platform == "darwin" else 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    return {"elapsed": elapsed, "peak": peak, "weights": posterior.weights.tolist()}


def in_new_process(function, *arguments):
    """A child starts with its parent's peak memory, so the parent does no work itself."""
    command = [sys.executable, __file__, "--call", json.dumps([function.__name__, *arguments])]
    return json.loads(subprocess.check_output(command))


def least_of_three(path, formula):
    """The quickest streamed run and the quickest whole one. They take turns."""
    runs = [in_new_process(measure, path, formula, whole) for whole in [False, True] * 3]
    return [min(runs[side::2], key=lambda run: run["elapsed"]) for side in (0, 1)]


def streaming(sizes=(2_000_000,), formats=("csv", "parquet")):
    print("\n### Streaming: seconds and peak memory\n")
    print("| Rows | File | Formula | Streamed | Read whole by pandas | Ratio | Gap in a weight |")
    print("|---|---|---|---|---|---|---|")
    cost = "{elapsed:.2f} s, {peak:,.0f} MB"
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write, folder, 2000, "small")
            in_new_process(write, folder, rows, "large")
            for path in (Path(folder, f"large.{suffix}") for suffix in formats):
                file = f"{path.suffix[1:]}, {path.stat().st_size / 2**20:,.0f} MB"
                for name, formula in FORMULAS.items():
                    runs = least_of_three(str(path), formula)
                    costs = [cost.format(**run) for run in runs]
                    costs.append(f"{runs[1]['elapsed'] / runs[0]['elapsed']:.2f}×")
                    pairs = zip(*(run["weights"] for run in runs), strict=True)
                    gap = f"{max(abs(a - b) for a, b in pairs):.0e}"
                    print("|", " | ".join([f"{rows:,}", file, name, *costs, gap]), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps(globals()[name](*arguments)))
    else:
        streaming(*[list(map(int, sys.argv[1:]))] * bool(sys.argv[1:]))
