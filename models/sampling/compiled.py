"""A PyMC model's log density and gradient as one C function, cached on disk.

nutpie builds such a function afresh in every process, which takes seconds. This one has the same
signature, but takes its sizes and its data as arguments, so PyTensor's cache can keep it and one
compilation serves every data set. It also evaluates many points in one call.
"""

import ctypes
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError

# The header is an array of addresses: first of the sizes, then of each data array.
_DENSITY = """
def density(dim, points_, gradients_, values_, header):
    sizes = carray(header[0], {sizes}, np.int64)
    points = carray(points_, (sizes[0], np.int64(dim)))
    gradients = carray(gradients_, points.shape)
    values = carray(values_, sizes[0])
    status = 0
    for i in range(sizes[0]):
        try:
            value, gradient = inner(points[i], {data})
            total = values[i] = value.item()
            for j in range(dim):
                gradients[i, j] = gradient[j]
                total += gradient[j]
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
    key = key and sha256((key + source).encode()).hexdigest()
    scope |= {"carray": numba.carray, "np": np, "__name__": __name__}
    function = compile_numba_function_src(source, name, scope, cache_key=key)
    return numba.cfunc(signature, cache=key is not None)(function)


@cache
def copy_function() -> Any:
    """What nutpie calls to store a draw. It stores the position as it is."""
    signature = numba.int64(numba.uint64, numba.uint64, _DOUBLES, _DOUBLES, _HEADER)
    return _c_function(_COPY, "copy", signature, "copy" if pytensor.config.numba__cache else None)


def split(flat: Any, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    """A symbolic vector as arrays of these shapes. A last vector takes all that is left."""
    parts, start = [], 0
    for index, shape in enumerate(shapes):
        stop = start + math.prod(shape)
        if len(shape) == 1:
            parts.append(flat[start : None if index == len(shapes) - 1 else stop])
        else:
            parts.append(flat[start:stop].reshape(shape) if shape else flat[start])
        start = stop
    return parts


@dataclass(frozen=True, eq=False)
class Density:
    """The log density in the unconstrained space, Jacobian included, at fixed data."""

    function: Any
    dim: int
    #: The model's shared variables that the function reads, and their values.
    shared: tuple[Any, ...]
    data: tuple[np.ndarray, ...]

    def with_data(
        self, values: Mapping[str, Any] | None = None, dim: int | None = None
    ) -> "Density":
        """The same function at other data: these values by name, and the model's own otherwise."""
        values = values or {}
        data = tuple(
            np.array(values.get(var.name, var.get_value(borrow=True)), var.dtype, order="C")
            for var in self.shared
        )
        return replace(self, data=data, dim=self.dim if dim is None else dim)

    def _header(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.array([count, *(size for array in self.data for size in array.shape)], np.int64)
        return np.array([array.ctypes.data for array in (sizes, *self.data)], np.uintp), sizes

    @cached_property
    def header(self) -> tuple[np.ndarray, np.ndarray]:
        """The header for one point, and the sizes that it points to."""
        return self._header(1)

    def logp_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """At each row of `points`."""
        points = np.ascontiguousarray(points, dtype=float).reshape(len(points), self.dim)
        values, gradients = np.empty(len(points)), np.zeros_like(points)
        header, _sizes = self._header(len(points))
        call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        addresses = (array.ctypes.data for array in (points, gradients, values, header))
        call(self.function.address)(self.dim, *addresses)
        return values, gradients

    def logp(self, points: Array) -> Array:
        return self.logp_and_gradient(points)[0]


def compile_density(
    model: pm.Model, shapes: Sequence[tuple[int, ...]], need_gradient: bool = True
) -> Density:
    """`shapes` are those of the model's value variables, which a point joins end to end."""
    flat = pt.dvector("point")
    parts = zip(model.value_vars, split(flat, shapes), strict=True)
    values = {var: var.type.filter_variable(part.astype(var.dtype)) for var, part in parts}
    logp = pm.pytensorf.rewrite_pregrad(graph_replace(model.logp(), values, strict=False))
    try:
        gradient = pt.grad(logp, flat, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        if need_gradient:
            raise InputError(f"NUTS needs the model's gradient, and it has none: {error}") from None
        gradient = pt.zeros_like(flat)
    compiled = pm.compile([flat], [logp, gradient], mode="NUMBA", on_unused_input="ignore")
    shared, inner = tuple(compiled.get_shared()), compiled.vm.jit_fn

    arguments, used = [], 1
    for index, var in enumerate(shared, start=1):
        shape = "".join(f"sizes[{used + axis}], " for axis in range(var.ndim))
        arguments.append(
            f"carray(header[{index}], ({shape}), np.{np.dtype(var.dtype).type.__name__})"
        )
        used += var.ndim
    source = _DENSITY.format(sizes=used, data=", ".join(arguments))
    signature = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, _HEADER)
    key = CACHED_SRC_FUNCTIONS.get(inner.py_func) if pytensor.config.numba__cache else None
    function = _c_function(source, "density", signature, key, inner=inner)
    return Density(function, sum(map(math.prod, shapes)), shared, ()).with_data()
