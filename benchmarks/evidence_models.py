"""PyMC models whose evidence is known by another route, for the study in evidence.py."""

import numpy as np
import pymc as pm
from scipy import integrate, special, stats

import twinbayes as tb

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # The eight schools of Rubin (1981).
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def log_integral(log_density, grid):
    values = log_density(grid)
    return values.max() + np.log(integrate.trapezoid(np.exp(values - values.max()), grid))


def regression(columns, rows=100):
    """Full Bayes with Gamma(1, 1) priors on both precisions, against the closed form."""
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    problem = tb.Regression(X, y, tb.FullBayes(tb.Gamma(1, 1), tb.Gamma(1, 1)), intercept=False)
    return tb.build(problem), tb.solve(problem).log_evidence


def bounded():
    """A coin that never came up heads."""
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=0)
    return model, -np.log(11)


def skewed():
    """Ten Poisson rates, each seen once."""
    counts = np.array([0, 0, 0, 1, 0, 2, 0, 1, 5, 0])
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.5, 1, shape=10), observed=counts)
    return model, stats.nbinom.logpmf(counts, 0.5, 0.5).sum()


def heavy_tailed():
    """Five Student-t(2) locations, each seen once through Cauchy noise."""
    y = np.array([0.0, 1, -2, 3, 0.5])
    with pm.Model() as model:
        pm.Cauchy("y", pm.StudentT("x", 2, shape=5), 5, observed=y)
    each = [
        integrate.quad(
            lambda x, v=v: stats.t.pdf(x, 2) * stats.cauchy.pdf(v, x, 5), -np.inf, np.inf
        )
        for v in y
    ]
    return model, sum(np.log(value) for value, _ in each)


def multivariate_t():
    """Ten correlated coordinates with three degrees of freedom, and no data."""
    with pm.Model() as model:
        pm.MvStudentT("x", nu=3, mu=np.zeros(10), scale=0.5 + 0.5 * np.eye(10))
    return model, 0.0


def simplex():
    """Ten categories, four of them never seen."""
    counts = np.array([5, 0, 1, 0, 2, 9, 0, 1, 0, 2])
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(), pm.Dirichlet("p", np.ones(10)), observed=counts)
    return model, stats.dirichlet_multinomial.logpmf(counts, np.ones(10), counts.sum())


def hierarchy(y, errors, centred):
    """Group means about a common one. Given their spread the data are normal, so one integral."""
    with pm.Model() as model:
        mean, spread = pm.Normal("mean", 0, 5), pm.HalfCauchy("spread", 5)
        if centred:
            groups = pm.Normal("groups", mean, spread, shape=len(y))
        else:
            groups = mean + spread * pm.Normal("offsets", shape=len(y))
        pm.Normal("y", groups, errors, observed=y)

    def joint(log_spread):
        variance = errors**2 + np.exp(2 * log_spread)[:, None]
        precision, pull = 1 / 25 + (1 / variance).sum(axis=1), (y / variance).sum(axis=1)
        data = stats.norm.logpdf(y, 0, np.sqrt(variance)).sum(axis=1)
        data += (pull**2 / precision - np.log(25 * precision)) / 2
        return data + stats.halfcauchy.logpdf(np.exp(log_spread), scale=5) + log_spread

    return model, log_integral(joint, np.linspace(-25, 10, 7001))


def many_groups(centred):
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.5, 2, 198)
    return hierarchy(rng.normal(1, np.hypot(1, errors)), errors, centred)


def logistic():
    """A logistic regression on eight nearly separated rows, against a two-dimensional grid."""
    x, y = np.linspace(-1, 3, 8), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    with pm.Model() as model:
        w = pm.Normal("w", 0, 5, shape=2)
        pm.Bernoulli("y", logit_p=w[0] + w[1] * x, observed=y)
    grid = np.linspace(-35, 35, 701)
    a, b = np.meshgrid(grid, grid)
    logs = special.log_expit((2 * y - 1) * (a[..., None] + b[..., None] * x)).sum(axis=-1)
    logs += stats.norm.logpdf(a, 0, 5) + stats.norm.logpdf(b, 0, 5)
    return model, special.logsumexp(logs) + 2 * np.log(grid[1] - grid[0])


def covariance():
    """An LKJ prior on a Cholesky factor, and no data. Each small sd is the neck of a funnel."""
    with pm.Model() as model:
        pm.LKJCholeskyCov("factor", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
    return model, 0.0


MODELS = {
    "regression, 2 columns": lambda: regression(2),
    "regression, 10 columns": lambda: regression(10),
    "regression, 50 columns": lambda: regression(50),
    "regression, 198 columns": lambda: regression(198, 400),
    "logistic": logistic,
    "bounded": bounded,
    "skewed": skewed,
    "heavy-tailed": heavy_tailed,
    "multivariate t": multivariate_t,
    "simplex": simplex,
    "eight schools": lambda: hierarchy(EFFECTS, ERRORS, centred=False),
    "198 groups": lambda: many_groups(centred=False),
    "198 groups, centred": lambda: many_groups(centred=True),
    "eight schools, centred": lambda: hierarchy(EFFECTS, ERRORS, centred=True),
    "covariance": covariance,
}
