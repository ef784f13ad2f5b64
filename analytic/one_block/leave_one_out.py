"""Predicting each row from all the others, with the precisions learnt again without it.

With residual e and leverage h at a given λ, leaving the row out changes the evidence's terms by
log_det → log_det + log(1 − h) and misfit → misfit − e²/(1 − h), and the row is predicted with
error e/(1 − h) and variance σ²/(1 − h). No row is read twice and nothing is factorised again.
The code calls 1 − h a row's slack. Of a row that counts more than once, one copy is left out.
"""

import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from twinbayes.analytic.linear.left_out import LeftOut, left_out, shares
from twinbayes.analytic.one_block.empirical_bayes import maxima
from twinbayes.analytic.one_block.full_bayes import FullPosterior
from twinbayes.analytic.one_block.linear_posterior import LinearPosterior
from twinbayes.analytic.one_block.nodes import Nodes
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.rows import Chunk
from twinbayes.distributions.mixture import Mixture

#: How many arrays of λ keep their terms from one row to the next.
RECENT = 24


class Geometry:
    """The residuals and leverages of some rows, at any λ."""

    def __init__(self, posterior: LinearPosterior, rows: Chunk) -> None:
        dataset, self.spectrum = posterior.problem.dataset, posterior.rotated.spectrum
        offset, along, *_ = posterior.row_loadings(rows.X)
        self.share = shares(rows)
        self.pulls = along * (self.spectrum.pull / self.spectrum.squares)
        self.levers = self.share[:, None] * along**2 / self.spectrum.squares
        # These are least squares' own; both are exactly 0 for a row that it fits alone.
        self.slack = 1 - self.share * dataset.intercept / dataset.summary.rows - self.levers.sum(1)
        alone = self.slack < 1e-9
        self.slack[alone] = 0
        self.residual = np.where(alone, 0, rows.y - offset - self.pulls.sum(axis=1))
        fitted_part = replace(self.spectrum, residual=0.0)

        @lru_cache(RECENT)
        def shared(dtype: str, cells: bytes) -> tuple[Array, Array, Array]:
            ratio = np.frombuffer(cells, dtype)
            return *fitted_part.terms(ratio), 1 / (1 + fitted_part.squares[:, None] / ratio)

        self._shared = shared

    def at(self, ratio: Array, row: int | slice = slice(None)) -> tuple[Array, Array]:
        """What shrinking adds to e, and to 1 − h."""
        shrunk = self.shared(ratio)[2]
        return self.pulls[row] @ shrunk, self.levers[row] @ shrunk

    def shared(self, ratio: Array) -> tuple[Array, Array, Array]:
        """log_det, the misfit less the residual, and λ/(λ + s²): what no one row changes.

        Row after row asks at the same λ, so the last few answers are kept.
        """
        return self._shared(ratio.dtype.char, ratio.tobytes())


class CurveWithoutRow:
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
        log_det, misfit, _ = self.geometry.shared(ratio)
        misfit = misfit + self.spectrum.residual
        more, slack = self.geometry.at(ratio, self.row)
        lost = self.share * more * (2 * self.residual + more) - self.own * slack
        left = misfit - lost / (self.slack + slack)
        left = np.where(left.real > 1e-14 * misfit.real, left, 1e-14 * misfit)
        return log_det + np.log(self.slack + slack), left

    def conjugate_nodes(self, nodes: Nodes) -> Nodes:
        """β's Gamma posterior loses the row's count from its shape, and its error from its rate."""
        if nodes.df == math.inf:
            return nodes
        lost = float((self.geometry.spectrum.terms(nodes.ratio)[1] - self.terms(nodes.ratio)[1])[0])
        df, squares = nodes.df - self.share, nodes.df * float(nodes.unit[0])
        return Nodes.single(float(nodes.ratio[0]), max(squares - lost, 1e-14 * squares) / df, df)

    def error(self, nodes: Nodes) -> Mixture:
        """The predictive distribution of the row, less its observed value."""
        more, slack = self.geometry.at(nodes.ratio, self.row)
        slack += self.slack
        rows, variance, mass = nodes.points
        relative = 1 + (1 / slack - 1) / self.share
        errors = -(self.residual + more) / slack
        return Mixture(errors[rows], np.sqrt(variance * relative[rows]), mass, nodes.df)


# A flat prior has λ = 0, at which the log determinants are infinite, and are not used.
@np.errstate(divide="ignore")
def left_out_errors(posterior: LinearPosterior, rows: Chunk) -> list[LeftOut]:
    """For each of some training rows, the distribution of prediction − observed without that row.

    The scale of the columns and of the priors stays as it is.
    """
    geometry, found = Geometry(posterior, rows), []
    for row in range(len(rows.y)):
        curve = CurveWithoutRow(geometry, row, posterior.problem.dataset.residual_floor)
        with_row = None
        if isinstance(posterior, FullPosterior):
            try:
                nodes, log_evidence, *_ = posterior.joint.with_curve(curve).integrate()
                if curve.share == 1:
                    with_row = partial(_with_row, posterior, curve, log_evidence)
            except InputError:  # The other rows are too few and too alike to learn from.
                nodes = posterior.rotated.nodes
        elif posterior.evidence_is_maximised:
            nodes = Nodes.single(*maxima(curve)[0][1:3])
        else:
            nodes = curve.conjugate_nodes(posterior.rotated.nodes)
        found.append(left_out(curve.error(nodes), with_row))
    return found


def _with_row(
    posterior: FullPosterior, curve: CurveWithoutRow, rest: float
) -> tuple[float, Mixture]:
    """`rest` is the log evidence of `curve`, which still has this row's 1/√(2π)."""
    log_density = posterior.grid.log_evidence - rest - math.log(2 * math.pi) / 2
    return log_density, curve.error(posterior.rotated.nodes)


@np.errstate(divide="ignore")
def residuals(posterior: LinearPosterior, rows: Chunk) -> tuple[Array, Array]:
    """e/σ and 1 − h of some training rows, at the most probable precisions."""
    nodes, peak = posterior.rotated.nodes, int(posterior.rotated.mass.argmax())
    geometry = Geometry(posterior, rows)
    more, slack = (part[:, 0] for part in geometry.at(nodes.ratio[peak : peak + 1]))
    errors = (geometry.residual + more) * np.sqrt(geometry.share / nodes.unit[peak])
    return errors, geometry.slack + slack
