"""The change of units between the weights that the prior sees and those that the user sees."""

import math

import numpy as np
from scipy.linalg import lapack

from twinbayes.common.arrays import Array, Indices
from twinbayes.common.errors import InputError
from twinbayes.design.rows import MAX_RANK
from twinbayes.design.summary import triangular
from twinbayes.problems.priors import RegressionPrior
from twinbayes.problems.regression.dataset import Dataset

#: Up to this sum of variance inflation factors, columns are independent beyond doubt.
SAFE_INFLATION = 1e10


class Scaling:
    """weights = T·θ, where the prior is on θ and T = mixing · diag(1/scale).

    A column of scale 0 is constant. It has no unit to scale a prior by, so θ leaves it out and
    its weight is 0.
    """

    def __init__(self, scale: Array, mixing: Array | None = None) -> None:
        self.scale, self.mixing = scale, mixing
        #: The length of θ, and the columns that it covers.
        self.size = int(np.count_nonzero(scale))
        self.kept: Indices | slice = (
            slice(None) if self.size == len(scale) else np.flatnonzero(scale)
        )

    def columns(self, X: Array) -> Array:
        """X·T: the columns that θ multiplies."""
        mixed = X if self.mixing is None else X @ self.mixing
        return mixed[..., self.kept] / self.scale[self.kept]

    def weights(self, theta: Array) -> Array:
        """T·θ, along the last axis."""
        weights = theta / self.scale[self.kept]
        if not isinstance(self.kept, slice):
            weights, varying = np.zeros(theta.shape[:-1] + self.scale.shape), weights
            weights[..., self.kept] = varying
        return weights if self.mixing is None else weights @ self.mixing.T

    def theta(self, weights: Array) -> Array:
        """The inverse of `weights`."""
        mixed = weights if self.mixing is None else weights @ np.linalg.inv(self.mixing).T
        return (mixed * self.scale)[..., self.kept]


class Whitening(Scaling):
    """A scaling whose first `rank` columns are orthogonal, each of mean square 1.

    The other elements of θ are standardised weights along directions that the rows do not see.
    `inverts` is the triangular factor of which `mixing` is the inverse, if there is one.
    """

    def __init__(
        self, scale: Array, mixing: Array, rank: int, inverts: Array | None = None
    ) -> None:
        super().__init__(scale, mixing)
        self.rank, self.inverts = rank, inverts


def standardised(
    dataset: Dataset, columns: Indices | slice, origin: Dataset | None = None
) -> Scaling:
    """Unit variance for some ordinary columns, after the design's mixing.

    The columns of one category, basis or interaction share a scale. Interactions are centred
    at the means of `origin`, if that is given.
    """
    design = dataset.design
    ordinary = slice(design.ordinary_width)
    means, squares = (origin or dataset).summary.means[ordinary], dataset.squares[columns]
    mixing = design.mixing(means)
    columns = ordinary if isinstance(columns, slice) else columns
    if mixing is not None:
        mixing = mixing[columns][:, columns]
        rounding = 1e-26 * (squares @ mixing**2)
        squares = np.square(dataset.factor[:, columns] @ mixing).sum(axis=0)
        squares[squares <= rounding] = 0
    if design.shared_scales is not None:
        shared = design.shared_scales[columns]
        squares = np.bincount(shared, squares)[shared] / np.bincount(shared)[shared]
    return Scaling(np.sqrt(squares / dataset.summary.rows), mixing)


def whitened(dataset: Dataset, columns: Indices | slice) -> Whitening:
    """T with (ΦT)ᵀ(ΦT) = rows·I, for some ordinary columns Φ."""
    factor, squares = dataset.factor[:, columns], dataset.squares[columns]
    width, root_rows = len(squares), math.sqrt(dataset.summary.rows)
    if width > MAX_RANK:
        raise InputError(
            f"a prior that follows ΦᵀΦ takes at most {MAX_RANK:,} columns, and there are "
            f"{width:,}; use FullBayes()"
        )
    if 0 < width < len(factor):
        below_diagonal = lapack.dlantr("M", factor[1:], "L")
        inverse, singular = lapack.dtrtri(
            (triangular(factor) if below_diagonal else factor)[:width]
        )
        if not singular and lapack.dlange("M", inverse) < 1e75:
            # A column far from zero has lost digits, so its independence is less sure.
            sizes = squares + np.square(dataset.summary.means[columns] * (1e-8 * root_rows))
            if np.vecdot(inverse, inverse).dot(sizes) < SAFE_INFLATION:
                inverts = None if below_diagonal else dataset.factor
                return Whitening(np.full(width, 1 / root_rows), inverse, width, inverts)
    return _whitened_by_svd(dataset, columns)


def _whitened_by_svd(dataset: Dataset, columns: Indices | slice) -> Whitening:
    """The rank is found on columns of equal norm, so that it does not depend on their units."""
    standard = standardised(dataset, columns)
    factor, size = triangular(standard.columns(dataset.factor[:, columns])), standard.size
    norms = np.linalg.norm(factor, axis=0)
    norms[norms <= 1e-13 * norms.max(initial=0)] = 1
    _, singular, turn = np.linalg.svd(factor / norms)
    rank, directions = np.count_nonzero(singular > dataset.rounding_level), turn.T / norms[:, None]
    unseen = np.linalg.qr(directions[:, rank:])[0]
    seen = directions[:, :rank] * (math.sqrt(dataset.summary.rows) / singular[:rank])
    # With no part along the unseen directions, duplicated columns share their effect equally.
    seen -= unseen @ (unseen.T @ seen)
    width = len(standard.scale)
    mixing = np.zeros((width, width))
    mixing[:, :size] = standard.weights(np.hstack([seen, unseen]).T).T
    return Whitening((np.arange(width) < size).astype(float), mixing, int(rank))


def standardizes(prior: object, standardize: bool | None) -> bool:
    """Whether the prior is on standardised columns. By default, where it is given no numbers."""
    default = isinstance(prior, RegressionPrior) and prior.columns == "standardised"
    return default if standardize is None else bool(standardize)


def scaling_for(
    dataset: Dataset,
    prior: RegressionPrior,
    standardize: bool | None,
    columns: Indices | slice,
    scaled_by: Dataset | None,
) -> Scaling:
    """The scaling of the columns that this prior is on, as the rows of `scaled_by` fix it."""
    reference = scaled_by or dataset
    if prior.columns == "whitened":
        return whitened(reference, columns)
    if not (prior.may_standardize and standardizes(prior, standardize)):
        return Scaling(np.ones(len(dataset.squares[columns])))
    scaling = standardised(reference, columns)
    if reference is dataset or scaling.scale.all():
        return scaling
    # A column that was constant in those rows is scaled once it varies.
    now = standardised(dataset, columns, reference).scale
    return Scaling(np.where(scaling.scale > 0, scaling.scale, now), scaling.mixing)
