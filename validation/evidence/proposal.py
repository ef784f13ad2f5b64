"""A normalised density close to the posterior: an ellipse, seen through a few fitted layers.

Any proposal gives a valid estimate; a closer one gives a smaller error. So each layer is only
tried, and kept if it lowers the variance of log(posterior / proposal) over the training draws.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.ellipse import Sphere, fit_ellipse
from twinbayes.validation.evidence.funnel import Funnel, find_hubs, fit_funnel
from twinbayes.validation.evidence.margins import fit_margins
from twinbayes.validation.evidence.sample import Layer, Sample, squared_norms

MAX_HUBS = 4
SCOUTS = 0.1
STRETCH = 3.0
MIN_TRAINING_DRAWS = 200
#: The search for hubs takes memory in the square of the dimension.
MAX_HUB_DIMENSION = 3000


@dataclass(frozen=True)
class Proposal:
    """A sampler often stops short of a funnel's neck. So a share of the proposals are scouts,
    with one hub stretched: they find the mass there, and the estimate includes it.
    """

    layers: tuple[Layer, ...]
    sphere: Sphere

    @cached_property
    def hubs(self) -> list[int]:
        return sorted({each.curves.columns[0] for each in self.layers if isinstance(each, Funnel)})

    def _logq(self, latent: Array) -> Array:
        squares = squared_norms(latent)
        logq = self.sphere.logp(squares)
        if not self.hubs:
            return logq
        shrunk = squares[:, None] - np.square(latent[:, self.hubs]) * (1 - STRETCH**-2)
        scouts = np.logaddexp.reduce(self.sphere.logp(shrunk), axis=1)
        share = SCOUTS / STRETCH / len(self.hubs)
        return np.asarray(np.logaddexp(logq + np.log1p(-SCOUTS), scouts + np.log(share)))

    def compare(self, sample: Sample) -> tuple[Array, Array]:
        """For posterior draws: their latent coordinates, and log(posterior / proposal)."""
        for layer in self.layers:
            sample = layer.forward(sample)
        return sample.points, sample.logp - self._logq(sample.points)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Latent coordinates, the points they stand for, and the proposal's log density there."""
        points = latent = self.sphere.draw(n, rng)
        if self.hubs:
            scouts = np.flatnonzero(rng.random(n) < SCOUTS)
            latent[scouts, rng.choice(self.hubs, len(scouts))] *= STRETCH
        logq = self._logq(latent)
        for layer in reversed(self.layers):
            points, log_jacobian = layer.inverse(points)
            logq -= log_jacobian
        return latent, points, logq


class _Search:
    """The layers kept so far, the draws as they leave the last one, and the ellipse that fits."""

    def __init__(self, sample: Sample, enough: float) -> None:
        self.layers: list[Layer] = []
        self.sample, self.enough = sample, enough
        self.ellipse = fit_ellipse(sample)

    @property
    def done(self) -> bool:
        return not self.ellipse.misfit > self.enough

    def attempt(self, layers: Iterable[Layer | None]) -> bool:
        """Keep the best of these layers, if it is a clear gain."""
        best, least = None, 0.95 * self.ellipse.misfit
        for layer in filter(None, layers):
            moved = layer.forward(self.sample)
            if all(np.isfinite(part).all() for part in moved):
                ellipse = fit_ellipse(moved)
                if ellipse.misfit < least:
                    best, least = (layer, moved, ellipse), ellipse.misfit
        if best:
            layer, self.sample, self.ellipse = best
            self.layers.append(layer)
        return best is not None

    def improve(self) -> None:
        n, dim = self.sample.points.shape
        if n < MIN_TRAINING_DRAWS:
            return
        for _ in range(MAX_HUBS if 1 < dim <= MAX_HUB_DIMENSION else 0):
            points = self.sample.points
            if self.done or not self.attempt(
                fit_funnel(points, hub) for hub in find_hubs(points, 2)
            ):
                break
        if not self.done:
            self.attempt([fit_margins(self.sample.points)])


def fit_proposal(sample: Sample, enough: float) -> Proposal:
    """Fit a proposal, and stop refining it once the variance of the log ratio is `enough`."""
    search = _Search(sample, enough)
    # Along the model's own axes first, where its scales and bounds lie; then along whitened ones.
    search.improve()
    if not search.done and search.ellipse.affine.whiten.ndim == 2:
        whitening, kept = search.ellipse.affine, len(search.layers)
        plain = Proposal((*search.layers, whitening), search.ellipse.sphere)
        search.layers.append(whitening)
        search.sample = whitening.forward(search.sample)
        search.improve()
        if len(search.layers) == kept + 1:
            return plain
    return Proposal((*search.layers, search.ellipse.affine), search.ellipse.sphere)
