"""What the rows say of each block, given the blocks before it and whatever the later ones are.

The dense blocks come first, and then the group terms from the fewest levels to the most. For each
block, the log likelihood of its coefficients x is about β·(scoreᵀx − xᵀ·information·x/2), where the
score is linear in the earlier coefficients. The later ones are averaged over at one typical value
of their sds, and a term's levels are taken to be unrelated, so these numbers are only a guide.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from twinbayes.common.arrays import Array
from twinbayes.design.rows import Chunk
from twinbayes.models.coordinates.rotation import svd
from twinbayes.problems.priors import Hyperprior
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.dataset import Dataset


def block_order(blocks: Blocks) -> tuple[list[int], list[int]]:
    """The order of the column blocks, with unknown sds first, and that of the group terms."""
    known = [not isinstance(block.sd, Hyperprior) for block in blocks.columns]
    levels = [len(group.term.levels) for group in blocks.groups]
    return np.argsort(known, stable=True).tolist(), np.argsort(levels, stable=True).tolist()


class CrossProducts:
    """The products of the dense columns D = [−y, blocks, intercept] and the groups' columns Z.

    A term's columns in Z are all the levels of its first effect, then those of its second.
    """

    def __init__(self, dataset: Dataset, blocks: Blocks, rows: Chunk) -> None:
        columns, groups = block_order(blocks)
        assert rows.weights is not None
        root_counts, X = np.sqrt(rows.weights)[:, None], rows.X - dataset.origin[:-1]
        y = rows.y - dataset.origin[-1] - sum(X @ block.mean for block in blocks.columns)
        parts = [-y[:, None], *(X @ blocks.columns[index].root for index in columns)]
        parts += [np.ones((len(y), 1))] * dataset.intercept
        self.dense_edges = np.cumsum([part.shape[1] for part in parts])
        D = np.hstack(parts) * root_counts

        effects, self.shapes = [sparse.csr_array((len(y), 0))], []
        for index in groups:
            group, (codes, values) = blocks.groups[index], rows.groups[index]
            self.shapes.append((len(group.sds), levels := len(group.term.levels)))
            for column in (values @ group.mixing * root_counts).T:
                entries = column, (np.arange(len(y)), codes)
                effects.append(sparse.csr_array(entries, shape=(len(y), levels)))
        Z = sparse.hstack(effects, format="csr")
        self.group_edges = np.cumsum([0, *(size * levels for size, levels in self.shapes)])
        self.DD, self.ZD, self.ZZ = D.T @ D, Z.T @ D, (Z.T @ Z).tocsr()

    def information(
        self, dense_sds: Sequence[float | None], roots: Sequence[Array]
    ) -> dict[str, Any]:
        """The numbers for each block, given typical scales as multiples of the noise sd.

        Args:
            dense_sds: Each dense block's sd, or None where its prior is flat.
            roots: A square root of each group term's covariance.
        """
        data, means = self._groups(roots) if roots else ({}, self.ZD)
        products = self.DD - self.ZD.T @ means
        norms = np.sqrt(self.DD.diagonal()) + (self.DD.diagonal() == 0)
        values, vectors = np.linalg.eigh(products / np.outer(norms, norms))
        factor = (vectors * np.sqrt(values.clip(1e-15))).T * norms
        for k, sd in reversed(list(enumerate(dense_sds))):
            start, stop = self.dense_edges[k : k + 2]
            # A flat prior is flat in any units, so take those in which the columns are alike.
            units = 1 / norms[start:stop] if sd is None else np.ones(stop - start)
            left, singular, right = svd(factor[:, start:stop] * units, 0.0)
            factor = factor[:, :start]
            along = left.T @ factor
            data |= {
                f"dense_directions_{k}": units[:, None] * right,
                f"dense_information_{k}": singular**2,
                f"dense_scores_{k}": -singular[:, None] * along,
                f"dense_log_determinant_{k}": np.log(units).sum(),
            }
            kept = 0 * singular if sd is None else (1 + (sd * singular) ** 2) ** -0.5
            factor = factor - left @ ((1 - kept)[:, None] * along)
        return data

    def _groups(self, roots: Sequence[Array]) -> tuple[dict[str, Any], Array]:
        """The group terms' numbers; and M, where the effects are about −M·(dense coefficients)."""
        means = self._conditional_means(roots)
        residuals, remaining = self.ZD - self.ZZ @ means, self.ZZ
        data: dict[str, Any] = {}
        for k, root in reversed(list(enumerate(roots))):
            start, stop = self.group_edges[k : k + 2]
            values, vectors = np.linalg.eigh(self._by_level(remaining, k))
            information = vectors * values.clip(0)[:, None] @ vectors.mT
            links = remaining[start:stop, :start]
            scores = _as_sparse(information) @ means[start:stop] + links @ means[:start]
            entries = links.tocoo()
            data |= {
                f"group_information_{k}": information.transpose(1, 2, 0),
                f"group_scores_{k}": -scores - residuals[start:stop],
                f"link_rows_{k}": entries.row.astype(np.int64),
                f"link_columns_{k}": entries.col.astype(np.int64),
                f"link_values_{k}": entries.data,
            }
            covariance = root @ _whitened_covariance(information, root) @ root.T
            remaining = remaining[:start, :start] - links.T @ _as_sparse(covariance) @ links
        return data, means

    def _conditional_means(self, roots: Sequence[Array]) -> Array:
        """T·(I + TᵀZᵀZT)⁻¹·TᵀZᵀD by conjugate gradients, where T has each level's root."""
        pairs = list(zip(roots, self.shapes, strict=True))
        T = sparse.block_diag([sparse.kron(r, sparse.eye_array(n)) for r, (_, n) in pairs], "csr")
        precision = T.T @ self.ZZ @ T + sparse.eye_array(T.shape[0])
        guesses = [_whitened_covariance(self._by_level(self.ZZ, k), r) for k, r in enumerate(roots)]
        guess = sparse.block_diag([_as_sparse(each) for each in guesses], "csr")
        solved = [cg(precision, b, rtol=1e-10, maxiter=500, M=guess)[0] for b in self.ZD.T @ T]
        return np.asarray(T @ np.transpose(solved))

    def _by_level(self, matrix: Any, k: int) -> Array:
        """Term k's blocks on the diagonal, as levels × effects × effects."""
        size, levels = self.shapes[k]
        rows, columns = _places(size, levels) + self.group_edges[k]
        return np.reshape(matrix[rows, columns], (levels, size, size))


def _whitened_covariance(information: Array, root: Array) -> Array:
    return np.linalg.inv(np.eye(len(root)) + root.T @ information @ root)


def _places(size: int, levels: int) -> np.ndarray:
    level, i, j = np.indices((levels, size, size)).reshape(3, -1)
    return np.array([i * levels + level, j * levels + level])


def _as_sparse(by_level: Array) -> Any:
    levels, size, _ = by_level.shape
    return sparse.csr_array((by_level.ravel(), tuple(_places(size, levels))))
