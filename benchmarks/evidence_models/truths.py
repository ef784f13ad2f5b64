"""Evidences by routes that share nothing with `evidence`: conjugacy, grids and exact sums."""

import itertools

import numpy as np
from scipy import special, stats


def on_grid(log_density, *axes):
    """The log integral over evenly spaced axes. `log_density` takes one flat array for each."""
    nodes = np.stack([each.ravel() for each in np.meshgrid(*axes)])
    blocks = np.array_split(nodes, 1 + nodes.shape[1] // 2000, axis=1)
    with np.errstate(all="ignore"):
        logs = np.concatenate([log_density(*block) for block in blocks])
    return special.logsumexp(logs) + sum(np.log(axis[1] - axis[0]) for axis in axes)


def on_log_scale(law, log_value):
    """The log density of the log of a positive variable."""
    return law.logpdf(np.exp(log_value)) + log_value


def normal_data(y, *terms):
    """log N(y; 0, Σ variance × matrix), for terms of a variance at each node and a matrix."""
    covariance = sum(np.reshape(variance, (-1, 1, 1)) * matrix for variance, matrix in terms)
    lower = np.linalg.cholesky(covariance)
    squares = np.square(np.linalg.solve(lower, y[:, None])).sum(axis=(1, 2))
    log_det = np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1)
    return -squares / 2 - log_det - len(y) / 2 * np.log(2 * np.pi)


def same(levels):
    return np.equal.outer(levels, levels).astype(float)


def group_integrals(likelihood, means, sds):
    """Σ log ∫ N(effect; mean, sd) × a group's likelihood, by the trapezoid rule, at each node.

    `likelihood` takes effects as nodes × points × 1, and gives its log for each group.
    """
    z = np.linspace(-6, 6, 161)
    logs = likelihood((means[:, None] + sds[:, None] * z)[..., None])
    logs = logs + (stats.norm.logpdf(z) + np.log(z[1] - z[0]))[:, None]
    return special.logsumexp(logs, axis=1).sum(axis=1)


def over_labellings(clusters, components, marginal):
    """A mixture with Dirichlet(1) weights, whose clusters are too far apart to share a point.

    `marginal(values, k)` is the log evidence of one cluster under component k.
    """
    table = np.array([[marginal(values, k) for k in range(components)] for values in clusters])
    orders = np.array(list(itertools.permutations(range(components))))
    counts = np.array([len(values) for values in clusters])
    weights = special.gammaln(components) - special.gammaln(components + counts.sum())
    weights += special.gammaln(counts + 1).sum()
    return weights + special.logsumexp(table[np.arange(components), orders].sum(axis=1))


def over_allocations(count, components, marginal):
    """A mixture with Dirichlet(1) weights, summed over every allocation of a few points.

    `marginal(members)` is the log evidence of each subset, given as a row of 0s and 1s.
    """
    members = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    terms = marginal(members) + special.gammaln(members.sum(axis=1) + 1)
    labels = np.indices((components,) * count, dtype=np.int8).reshape(count, -1).T
    logs = sum(terms[(labels == k) @ 2 ** np.arange(count)] for k in range(components))
    return (
        special.logsumexp(logs) + special.gammaln(components) - special.gammaln(components + count)
    )


def normal_cluster(values, mean, sd):
    """Values of unit noise about a centre ~ N(mean, sd)."""
    count = len(values)
    return stats.multivariate_normal.logpdf(values - mean, cov=np.eye(count) + sd**2)
