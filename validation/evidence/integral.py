"""The whole integral of a density, from draws that may have missed part of it.

    Z = copies × (the mass of the region that holds the draws + the mass of the other modes)

`symmetry` counts the copies, and `modes` finds the other modes. The first mass is the bridge's, or
that of `repair` in a funnel. The second is by importance sampling.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.validation.evidence import modes
from twinbayes.validation.evidence.estimate import MIN_DRAWS, bridge
from twinbayes.validation.evidence.importance import (
    MAX_ERROR,
    MIN_EFFECTIVE,
    TARGET_ERROR,
    importance_sample,
)
from twinbayes.validation.evidence.mixture import StudentMixture
from twinbayes.validation.evidence.modes import Mode, as_mixture
from twinbayes.validation.evidence.repair import repaired
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.evidence.sample import Density, Restricted
from twinbayes.validation.evidence.symmetry import Labels, find_folding

#: A bridge over several modes stands only if its error is below this.
WELL_MIXED = 0.01
#: A region with a smaller share of the mass cannot spoil the result.
SMALL_SHARE = 0.002
#: The search for modes takes memory in the square of the dimension.
MAX_SEARCH_DIMENSION = 2000


@dataclass(frozen=True)
class Integrator:
    """The settings that every part of one integral shares. See `evidence` for their meaning."""

    rng: np.random.Generator
    names: Sequence[str]
    proposals: float = 10
    tolerance: float = 0.0
    #: A sentence, if the sampler's divergences show that it missed something.
    diverged: str | None = None

    def integrate(
        self,
        positions: Array,
        density: Density,
        labels: Labels | None = None,
        starts: Array | None = None,
    ) -> Evidence:
        """The log of the integral of `density`.

        Args:
            positions: Draws in the unconstrained space, as chains × draws × dimensions.
            density: The unnormalised log density there.
            labels: The relabellings that might be symmetries.
            starts: Points from which to look for modes, beside the search's own.
        """
        dim = positions.shape[2]
        if not dim:
            return self._bridge(positions, density)
        with np.errstate(all="ignore"):
            folding = find_folding(positions, density, labels or Labels(dim), self.rng)
            if folding.symmetries:
                positions = folding.fold(positions.reshape(-1, dim)).reshape(positions.shape)
                density = Restricted(density, folding.holds)
            found, complete = self._bridge(positions, density), True
            peaks: list[Mode] = []
            if dim <= MAX_SEARCH_DIMENSION:
                starts = np.empty((0, dim)) if starts is None else starts
                peaks, complete = modes.find_modes(
                    positions, density, folding, found.log_value, starts, self.rng
                )
            if not found.reliable and (folding.symmetries or len(peaks) > 1):
                higher = _without_stuck_chains(positions, density)
                if len(higher) < len(positions):
                    positions, found = higher, self._bridge(higher, density)
                    peaks = [mode._replace(from_draws=False) for mode in peaks]
            own, others = _divide(peaks, positions.reshape(-1, dim), found)
            if others:
                found = self._with_modes(positions, density, found, own, others)
            else:
                found = self._repaired(positions, density, found)
        notes, causes = list(found.notes), list(found.causes)
        if folding.symmetries:
            notes.append(
                f"The posterior is {np.exp(folding.log_copies):,.7g} copies of one part, which "
                "differ only in their labels or signs. All of them are counted."
            )
        if others and not complete:
            causes.append(
                f"New modes were still turning up when the search stopped, at {len(peaks)}. Some "
                "of the evidence is probably missing."
            )
        if dim > MAX_SEARCH_DIMENSION:
            notes.append(f"With over {MAX_SEARCH_DIMENSION:,} parameters, no other mode is sought.")
        log_value = found.log_value + folding.log_copies
        return Evidence(log_value, found.error, tuple(causes), notes=tuple(notes))

    def _bridge(self, positions: Array, density: Density) -> Evidence:
        found = bridge(
            positions,
            density,
            self.rng,
            proposals=self.proposals,
            tolerance=self.tolerance,
            names=self.names,
        )
        return replace(found, causes=(*filter(None, [self.diverged]), *found.causes))

    def _repaired(self, positions: Array, density: Density, bridged: Evidence) -> Evidence:
        return repaired(
            bridged,
            positions.reshape(-1, positions.shape[2]),
            density,
            self.rng,
            names=self.names,
            tolerance=self.tolerance,
            diverged=self.diverged is not None,
        )

    def _with_modes(
        self,
        positions: Array,
        density: Density,
        whole: Evidence,
        own: list[Mode],
        others: list[Mode],
    ) -> Evidence:
        """Cut the space between the draws' region and the other modes, and add up the two."""
        draws, first = positions.reshape(-1, positions.shape[2]), None
        mine, log_own = draws, whole.log_value
        if own:
            mine = draws[as_mixture(own + others).log_terms(draws).argmax(axis=0) < len(own)]
            log_own = special.logsumexp([mode.log_mass for mode in own])
        # With too few draws in their own region the bridge refuses, and all is sampled anew.
        with suppress(InputError):
            is_own = _boundary(mine, log_own, others)
            kept, region = draws[is_own(draws)], Restricted(density, is_own)
            chains = kept[: len(kept) // 4 * 4].reshape(4, -1, draws.shape[1])
            first = self._repaired(chains, region, self._bridge(chains, region))
        if first is None or (own and not first.reliable):
            anew = self._add_modes(Evidence(-math.inf), density, own + others)
            if first is None or anew.reliable:
                return anew
        return self._add_modes(first, Restricted(density, lambda points: ~is_own(points)), others)

    def _add_modes(self, first: Evidence, outside: Density, others: list[Mode]) -> Evidence:
        """The mass of the draws' region, plus that of the density outside it."""
        log_others = special.logsumexp([mode.log_mass for mode in others])
        expected = special.expit(log_others - first.log_value)
        size = 2 ** math.ceil(math.log2(np.clip(100 * len(others) * len(self.names), 2048, 16384)))
        second = importance_sample(
            outside.logp,
            as_mixture(others).with_background(),
            self.rng,
            size=size,
            most=2**17,
            tolerance=max(self.tolerance, TARGET_ERROR) / max(expected, 0.01),
        )
        log_value = float(np.logaddexp(first.log_value, second.log_value))
        share = math.exp(second.log_value - log_value)
        causes = list(first.causes) if 1 - share > SMALL_SHARE else []
        error = share * second.error if share else 0.0
        if share > SMALL_SHARE and (second.effective < MIN_EFFECTIVE or error > MAX_ERROR):
            causes.append(
                "The posterior has modes that the chains missed or did not mix between, and their "
                f"mass could not be measured: about {second.effective:.0f} points carry it."
            )
        note = (
            f"{share:.2%} of the evidence lies in {len(others)} mode{'s' * (len(others) > 1)} that "
            "the chains missed or did not mix between. It is included."
        )
        error = math.hypot((1 - share) * first.error, error, 1e-6)
        notes = first.notes + (note,) * (share >= modes.NEGLIGIBLE)
        return Evidence(log_value, error, tuple(causes), notes=notes)


def _without_stuck_chains(positions: Array, density: Density) -> Array:
    """The chains, except any that spend a tenth of their time far below the highest."""
    thinned = positions[:, :: 1 + positions.shape[1] // 100]
    logp = density.logp(thinned.reshape(-1, positions.shape[2])).reshape(thinned.shape[:2])
    lows = np.quantile(logp, 0.1, axis=1)
    return np.compress(lows >= lows.max() - 3 - 3 * logp[lows.argmax()].std(), positions, axis=0)


def _divide(peaks: list[Mode], draws: Array, bridged: Evidence) -> tuple[list[Mode], list[Mode]]:
    """The modes that the bridge can answer for, and the others."""
    if not peaks:
        return [], []
    distances = as_mixture(peaks).squared_distances(draws)
    # Half of a normal mode's draws lie within this distance.
    shares = 2 * (distances < special.chdtri(draws.shape[1], 0.5)).mean(axis=1)
    held = [
        mode.from_draws or share > 0.5 * np.exp(mode.log_mass - bridged.log_value) > 0
        for mode, share in zip(peaks, shares, strict=True)
    ]
    own = [mode for mode, has_draws in zip(peaks, held, strict=True) if has_draws]
    if len(own) > 1 and not (bridged.reliable and bridged.error < WELL_MIXED):
        own = [max(own, key=lambda mode: mode.log_mass)]
    return own, [mode for mode in peaks if not any(mode is each for each in own)]


def _boundary(draws: Array, log_mass: float, others: list[Mode]) -> Callable[[Array], np.ndarray]:
    """A test of whether points are likelier to belong with the draws than to the other modes."""
    if len(draws) < MIN_DRAWS:
        raise InputError("too few draws lie in any one mode")
    covariance = np.atleast_2d(np.cov(draws.T))
    covariance += np.diag(covariance.diagonal() * (1e-9 + len(covariance) / len(draws)) + 1e-300)
    theirs = as_mixture(others)
    ours = StudentMixture(np.ones(1), draws.mean(axis=0)[None], covariance[None], theirs.df)
    log_odds = log_mass - special.logsumexp([mode.log_mass for mode in others])
    return lambda points: ours.logp(points) + log_odds > theirs.logp(points)
