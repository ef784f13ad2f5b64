"""The matrix M that frees a prior from reference levels and from the origins of numbers.

Write each factor as its reduced columns r. Call a product of the r of some factors an atom; the
empty product is the constant. The design matrix is Z·B, for the atoms Z and a square B. The prior
should see each block with every r replaced by (r − mean)·whitening, which is Z·C wherever the
model has the lower atoms that centring brings in. So M = B⁻¹C.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, combinations, product
from math import prod

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.blocks import Block
from twinbayes.design.factors import Factor
from twinbayes.design.rows import MAX_RANK

type Atom = frozenset[Factor]


def _subsets(factors: Sequence[Factor]) -> Iterator[Atom]:
    for size in range(len(factors) + 1):
        yield from map(frozenset, combinations(factors, size))


def _kronecker(matrices: Iterable[Array]) -> Array:
    result: Array = np.ones((1, 1))
    for matrix in matrices:
        result = np.asarray(np.kron(result, matrix))
    return result


def _atoms(block: Block) -> list[Atom]:
    whole = frozenset(factor for factor, _ in block.parts)
    return [whole - left for left in _subsets([f for f, reduced in block.parts if not reduced])]


class Mixer:
    def __init__(self, blocks: Sequence[Block], intercept: bool) -> None:
        self.intercept = intercept
        stops = list(accumulate((block.size for block in blocks), initial=0))
        self.width = stops[-1]
        chosen = self._entangled(blocks)
        self.columns = [column for n in chosen for column in range(stops[n], stops[n + 1])]
        self.blocks = [Block("", ())] * intercept + [blocks[n] for n in chosen]
        self.order = list(dict.fromkeys(f for block in self.blocks for f, _ in block.parts))
        self.rows: dict[Atom, slice] = {}
        self.size = 0
        for atom in (atom for block in self.blocks for atom in _atoms(block)):
            start, self.size = self.size, self.size + prod(factor.size(True) for factor in atom)
            self.rows[atom] = slice(start, self.size)

    def _entangled(self, blocks: Sequence[Block]) -> list[int]:
        """The blocks that M may touch. A number on its own is centred by the intercept."""
        if not self.intercept and any(frozenset() in _atoms(block) for block in blocks):
            return list(range(len(blocks)))
        crossed = {f for block in blocks if len(block.parts) > 1 for f, _ in block.parts}
        return [
            number
            for number, block in enumerate(blocks)
            if (factor := block.parts[0][0]) in crossed or factor.size(True) > 1
        ]

    def _centred(self, block: Block) -> list[Factor]:
        """The factors of a block that can be centred without leaving the model's span."""
        centred: list[Factor] = []
        for factor in (factor for factor, reduced in block.parts if reduced):
            lower = product(_atoms(block), _subsets([*centred, factor]))
            if all(atom - left in self.rows for atom, left in lower):
                centred.append(factor)
        return centred

    def orphans(self) -> list[Factor]:
        """The factors to be centred whose means are not among the design matrix's."""
        centred = dict.fromkeys(f for block in self.blocks for f in self._centred(block))
        return [factor for factor in centred if frozenset([factor]) not in self.rows]

    def _in_atoms(self, block: Block, local: Mapping[Factor, Array]) -> Array:
        """A block in terms of the atoms, given each factor's columns in terms of [1, r]."""
        matrix = np.zeros((self.size, block.size))
        factors = [factor for factor, _ in reversed(block.parts)]
        for atom in filter(self.rows.__contains__, _subsets(factors)):
            pieces = (local[f][1:] if f in atom else local[f][:1] for f in factors)
            inside = [factor for factor in factors if factor in atom]
            shape = [*(factor.size(True) for factor in inside), block.size]
            axes = [*np.argsort([self.order.index(f) for f in inside]).tolist(), len(inside)]
            tensor = _kronecker(pieces).reshape(shape).transpose(axes)
            matrix[self.rows[atom]] = tensor.reshape(prod(shape[:-1]), block.size)
        return matrix

    def matrix(self, means: Array) -> Array | None:
        if not self.columns:
            return None
        if self.width > MAX_RANK:
            raise InputError(
                f"with categories, bases or interactions, a prior free of units takes at most "
                f"{MAX_RANK:,} columns, not {self.width:,}; that is its size limit"
            )
        stored = np.hstack([self._in_atoms(b, dict(map(_as_stored, b.parts))) for b in self.blocks])
        inverse = np.linalg.inv(stored)
        atom_means = np.append([1.0] * self.intercept, means[self.columns]) @ inverse
        wanted = []
        for block in self.blocks:
            local, centred = dict(map(_as_stored, block.parts)), self._centred(block)
            for factor in (factor for factor, reduced in block.parts if reduced):
                if factor in centred:
                    own = self.rows.get(frozenset([factor]))
                    local[factor][0] -= atom_means[own] if own else factor.centre
                local[factor] = local[factor] @ factor.whitening()
            wanted.append(self._in_atoms(block, local))
        mixed = (inverse @ np.hstack(wanted))[self.intercept :, self.intercept :]
        if np.array_equal(mixed, np.eye(len(mixed))):
            return None
        matrix = np.eye(self.width)
        matrix[np.ix_(self.columns, self.columns)] = mixed
        return matrix


def _as_stored(part: tuple[Factor, bool]) -> tuple[Factor, Array]:
    """A factor's columns in the design matrix, in terms of [1, r]."""
    factor, reduced = part
    size = factor.size(True)
    if reduced:
        return factor, np.eye(size + 1, size, k=-1)
    return factor, np.linalg.inv(np.c_[np.ones(size + 1), factor.coding.toarray()])
