"""Predicting a training row from all the others, with no new fit.

At a node, let e be the row's residual and v·q the variance of its fit. Leaving out a share c of
the row, with leverage h = c·q, predicts it with error e/(1 − h) and variance v·(1 + q/(1 − h)).
The log evidence rises by ½·[c·log v − log(1 − h) + c·e²/(v·(1 − h))], which reweights the nodes.
"""

import numpy as np

from twinbayes.analytic.blocks import functions, laws
from twinbayes.analytic.blocks.full import FullBlockPosterior
from twinbayes.analytic.blocks.nodes import Components
from twinbayes.analytic.blocks.posterior import BlockPosterior
from twinbayes.common.arrays import Array
from twinbayes.design.base import NewRows
from twinbayes.design.rows import Chunk
from twinbayes.distributions.mixture import Mixture

#: At most this many nodes are used.
MOST_NODES = 2048
#: A row that alone fixes a flat weight has 1 − h = 0, for which this stands.
LEAST_SLACK = 1e-12


def residuals(posterior: BlockPosterior, rows: Chunk) -> tuple[Array, Array]:
    """Each training row's residual in noise sds, and its 1 − h, at the most probable sds."""
    mode = posterior.mode
    mean, variance = laws.moments(posterior.model, mode, _errors(posterior, rows))
    v = mode.variance[0, 0]
    return -mean[0, 0] / np.sqrt(v), np.maximum(1 - _shares(rows) * variance[0, 0] / v, 0)


def left_out_errors(posterior: BlockPosterior, rows: Chunk) -> list[Mixture]:
    """For each training row, the distribution of prediction − observed, learnt from the others.

    One copy of a row is left out. Under full Bayes every sd is learnt again without it. In the
    maximised form the noise is, and the other sds keep their ratios to it.
    """
    model, (points, t, mass) = posterior.model, _nodes(posterior)
    curve = model.curve(points, model.spectrum(points))
    nodes = Components(points, np.exp(2 * t.T), mass.T, None, 0.0)
    shape, directions = (len(points), len(rows.y)), curve.d.shape[1]
    mean, variance, along = np.empty(shape), np.empty(shape), np.empty((*shape, directions))
    pull, centre = np.empty((2, *curve.d.shape))
    for some, part, corner, found in laws.conditionals(model, nodes, _errors(posterior, rows)):
        mean[some, part], variance[some, part], along[some, part] = found
        pull[some], centre[some] = corner.pull, corner.centre

    def left_out(row: int, share: float, v: Array) -> tuple[Array, Array]:
        """The error of the row's prediction, and 1 − h."""
        inverse = along[:, row] / (curve.d + v[..., None])
        error = mean[:, row] + np.vecdot(inverse, pull - v[..., None] * centre)
        leverage = share * (variance[:, row] + np.vecdot(inverse, along[:, row]))
        slack = np.maximum(1 - leverage, LEAST_SLACK)
        return np.where(slack > LEAST_SLACK, error / slack, 0), slack

    middle, freedom = np.exp(2 * curve.mode()), max(model.system.freedom, 2)
    with np.errstate(divide="ignore"):
        base = np.log(mass) - curve(t)
    errors = []
    for row, share in enumerate(_shares(rows)):
        # An outlier inflates the noise, so the rule for it moves to where it is without the row.
        error, slack = left_out(row, share, middle)
        rest = np.maximum(freedom - share * error**2 * slack / middle, 1e-9) / (freedom - share)
        moved = t if curve.is_known else t + np.log(rest) / 2
        v = np.exp(2 * moved)
        error, slack = left_out(row, share, v)
        logs = base + curve(moved) + share * (moved + error**2 * slack / v / 2) - np.log(slack) / 2
        weights = np.exp(logs - logs.max())
        kept = weights > 1e-9
        scale = np.sqrt(v * (1 + (1 / slack - 1) / share))
        errors.append(Mixture(error[kept], scale[kept], weights[kept] / weights[kept].sum()))
    return errors


def _nodes(posterior: BlockPosterior) -> tuple[Array, Array, Array]:
    """Points; and each one's rule for the log of the noise sd, with nodes on the last axis."""
    if not isinstance(posterior, FullBlockPosterior):
        return posterior.mode.points, np.log(posterior.mode.variance) / 2, posterior.mode.mass
    integral = posterior.integral
    weights = integral.mass.sum(axis=1)
    # Light nodes are thinned out evenly, and those that stay carry the others' weight.
    chance = np.minimum(weights**0.5 / (weights**0.5).sum() * MOST_NODES, 1)
    chance = chance if len(weights) > MOST_NODES else 1.0 * (weights > 1e-9 * weights.max())
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    return integral.evaluated.points[kept], integral.t[kept].T, integral.mass[kept].T / chance[kept]


def _errors(posterior: BlockPosterior, rows: Chunk) -> functions.Targets:
    """Each row's fit, less its y."""
    coded = NewRows(rows.X, rows.groups, -np.asarray(rows.y, float))
    return functions.of_rows(posterior.problem.design, coded, noise=False)


def _shares(rows: Chunk) -> Array:
    return np.ones(len(rows.y)) if rows.weights is None else np.minimum(rows.weights, 1)
