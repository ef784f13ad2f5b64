"""Models written after the method was frozen. Nothing in it was tuned on these."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy import special, stats

from evidence_models import truths
from evidence_models.development import HALF_CAUCHY, HALF_NORMAL, grid
from evidence_models.truths import normal_data, on_grid, on_log_scale, same


def poisson_components():
    """Two Poisson rates, summed over every allocation of fourteen counts."""
    y = np.array([0, 1, 1, 2, 2, 3, 1, 4, 9, 11, 8, 12, 7, 14])
    with pm.Model() as model:
        rates = pm.Gamma("rate", 2, 0.3, shape=2)
        pm.Mixture("y", pm.Dirichlet("w", np.ones(2)), pm.Poisson.dist(rates), observed=y)

    def marginal(members):
        shape, rate = 2 + members @ y, 0.3 + members.sum(axis=1)
        data = special.gammaln(shape) - shape * np.log(rate) - members @ special.gammaln(y + 1)
        return data + 2 * np.log(0.3)

    return model, lambda: truths.over_allocations(len(y), 2, marginal)


def two_lines():
    """A mixture of two regressions, written with scalars."""
    rng = np.random.default_rng(11)
    x = rng.uniform(-2, 2, 16)
    y = np.where(np.arange(16) % 2, 1 + 2 * x, -1 - x) + rng.normal(0, 0.5, 16)
    with pm.Model() as model:
        lines = [pm.Normal(f"a_{k}", 0, 3) + pm.Normal(f"b_{k}", 0, 3) * x for k in "uv"]
        w = pm.Uniform("w")
        pm.NormalMixture("y", pt.stack([w, 1 - w]), pt.stack(lines, axis=1), 0.5, observed=y)

    def marginal(members):
        X = np.column_stack([np.ones(16), x]) * 6
        precision = np.eye(2) + np.einsum("sn,ni,nj->sij", members, X, X)
        pull = members @ (X * 2 * y[:, None])
        fit = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
        return (fit - np.linalg.slogdet(precision)[1]) / 2 + members @ stats.norm.logpdf(y, 0, 0.5)

    return model, lambda: truths.over_allocations(16, 2, marginal)


def six_components():
    """Six components with their own variances."""
    rng = np.random.default_rng(12)
    clusters = [rng.normal(30 * k - 75, 1 + k / 5, 25) for k in range(6)]
    with pm.Model() as model:
        sds = pt.sqrt(pm.InverseGamma("variance", 4, 6, shape=6))
        means = pm.Normal("mu", 0, 40 * sds, initval=np.linspace(-75, 75, 6))
        weights = pm.Dirichlet("w", np.ones(6))
        pm.NormalMixture("y", weights, means, sds, observed=np.concatenate(clusters))

    def marginal(values, _):
        return stats.multivariate_t.logpdf(values, shape=1.5 * (np.eye(25) + 1600), df=8)

    return model, lambda: truths.over_labellings(clusters, 6, marginal)


def cauchy_location():
    """Three clumps of data under a Cauchy likelihood: three unequal modes."""
    y = np.array([-14.2, -13.8, -14.1, 3.0, 3.3, 2.8, 21.0, 21.1, 20.7])
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("centre", 0, 20), 0.3, observed=y)

    def joint(c):
        return stats.norm.logpdf(c, 0, 20) + stats.cauchy.logpdf(y, c[:, None], 0.3).sum(axis=1)

    return model, lambda: on_grid(joint, grid(-80, 80, 16001))


def one_factor():
    """Three loadings whose sign the data cannot tell, with the scores sampled."""
    rng = np.random.default_rng(13)
    Y = rng.normal(size=(20, 1)) * [1.5, 1, -1.2] + rng.normal(size=(20, 3))
    with pm.Model() as model:
        means = pm.Normal("scores", shape=(20, 1)) * pm.Normal("loadings", shape=3)
        pm.Normal("y", means, 1, observed=Y)

    def joint(*loadings):
        w = np.array(loadings)
        size = 1 + np.square(w).sum(axis=0)
        gain = np.square(Y @ w).sum(axis=0) / size / 2 - 10 * np.log(size)
        return stats.norm.logpdf(Y).sum() + gain + stats.norm.logpdf(w).sum(axis=0)

    return model, lambda: on_grid(joint, *[grid(-4.5, 4.5, 61)] * 3)


def nested_groups():
    """Classes within schools, both centred."""
    rng = np.random.default_rng(14)
    classes = np.repeat(np.arange(15), 3)
    y = rng.normal(0, 0.4, 5)[classes // 3] + rng.normal(0, 0.3, 15)[classes] + rng.normal(size=45)
    with pm.Model() as model:
        schools = pm.Normal("schools", pm.Normal("mean"), pm.Exponential("school_sd", 1), shape=5)
        means = pm.Normal("classes", schools[np.arange(15) // 3], pm.Exponential("class_sd", 1))
        pm.Normal("y", means[classes], 1, observed=y)

    def joint(a, b):
        terms = (np.exp(2 * a), same(classes // 3)), (np.exp(2 * b), same(classes))
        prior = on_log_scale(stats.expon, np.array([a, b])).sum(axis=0)
        return prior + normal_data(y, (1, 1 + np.eye(45)), *terms)

    return model, lambda: on_grid(joint, *[grid(-12, 2.5, 59)] * 2)


def varying_slopes():
    """An intercept and a slope for each of ten groups, centred, and unknown noise."""
    rng = np.random.default_rng(15)
    g, x = np.repeat(np.arange(10), 4), rng.normal(size=40)
    y = rng.normal(1, 0.8, 10)[g] + rng.normal(0.5, 0.1, 10)[g] * x + rng.normal(0, 0.7, 40)
    with pm.Model() as model:
        means, sds = pm.Normal("means", 0, 2, shape=2), pm.HalfCauchy("sds", 1, shape=2)
        effects = pm.Normal("effects", means, sds, shape=(10, 2))
        pm.Normal("y", effects[g, 0] + effects[g, 1] * x, pm.HalfCauchy("noise", 1), observed=y)

    def joint(*logs):
        matrices = same(g), same(g) * np.outer(x, x), np.eye(40)
        terms = zip(np.exp(2 * np.array(logs)), matrices, strict=True)
        prior = on_log_scale(HALF_CAUCHY, np.array(logs)).sum(axis=0)
        return prior + normal_data(y, (4, 1 + np.outer(x, x)), *terms)

    return model, lambda: on_grid(joint, grid(-8, 2, 51), grid(-11, 1.5, 36), grid(-1.4, 0.8, 23))


def gamma_rates():
    """Twenty Poisson rates from one gamma distribution."""
    rng = np.random.default_rng(16)
    exposure = rng.uniform(1, 5, 20)
    y = rng.poisson(exposure * rng.gamma(10, 0.1, 20))
    with pm.Model() as model:
        shape, mean = pm.LogNormal("shape", 1, 2), pm.LogNormal("mean", 0, 1)
        pm.Poisson("y", exposure * pm.Gamma("rate", shape, shape / mean, shape=20), observed=y)

    def joint(a, m):
        shape, expected = np.exp(a)[:, None], np.exp(m)[:, None] * exposure
        data = stats.nbinom.logpmf(y, shape, shape / (shape + expected)).sum(axis=1)
        return data + stats.norm.logpdf(a, 1, 2) + stats.norm.logpdf(m)

    return model, lambda: on_grid(joint, grid(-4, 12, 81), grid(-1.5, 1.5, 76))


def rising_means():
    """Five ordered means with unlike priors."""
    centres, y = np.array([-1.0, 0, 0, 0.5, 2]), np.array([-0.4, -0.9, 0.6, 0.2, 1.1])
    with pm.Model() as model:
        means = pm.Normal("means", centres, 1.5, transform=transforms.ordered, initval=np.sort(y))
        pm.Normal("y", means, 0.8, observed=y)

    def in_order(densities):
        """∫ Π densities[k](x_k) over x₁ < x₂ < ..., by repeated cumulative sums."""
        below = 1.0
        for density in densities.T:
            cells = below * density * 0.002
            below = np.cumsum(cells) - cells / 2
        return np.log(cells.sum())

    x = grid(-10, 10, 10001)[:, None]
    prior = stats.norm.pdf(x, centres, 1.5)
    return model, lambda: in_order(prior * stats.norm.pdf(y, x, 0.8)) - in_order(prior)


def positive_effects():
    """Normal priors that a log transform cuts at zero."""
    y = np.array([0.3, -0.5, 1.4, 2.2])
    with pm.Model() as model:
        effects = pm.Normal("x", -0.5, 1, shape=4, transform=transforms.log, initval=np.ones(4))
        pm.Normal("y", effects, 1, observed=y)
    kept = special.log_ndtr((y - 0.5) / 2**0.5) - special.log_ndtr(-0.5)
    return model, lambda: (stats.norm.logpdf(y, -0.5, 2**0.5) + kept).sum()


def sparse_means(count, centred):
    """A horseshoe with a half-normal global scale, on means of which a tenth are large."""
    y = np.random.default_rng(count).normal(np.where(np.arange(count) % 10, 0, 6), 1)
    with pm.Model() as model:
        sds = pm.HalfNormal("global") * pm.HalfCauchy("local", 1, shape=count)
        means = pm.Normal("means", 0, sds) if centred else sds * pm.Normal("z", shape=count)
        pm.Normal("y", means, 1, observed=y)

    def joint(s):
        local = grid(-20, 20, 201)[:, None]
        logs = stats.norm.logpdf(y, 0, np.sqrt(1 + np.exp(2 * (s[:, None, None] + local))))
        logs += on_log_scale(HALF_CAUCHY, local) + np.log(0.2)
        return special.logsumexp(logs, axis=1).sum(axis=1) + on_log_scale(HALF_NORMAL, s)

    return model, lambda: on_grid(joint, grid(-12, 2, 71))


def latent_autoregression():
    """A centred AR(1) state with an unknown coefficient, seen through known noise."""
    rng, state = np.random.default_rng(17), np.zeros(50)
    for t in range(1, 50):
        state[t] = 0.7 * state[t - 1] + rng.normal(0, 0.4)
    y = state + rng.normal(0, 0.7, 50)
    with pm.Model() as model:
        rho, sd = pm.Uniform("rho", -1, 1), pm.HalfNormal("sd")
        x = pm.AR("x", rho[None], sd, init_dist=pm.Normal.dist(0, sd), ar_order=1, shape=50)
        pm.Normal("y", x, 0.7, observed=y)
    lags = np.subtract.outer(np.arange(50), np.arange(50))

    def joint(u, s):
        root = np.tril(np.tanh(u)[:, None, None] ** np.abs(lags))
        data = normal_data(y, (np.exp(2 * s), root @ root.mT), (0.49, np.eye(50)))
        return data + on_log_scale(HALF_NORMAL, s) - np.log(2 * np.cosh(u) ** 2)

    return model, lambda: on_grid(joint, grid(-6, 6, 61), grid(-10, 1, 74))


def counts_in_time():
    """Poisson counts whose log rate is a centred random walk, against a filter on a grid."""
    rng = np.random.default_rng(18)
    y = rng.poisson(np.exp(1 + rng.normal(0, 0.12, 30).cumsum()))
    with pm.Model() as model:
        sd, start = pm.HalfNormal("sd", 0.5), pm.Normal.dist(1, 1)
        level = pm.GaussianRandomWalk("level", sigma=sd, init_dist=start, shape=30)
        pm.Poisson("y", pt.exp(level), observed=y)

    def joint(s):
        x = grid(-7, 9, 1024)
        blur = np.exp(
            -0.5 * np.square(np.exp(s)[:, None] * np.fft.rfftfreq(1024, x[1] - x[0]) * 2 * np.pi)
        )
        mass = np.tile(stats.norm.pdf(x, 1) * (x[1] - x[0]), (len(s), 1))
        for count in y:
            mass = np.fft.irfft(np.fft.rfft(mass * stats.poisson.pmf(count, np.exp(x))) * blur)
        return np.log(mass.sum(axis=1)) + on_log_scale(stats.halfnorm(scale=0.5), s)

    return model, lambda: on_grid(joint, grid(-13, 0.5, 91))


def two_explanations():
    """A Gaussian process that is either a quick wiggle with little noise, or a slow trend."""
    rng = np.random.default_rng(19)
    x = np.sort(rng.uniform(0, 10, 14))
    y = 0.25 * (x - 5) + 0.6 * np.sin(3 * x) + rng.normal(0, 0.1, 14)
    with pm.Model() as model:
        kernel = pm.gp.cov.ExpQuad(1, pm.LogNormal("length", 0.5, 1.5))
        process = pm.gp.Marginal(cov_func=pm.HalfNormal("size") ** 2 * kernel)
        process.marginal_likelihood("y", x[:, None], y, pm.HalfNormal("noise", 1), jitter=1e-6)

    def joint(length, a, b):
        kernels = np.exp(-0.5 * np.square(np.subtract.outer(x, x) / np.exp(length)[:, None, None]))
        prior = on_log_scale(HALF_NORMAL, np.array([a, b])).sum(axis=0)
        data = normal_data(y, (np.exp(2 * a), kernels), (np.exp(2 * b) + 1e-6, np.eye(14)))
        return data + prior + stats.norm.logpdf(length, 0.5, 1.5)

    return model, lambda: on_grid(joint, grid(-6, 7, 87), grid(-9, 1.6, 54), grid(-11, 1.2, 82))


def whitened_process():
    """A latent Matérn process, not centred, under little noise."""
    rng = np.random.default_rng(20)
    x = np.linspace(0, 5, 18)
    y, gaps = np.cos(1.5 * x) + rng.normal(0, 0.3, 18), np.abs(np.subtract.outer(x, x))
    with pm.Model() as model:
        kernel = pm.gp.cov.Matern32(1, pm.Gamma("length", 3, 2))
        f = pm.gp.Latent(cov_func=pm.HalfNormal("size") ** 2 * kernel).prior("f", x[:, None])
        pm.Normal("y", f, 0.3, observed=y)

    def joint(length, a):
        r = 3**0.5 * gaps / np.exp(length)[:, None, None]
        data = normal_data(y, (np.exp(2 * a), (1 + r) * np.exp(-r)), (0.09 + 1e-6, np.eye(18)))
        prior = on_log_scale(stats.gamma(3, scale=0.5), length) + on_log_scale(HALF_NORMAL, a)
        return data + prior

    return model, lambda: on_grid(joint, grid(-5, 3, 81), grid(-3, 2, 51))


def probit():
    x = np.random.default_rng(21).normal(size=(40, 2))
    y = x @ [1, -0.5] + np.random.default_rng(22).normal(size=40) > 0
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(x @ pm.StudentT("w", 4, shape=2)), observed=y)

    def joint(*w):
        data = special.log_ndtr((2 * y[:, None] - 1) * (x @ np.array(w))).sum(axis=0)
        return data + stats.t.logpdf(w, 4).sum(axis=0)

    return model, lambda: on_grid(joint, *[grid(-6, 6, 161)] * 2)


MODELS = {
    "Poisson components": poisson_components,
    "two lines": two_lines,
    "six components": six_components,
    "Cauchy location": cauchy_location,
    "one factor": one_factor,
    "nested groups, centred": nested_groups,
    "varying slopes, centred": varying_slopes,
    "gamma rates": gamma_rates,
    "rising means": rising_means,
    "positive effects": positive_effects,
    "15 sparse means, centred": lambda: sparse_means(15, centred=True),
    "30 sparse means": lambda: sparse_means(30, centred=False),
    "autoregression, centred": latent_autoregression,
    "counts in time, centred": counts_in_time,
    "two explanations": two_explanations,
    "whitened process": whitened_process,
    "probit": probit,
}
