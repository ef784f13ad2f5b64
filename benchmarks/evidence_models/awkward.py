"""More models on which the method was developed, chosen to upset it."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from evidence_models import truths
from evidence_models.development import EFFECTS, ERRORS, HALF_NORMAL, grid
from evidence_models.truths import normal_data, on_grid, on_log_scale


def frequency():
    """A sine of unknown frequency and phase in a short, noisy series: many unequal modes."""
    rng = np.random.default_rng(6)
    t = np.sort(rng.uniform(0, 30, 15))
    y = np.sin(2.1 * t + 1) + rng.normal(0, 0.7, 15)
    with pm.Model() as model:
        w = pm.Normal("w", shape=2)
        angle = pm.Uniform("frequency", 0.1, 5) * t
        pm.Normal("y", w[0] * pt.sin(angle) + w[1] * pt.cos(angle), 0.7, observed=y)

    def joint(f):
        waves = np.cos(f[:, None, None] * np.subtract.outer(t, t))
        return normal_data(y, (1, waves), (0.49, np.eye(15))) - np.log(4.9)

    return model, lambda: on_grid(joint, grid(0.1005, 4.9995, 4900))


def product():
    """Only the product of two parameters is seen: two mirrored, curved ridges."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 2) * pm.Normal("b", 0, 2), 0.3, observed=3.0)

    def joint(a):
        return stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(3, 0, np.hypot(2 * a, 0.3))

    return model, lambda: on_grid(joint, grid(-14, 14, 2801))


def robust_schools(law, effects):
    """Centred eight schools whose effects are not normal."""
    with pm.Model() as model:
        groups = effects(pm.Normal("mean", 0, 5), pm.HalfNormal("spread", 8))
        pm.Normal("y", groups, ERRORS, observed=EFFECTS)
    z = law.ppf((np.arange(600) + 0.5) / 600)[:, None]

    def joint(mean, s):
        values = mean[:, None, None] + np.exp(s)[:, None, None] * z
        each = np.exp(-0.5 * np.square((EFFECTS - values) / ERRORS)).mean(axis=1)
        prior = stats.norm.logpdf(mean, 0, 5) + on_log_scale(stats.halfnorm(scale=8), s)
        return prior + np.log(each / ERRORS / np.sqrt(2 * np.pi)).sum(axis=1)

    return model, lambda: on_grid(joint, grid(-15, 25, 31), grid(-10, 4.5, 59))


def beta_binomial():
    """Thirty rates from one beta distribution, whose concentration has a heavy tail."""
    rng = np.random.default_rng(7)
    y = rng.binomial(15, rng.beta(6, 24, 30))
    with pm.Model() as model:
        mean, size = pm.Uniform("mean"), pm.Pareto("size", 1.5, 1)
        pm.Binomial("y", 15, pm.Beta("p", mean * size, (1 - mean) * size, shape=30), observed=y)

    def joint(mean, s):
        mean, size = mean[:, None], 1 + np.exp(s)[:, None]
        data = stats.betabinom.logpmf(y, 15, mean * size, (1 - mean) * size).sum(axis=1)
        return data + stats.pareto.logpdf(size[:, 0], 1.5) + s

    return model, lambda: on_grid(joint, grid(0.02, 0.6, 59), grid(-6, 14, 101))


def poisson_groups():
    """Eighty centred log rates that barely differ."""
    rng = np.random.default_rng(8)
    y = rng.poisson(np.exp(rng.normal(0.5, 0.2, 80)))
    with pm.Model() as model:
        rates = pm.Normal("rates", pm.Normal("mean"), pm.HalfNormal("sd"), shape=80)
        pm.Poisson("y", pt.exp(rates), observed=y)

    def joint(mean, s):
        data = truths.group_integrals(lambda x: y * x - np.exp(x), mean, np.exp(s))
        prior = stats.norm.logpdf(mean) + on_log_scale(HALF_NORMAL, s)
        return data + prior - special.gammaln(y + 1).sum()

    return model, lambda: on_grid(joint, grid(-0.3, 1.1, 24), grid(-11, 0.5, 58))


def planar_components():
    """Seven components in the plane."""
    rng = np.random.default_rng(9)
    centres = 14 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [-1, 0], [0, -1], [-1, -1]])
    clusters = [rng.normal(centre, 1, (10, 2)) for centre in centres]
    y = np.concatenate(clusters)
    with pm.Model() as model:
        w, means = pm.Dirichlet("w", np.ones(7)), pm.Normal("mu", 0, 12, shape=(7, 2))
        logs = pm.logp(pm.Normal.dist(means, 1), y[:, None]).sum(axis=-1) + pt.log(w)
        pm.Potential("y", pt.logsumexp(logs, axis=1))

    def marginal(values, _):
        return sum(truths.normal_cluster(column, 0, 12) for column in values.T)

    return model, lambda: truths.over_labellings(clusters, 7, marginal)


def wedge():
    """A hard constraint in a Potential, against which NUTS diverges."""
    with pm.Model() as model:
        x = pm.Normal("x", shape=4, initval=np.arange(4.0) * 3)
        pm.Potential("rising", pt.switch(pt.all(pt.diff(x) > 0), 0, -np.inf))
    return model, lambda: -np.log(24)


def horseshoe_regression():
    """Six correlated columns, two of which matter; not centred."""
    rng = np.random.default_rng(10)
    X = rng.normal(size=(30, 6)) + 0.7 * rng.normal(size=(30, 1))
    y = X @ [2, 0, 0, -0.5, 0, 0] + rng.normal(size=30)
    with pm.Model() as model:
        sds = pm.HalfCauchy("global", 1) * pm.HalfCauchy("local", 1, shape=6)
        pm.Normal("y", X @ (sds * pm.Normal("offsets", shape=6)), 1, observed=y)

    def truth():
        """The weights integrate out; the seven scales are averaged over their prior by Sobol."""
        engine, logs = stats.qmc.Sobol(7, rng=0), []
        for _ in range(32):
            scales = stats.halfcauchy.ppf(engine.random(2**15))
            sds = scales[:, :1] * scales[:, 1:]
            precision = np.eye(6) + X.T @ X * sds[:, None] * sds[..., None]
            pull = y @ X * sds
            fit = np.vecdot(pull, np.linalg.solve(precision, pull[..., None])[..., 0])
            logs.append((fit - np.linalg.slogdet(precision)[1]) / 2)
        return special.logsumexp(logs) - 20 * np.log(2) + stats.norm.logpdf(y).sum()

    return model, truth


MODELS = {
    "unknown frequency": frequency,
    "product of two": product,
    "Student-t schools, centred": lambda: robust_schools(
        stats.t(3), lambda mean, sd: pm.StudentT("groups", 3, mu=mean, sigma=sd, shape=8)
    ),
    "Laplace schools, centred": lambda: robust_schools(
        stats.laplace, lambda mean, sd: pm.Laplace("groups", mean, sd, shape=8)
    ),
    "beta-binomial": beta_binomial,
    "80 Poisson groups, centred": poisson_groups,
    "seven planar components": planar_components,
    "hard constraint": wedge,
    "horseshoe regression": horseshoe_regression,
}
