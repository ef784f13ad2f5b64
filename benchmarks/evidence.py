"""The accuracy of `evidence`, and whether `reliable` means right, on models with known evidences.

    python benchmarks/evidence.py [--seeds 2] [--own] [--keep FOLDER] [SET or MODEL ...]

The sets are "development" and "fresh". With no argument a few models run, in a minute or two.
Each run takes 4 chains of 1,000 NUTS draws at the defaults of `pm.sample`; with --own, `evidence`
samples by itself. --keep stores draws and results for evidence_peers.py. Times are CPU seconds.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from evidence_models import awkward, development, fresh

from twinbayes import evidence
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.target import model_target

SETS = {"development": development.MODELS | awkward.MODELS, "fresh": fresh.MODELS}
MODELS = SETS["development"] | SETS["fresh"]
FEW = ["logistic", "eight schools, centred", "two components", "ordered logit"]


def sample(target, seed):
    """The positions, and what `pm.sample` would give, without compiling again for each seed."""
    settings = {"draws": 1000, "tune": 400, "chains": 4, "target_accept": 0.8, "cores": 1}
    positions, statistics = nuts(target.density, target.start, seed=seed + 1, **settings)
    index, posterior = ("chain", "draw"), {}
    for name, x in target.values(positions.reshape(4000, -1)).items():
        dims = (*index, *(f"{name}_{k}" for k in range(x.ndim - 1)))
        posterior[name] = dims, x.reshape(4, 1000, *x.shape[1:])
    recorded = {name: (index, statistics[name]) for name in ("diverging", "logp")}
    groups = {"posterior": xr.Dataset(posterior), "sample_stats": xr.Dataset(recorded)}
    return positions, xr.DataTree.from_dict(groups)


def study(name, seeds, own, keep):
    model, find_truth = MODELS[name]()
    target, truth, runs = model_target(model, names=()), find_truth(), []
    for seed in range(seeds):
        positions, draws = (None, None) if own else sample(target, seed)
        start = time.process_time()
        found = evidence(model, draws, seed)
        seconds, miss = time.process_time() - start, found.log_value - truth
        runs.append((name, len(target.origin), miss, found.error, found.reliable, seconds))
        if keep and not own:
            np.savez(keep / f"{name} {seed}.npz", positions=positions, truth=truth, ours=miss)
    return pd.DataFrame(runs, columns=["model", "size", "miss", "error", "reliable", "seconds"])


def summary(runs):
    miss = runs.miss.abs()
    wrong = runs.reliable & (miss > 4 * runs.error) & (miss > 0.02)
    return (
        f"RMSE {np.sqrt(np.mean(miss**2)):.4f}, mean error {runs.error.mean():.4f}; of "
        f"{len(runs)} runs, {(runs.reliable & (miss <= 0.05)).sum()} reliable and within 0.05, "
        f"{wrong.sum()} reliable but wrong, {(miss <= 2 * runs.error).sum()} within two errors; "
        f"{runs.seconds.median():.2g} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=FEW, metavar="SET or MODEL")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--own", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    tables = []
    for name in (name for each in options.models for name in SETS.get(each, [each])):
        tables.append(study(name, options.seeds, options.own, options.keep))
        print(f"{name:28}{tables[-1]['size'][0]:4}  {summary(tables[-1])}", flush=True)
    runs = pd.concat(tables)
    for title, models in SETS.items():
        if len(chosen := runs[runs.model.isin(models)]):
            print(f"all {title:30}{summary(chosen)}")


if __name__ == "__main__":
    main()
