"""The bridge's proposal: a normal or Student-t, warped towards the posterior by fitted layers.

Any proposal gives a valid estimate; a closer one gives a smaller error. So each layer is only
tried, and kept if it lowers the variance of log(posterior / proposal) over the training draws.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.ellipse import Sphere, fit_ellipse
from twinbayes.validation.evidence.margins import fit_margins
from twinbayes.validation.evidence.sample import Layer, Sample, squared_norms
from twinbayes.validation.evidence.straightening import Funnel, find_drivers, fit_funnel

MAX_DRIVERS = 4
#: The share of proposed points in which a driver is stretched, and by what factor.
STRETCHED_SHARE, STRETCH = 0.1, 3.0
MIN_TRAINING_DRAWS = 200
#: The search for drivers takes memory in the square of the dimension.
MAX_DRIVER_DIMENSION = 3000


@dataclass(frozen=True)
class Proposal:
    """A standard normal or Student-t, passed backwards through the layers.

    A sampler often stops short of a funnel's neck. So in a share of the proposed points one driver
    is stretched. These reach into the neck, and the estimate includes what they find there.
    """

    layers: tuple[Layer, ...]
    sphere: Sphere

    @cached_property
    def drivers(self) -> list[int]:
        return sorted({each.curves.columns[0] for each in self.layers if isinstance(each, Funnel)})

    def _logq(self, latent: Array) -> Array:
        squares = squared_norms(latent)
        logq = self.sphere.logp(squares)
        if not self.drivers:
            return logq
        shrunk = squares[:, None] - np.square(latent[:, self.drivers]) * (1 - STRETCH**-2)
        stretched = np.logaddexp.reduce(self.sphere.logp(shrunk), axis=1)
        share = STRETCHED_SHARE / STRETCH / len(self.drivers)
        return np.asarray(
            np.logaddexp(logq + np.log1p(-STRETCHED_SHARE), stretched + np.log(share))
        )

    def compare(self, sample: Sample) -> tuple[Array, Array]:
        """For posterior draws: their latent coordinates, and log(posterior / proposal)."""
        for layer in self.layers:
            sample = layer.forward(sample)
        return sample.points, sample.logp - self._logq(sample.points)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Latent coordinates, the points they stand for, and the proposal's log density there."""
        points = latent = self.sphere.draw(n, rng)
        if self.drivers:
            stretched = np.flatnonzero(rng.random(n) < STRETCHED_SHARE)
            latent[stretched, rng.choice(self.drivers, len(stretched))] *= STRETCH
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
        for _ in range(MAX_DRIVERS if 1 < dim <= MAX_DRIVER_DIMENSION else 0):
            points = self.sample.points
            if self.done or not self.attempt(
                fit_funnel(points, driver) for driver in find_drivers(points, 2)
            ):
                break
        if not self.done:
            self.attempt([fit_margins(self.sample.points)])


def fit_proposal(sample: Sample, enough: float) -> Proposal:
    """Fit a proposal, and stop refining it once the variance of the log ratio is `enough`."""
    search = _Search(sample, enough)
    # First try the model's own axes, along which its scales and bounds lie; then whitened ones.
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
