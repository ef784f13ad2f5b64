"""The accuracy, the error bars and the cost of `evidence`, beside the textbook bridge and SMC.

    python benchmarks/evidence.py [--seeds 100] [--smc-seeds 3] [MODEL ...]

Each run takes 4 chains of 1,000 NUTS draws at nutpie's defaults. Both bridges get the same draws.
Times are CPU seconds on a model that is built anew, with the compiler's disk cache warm.
"""

import argparse
import logging
import time
import warnings

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from evidence_models import MODELS
from scipy import special, stats

from twinbayes import evidence
from twinbayes.models.sampling.nuts import nuts
from twinbayes.models.sampling.plain_form import PlainForm


def textbook_bridge(positions, density, rng):
    """A normal fitted to half of the draws, and as many proposals as there are draws left."""
    fit, rest = (half.reshape(-1, positions.shape[2]) for half in np.split(positions, 2, axis=1))
    normal = stats.multivariate_normal(fit.mean(axis=0), np.cov(fit.T))
    proposed = normal.rvs(len(rest), rng).reshape(rest.shape)
    at_draws, at_proposals = (
        np.nan_to_num(density.logp(x), nan=-np.inf) - normal.logpdf(x) for x in (rest, proposed)
    )
    value = np.median(at_draws)
    for _ in range(200):
        sides = special.expit(at_proposals - value), special.expit(value - at_draws)
        value += np.log(sides[0].mean() / sides[1].mean())
    return value


def sample(form, seed):
    """What `pm.sample` gives, without compiling again for each seed."""
    settings = {"draws": 1000, "tune": 400, "chains": 4, "target_accept": 0.8, "cores": 1}
    positions, statistics = nuts(form.density, form.start, seed=seed, progress=False, **settings)
    values = form.values(positions.reshape(4000, -1))
    index = ("chain", "draw")
    posterior = {
        name: (
            (*index, *(f"{name}_{k}" for k in range(x.ndim - 1))),
            x.reshape(4, 1000, *x.shape[1:]),
        )
        for name, x in values.items()
    }
    recorded = {name: (index, statistics[name]) for name in ("diverging", "logp")}
    groups = {"posterior": xr.Dataset(posterior), "sample_stats": xr.Dataset(recorded)}
    return positions, xr.DataTree.from_dict(groups)


def smc(model, seed):
    found = pm.sample_smc(
        model=model,
        random_seed=seed,
        chains=2,
        cores=1,
        progressbar=False,
        compute_convergence_checks=False,
    )
    stages = found.sample_stats["log_marginal_likelihood"].to_numpy()
    lasts = [np.hstack(np.ravel(chain)).astype(float)[-1] for chain in stages.reshape(2, -1)]
    return special.logsumexp(lasts) - np.log(2)


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def study(make, seeds, smc_seeds):
    model, truth = make()
    form, runs = PlainForm(model), []
    for seed in range(seeds):
        positions, draws = sample(form, seed + 1)
        found, seconds = timed(evidence, model, draws, seed)
        textbook = textbook_bridge(positions, form.density, np.random.default_rng(seed))
        runs.append(
            (found.log_value - truth, found.error, found.reliable, textbook - truth, seconds)
        )
    miss, error, reliable, textbook, again = np.array(runs).T
    row = {
        "parameters": positions.shape[2],
        "rmse": rms(miss),
        "textbook": rms(textbook),
        "ratio": rms(miss) / rms(textbook),
        "mean error": error.mean(),
        "covered": np.mean(np.abs(miss) <= 2 * error),
        "reliable": reliable.mean(),
        "worst reliable z": np.max(np.abs(miss / error) * reliable),
        "seconds": min(timed(evidence, make()[0], draws)[1] for _ in range(2)),
        "again": np.median(again),
    }
    if smc_seeds:
        values, seconds = np.array([timed(smc, make()[0], seed) for seed in range(smc_seeds)]).T
        row |= {"smc rmse": rms(values - truth), "smc seconds": seconds.min()}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--smc-seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for place, name in enumerate(options.models):
        row = pd.DataFrame([study(MODELS[name], options.seeds, options.smc_seeds)], [f"{name:24}"])
        text = row.to_string(float_format="{:.3g}".format, col_space=9)
        print(text if place == 0 else text.splitlines()[1], flush=True)


if __name__ == "__main__":
    main()
