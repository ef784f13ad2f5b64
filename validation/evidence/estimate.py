"""Bridge sampling of any density, with no knowledge of PyMC.

With the unnormalised posterior p, a proposal q and shares s₁ + s₂ = 1, the evidence Z solves

    E_q[ (p/Z) / (s₁ p/Z + s₂ q) ] = E_posterior[ q / (s₁ p/Z + s₂ q) ]     (Meng and Wong, 1996).

A proposal is fitted to each half of the draws and used with the other half, so every draw counts
and none meets a proposal that has seen it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twinbayes.common.arrays import Array, Seed, positive
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence import trust
from twinbayes.validation.evidence.chains import autocorrelation_time
from twinbayes.validation.evidence.proposal import Proposal, fit_proposal
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.evidence.sample import Density, Sample

MIN_DRAWS = 40
BLOCK_CELLS = 2**17


class _Side(NamedTuple):
    """log(p/q) at some points, and the latent coordinates of the first of them."""

    ratios: Array
    latent: Array


def bridge(
    positions: Array,
    density: Density,
    seed: Seed = None,
    *,
    proposals: float = 10,
    tolerance: float = 0.0,
    names: Sequence[str] | None = None,
) -> Evidence:
    """The log of the integral of `density`, from draws that follow it.

    Args:
        positions: Draws in the unconstrained space, as chains × draws × dimensions.
        density: The unnormalised log density there, with its Jacobian.
        seed: For the proposal's draws.
        proposals: Evaluations of the density for each draw. Fewer are quicker and less precise.
        tolerance: A standard error that is small enough. Work stops at about this precision.
        names: One for each dimension, for messages.

    Returns:
        The estimate, for the region that the draws cover. No other mode is sought.
    """
    positions = np.asarray(positions, dtype=float)
    if positions.ndim != 3:
        raise InputError(f"positions must be chains × draws × dimensions, not {positions.shape}")
    chains, draws, dim = positions.shape
    most = positive(proposals, "proposals") * chains * draws
    if dim == 0:
        return Evidence(float(density.logp(np.empty((1, 0)))[0]))
    names = names or [f"coordinate {index}" for index in range(dim)]
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        sample = _evaluate(positions, density, names)
        logp = sample.logp.reshape(chains, draws)
        unconverged = trust.unconverged(positions, logp, names)
        # An error this small is far below that of any other method, so it is always enough.
        tolerance = max(tolerance and positive(tolerance, "tolerance"), 0.1 / logp.size)
        first = np.arange(logp.size) % draws < draws // 2
        posterior = _Side(np.empty(logp.size), np.empty_like(sample.points))
        proposed = []
        for held in (first, ~first):
            training = np.flatnonzero(~held)
            training = training[:: max(1, len(training) // max(2000, 20 * dim))]
            proposal = fit_proposal(_rows(sample, training), tolerance**2 * most / 2)
            posterior.latent[held], posterior.ratios[held] = proposal.compare(_rows(sample, held))
            proposed.append(proposal)
        needed = np.fmin(most, 2 * posterior.ratios.var() / tolerance**2)
        count = math.ceil(max(needed, min(most, logp.size)) / 2)
        sides = [_propose(each, density, count, logp.size // 2, rng) for each in proposed]
        return _estimate(posterior, sides, logp, unconverged)


def _rows(sample: Sample, rows: np.ndarray) -> Sample:
    return Sample(*(part[rows] for part in sample))


def _evaluate(positions: Array, density: Density, names: Sequence[str]) -> Sample:
    chains, draws, dim = positions.shape
    if chains * draws < MIN_DRAWS or draws < 4:
        raise InputError(
            f"the evidence needs at least {MIN_DRAWS} draws and 4 a chain, not {chains} × {draws}"
        )
    points = positions.reshape(-1, dim)
    if not np.isfinite(points).all():
        chain, draw, index = np.argwhere(~np.isfinite(positions))[0]
        raise InputError(f"{names[index]} is not finite at chain {chain}, draw {draw}")
    if len(still := np.flatnonzero(np.ptp(points, axis=0) == 0)):
        raise InputError(f"the chains have not converged: {names[still[0]]} never moves")
    logp, gradient = density.logp_and_gradient(points)
    if not np.isfinite(logp).all():
        row = int(np.isfinite(logp).argmin())
        oddest = int(np.argmax(np.abs(points[row] - points.mean(axis=0)) / points.std(axis=0)))
        raise InputError(
            f"the model's log density is {logp[row]} at chain {row // draws}, draw {row % draws}, "
            f"whose most extreme value is that of {names[oddest]}. The draw is on a boundary, or "
            "not from this model and these data"
        )
    # Gradients only shape the proposal, so a missing one does no harm.
    return Sample(points, logp, np.where(np.isfinite(gradient), gradient, 0.0))


def _propose(
    proposal: Proposal, density: Density, count: int, kept: int, rng: np.random.Generator
) -> _Side:
    block = max(BLOCK_CELLS // proposal.sphere.dim, 64)
    ratios, latents = [], []
    for start in range(0, count, block):
        latent, points, logq = proposal.draw(min(block, count - start), rng)
        finite = np.isfinite(points.sum(axis=1))
        found = np.full(len(points), -np.inf)
        found[finite] = density.logp(points if finite.all() else points[finite]) - logq[finite]
        # Far out in a tail a density overflows to NaN or infinity, where in truth it is zero.
        ratios.append(np.where(found < np.inf, found, -np.inf))
        latents.append(latent[: max(kept - start, 0)].astype(np.float32))
    return _Side(np.concatenate(ratios), np.concatenate(latents))


def _estimate(
    posterior: _Side, sides: list[_Side], logp: Array, unconverged: str | None
) -> Evidence:
    at_draws = np.where(np.isnan(posterior.ratios), np.inf, posterior.ratios).reshape(logp.shape)
    at_proposals = np.concatenate([side.ratios for side in sides])
    start = float(np.median(at_draws))
    effective = logp.size / autocorrelation_time(np.tanh(at_draws - start))
    share = effective / (effective + len(at_proposals))
    log_value, on_draws, on_proposals = _solve(at_draws, at_proposals, share, start)

    # Each half shapes the other's proposal, which can at worst double the draws' variance.
    variance = 2 * _relative_variance(on_draws) * autocorrelation_time(on_draws)
    variance += _relative_variance(on_proposals)
    rounding = 1e-6 + 1e-11 * float(np.abs(logp).max())
    error = math.sqrt(variance + rounding**2) if math.isfinite(variance) else math.inf

    if overlap := trust.poor_overlap(on_draws, on_proposals, error):
        return Evidence(log_value, error, tuple(filter(None, [unconverged, overlap])))
    latent = np.concatenate([side.latent for side in sides])
    kept = np.concatenate([np.arange(len(side.ratios)) < len(side.latent) for side in sides])
    mismatch = trust.from_another_density(
        trust.features(posterior.latent, at_draws.ravel() - log_value).reshape(*logp.shape, -1),
        on_draws,
        trust.features(latent, at_proposals[kept] - log_value),
        on_proposals[kept],
    )
    return Evidence(log_value, error, tuple(filter(None, [unconverged, mismatch])))


def _solve(
    at_draws: Array, at_proposals: Array, share: float, log_value: float
) -> tuple[float, Array, Array]:
    """log Z, and the terms of both sides of the bridge identity there, by Newton's method."""
    for _ in range(200):
        on_draws = 1 / (share * np.exp(at_draws - log_value) + (1 - share))
        on_proposals = 1 / (share + (1 - share) * np.exp(log_value - at_proposals))
        left, right = on_proposals.mean() + 1e-300, on_draws.mean() + 1e-300
        slope = 2 - share * np.square(on_proposals).mean() / left
        slope -= (1 - share) * np.square(on_draws).mean() / right
        step = (math.log(left) - math.log(right)) / max(slope, 1.0)
        log_value += step
        if abs(step) < 1e-10 + 1e-14 * abs(log_value):
            break
    return float(log_value), on_draws, on_proposals


def _relative_variance(terms: Array) -> float:
    """The variance of the log of the mean of independent terms."""
    return float(terms.var() / terms.mean() ** 2 / terms.size)
