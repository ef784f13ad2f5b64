"""Predicting each row from all the others, with the precisions learnt again without it.

With residual e and leverage h at a given λ, leaving the row out changes the evidence's terms by
log_det → log_det + log(1 − h) and misfit → misfit − e²/(1 − h), and the row is predicted with
error e/(1 − h) and variance σ²/(1 − h). No row is read twice and nothing is factorised again.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twinbayes.analytic.one_block.empirical_bayes import EmpiricalPosterior, maxima
from twinbayes.analytic.one_block.full_bayes import FullPosterior
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.threads import block_rows
from twinbayes.distributions.mixture import Mixture
from twinbayes.problems.regression.problem import Regression

#: Tables with more rows are scored on a random sample of this many.
MAX_SCORED = 400


class SomeRows(NamedTuple):
    """Rows of the design matrix, their counts, and their places among the rows that were used."""

    X: Array
    y: Array
    counts: Array
    places: Indices

    def take(self, index: Indices) -> "SomeRows":
        return SomeRows(self.X[index], self.y[index], self.counts[index], self.places[index])

    def join(self, other: "SomeRows") -> "SomeRows":
        return SomeRows(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


def blocks(problem: Regression) -> Iterator[SomeRows]:
    """One pass over the rows."""
    seen, size = 0, 8 * block_rows(problem.design.width)
    for X, y, weights, _ in problem.dataset.chunks():
        for start in range(0, len(y), size):
            part = slice(start, start + size)
            places = seen + np.arange(start, min(start + size, len(y)))
            counts = np.ones(len(places)) if weights is None else weights[part]
            yield SomeRows(X[part], y[part], counts, places)
        seen += len(y)


class Lowest:
    """Of all the rows offered, those with the lowest keys."""

    def __init__(self, count: int) -> None:
        self.count, self.keys = count, np.empty(0)
        self._rows: SomeRows | None = None

    def offer(self, rows: SomeRows, keys: Array) -> None:
        better = np.flatnonzero(keys < (self.keys[-1] if len(self.keys) == self.count else np.inf))
        rows = rows.take(better) if self._rows is None else self._rows.join(rows.take(better))
        keys = np.concatenate([self.keys, keys[better]])
        order = np.argsort(keys, kind="stable")[: self.count]
        self._rows, self.keys = rows.take(order), keys[order]

    @property
    def rows(self) -> SomeRows:
        assert self._rows is not None
        return self._rows


def scored_rows(problem: Regression) -> SomeRows:
    """All the rows of a small table, or the same random sample of a large one each time."""
    chosen, rng = Lowest(MAX_SCORED), np.random.default_rng(0)
    for rows in blocks(problem):
        chosen.offer(rows, rng.random(len(rows.y)))
    return chosen.rows.take(np.argsort(chosen.rows.places))


class Geometry:
    """The residuals and leverages of some rows, at any λ. One copy of a row counts as the row."""

    def __init__(self, posterior: LinearPosterior, rows: SomeRows) -> None:
        problem, self.spectrum = posterior.problem, posterior.rotated.spectrum
        offset, along, *_ = posterior.row_loadings(rows.X)
        self.share = np.minimum(rows.counts, 1)
        self.pulls = along * (self.spectrum.pull / self.spectrum.squares)
        self.levers = self.share[:, None] * along**2 / self.spectrum.squares
        # These are least squares' own; both are exactly 0 for a row that it fits alone.
        self.slack = (
            1 - self.share * problem.intercept / problem.dataset.summary.rows - self.levers.sum(1)
        )
        alone = self.slack < 1e-9
        self.slack[alone] = 0
        self.residual = np.where(alone, 0, rows.y - offset - self.pulls.sum(axis=1))

    def at(self, ratio: Array, row: int | slice = slice(None)) -> tuple[Array, Array]:
        """What shrinking adds to e, and to 1 − h."""
        shrunk = 1 / (1 + self.spectrum.squares[:, None] / ratio)
        return self.pulls[row] @ shrunk, self.levers[row] @ shrunk


class LeftOut:
    """The evidence `Curve` of all the rows but one."""

    def __init__(self, geometry: Geometry, row: int, floor: float) -> None:
        self.geometry, self.row, whole = geometry, row, geometry.spectrum
        self.share, self.slack = float(geometry.share[row]), float(geometry.slack[row])
        self.residual = float(geometry.residual[row])
        self.own = self.share * self.residual**2 / self.slack if self.slack else 0.0
        self.freedom, self.constant = whole.freedom - self.share, whole.constant
        rest = whole.residual - self.own
        if rest < max(1e-11 * whole.residual, floor):
            spare = self.freedom > len(whole.squares) - (not self.slack) + 1e-9
            rest = floor if spare or not whole.pull.any() else 0.0
        self.spectrum = replace(whole, residual=rest, freedom=self.freedom, noiseless=rest == floor)

    def terms(self, ratio: Array) -> tuple[Array, Array]:
        log_det, misfit = self.spectrum.terms(ratio)
        more, slack = self.geometry.at(ratio, self.row)
        lost = self.share * more * (2 * self.residual + more) - self.own * slack
        left = misfit - lost / (self.slack + slack)
        return log_det + np.log(self.slack + slack), np.where(
            left.real > 1e-14 * misfit.real, left, 1e-14 * misfit
        )

    def error(self, nodes: Nodes) -> Mixture:
        """The predictive distribution of the row, less its observed value."""
        more, slack = self.geometry.at(nodes.ratio, self.row)
        slack += self.slack
        rows, variance, mass = nodes.points
        relative = 1 + (1 / slack - 1) / self.share
        return Mixture(
            -((self.residual + more) / slack)[rows], np.sqrt(variance * relative[rows]), mass
        )


def left_out_errors(posterior: FullPosterior | EmpiricalPosterior, rows: SomeRows) -> list[Mixture]:
    """For each row, the distribution of prediction − observed, learnt from the other rows.

    The scale of the columns and of the priors stays as it is.
    """
    geometry, found = Geometry(posterior, rows), []
    for row in range(len(rows.y)):
        curve = LeftOut(geometry, row, posterior.problem.dataset.residual_floor)
        if isinstance(posterior, FullPosterior):
            nodes = posterior.joint.with_curve(curve).integrate().nodes
        else:
            nodes = Nodes.single(*maxima(curve)[0][1:3])
        found.append(curve.error(nodes))
    return found
