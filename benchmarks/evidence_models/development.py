"""The models on which the method was developed. Each comes with a function for its truth."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ordered
from scipy import integrate, special, stats

from evidence_models import truths
from evidence_models.truths import normal_data, on_grid, on_log_scale, same

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])  # The eight schools of Rubin (1981).
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
HALF_NORMAL, HALF_CAUCHY = stats.halfnorm(), stats.halfcauchy()
grid = np.linspace


def regression(columns, rows=100):
    """Gamma(1, 1) priors on the precisions of the weights and of the noise."""
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    with pm.Model() as model:
        w = pm.Normal("w", tau=pm.Gamma("weight_precision", 1, 1), shape=columns)
        pm.Normal("y", X @ w, tau=pm.Gamma("noise_precision", 1, 1), observed=y)
    values, vectors = np.linalg.eigh(X @ X.T)

    def joint(a, b):
        sds = np.sqrt(np.exp(-a)[:, None] * np.abs(values) + np.exp(-b)[:, None])
        prior = on_log_scale(stats.expon, a) + on_log_scale(stats.expon, b)
        return prior + stats.norm.logpdf(y @ vectors, 0, sds).sum(axis=1)

    return model, lambda: on_grid(joint, grid(-6, 4, 101), grid(-2, 2, 81))


def logistic():
    """Eight nearly separated rows."""
    x, y = np.linspace(-1, 3, 8), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    with pm.Model() as model:
        w = pm.Normal("w", 0, 5, shape=2)
        pm.Bernoulli("y", logit_p=w[0] + w[1] * x, observed=y)

    def joint(a, b):
        logs = special.log_expit((2 * y - 1) * (a[:, None] + b[:, None] * x)).sum(axis=1)
        return logs + stats.norm.logpdf([a, b], 0, 5).sum(axis=0)

    return model, lambda: on_grid(joint, *[grid(-35, 35, 351)] * 2)


def heavy_tailed():
    """Five Student-t(2) locations, each seen once through Cauchy noise."""
    y = np.array([0.0, 1, -2, 3, 0.5])
    with pm.Model() as model:
        pm.Cauchy("y", pm.StudentT("x", 2, shape=5), 5, observed=y)

    def joint(x):
        return stats.t.pdf(x, 2) * stats.cauchy.pdf(y, x, 5)

    return model, lambda: np.log(integrate.quad_vec(joint, -np.inf, np.inf)[0]).sum()


def simplex():
    """Ten categories, four of them never seen."""
    counts = np.array([5, 0, 1, 0, 2, 9, 0, 1, 0, 2])
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(), pm.Dirichlet("p", np.ones(10)), observed=counts)
    return model, lambda: stats.dirichlet_multinomial.logpmf(counts, np.ones(10), counts.sum())


def hierarchy(y, errors, centred):
    with pm.Model() as model:
        mean, spread = pm.Normal("mean", 0, 5), pm.HalfCauchy("spread", 5)
        if centred:
            groups = pm.Normal("groups", mean, spread, shape=len(y))
        else:
            groups = mean + spread * pm.Normal("offsets", shape=len(y))
        pm.Normal("y", groups, errors, observed=y)

    def joint(s):
        variance = errors**2 + np.exp(2 * s)[:, None]
        precision, pull = 1 / 25 + (1 / variance).sum(axis=1), (y / variance).sum(axis=1)
        data = stats.norm.logpdf(y, 0, np.sqrt(variance)).sum(axis=1)
        data += (pull**2 / precision - np.log(25 * precision)) / 2
        return data + on_log_scale(stats.halfcauchy(scale=5), s)

    return model, lambda: on_grid(joint, grid(-25, 10, 1401))


def many_groups():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.5, 2, 198)
    return hierarchy(rng.normal(1, np.hypot(1, errors)), errors, centred=True)


def binomial_groups():
    rng = np.random.default_rng(1)
    y = rng.binomial(20, special.expit(rng.normal(-0.5, 0.3, 12)))
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mean", 0, 1.5), pm.HalfNormal("sd"), shape=12)
        pm.Binomial("y", 20, logit_p=effects, observed=y)

    def likelihood(x):
        return np.log(special.comb(20, y)) + y * x + 20 * special.log_expit(-x)

    def joint(mean, s):
        prior = stats.norm.logpdf(mean, 0, 1.5) + on_log_scale(HALF_NORMAL, s)
        return prior + truths.group_integrals(likelihood, mean, np.exp(s))

    return model, lambda: on_grid(joint, grid(-2.5, 1.5, 51), grid(-12, 1.5, 68))


def crossed():
    """Two crossed, centred factors, and unknown noise."""
    rng = np.random.default_rng(2)
    a, b = np.divmod(np.arange(30), 5)
    y = rng.normal(0, 0.3, 6)[a] + rng.normal(0, 0.3, 5)[b] + rng.normal(size=30)
    with pm.Model() as model:
        rows = pm.Normal("rows", 0, pm.HalfNormal("row_sd"), shape=6)
        columns = pm.Normal("columns", 0, pm.HalfNormal("column_sd"), shape=5)
        mean = pm.Normal("mean", 0, 2) + rows[a] + columns[b]
        pm.Normal("y", mean, pm.HalfNormal("noise"), observed=y)

    def joint(*logs):
        terms = zip(np.exp(2 * np.array(logs)), (same(a), same(b), np.eye(30)), strict=True)
        prior = on_log_scale(HALF_NORMAL, np.array(logs)).sum(axis=0)
        return prior + normal_data(y, (4, np.ones((30, 30))), *terms)

    return model, lambda: on_grid(joint, *[grid(-11, 1.6, 43)] * 2, grid(-1.2, 1, 19))


def neal():
    """Neal's funnel, with no data."""
    with pm.Model() as model:
        pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3) / 2), shape=9)
    return model, lambda: 0.0


def covariance(n, sd_dist):
    """An LKJ prior on a Cholesky factor, and no data. Each small sd is the neck of a funnel."""
    with pm.Model() as model:
        pm.LKJCholeskyCov("factor", n=n, eta=2, sd_dist=sd_dist)
    return model, lambda: 0.0


def two_components():
    rng = np.random.default_rng(3)
    y = np.concatenate([rng.normal(-2, 1, 60), rng.normal(2, 1, 40)])
    with pm.Model() as model:
        w = pm.Beta("w", 1, 1)
        means = [pm.Normal("mu1", 0, 5, initval=-2), pm.Normal("mu2", 0, 5, initval=2)]
        pm.NormalMixture("y", pt.stack([w, 1 - w]), pt.stack(means), 1, observed=y)

    def joint(w, first, second):
        kernels = (np.exp(-0.5 * np.square(y - each[:, None])) for each in (first, second))
        mixed = w[:, None] * next(kernels) + (1 - w[:, None]) * next(kernels)
        prior = stats.norm.logpdf([first, second], 0, 5).sum(axis=0)
        return prior + np.log(mixed / np.sqrt(2 * np.pi)).sum(axis=1)

    return model, lambda: on_grid(joint, grid(0.02, 0.98, 33), *[grid(-4, 4, 65)] * 2)


def separate_components(centres, prior_means):
    rng = np.random.default_rng(len(centres))
    clusters = [rng.normal(centre, 1, 20 + 4 * k) for k, centre in enumerate(centres)]
    with pm.Model() as model:
        w, means = pm.Dirichlet("w", np.ones(len(centres))), pm.Normal("mu", prior_means, 15)
        pm.NormalMixture("y", w, means, 1, observed=np.concatenate(clusters))

    def marginal(values, k):
        return truths.normal_cluster(values, prior_means[k], 15)

    return model, lambda: truths.over_labellings(clusters, len(centres), marginal)


def overlapping_components():
    """Three components with their own variances, on eleven points in two loose clumps."""
    y = np.array([-3.1, -2.6, -2.2, -1.9, -1.2, 0.3, 1.6, 2.1, 2.3, 2.8, 3.5])
    with pm.Model() as model:
        sds = pt.sqrt(pm.InverseGamma("variance", 3, 1, shape=3))
        means = pm.Normal("mu", 0, 4 * sds)
        pm.NormalMixture("y", pm.Dirichlet("w", np.ones(3)), means, sds, observed=y)

    def marginal(members):
        n, total, squares = members.sum(axis=1), members @ y, members @ y**2
        rate = 1 + (squares - total**2 / (n + 1 / 16)) / 2
        gammas = special.gammaln(3 + n / 2) - special.gammaln(3) - (3 + n / 2) * np.log(rate)
        return gammas - np.log(16 * n + 1) / 2 - n / 2 * np.log(2 * np.pi)

    return model, lambda: truths.over_allocations(len(y), 3, marginal)


def unequal_modes():
    """0.8 N(a, I) + 0.2 N(b, I) in five dimensions, with every chain started at a."""
    a, b = np.full(5, -2.0), np.array([4.0, 3, -6, 2, 5])
    with pm.Model() as model:
        parts = [pm.MvNormal.dist(centre, np.eye(5)) for centre in (a, b)]
        pm.Mixture("x", [0.8, 0.2], parts, initval=a)
    return model, lambda: 0.0


def ordered_logit():
    """Cutpoints with unlike priors, whose order cuts off a share of the prior."""
    counts = np.array([12, 9, 19])
    with pm.Model() as model:
        cuts = pm.Normal("cuts", [-1, 1], 1, transform=ordered)
        pm.OrderedLogistic("y", 0, cuts, compute_p=False, observed=np.repeat([0, 1, 2], counts))

    def joint(low, log_gap):
        high = low + np.exp(log_gap)
        shares = np.diff(special.expit([low, high]), axis=0, prepend=0, append=1)
        return counts @ np.log(shares) + stats.norm.logpdf([low + 1, high - 1]).sum(0) + log_gap

    kept = special.log_ndtr(np.sqrt(2))
    return model, lambda: on_grid(joint, grid(-4, 2, 121), grid(-4, 2, 121)) - kept


def horseshoe_means(centred):
    """Ten means, each seen once, with a local scale for each and a global one."""
    y = np.array([0.2, -0.7, 0.1, 5.1, -0.4, 1.1, -3.9, 0.6, -0.1, 0.3])
    with pm.Model() as model:
        sds = pm.HalfCauchy("global", 1) * pm.HalfCauchy("local", 1, shape=10)
        means = pm.Normal("means", 0, sds) if centred else sds * pm.Normal("offsets", shape=10)
        pm.Normal("y", means, 1, observed=y)

    def joint(s):
        local = grid(-20, 20, 201)[:, None]
        sds = np.sqrt(1 + np.exp(2 * (s[:, None, None] + local)))
        logs = stats.norm.logpdf(y, 0, sds) + on_log_scale(HALF_CAUCHY, local) + np.log(0.2)
        return special.logsumexp(logs, axis=1).sum(axis=1) + on_log_scale(HALF_CAUCHY, s)

    return model, lambda: on_grid(joint, grid(-12, 6, 91))


def local_level():
    """A centred random walk, seen through noise. Either sd could explain most of the data."""
    rng = np.random.default_rng(4)
    y = rng.normal(0, 0.3, 40).cumsum() + rng.normal(0, 0.5, 40)
    with pm.Model() as model:
        step, start = pm.HalfNormal("step"), pm.Normal.dist(0, 2)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=start, shape=40)
        pm.Normal("y", level, pm.HalfNormal("noise"), observed=y)
    walk = np.minimum.outer(np.arange(40), np.arange(40))

    def joint(a, b):
        terms = (4, np.ones((40, 40))), (np.exp(2 * a), walk), (np.exp(2 * b), np.eye(40))
        return on_log_scale(HALF_NORMAL, np.array([a, b])).sum(axis=0) + normal_data(y, *terms)

    return model, lambda: on_grid(joint, *[grid(-10, 1, 111)] * 2)


def gaussian_process(latent):
    """An unknown length, amplitude and noise; the function is summed out, or sampled centred."""
    rng = np.random.default_rng(5)
    x = np.sort(rng.uniform(0, 10, 20))
    y, gaps = 0.7 * np.sin(x) + rng.normal(0, 0.5, 20), np.abs(np.subtract.outer(x, x))
    with pm.Model() as model:
        length, size = pm.LogNormal("length", 0, 1), pm.HalfNormal("size")
        noise, kernel = pm.HalfNormal("noise"), size**2 * pt.exp(-gaps / length)
        if latent:
            pm.Normal("y", pm.MvNormal("f", np.zeros(20), kernel), noise, observed=y)
        else:
            pm.MvNormal("y", np.zeros(20), kernel + noise**2 * np.eye(20), observed=y)

    def joint(length, a, b):
        kernels = np.exp(-gaps / np.exp(length)[:, None, None])
        prior = stats.norm.logpdf(length) + on_log_scale(HALF_NORMAL, np.array([a, b])).sum(axis=0)
        return prior + normal_data(y, (np.exp(2 * a), kernels), (np.exp(2 * b), np.eye(20)))

    return model, lambda: on_grid(joint, grid(-5, 5, 26), *[grid(-10, 1.5, 70)] * 2)


MODELS = {
    "regression, 10 columns": lambda: regression(10),
    "regression, 50 columns": lambda: regression(50),
    "logistic": logistic,
    "heavy tails": heavy_tailed,
    "simplex": simplex,
    "eight schools": lambda: hierarchy(EFFECTS, ERRORS, centred=False),
    "eight schools, centred": lambda: hierarchy(EFFECTS, ERRORS, centred=True),
    "198 groups, centred": many_groups,
    "binomial groups, centred": binomial_groups,
    "crossed factors, centred": crossed,
    "Neal's funnel": neal,
    "LKJ covariance": lambda: covariance(3, pm.Exponential.dist(1)),
    "LKJ with normal sds": lambda: covariance(2, pm.Normal.dist()),
    "ordered logit": ordered_logit,
    "two components": two_components,
    "five components": lambda: separate_components([-24, -12, 0, 12, 24], np.zeros(5)),
    "four unlike components": lambda: separate_components([-18, -6, 6, 18], np.arange(4.0) * 3),
    "overlapping components": overlapping_components,
    "unequal modes": unequal_modes,
    "horseshoe means": lambda: horseshoe_means(centred=False),
    "horseshoe means, centred": lambda: horseshoe_means(centred=True),
    "local level, centred": local_level,
    "Gaussian process": lambda: gaussian_process(latent=False),
    "Gaussian process, centred": lambda: gaussian_process(latent=True),
}
