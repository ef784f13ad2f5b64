"""A model with blocks by brute force: one covariance matrix for all the rows, and no shortcuts."""

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

import twinbayes as tb


def table(rows=60, seed=0):
    """Class a is nested in school b, and that in region c. Factors d and e are crossed."""
    rng = np.random.default_rng(seed)
    a = rng.permutation(np.arange(rows) % (rows // 4))
    a[: rows // 5] = rng.integers(0, 3, rows // 5)
    found = {"a": a, "b": a // 2, "c": a // 6}
    found |= {"d": rng.integers(0, 5, rows), "e": rng.integers(0, rows // 5, rows)}
    x, z, w = rng.normal([[1], [0], [0]], 1, (3, rows))
    y = 3 + 0.5 * x + np.sin(2 * z) + rng.normal(0, 0.7, rows)
    for codes in found.values():
        y += 0.5 * rng.normal(size=rows)[codes] + 0.2 * x * rng.normal(size=rows)[codes]
    return pd.DataFrame(found | {"x": x, "z": z, "w": w, "y": y})


def all_columns(design, rows):
    """[1, X, Z], where Z has effect e of level l at l·effects + e, term after term."""
    parts = [np.ones((len(rows.X), 1)), rows.X]
    for term, (codes, values) in zip(design.group_terms, rows.groups, strict=True):
        member = codes[:, None] == np.arange(len(term.levels))
        parts.append((member[:, :, None] * values[:, None]).reshape(len(codes), -1))
    return np.hstack(parts)


class Dense:
    """The unknowns are the intercept, the dense weights and the effects, as in `all_columns`."""

    def __init__(self, problem):
        self.problem, self.blocks, rows = problem, problem.blocks, problem.dataset.whole
        self.A, self.y = all_columns(problem.design, rows), rows.y
        size, width = self.A.shape[1], problem.design.width
        self.embed = np.eye(size)[:, 1 : 1 + width]
        flat = [self.embed @ block.root for block in self.blocks.columns if block.sd is None]
        self.flat = np.hstack([np.eye(size, int(problem.intercept)), *flat])
        self.mean = self.embed @ sum((b.mean for b in self.blocks.columns), np.zeros(width))

    def prior_cov(self, values):
        """From the variables that a posterior reports."""
        dense = np.zeros((self.embed.shape[1],) * 2)
        for block in self.blocks.columns:
            if block.sd is not None:
                sd = values.get(f"{block.name}_sd", block.sd)
                sd = sd * values["noise_sd"] if block.times_noise else sd
                dense += sd**2 * block.root @ block.root.T
        parts = [np.zeros((1, 1)), dense]
        for group in self.blocks.groups:
            cov = effect_cov(group, values)
            parts.append(np.kron(np.eye(len(group.term.levels)), cov))
        return linalg.block_diag(*parts)

    def given(self, values):
        """The log evidence, and the mean and covariance of the unknowns, at known sds."""
        prior, A, F = self.prior_cov(values), self.A, self.A @ self.flat
        V = A @ prior @ A.T + values["noise_sd"] ** 2 * np.eye(len(A))
        inverse, centred = np.linalg.inv(V), self.y - A @ self.mean
        flat_cov = np.linalg.inv(F.T @ inverse @ F)
        best = flat_cov @ F.T @ inverse @ centred
        left, gain = centred - F @ best, prior @ A.T @ inverse
        logs = np.linalg.slogdet(V)[1] - np.linalg.slogdet(flat_cov)[1]
        evidence = -((len(A) - F.shape[1]) * np.log(2 * np.pi) + logs + left @ inverse @ left) / 2
        loose = self.flat - gain @ F
        cov = prior - gain @ A @ prior + loose @ flat_cov @ loose.T
        return evidence, self.mean + self.flat @ best + gain @ left, cov

    def evidences(self, covariances):
        """The log evidence for each of many covariance matrices of the rows."""
        F, centred = self.A @ self.flat, self.y - self.A @ self.mean
        basis = linalg.null_space(F.T) if F.size else np.eye(len(F))
        V, seen = basis.T @ covariances @ basis, centred @ basis
        quadratic = np.linalg.solve(V, seen) @ seen
        logs = np.linalg.slogdet(V)[1] + np.linalg.slogdet(F.T @ F)[1]
        return -(len(seen) * np.log(2 * np.pi) + logs + quadratic) / 2


def effect_cov(group, values):
    sds = np.array([values[f"{name}_sd"] for name in group.term.names])
    correlation = np.zeros((len(sds),) * 2)
    correlation[np.triu_indices(len(sds), 1)] = values.get(group.correlation_name, 0)
    return (correlation + correlation.T + np.eye(len(sds))) * np.outer(sds, sds)


def sd_logpdf(prior, sd):
    """A hyperprior as a density of the sd, from SciPy. None is p(precision) = 1/precision."""
    if prior is None:
        return np.log(2 / sd)
    if isinstance(prior, tb.Gamma):
        return stats.gamma.logpdf(sd**-2.0, prior.shape, scale=1 / prior.rate) + np.log(2 / sd**3)
    law = stats.halfnorm if isinstance(prior, tb.HalfNormalSd) else stats.halfcauchy
    return law.logpdf(sd, scale=prior.scale)


def sd_priors(problem):
    """The hyperprior of each unknown sd, where no term has correlations."""
    blocks = problem.blocks
    found = {f"{b.name}_sd": b.sd for b in blocks.columns if f"{b.name}_sd" in problem.variables}
    found |= {f"{group.term.names[0]}_sd": group.sds[0] for group in blocks.groups}
    return found if isinstance(blocks.noise, float) else found | {"noise_sd": blocks.noise}


def integrated(problem, ranges, counts):
    """Gauss–Legendre in asinh(sd/unit) over (low, high, unit) for each sd, in `sd_priors`' order.

    Returns the log evidence, the points by variable, and their posterior masses.
    """
    dense, priors, axes, logs = Dense(problem), sd_priors(problem), [], []
    for prior, (low, high, unit), count in zip(priors.values(), ranges, counts, strict=True):
        (x, weights), ends = special.roots_legendre(count), np.arcsinh([low / unit, high / unit])
        half = (ends[1] - ends[0]) / 2
        axes.append(unit * np.sinh(ends[0] + half * (x + 1)))
        logs.append(np.log(weights * half * np.hypot(unit, axes[-1])) + sd_logpdf(prior, axes[-1]))
    points = dict(zip(priors, (a.ravel() for a in np.meshgrid(*axes, indexing="ij")), strict=True))
    log_mass = sum(np.meshgrid(*logs, indexing="ij")).ravel()
    if "noise_sd" not in points:
        points["noise_sd"] = np.full(len(log_mass), problem.blocks.noise**-0.5)

    def rows_cov(**ones):
        return dense.A @ dense.prior_cov(dict.fromkeys(points, 0.0) | ones) @ dense.A.T

    base, noise = rows_cov(), points["noise_sd"]
    per_noise = rows_cov(noise_sd=1.0) - base
    terms = [(np.ones_like(noise), base), (noise**2, per_noise + np.eye(len(base)))]
    for name in priors.keys() - {"noise_sd"}:
        alone = rows_cov(**{name: 1.0}) - base
        with_noise = rows_cov(**{name: 1.0}, noise_sd=1.0) - base - per_noise - alone
        terms += [(points[name] ** 2, alone), ((points[name] * noise) ** 2, with_noise)]
    factors, matrices = (np.array(part) for part in zip(*terms, strict=True))
    for start in range(0, len(log_mass), 2000):
        some = slice(start, start + 2000)
        log_mass[some] += dense.evidences(np.tensordot(factors[:, some].T, matrices, 1))
    evidence = special.logsumexp(log_mass)
    return evidence, points, np.exp(log_mass - evidence)


def from_the_prior(problem, draws, rng):
    """Importance sampling from the hyperpriors, for half-normal group sds and known noise.

    Returns each draw's likelihood as a logarithm, and the draws of the sds and correlations.
    """
    dense, blocks, rows = Dense(problem), problem.blocks, problem.dataset.whole
    zeros = {name: 0.0 for name in problem.variables if name.endswith("_sd")}
    base = dense.A @ dense.prior_cov(zeros) @ dense.A.T + np.eye(len(rows.y)) / blocks.noise
    values, factors, matrices = {}, [np.ones((draws, 1))], [base[None]]
    for group, (codes, columns) in zip(blocks.groups, rows.groups, strict=True):
        size = len(group.sds)
        # LKJ(1) is the correlation matrix of size + 1 normal vectors.
        root = rng.standard_normal((draws, size, size + 1))
        sds = np.abs(rng.normal(0, [sd.scale for sd in group.sds], (draws, size)))
        root *= (sds / np.linalg.norm(root, axis=-1))[..., None]
        values |= group.reported(root @ root.mT)
        mixed, same = columns @ group.mixing, codes[:, None] == codes
        factors.append((root @ root.mT).reshape(draws, -1))
        matrices.append(np.einsum("ia,jb,ij->abij", mixed, mixed, same).reshape(-1, *same.shape))
    factors, matrices = np.hstack(factors), np.concatenate(matrices)
    parts = np.array_split(factors, draws // 2000)
    return np.concatenate([dense.evidences(np.tensordot(p, matrices, 1)) for p in parts]), values
