"""A regression in the eigen-directions of its design, where every Gaussian prior is diagonal."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array
from twinbayes.design.one_pass import SAFE_CONDITION
from twinbayes.design.summary import triangular
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.scaling import Scaling, Whitening


class Curve(Protocol):
    """The evidence as a function of λ = α/β:

    log p(y | λ, β) = constant + freedom/2 · log β − (log_det(λ) + β·misfit(λ))/2.
    """

    @property
    def spectrum(self) -> "Spectrum": ...

    @property
    def freedom(self) -> float: ...

    @property
    def constant(self) -> float: ...

    def terms(self, ratio: Array) -> tuple[Array, Array]:
        """log_det and misfit at each λ."""


@dataclass(eq=False)
class Spectrum:
    """Φ = U·diag(s)·Vᵀ and z = Uᵀy, for the positive singular values s, in rising order.

    log_det = Σ log(1 + s²/λ), and misfit = residual + Σ z²/(1 + s²/λ).
    """

    squares: Array  # s²
    pull: Array  # s·z
    directions: Array  # V
    residual: float
    #: True where y is fitted to rounding error with rows to spare; `residual` is then that error.
    noiseless: bool
    freedom: float
    constant: float

    def __post_init__(self) -> None:
        self.targets = self.pull**2 / self.squares  # z²
        #: The misfit at λ = ∞, where every weight is at its prior mean.
        self.total = self.residual + float(np.add.reduce(self.targets))

    @property
    def spectrum(self) -> "Spectrum":
        return self

    @property
    def has_null_space(self) -> bool:
        """Whether there are directions of the weights about which the data say nothing."""
        return len(self.directions) > len(self.squares)

    def terms(self, ratio: Array) -> tuple[Array, Array]:
        growth = self.squares[:, None] / ratio
        growth += 1.0
        misfit = self.targets.dot(np.reciprocal(growth)) + self.residual
        # One logarithm of a few factors is quicker than one of each, where they cannot overflow.
        if 0 < len(growth) <= 16 and np.maximum.reduce(growth[-1].real, initial=1) < 1e19:
            return np.log(np.multiply.reduce(growth)), misfit
        return np.add.reduce(np.log(growth)), misfit


def decompose(dataset: Dataset, coordinates: Scaling, centre: Array | None = None) -> Spectrum:
    """The spectrum for weights = centre + T·θ, with T from `coordinates`."""
    factor = dataset.factor
    y = factor[:, -1] if centre is None else factor[:, -1] - factor[:, :-1] @ centre
    if isinstance(coordinates, Whitening) and coordinates.inverts is factor:
        found = _whitened(y, coordinates.size, dataset.summary.rows)
    else:
        X = coordinates.columns(factor[:, :-1])
        found = _by_gram(X, y) or _by_svd(X, y, dataset.rounding_level)
    squares, pull, directions, residual = found
    rows, freedom, floor = dataset.summary.rows, dataset.freedom, dataset.residual_floor
    noiseless = residual <= floor and (freedom > len(squares) or not pull.any())
    constant = -0.5 * (freedom * math.log(2 * math.pi) + dataset.intercept * math.log(rows))
    residual = floor if noiseless else residual if residual > floor else 0.0
    return Spectrum(squares, pull, directions, residual, noiseless, freedom, constant)


def _whitened(y: Array, width: int, rows: float) -> tuple[Array, Array, Array, float]:
    """Whitening has turned the triangular factor's columns into √rows·I."""
    rest = y[width:]
    return np.full(width, rows), math.sqrt(rows) * y[:width], np.eye(width), float(rest.dot(rest))


def _by_gram(X: Array, y: Array) -> tuple[Array, Array, Array, float] | None:
    """Eigenvectors of the smaller Gram matrix; None where they would lose digits."""
    if not X.size:
        return np.empty(0), np.empty(0), np.empty((X.shape[1], 0)), float(y @ y)
    tall = len(X) > X.shape[1]
    gram = X.T.dot(X) if tall else X.dot(X.T)
    # The bare LAPACK call is quicker on small matrices, but has a thread pool of its own.
    squares, vectors = lapack.dsyev(gram)[:2] if len(gram) <= 16 else np.linalg.eigh(gram)
    if not squares[0] * SAFE_CONDITION > squares[-1]:
        return None
    if not tall:
        singular = np.sqrt(squares)
        return squares, singular * (y @ vectors), X.T @ (vectors / singular), 0.0
    pull = y.dot(X).dot(vectors)
    rest = y - X.dot(vectors.dot(pull / squares))
    return squares, pull, vectors, float(rest.dot(rest))


def _by_svd(X: Array, y: Array, rounding: float) -> tuple[Array, Array, Array, float]:
    """The rank is found on columns of equal norm, so that it does not depend on their units."""
    table = triangular(np.column_stack([X, y]))
    X, y = table[:, :-1], table[:, -1]
    norms = np.linalg.norm(X, axis=0)
    left, values, _ = np.linalg.svd(X / np.where(norms, norms, 1), full_matrices=False)
    left = left[:, values > rounding]
    z = y @ left
    residual = 0.0 if left.shape[1] == len(y) else float(np.square(y - left @ z).sum())
    if not len(z):
        return z, z, np.empty((X.shape[1], 0)), residual
    reduced = X.T @ left
    if norms.max() < 1e3 * norms[norms > 0].min():
        directions, singular, turn = np.linalg.svd(reduced, full_matrices=False)
    else:
        # Jacobi's method keeps the small singular values of badly scaled columns.
        singular, directions, right, work, _, _ = lapack.dgejsv(reduced, joba=2, jobr=0, jobp=1)
        singular, turn = singular * (work[0] / work[1]), right.T
    return singular[::-1] ** 2, (singular * (turn @ z))[::-1], directions[:, ::-1].copy(), residual
