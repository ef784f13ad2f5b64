"""Good first guesses at the quantiles of very many mixtures, from a few that were solved.

A mixture's quantile, less its centre and over its spread, depends only on its shape: the
components' locations and scales in those same units. The shapes of one fit's predictions differ in
only a few directions, in which that quantile is nearly a quadratic.
"""

import numpy as np

from twinbayes.common.arrays import Array

DIRECTIONS = 4
_FIRST, _SECOND = np.triu_indices(DIRECTIONS + 1)


def _tamed(values: Array) -> Array:
    """Without the wild values of a pilot that has no spread, which would stop the algebra."""
    return np.where(np.abs(values) < 1e6, values, 0)


class Guess:
    """That quadratic, fitted to pilots. `loc` and `scale` are components by mixtures.

    Args:
        quantiles: The pilots' own, as levels by mixtures.
    """

    def __init__(self, loc: Array, scale: Array, weights: Array, quantiles: Array) -> None:
        self._weights = weights
        centre, spread = weights @ loc, weights @ scale
        shapes = _tamed(np.vstack([loc - centre, scale]) / spread)
        usual = shapes.mean(axis=1)
        root = np.sqrt(np.tile(weights, 2))[:, None]
        directions = np.linalg.svd(root * (shapes - usual[:, None]), full_matrices=False)[0]
        turn = (root * directions[:, :DIRECTIONS]).T
        # The places along those directions, times the spread, are linear in `loc` and `scale`.
        on_loc, on_scale = np.hsplit(turn, 2)
        self._on_loc = on_loc - np.outer(on_loc.sum(axis=1), weights)
        self._on_scale = on_scale - np.outer(turn @ usual, weights)
        terms, known = self._terms(loc, scale, spread), (quantiles - centre) / spread
        self._slopes = np.linalg.lstsq(_tamed(terms.T), _tamed(known.T))[0].T

    def _terms(self, loc: Array, scale: Array, spread: Array) -> Array:
        places = np.ones((DIRECTIONS + 1, len(spread)))
        places[1:] = (self._on_loc @ loc + self._on_scale @ scale) / spread
        return places[_FIRST] * places[_SECOND]

    def __call__(self, loc: Array, scale: Array) -> Array:
        spread = self._weights @ scale
        return self._weights @ loc + spread * (self._slopes @ self._terms(loc, scale, spread))
