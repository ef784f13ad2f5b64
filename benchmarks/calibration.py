"""Simulation-based calibration of users' models: its verdicts, and its time against simuk's.

python benchmarks/calibration.py [time] [verdicts] [--seeds N] [--first SEED]
"""

import argparse
import logging
import time
from collections import Counter

import numpy as np
import pymc as pm

import twinbayes as tb

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def eight_schools(centred=False):
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = mu + tau * pm.Normal("z", dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model


def custom(simulated_sd=1.0):
    """A density with sd 1, beside a `random` that may have another."""

    def random(mean, rng=None, size=None):
        return rng.normal(mean, simulated_sd, size)

    def logp(value, mean):
        return pm.logp(pm.Normal.dist(mean, 1), value)

    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("mean"), logp=logp, random=random, observed=np.zeros(10))
    return model


def logistic():
    X = np.random.default_rng(0).normal(size=(100, 5))
    with pm.Model() as model:
        logits = pm.Normal("level") + pm.Data("X", X) @ pm.Normal("weights", shape=5)
        pm.Bernoulli("y", logit_p=logits, observed=pm.Data("outcomes", np.zeros(100, int)))
    return model


def times(ours=500, theirs=10):
    """Processor seconds a simulation on one core, compilation included, at both defaults."""
    import simuk

    logging.getLogger("pymc").setLevel(logging.ERROR)
    print(f"{'':16}{'twinbayes':>10}{'simuk':>10}{'ratio':>8}")
    for make in (eight_schools, logistic):

        def peer(count, make=make):
            options = {"cores": 1, "chains": 2, "progressbar": False}
            sbc = simuk.SBC(make(), num_simulations=count, sample_kwargs=options, seed=0)
            sbc.run_simulations()

        def own(count, make=make):
            tb.calibrate(make(), seed=0, replicates=count, n_jobs=1)

        seconds = []
        for call, count in [(own, ours), (peer, theirs)]:
            call(2)  # Both start with a warm compiler cache.
            start = time.process_time()
            call(count)
            seconds.append((time.process_time() - start) / count)
        print(
            f"{make.__name__:16}{seconds[0]:10.3f}{seconds[1]:10.2f}{seconds[1] / seconds[0]:8.0f}"
        )


def verdicts(seeds):
    models = {
        "right: eight schools, non-centred": eight_schools(),
        "right: a logistic regression": logistic(),
        "right: a CustomDist": custom(),
        "wrong: its random has 20% more sd": custom(1.2),
        "wrong: eight schools, centred": eight_schools(centred=True),
    }
    for name, model in models.items():
        found = Counter(tb.calibrate(model, seed=seed, n_jobs=1).verdict for seed in seeds)
        print(f"{name:36}{dict(found)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["time"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first", type=int, default=100)
    options = parser.parse_args()
    if "time" in options.parts:
        times()
    if "verdicts" in options.parts:
        verdicts(range(options.first, options.first + options.seeds))
