"""The dense columns, in the coordinates and the order in which they are eliminated.

The order is: blocks whose sd is a ratio to the noise sd (smooths first), the flat columns, the
blocks whose sd is fixed in y's units, and y. Cross-products square a condition number, so each
block is first made orthogonal from the data's QR factor, and y loses its least-squares fit.
"""

from dataclasses import dataclass

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.problems.regression.blocks import Blocks, ColumnBlock
from twinbayes.problems.regression.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Columns:
    """The working columns are [1, x − origin, y − origin]·transform, with weights δ.

    Attributes:
        seen: The transform, with zeros for the working columns that vanish on the data.
        gram: Their cross-products.
        scaled: The blocks whose sd is a ratio, each with its working columns.
        flat: How many columns have a flat prior, the intercept included.
        centre: On the fixed block, δ ~ N(−centre, I).
        log_jacobian: What the flat columns' change of coordinates adds to the log evidence.
        wiggles: How many of the first columns belong to smooths.
    """

    origin: Array
    transform: Array
    seen: Array
    gram: Array
    scaled: tuple[tuple[ColumnBlock, slice], ...]
    flat: int
    centre: Array
    log_jacobian: float
    wiggles: int

    def loadings(self, constant: Array, intercept: Array, weights: Array) -> Array:
        """Rows ℓ such that constant + intercept·(the intercept) + weights·w = ℓ·[δ, −1]."""
        centred = weights - intercept[:, None] * self.origin[:-1]
        rows = centred @ self.transform[1:-1] + intercept[:, None] * self.transform[0]
        rows[:, -1] -= constant + intercept * self.origin[-1]
        return np.asarray(rows)

    def weights(self, working: Array) -> tuple[Array, Array]:
        """The intercept and the dense weights, from rows [δ, −1]."""
        found = working @ self.transform[:-1].T
        return found[:, 0] + self.origin[-1] - found[:, 1:] @ self.origin[:-1], found[:, 1:]


def working_columns(dataset: Dataset, blocks: Blocks) -> Columns:
    """The working columns of a dataset under these priors."""
    summary, width = dataset.summary, dataset.design.width
    origin = dataset.origin.copy()
    origin[dataset.design.ordinary_width : width] = 0  # Then the intercept involves no wiggle.
    data = np.zeros((len(summary.factor) + 1, width + 2))
    data[0] = np.sqrt(summary.rows) * np.append(1.0, summary.means - origin)
    data[1:, 1:] = dataset.factor if dataset.intercept else summary.factor

    def placed(roots: list[Array]) -> Array:
        found = np.zeros((width + 2, sum(root.shape[1] for root in roots)))
        found[1:-1] = np.hstack([np.empty((width, 0)), *roots])
        return found

    ones = np.eye(width + 2, int(dataset.intercept))
    flat = np.hstack([ones, placed([block.root for block in blocks.columns if block.sd is None])])
    flat, log_jacobian = _orthonormal(data, flat)
    basis = data @ flat

    def less_flat(columns: Array) -> Array:
        """A flat prior is the same after any shift, so its columns can be projected out."""
        return np.asarray(columns - flat @ (basis.T @ (data @ columns)))

    fixed_roots, ratio_blocks = [], []
    for block in blocks.columns:
        if isinstance(block.sd, float | int) and not block.times_noise:
            fixed_roots.append(block.root * block.sd)
        elif block.sd is not None:
            ratio_blocks.append(block)
    parts, scaled, start = [], [], 0
    for block in sorted(ratio_blocks, key=lambda block: block.wiggles is None):
        part = placed([block.root])
        parts.append(part if block.wiggles else _orthogonal(data, less_flat(part)))
        scaled.append((block, slice(start, start := start + part.shape[1])))
    fixed = _orthogonal(data, less_flat(placed(fixed_roots)))

    mean = sum((block.mean for block in blocks.columns), np.zeros(width))
    target = less_flat(np.concatenate([[0.0], -mean, [1.0]]))
    seen, response = data @ _as_seen(data, fixed), data @ target
    squares = np.vecdot(seen.T, seen.T)
    firm = squares > 1e-6 * (response @ response) / summary.rows
    centre = np.divide(response @ seen, squares, out=np.zeros_like(squares), where=firm)
    transform = np.column_stack([*parts, flat, fixed, target - fixed @ centre])
    seen = np.column_stack([_as_seen(data, transform[:, :-1]), transform[:, -1]])
    working = data @ seen
    wiggles = sum(block.root.shape[1] for block in ratio_blocks if block.wiggles)
    gram = working.T @ working
    return Columns(
        origin, transform, seen, gram, tuple(scaled), flat.shape[1], centre, log_jacobian, wiggles
    )


def _as_seen(data: Array, columns: Array) -> Array:
    """Zero the columns that cancel on the data, all but for rounding error."""
    sizes = np.linalg.norm(data, axis=0) @ np.abs(columns)
    return np.asarray(columns * (np.linalg.norm(data @ columns, axis=0) > 1e-13 * sizes))


def _orthonormal(data: Array, flat: Array) -> tuple[Array, float]:
    """flat·R⁻¹, whose columns are orthonormal on the data, and log |R⁻¹|."""
    seen = data @ flat
    upper = np.linalg.qr(seen, "r")
    pivots = np.abs(upper.diagonal())
    if len(pivots) < flat.shape[1] or (pivots <= 1e-13 * np.linalg.norm(seen, axis=0)).any():
        raise InputError("the columns with a flat prior are collinear; drop one, or use Broad()")
    return flat @ np.linalg.inv(upper), -float(np.log(pivots).sum())


def _orthogonal(data: Array, block: Array) -> Array:
    """The block rotated, which its prior does not notice, to orthogonal columns of falling size."""
    if block.shape[1] < 2:
        return block
    seen = data @ block
    return np.asarray(block @ np.linalg.svd(seen, full_matrices=len(seen) < seen.shape[1])[2].T)
