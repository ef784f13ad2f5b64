"""The errors of `pm.sample_smc`, morphz and harmonic, beside those of `evidence`.

    python benchmarks/evidence.py --keep FOLDER fresh
    python benchmarks/evidence_peers.py FOLDER [--seeds 2] [--peers smc morphz harmonic] [MODEL ...]

morphz and harmonic (`pip install morphz harmonic`) get the same draws as `evidence`. They estimate
the integral of a density, so they are given the true mass of any prior that a transform cuts.
"""

import argparse
import contextlib
import io
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pymc as pm
from evidence import MODELS
from scipy import special

from twinbayes.models.sampling.target import model_target

TEN = [
    "probit",
    "Poisson components",
    "two lines",
    "nested groups, centred",
    "gamma rates",
    "positive effects",
    "15 sparse means, centred",
    "autoregression, centred",
    "counts in time, centred",
    "two explanations",
]
LOG_PRIOR_MASS = {"positive effects": 4 * special.log_ndtr(-0.5)}


def smc(model, positions, density, seed):
    """Two chains, otherwise at the defaults."""
    options = {"progressbar": False, "compute_convergence_checks": False}
    found = pm.sample_smc(model=model, random_seed=seed, chains=2, cores=1, **options)
    stages = found.sample_stats["log_marginal_likelihood"].to_numpy()
    lasts = [np.hstack(np.ravel(chain)).astype(float)[-1] for chain in stages.reshape(2, -1)]
    return special.logsumexp(lasts) - np.log(2)


def morphz(model, positions, density, seed):
    """At the defaults, but with 4,000 proposals in place of 1,000."""
    import morphZ

    def logp(point):
        return float(np.nan_to_num(density.logp(np.reshape(point, (1, -1)))[0], nan=-np.inf))

    points = positions.reshape(-1, positions.shape[2])
    options = {"n_resamples": 4000, "show_progress": False}
    return morphZ.evidence(points, logp, density.logp(points), **options)[0][0]


def harmonic(model, positions, density, seed):
    """A standardised RealNVP flow, trained for 20 epochs on half of the chains."""
    import harmonic

    chains, dim = harmonic.Chains(positions.shape[2]), positions.shape[2]
    chains.add_chains_3d(positions, density.logp(positions.reshape(-1, dim)).reshape(4, -1))
    training, rest = harmonic.utils.split_data(chains, training_proportion=0.5)
    flow = harmonic.model.RealNVPModel(dim, standardize=True, temperature=0.8)
    flow.fit(training.samples, epochs=20)
    estimate = harmonic.Evidence(rest.nchains, flow)
    estimate.add_chains(rest)
    return -float(estimate.ln_evidence_inv)


PEERS = {"smc": smc, "morphz": morphz, "harmonic": harmonic}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=TEN, metavar="MODEL")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in options.models:
        model = MODELS[name]()[0]
        density = model_target(model, names=()).density
        kept = [np.load(options.folder / f"{name} {seed}.npz") for seed in range(options.seeds)]
        line = f"{name:28} RMSE: ours {np.sqrt(np.mean([run['ours'] ** 2 for run in kept])):.4f}"
        for peer in options.peers:
            start, misses = time.process_time(), []
            try:
                for seed, run in enumerate(kept):
                    with contextlib.redirect_stdout(io.StringIO()):
                        value = PEERS[peer](model, run["positions"], density, seed)
                    # SMC starts from the whole prior, so a cut is its own affair.
                    cut = LOG_PRIOR_MASS.get(name, 0) * (peer != "smc")
                    misses.append(value - cut - run["truth"])
            except Exception as error:
                line += f", {peer} failed ({type(error).__name__}: {str(error)[:60]})"
            else:
                seconds = (time.process_time() - start) / len(kept)
                line += f", {peer} {np.sqrt(np.mean(np.square(misses))):.4f} in {seconds:.2g} s"
        print(line, flush=True)


if __name__ == "__main__":
    main()
