"""The last step of a proposal: a multivariate normal or Student-t, fitted to the gradients.

A Student-t with centre m and inverse scale matrix P has the gradient −w·P(x − m), with
w = (df + dim)/(df + radius²). So regressing the target's gradients on the positions gives P and m
with no sampling noise if the target is elliptical, and with little if it nearly is.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.sample import Sample, robust_scale, squared_norms

#: The degrees of freedom to choose from. The largest stands for a normal.
FREEDOMS = np.array([1, 1.5, 2, 3, 4, 6, 9, 14, 22, 35, 60, 100, 200, 500, 1e7])


@dataclass(frozen=True)
class Affine:
    """x = centre + u·colour, and u = (x − centre)·whiten. A vector stands for a diagonal."""

    centre: Array
    whiten: Array
    colour: Array
    log_det: float

    def latent(self, points: Array) -> Array:
        return _times(points - self.centre, self.whiten)

    def forward(self, sample: Sample) -> Sample:
        gradient = _times(sample.gradient, self.colour.T)
        return Sample(self.latent(sample.points), sample.logp + self.log_det, gradient)

    def inverse(self, points: Array) -> tuple[Array, float]:
        return _times(points, self.colour) + self.centre, self.log_det

    def refined(self, centre: Array, matrix: Array, power: float) -> "Affine":
        """Followed by u → (u − centre)·matrix^power, with the root that turns the axes least."""
        values, vectors = (matrix, None) if matrix.ndim == 1 else np.linalg.eigh(matrix)
        values = np.maximum(values, 1e-15 * np.abs(values).max() + 1e-300) ** power
        whiten, colour = (
            root if vectors is None else (vectors * root) @ vectors.T
            for root in (values, 1 / values)
        )
        return Affine(
            self.centre + _times(centre, self.colour),
            _product(self.whiten, whiten),
            _product(colour, self.colour),
            self.log_det - float(np.log(values).sum()),
        )


def _times(points: Array, matrix: Array) -> Array:
    return points * matrix if matrix.ndim == 1 else points @ matrix


def _product(left: Array, right: Array) -> Array:
    return left[:, None] * right if left.ndim < right.ndim else _times(left, right)


@dataclass(frozen=True)
class Sphere:
    """The standard multivariate Student-t; the standard normal if `df` is infinite."""

    dim: int
    df: float = math.inf

    def logp(self, squares: Array) -> Array:
        """The log density at these squared radii."""
        if math.isinf(self.df):
            return -0.5 * (squares + self.dim * math.log(2 * math.pi))
        return _student(squares, self.df, self.dim)

    def weights(self, squares: Array) -> Array:
        return (1 + self.dim / self.df) / (1 + squares / self.df)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        points = rng.standard_normal((n, self.dim))
        if math.isfinite(self.df):
            points *= np.sqrt(self.df / rng.chisquare(self.df, (n, 1)))
        return points


def _student(squares: Array, df: Array | float, dim: int) -> Array:
    constant = gammaln((df + dim) / 2) - gammaln(df / 2) - dim / 2 * np.log(df * math.pi)
    return np.asarray(constant - (df + dim) / 2 * np.log1p(squares / df))


class Ellipse(NamedTuple):
    """A fitted normal or Student-t: a standard one, and the affine map from it."""

    affine: Affine
    sphere: Sphere
    #: The mean and the variance of log(target / proposal) over the draws it was fitted to.
    gap: float
    misfit: float


def fit_ellipse(sample: Sample) -> Ellipse:
    """The best of a diagonal and a full matrix, each from moments and from gradients."""
    n, dim = sample.points.shape
    centre, scale = robust_scale(sample.points)
    start = Affine(centre, 1 / scale, scale, float(np.log(scale).sum()))
    best = _fit(sample, start, full=False)
    # In hundreds of dimensions a full matrix is slow, and worth it only where a diagonal is poor.
    if dim > 1 and n > 1.5 * dim + 5 and best.misfit > (1e-12 if dim < 400 else 0.5):
        full = _fit(sample, start, full=True)
        # A full matrix fits its own training draws better than it will fit others.
        full = full._replace(misfit=full.misfit / (1 - dim / n) ** 2)
        best = full if full.misfit < best.misfit else best
    return best


def _fit(sample: Sample, affine: Affine, full: bool) -> Ellipse:
    n, dim = sample.points.shape
    latent, weights = affine.latent(sample.points), np.ones(n)
    for _ in range(4):
        centre, _, scatter = _moments(latent, weights, full)
        affine = affine.refined(centre, scatter / weights.sum(), -0.5)
        latent = affine.latent(sample.points)
        squares = squared_norms(latent)
        sphere, size = _fit_radii(squares, dim)
        weights = sphere.weights(squares / size)
        if sphere.df > 10:
            break
    affine = affine.refined(np.zeros(dim), np.full(dim, size), -0.5)
    latent /= math.sqrt(size)
    best = by_moments = _scored(sample, affine, sphere, squares / size)

    # Gradients do not show a hard edge or a second mode, so their fit is kept only if it makes
    # the draws nearly as likely as the fit to the moments does.
    allowance = 0.02 + 5 * dim * (dim if full else 2) / n
    for _ in range(1 if sphere.df > 10 else 3):
        gradient = _times(sample.gradient, affine.colour.T)
        centre, centred, scatter = _moments(latent, weights, full)
        pull = gradient.sum(axis=0) / weights.sum()
        if full:
            precision = -np.linalg.solve(scatter + 1e-12 * np.eye(dim), centred.T @ gradient)
            precision = (precision + precision.T) / 2
        else:
            precision = -np.einsum("ij,ij->j", centred, gradient) / scatter
        if not np.isfinite(precision).all():
            break
        step = Affine(centre, np.ones(dim), np.ones(dim), 0.0).refined(0 * centre, precision, 0.5)
        centre = centre + _times(_times(pull, step.colour), step.colour)
        affine = affine.refined(centre, precision, 0.5)
        latent = affine.latent(sample.points)
        squares = squared_norms(latent)
        fitted = _scored(sample, affine, sphere, squares)
        if not (fitted.misfit < best.misfit and fitted.gap < by_moments.gap + allowance):
            break
        best, weights = fitted, sphere.weights(squares)
    return best


def _moments(latent: Array, weights: Array, full: bool) -> tuple[Array, Array, Array]:
    centre = weights @ latent / weights.sum()
    centred = latent - centre
    rooted = centred * np.sqrt(weights)[:, None]
    return centre, centred, rooted.T @ rooted if full else squared_norms(rooted.T)


def _fit_radii(squares: Array, dim: int) -> tuple[Sphere, float]:
    """The likeliest degrees of freedom, and the factor on the scale matrix that goes with them."""
    squares, df = squares[:: 1 + len(squares) // 2000], FREEDOMS[:, None]
    size = np.full_like(df, np.median(squares) / dim + 1e-300)
    for _ in range(4):
        weights = 1 / (df + squares / size)
        size = (weights @ squares / weights.sum(axis=1) / dim)[:, None] + 1e-300
    likelihood = (_student(squares / size, df, dim) - dim / 2 * np.log(size)).sum(axis=1)
    likelihood[-1] += 5  # Chance alone should not turn a normal into a Student-t.
    best = int(likelihood.argmax())
    sphere = Sphere(dim)
    if best < len(FREEDOMS) - 1:
        sphere = replace(sphere, df=float(FREEDOMS[best]))
    return sphere, float(size[best, 0])


def _scored(sample: Sample, affine: Affine, sphere: Sphere, squares: Array) -> Ellipse:
    ratios = sample.logp + affine.log_det - sphere.logp(squares)
    return Ellipse(affine, sphere, float(ratios.mean()), float(ratios.var()))
