"""A matrix times a vector, as one operation.

PyTensor makes the vector a matrix, calls a general matrix product and makes the result a vector
again. In a regression those steps take a fifth of the time that Numba needs to compile it.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Dot


class MatrixVector(Op):  # type: ignore[misc]
    """A·x, or Aᵀ·x if `transposed`."""

    __props__ = ("transposed",)

    def __init__(self, transposed: bool) -> None:
        self.transposed = transposed

    def make_node(self, matrix: Any, vector: Any) -> Apply:
        return Apply(self, [matrix, vector], [pt.dvector()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        matrix, vector = inputs
        outputs[0][0] = vector @ matrix if self.transposed else matrix @ vector

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [(shapes[0][self.transposed],)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (matrix, vector), (slope,) = inputs, cotangents
        outer = pt.outer(vector, slope) if self.transposed else pt.outer(slope, vector)
        return [outer, MatrixVector(not self.transposed)(matrix, slope)]


@register_funcify_default_op_cache_key(MatrixVector)  # type: ignore[untyped-decorator]
def _for_numba(op: MatrixVector, **_: Any) -> Any:
    transposed = op.transposed

    def product(matrix: Any, vector: Any) -> Any:
        return np.dot(vector, matrix) if transposed else np.dot(matrix, vector)

    return numba_njit(product)


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _as_one_operation(graph: Any, node: Any) -> Any:
    if not isinstance(node.op.core_op, Dot):
        return None
    left, right = node.inputs
    doubles = left.dtype == right.dtype == "float64"
    if not doubles or left.ndim != 2 or right.type.shape[1:] != (1,):
        return None
    return [MatrixVector(False)(left, right.squeeze(1))[:, None]]


def with_vector_products(outputs: list[Any]) -> Any:
    """The same graph, with each `@` of a matrix and a vector as a `MatrixVector`."""
    return rewrite_graph(outputs, [], in2out(_as_one_operation), clone=True)
