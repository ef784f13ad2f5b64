"""Simulated tables with groups or smooths, and a way to run R on tables."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FOUR_SMOOTHS = "y ~ s(x0{0}) + s(x1{0}) + s(x2{0}) + s(x3{0})"


def four_curves(rows, seed):
    """Gu and Wahba's test problem, which is mgcv's gamSim(1). The true mean is `f`."""
    rng = np.random.default_rng(seed)
    x = rng.random((4, rows))
    f = 2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1])
    f += 0.2 * x[2] ** 11 * (10 * (1 - x[2])) ** 6 + 10 * (10 * x[2]) ** 3 * (1 - x[2]) ** 10
    columns = {f"x{i}": values for i, values in enumerate(x)}
    return pd.DataFrame(columns | {"f": f, "y": f + rng.normal(0, 2, rows)})


def grouped(rows, levels, seed, slope_sd=0.0):
    rng = np.random.default_rng(seed)
    g, x = rng.integers(0, levels, rows), rng.normal(size=rows)
    effects = rng.normal(0, [0.7, slope_sd], (levels, 2))[g]
    y = 1 + (0.5 + effects[:, 1]) * x + effects[:, 0] + rng.normal(size=rows)
    return pd.DataFrame({"g": g, "x": x, "y": y})


def run_r(code, table):
    """The numbers that some R code prints, given the table as `d`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        script = f"options(digits = 15); d <- read.csv('{path}'); {code}"
        done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), float)
