"""Linear functions of the unknowns, with the noise and the new groups that a prediction adds."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.common.arrays import Array, Indices
from twinbayes.design.base import Design, NewRows
from twinbayes.design.groups import GroupRows


class Targets(NamedTuple):
    """`linear`, with one constant for each function; plus noise, and the effects of new levels.

    `unseen` lists the group terms that have new levels, each with its number. The values of a
    row whose level is known are zero there.
    """

    linear: LinearFunctions
    noise: bool = False
    unseen: tuple[tuple[int, GroupRows], ...] = ()

    @property
    def size(self) -> int:
        return len(self.linear.constant)

    def take(self, index: Indices | slice) -> "Targets":
        constant, intercept, weights, groups = self.linear
        some = tuple(matrix[index] for matrix in groups)
        linear = LinearFunctions(constant[index], intercept[index], weights[index], some)
        return Targets(linear, self.noise, tuple((t, rows.take(index)) for t, rows in self.unseen))

    def values(self, intercept: Array, weights: Array, effects: list[Array]) -> Array:
        """The linear part at each draw, as draws by functions."""
        found = weights @ self.linear.weights.T + np.outer(intercept, self.linear.intercept)
        for matrix, drawn in zip(self.linear.groups, effects, strict=False):
            found += (matrix @ drawn.reshape(len(found), -1).T).T
        return np.asarray(found + self.linear.constant)


def of_rows(design: Design, rows: NewRows, noise: bool) -> Targets:
    """The prediction at each row."""
    count, matrices, unseen = len(rows.X), [], []
    for number, (term, group) in enumerate(zip(design.group_terms, rows.groups, strict=False)):
        effects, new = len(term.effects), group.codes[:, None] < 0
        columns = np.maximum(group.codes, 0)[:, None].astype(np.intp) * effects + np.arange(effects)
        entries = (group.values * ~new).ravel(), columns.ravel(), np.arange(count + 1) * effects
        matrices.append(sparse.csr_array(entries, shape=(count, len(term.levels) * effects)))
        if new.any():
            unseen.append((number, GroupRows(group.codes, group.values * new)))
    linear = LinearFunctions(np.zeros(count) + rows.offset, np.ones(count), rows.X, tuple(matrices))
    return Targets(linear, noise, tuple(unseen))


def of_variable(design: Design, name: str) -> LinearFunctions:
    """The elements of the intercept, the weights, a smooth's wiggles or a group's effects."""
    if name == "intercept":
        return LinearFunctions(np.zeros(()), np.ones(1), np.zeros((1, design.width)))
    dense = {"weights": slice(design.ordinary_width)}
    dense |= {smooth.name: smooth.columns for smooth in design.smooths}
    if name in dense:
        weights = np.eye(design.width)[dense[name]]
        return LinearFunctions(np.zeros(len(weights)), np.zeros(len(weights)), weights)
    own = next(term for term in design.group_terms if name in term.names)
    count, effects = len(own.levels), len(own.effects)
    columns = np.arange(count) * effects + own.names.index(name)
    matrices = tuple(
        sparse.csr_array((np.ones(count), columns, np.arange(count + 1)), (count, count * effects))
        if term is own
        else sparse.csr_array((count, len(term.levels) * len(term.effects)))
        for term in design.group_terms
    )
    zeros = np.zeros(count)
    return LinearFunctions(zeros, zeros, np.broadcast_to(0.0, (count, design.width)), matrices)
