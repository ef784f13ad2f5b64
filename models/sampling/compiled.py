"""A PyMC model's log density and gradient as one C function, cached on disk.

`nutpie.compile_pymc_model` makes such a function too, but afresh in every process and for every
number of parameters. Users would feel that: docs/sampling.md has the times. This one has the same
signature, but takes its sizes and its data as arguments, so PyTensor's cache can keep it and one
compilation serves every data set. It also evaluates many points in one call.
"""

import ctypes
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import sha256
from itertools import batched
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from twinbayes.common.arrays import Array
from twinbayes.common.threads import map_shares
from twinbayes.models.sampling.graphs import Data, Shape, digest, shared_inputs, split, value_of

#: Points are worth a thread of their own once they would read this many cells of data in all.
SHARE_CELLS = 2**21
# The header holds addresses: of the sizes, of an array for the model's own coordinates, and of
# each data array. The first two sizes are the number of points and whether that array is wanted.
_DENSITY = """
def density(dim, points_, gradients_, values_, header):
    sizes = carray(header[0], {sizes}, np.int64)
    points = carray(points_, (sizes[0], np.int64(dim)))
    gradients = carray(gradients_, points.shape)
    values = carray(values_, sizes[0])
    moved = carray(header[1], points.shape, np.float64)
    data = {data}
    status = 0
    for i in range(sizes[0]):
        arguments = (points[i],) + data
        try:
            value, gradient, unconstrained = inner(*arguments)
            total = values[i] = value.item()
            for j in range(dim):
                gradients[i, j] = gradient[j]
                total += gradient[j]
                if sizes[1]:
                    moved[i, j] = unconstrained[j]
        except Exception:
            total = values[i] = np.nan
        if not np.isfinite(total):
            status = 3
    return status
"""
_COPY = """
def copy(dim, size, point, out, header):
    for j in range(dim):
        out[j] = point[j]
    return 0
"""
_DOUBLES, _HEADER = numba.types.CPointer(numba.float64), numba.types.CPointer(numba.types.voidptr)


def _c_function(source: str, name: str, signature: Any, key: str | None, **scope: Any) -> Any:
    # Numba stores the name of this module with the code, so that belongs in the key.
    key = (
        sha256((key + source + __name__).encode()).hexdigest()
        if key and pytensor.config.numba__cache
        else None
    )
    scope |= {"carray": numba.carray, "np": np, "__name__": __name__}
    function = compile_numba_function_src(source, name, scope, cache_key=key)
    return numba.cfunc(signature, cache=key is not None)(function)


@cache
def copy_function() -> Any:
    """What nutpie calls to store a draw. It stores the position as it is."""
    signature = numba.int64(numba.uint64, numba.uint64, _DOUBLES, _DOUBLES, _HEADER)
    return _c_function(_COPY, "copy", signature, "copy")


@dataclass(frozen=True, eq=False)
class Density:
    """A log density on an unconstrained space, Jacobian included, at fixed data.

    Attributes:
        shared, data: The shared variables that the function reads, and their values.
        no_gradient: Why the model has no gradient, if it has none. Zeros then stand for it.
        pure: False if it may call a user's Python code, which threads could not safely share.
    """

    function: Any
    dim: int
    shared: tuple[Any, ...]
    data: tuple[np.ndarray, ...] = ()
    no_gradient: str | None = None
    pure: bool = True

    def with_data(self, values: Data | None = None, dim: int | None = None) -> Self:
        """The same function at other data: these values, and the model's own otherwise."""
        data = tuple(value_of(var, values or {}) for var in self.shared)
        return replace(self, data=data, dim=self.dim if dim is None else dim)

    def _header(self, count: int, moved: Array | None = None) -> tuple[np.ndarray, np.ndarray]:
        lengths = (length for array in self.data for length in array.shape)
        sizes = np.array([count, moved is not None, *lengths], np.int64)
        arrays = sizes, sizes if moved is None else moved, *self.data
        return np.array([array.ctypes.data for array in arrays], np.uintp), sizes

    @cached_property
    def header(self) -> tuple[np.ndarray, np.ndarray]:
        """The header for one point, and the sizes that it points to."""
        return self._header(1)

    def _call(self, points: Array, moved: Array | None = None) -> tuple[Array, Array]:
        points = np.ascontiguousarray(points, dtype=float).reshape(len(points), self.dim)
        values, gradients = np.empty(len(points)), np.zeros_like(points)
        call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

        def evaluate(some: slice) -> None:
            header, _sizes = self._header(len(points[some]), None if moved is None else moved[some])
            arrays = points[some], gradients[some], values[some], header
            call(self.function.address)(self.dim, *(array.ctypes.data for array in arrays))

        cells = sum(array.size for array in self.data) + 1000
        map_shares(evaluate, len(points), 1 + (SHARE_CELLS // cells if self.pure else len(points)))
        return values, gradients

    def logp_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """At each row of `points`. Where the model raises an error, the density is NaN."""
        return self._call(points)

    def logp(self, points: Array) -> Array:
        return self._call(points)[0]

    def unconstrained(self, points: Array) -> Array:
        """The same points in the model's own coordinates: its value variables, end to end."""
        moved = np.full((len(points), self.dim), np.nan)
        self._call(points, moved)
        return moved


def compile_density(model: pm.Model, shapes: Sequence[Shape]) -> Density:
    """The model's density. A point is its value variables, of these shapes, end to end."""
    point = pt.dvector("point")
    graph = _Graph(model, point, split(point, shapes), 0.0)
    inner, key = graph.jit()
    # PyTensor has a key for a graph only if it knows how to compile every operation in it.
    function, pure = graph.c_function(key, inner=inner), key is not None
    density = Density(function, 0, graph.shared, (), graph.no_gradient, pure)
    return density.with_data(dim=sum(map(math.prod, shapes)))


def compile_in_coordinates(
    model: pm.Model, point: Any, values: Sequence[Any], log_jacobian: Any
) -> Density:
    """The density of one of our own models, whose value variables are these functions of `point`.

    PyTensor finds compiled code only after it has differentiated and rewritten the graph, which
    takes seconds. So this code is kept under a digest of the graph as it is written.
    """
    graph = _Graph(model, point, values, log_jacobian)
    key = digest([graph.logp, graph.unconstrained])
    try:
        function = graph.c_function(key)
    except numba.TypingError:  # It is not on disk, so Numba looked for `inner`.
        from twinbayes.models.sampling.products import with_vector_products  # Slow to import.

        logging.getLogger("twinbayes").info("Compiling a new kind of PyMC model, once only.")
        graph.logp, graph.unconstrained = with_vector_products([graph.logp, graph.unconstrained])
        function = graph.c_function(key, inner=graph.jit()[0])
    return Density(function, 0, graph.shared)


class _Graph:
    """A log density, and the model's value variables end to end, as functions of a point."""

    def __init__(self, model: pm.Model, point: Any, values: Sequence[Any], log_jacobian: Any):
        pairs = zip(model.value_vars, values, strict=True)
        given = {var: var.type.filter_variable(value.astype(var.dtype)) for var, value in pairs}
        self.point = point
        self.no_gradient: str | None = None
        self.logp = graph_replace(model.logp(), given, strict=False) + log_jacobian
        self.unconstrained = pt.concatenate([v.ravel() for v in values]) if values else point
        self.shared = tuple(shared_inputs([self.logp, self.unconstrained]))

    def jit(self) -> tuple[Any, str | None]:
        """Numba's function of the point and the data, and its key in PyTensor's cache."""
        data = {var: var.type() for var in self.shared}
        logp, moved = graph_replace([self.logp, self.unconstrained], data, strict=False)
        # This is PyMC's `rewrite_pregrad`, which in 6.3 would also remove any `grad_clip`.
        stages, inside = ("canonicalize", "stabilize"), pm.pytensorf.pregrad_inner_graphs
        logp = rewrite_graph(logp, stages, inside, exclude=("local_view_op",))
        try:
            gradient = pt.grad(logp, self.point, disconnected_inputs="ignore")
        except (NullTypeGradError, NotImplementedError) as error:
            gradient, self.no_gradient = pt.zeros_like(self.point), str(error)
        # The C function copies the results at once, so they need not be copied for it.
        outputs = [pytensor.Out(each, borrow=True) for each in (logp, gradient, moved)]
        inputs = [self.point, *data.values()]
        function = pm.compile(inputs, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn
        # PyTensor wraps the graph's function, and each wrapper makes LLVM optimise it all again.
        inner = function.py_func.__globals__.get("jitable_func", function)
        return inner, CACHED_SRC_FUNCTIONS.get(function.py_func)

    def c_function(self, key: str | None, **scope: Any) -> Any:
        arguments, used = [], 2
        for index, var in enumerate(self.shared, start=2):
            shape = "".join(f"sizes[{used + axis}], " for axis in range(var.ndim))
            dtype = np.dtype(var.dtype).type.__name__
            arguments.append(f"carray(header[{index}], ({shape}), np.{dtype})")
            used += var.ndim
        # Numba cannot read a call, or a tuple, that is written out with more than 30 items.
        tuples = [f"({', '.join(some)},)" for some in batched(arguments, 20)]
        source = _DENSITY.format(sizes=used, data=" + ".join(tuples) or "()")
        signature = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, _HEADER)
        return _c_function(source, "density", signature, key, **scope)
