"""Whole commands, from start to exit, against the scripts that people would write instead."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import duration, heading, ratio, row

from twinbayes.datasets import STACKLOSS, STACKLOSS_FORMULA

FORMULAS = [STACKLOSS_FORMULA, "stack_loss ~ air_flow"]
READ = f"""
import pandas as pd
table = pd.read_csv({str(STACKLOSS)!r})
X, y = table.iloc[:, 1:].to_numpy(float), table["stack_loss"].to_numpy(float)
"""
PYMC = f"""{READ}
import arviz as az, pymc as pm
with pm.Model():
    alpha, beta = pm.Gamma("alpha", 1, 1), pm.Gamma("beta", 1, 1)
    weights = pm.Normal("weights", 0, tau=alpha, shape=3)
    pm.Normal("y", pm.Flat("intercept") + (X - X.mean(0)) @ weights, tau=beta, observed=y)
    print(az.summary(pm.sample()))
"""
SKLEARN = f"""{READ}
from sklearn.linear_model import BayesianRidge
print(BayesianRidge().fit(X, y).coef_)
"""
BIC = f"""{READ}
import statsmodels.formula.api as smf
print([smf.ols(formula, table).fit().bic for formula in {FORMULAS!r}])
"""
WRITE = """
import sys, joblib, numpy as np, pandas as pd, twinbayes as tb
from sklearn.linear_model import BayesianRidge
rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=(1_000_000, 6)).round(4), columns=list("abcdey"))
table["y"] = (table.sum(axis=1)).round(4)
table.to_csv(f"{sys.argv[1]}/rows.csv", index=False)
tb.solve(tb.Regression.from_formula("y ~ .", table[:500])).save(f"{sys.argv[1]}/fit.tb")
joblib.dump(BayesianRidge().fit(table.iloc[:500, :5], table.y[:500]), f"{sys.argv[1]}/fit.joblib")
"""
FIT_FILE = """
import sys, pandas as pd
from sklearn.linear_model import BayesianRidge
table = pd.read_csv(f"{sys.argv[1]}/rows.csv")
print(BayesianRidge().fit(table.iloc[:, :5], table.y).coef_)
"""
PREDICT = """
import sys, joblib, pandas as pd
table, fit = pd.read_csv(f"{sys.argv[1]}/rows.csv"), joblib.load(f"{sys.argv[1]}/fit.joblib")
mean, sd = fit.predict(table.iloc[:, :5], return_std=True)
table = table.assign(mean=mean, sd=sd, lower=mean - 1.645 * sd, upper=mean + 1.645 * sd)
table.to_csv(sys.stdout, index=False)
"""
COMMAND = Path(sys.executable).with_name("twinbayes")


def run(command, folder):
    """Seconds, peak megabytes and processor seconds, with compiled code cached in `folder`."""
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=environment, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def _compare(case, ours, theirs, rounds, cold=False):
    found = [], []
    with tempfile.TemporaryDirectory() as root:
        for attempt in range(rounds):
            for side, command in enumerate((ours, theirs)):
                folder = Path(root, f"{side}-{attempt * cold}")
                folder.mkdir(exist_ok=True)
                found[side].append(run(command, folder))
    (mine, memory, work), (peer, _, peer_work) = map(min, found)
    row(
        case,
        duration(mine),
        duration(peer),
        ratio(peer, mine),
        ratio(peer_work, work),
        f"{memory:.0f} MB",
    )


def waiting():
    heading(
        "Waiting time",
        "command",
        "twinbayes",
        "plain script",
        "ratio",
        "ratio of processor time",
        "peak memory",
    )
    python = [sys.executable, "-c"]
    # An installer would have done this, as it has for the peers.
    for folder in ("twinbayes", "analytic", "models", "validation"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    _compare("`analyze`, first run; PyMC", [COMMAND, "analyze"], [*python, PYMC], 1, cold=True)
    _compare("`analyze`, later runs; PyMC", [COMMAND, "analyze"], [*python, PYMC], 3)
    fit = [COMMAND, "fit", STACKLOSS, STACKLOSS_FORMULA]
    _compare("`fit`; pandas and scikit-learn", fit, [*python, SKLEARN], 6)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*python, WRITE, folder], check=True)
        fit = [COMMAND, "fit", f"{folder}/rows.csv", "y ~ ."]
        _compare("`fit`, a million rows; the same", fit, [*python, FIT_FILE, folder], 3)
        predict = [COMMAND, "predict", f"{folder}/fit.tb", f"{folder}/rows.csv"]
        _compare("`predict`, a million rows; the same", predict, [*python, PREDICT, folder], 2)
    compare = [COMMAND, "compare", STACKLOSS, *FORMULAS]
    _compare("`compare`; pandas and statsmodels", compare, [*python, BIC], 6)
    _compare("`--help`; an empty script", [COMMAND, "--help"], [*python, "pass"], 6)


if __name__ == "__main__":
    waiting()
