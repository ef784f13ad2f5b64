"""Predicting a training row from all the others, as a rule with no new fit.

At a node, let e be the row's residual and v·q the variance of its fit. Leaving out a share c of
the row, with leverage h = c·q, predicts it with error e/(1 − h) and variance v·(1 + q/(1 − h)).
The log evidence rises by ½·[c·log v − log(1 − h) + c·e²/(v·(1 − h))], which reweights the nodes.
"""

import math
from contextlib import suppress
from itertools import chain

import numpy as np

from twinbayes.analytic.blocks import functions, laws
from twinbayes.analytic.blocks.full import FullBlockPosterior
from twinbayes.analytic.blocks.nodes import Components
from twinbayes.analytic.blocks.posterior import BlockPosterior
from twinbayes.analytic.linear.left_out import LeftOut, left_out, shares
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.base import NewRows
from twinbayes.design.rows import Chunk
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.regression.problem import Regression

#: A row that moves the sds so far that Σ new²/old of the nodes' masses passes this gets a new fit.
MOST_SHIFT = 2.0
#: A row that alone fixes a flat weight has 1 − h = 0, for which this stands.
LEAST_SLACK = 1e-12


def residuals(posterior: BlockPosterior, rows: Chunk) -> tuple[Array, Array]:
    """Each training row's residual in noise sds, and its 1 − h, at the most probable sds."""
    mode = posterior.mode
    mean, variance = laws.moments(posterior.model, mode, _errors(posterior, rows))
    v = mode.variance[0, 0]
    return -mean[0, 0] / np.sqrt(v), np.maximum(1 - shares(rows) * variance[0, 0] / v, 0)


def left_out_errors(posterior: BlockPosterior, rows: Chunk) -> list[LeftOut]:
    """For each training row, the distribution of prediction − observed, learnt from the others.

    One copy of a row is left out. Under full Bayes every sd is learnt again without it. In the
    maximised form the noise is, and the other sds keep their ratios to it.
    """
    reweighting = _Reweighting(posterior, rows)
    return [reweighting.without(row) for row in range(len(rows.y))]


class _Reweighting:
    """The fit's nodes, and what each says of some rows."""

    def __init__(self, posterior: BlockPosterior, rows: Chunk) -> None:
        self.posterior, self.rows, self.shares = posterior, rows, shares(rows)
        model = posterior.model
        if isinstance(posterior, FullBlockPosterior):
            points, self.t, mass = posterior.integral.thinned()
        else:
            points, variance, mass = posterior.mode[:3]
            self.t = np.log(variance) / 2
        self.mass = mass / mass.sum()
        self.node_mass = self.mass.sum(axis=0)
        self.curve = curve = model.curve(points, model.spectrum(points))
        nodes = Components(points, np.exp(2 * self.t.T), mass.T, None, 0.0)
        shape, directions = (len(points), len(rows.y)), curve.d.shape[1]
        self.mean, self.variance = np.empty((2, *shape))
        self.along = np.empty((*shape, directions))
        self.pull, self.centre = np.empty((2, *curve.d.shape))
        for some, part, corner, found in laws.conditionals(model, nodes, _errors(posterior, rows)):
            self.mean[some, part], self.variance[some, part], self.along[some, part] = found
            self.pull[some], self.centre[some] = corner.pull, corner.centre
        self.usual = np.exp(2 * curve.mode())
        with np.errstate(divide="ignore"):
            self.base = np.log(self.mass) - curve(self.t)

    def _at(self, row: int, v: Array) -> tuple[Array, Array, Array]:
        """At these noise variances: the error of the row's prediction, its sd, and 1 − h."""
        along, share = self.along[:, row], self.shares[row]
        inverse = along / (self.curve.d + v[..., None])
        error = self.mean[:, row] + np.vecdot(inverse, self.pull - v[..., None] * self.centre)
        leverage = share * (self.variance[:, row] + np.vecdot(inverse, along))
        slack = np.maximum(1 - leverage, LEAST_SLACK)
        scale = np.sqrt(v * (1 + (1 / slack - 1) / share))
        return np.where(slack > LEAST_SLACK, error / slack, 0), scale, slack

    def without(self, row: int) -> LeftOut:
        posterior, curve, share = self.posterior, self.curve, self.shares[row]
        # An outlier inflates the noise, so the rule for it moves to where it is without the row.
        error, _, slack = self._at(row, self.usual)
        freedom = max(posterior.model.system.freedom, 2)
        rest = np.maximum(freedom - share * error**2 * slack / self.usual, 1e-9) / (freedom - share)
        moved = self.t if curve.is_known else self.t + np.log(rest) / 2
        error, scale, slack = self._at(row, v := np.exp(2 * moved))
        rise = share * (moved + error**2 * slack / v / 2) - np.log(slack) / 2
        logs = self.base + curve(moved) + rise
        weights = np.exp(logs - logs.max())
        log_density = -logs.max() - math.log(weights.sum() * math.sqrt(2 * math.pi))
        kept = weights > 1e-9
        law = Mixture(error[kept], scale[kept], weights[kept] / weights[kept].sum())
        if not isinstance(posterior, FullBlockPosterior):
            return left_out(law, None)
        by_node = weights.sum(axis=0) / weights.sum()
        if by_node @ (by_node / self.node_mass) > MOST_SHIFT:
            with suppress(InputError):  # The rows may not fit in memory.
                law, log_density = _refitted(posterior, self.rows, row)

        def with_row() -> tuple[float, Mixture]:
            error, scale, _ = self._at(row, np.exp(2 * self.t))
            return log_density, Mixture(error.ravel(), scale.ravel(), self.mass.ravel())

        return left_out(law, with_row if share == 1 else None)


def _refitted(posterior: BlockPosterior, rows: Chunk, row: int) -> tuple[Mixture, float]:
    """A row's error from a new fit without it, and the log of the ratio of the two evidences."""
    problem, whole = posterior.problem, posterior.problem.dataset.whole
    own = slice(row, row + 1)
    counts = np.ones(len(whole.y)) if whole.weights is None else whole.weights.copy()
    share = shares(rows)[row]
    same = np.flatnonzero((whole.y == rows.y[row]) & (counts >= share))
    gaps = np.abs(_cells(whole, same) - _cells(rows, np.array([row]))).sum(axis=1)
    counts[same[gaps.argmin()]] -= share
    rest = problem.dataset.with_rows(whole._replace(weights=counts))
    refit = FullBlockPosterior(Regression(rest, prior=problem.blocks))
    coded = NewRows(rows.X[own], tuple(term.take(own) for term in rows.groups), -rows.y[own])
    errors = functions.of_rows(problem.design, coded, noise=True)
    mean, variance = laws.moments(refit.model, refit.components, errors)
    law = Mixture(mean.ravel(), np.sqrt(variance.ravel()), refit.components.mass.ravel())
    return law, posterior.log_evidence - refit.log_evidence


def _cells(rows: Chunk, chosen: Indices) -> Array:
    """All that the model sees of some rows, but y."""
    return np.column_stack([part[chosen] for part in chain([rows.X], *rows.groups)])


def _errors(posterior: BlockPosterior, rows: Chunk) -> functions.Targets:
    """Each row's fit, less its y."""
    coded = NewRows(rows.X, rows.groups, -np.asarray(rows.y, float))
    return functions.of_rows(posterior.problem.design, coded, noise=False)
