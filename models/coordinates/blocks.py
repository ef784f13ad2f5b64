"""Coordinates for a regression of several blocks, with no funnel between a block and its sd.

A block's coefficients are L·v, with v ~ N(0, I) in the model. Given the rows' `information` and
`score` for the block, NUTS moves z in

    v = A⁻¹·β·Lᵀ·score + A^(−½)·z,    A = I + β·Lᵀ·information·L.

That is the non-centred form where the data are weak and the centred one where they are strong.
A is diagonal in a dense block's own directions, and has one small matrix for each level of a group.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace
from scipy.optimize import minimize

from twinbayes.common.arrays import Array
from twinbayes.models import regression
from twinbayes.models.blocks import Scaled, Triangle, dot
from twinbayes.models.coordinates import rows
from twinbayes.models.coordinates.block_information import CrossProducts, block_order
from twinbayes.models.sampling.graphs import NumpyFunction
from twinbayes.models.sampling.reparameterised import (
    Coordinates,
    Parts,
    Reparameterised,
    reparameterised,
)
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.problem import Regression

#: The log of an sd has a steep side, on which the usual 0.8 diverges now and then.
LEAST_ACCEPT = 0.9


def target(problem: Regression, blocks: Blocks) -> Reparameterised:
    """`build`'s model in these coordinates, on the table's own rows or on its condensed ones."""
    dataset = problem.dataset
    observed = rows.small_table(dataset) or rows.condensed(dataset)
    model = regression.build(problem, observed)
    dense, groups = block_order(blocks)
    level = [Scaled(["level"], None)] * problem.intercept
    model.dense_blocks = [model.dense_blocks[index] for index in dense] + level
    model.group_blocks = [model.group_blocks[index] for index in groups]

    numbers = _numbers_at(model, CrossProducts(dataset, blocks, observed))
    start = np.array([_start(model, rv) for rv in _scales(model)])
    found = reparameterised(model, Coordinates(_graph, numbers(start), (*dense, *groups)))
    if len(start):
        found = _centred(found, numbers, start)
    check = partial(rows.check_rows, problem, found)
    return replace(found, check_rows=check, least_accept=LEAST_ACCEPT if len(start) else 0.0)


def _scales(model: pm.Model) -> list[Any]:
    """The free variables that are sds, precisions or partial correlations."""
    return [rv for rv in model.free_RVs if model.rvs_to_transforms[rv]]


def _start(model: pm.Model, rv: Any) -> float:
    """The log of an sd's scale, or else 0."""
    scale = model.named_vars.get(rv.name.removesuffix("_sd") + "_scale")
    return 0.0 if scale is None else float(np.log(scale.get_value()))


def _in_values(model: pm.Model) -> tuple[Any, list[Triangle | None]]:
    """The noise sd and each block's root, as functions of the model's value variables."""
    roots = [each.root for each in (*model.dense_blocks, *model.group_blocks)]
    flat = [pt.as_tensor(x) for root in roots for row in root or () for x in row]
    found = iter(model.replace_rvs_by_values([model.noise, *flat]))
    return next(found), [root and [[next(found) for _ in row] for row in root] for root in roots]


def _numbers_at(model: pm.Model, products: CrossProducts) -> Callable[[Array], dict[str, Any]]:
    """A function from typical values of the scales' value variables to the numbers in `_graph`."""
    noise_sd, roots = _in_values(model)
    flat = [x / noise_sd for root in roots for row in root or () for x in row]
    ratios = NumpyFunction([model.rvs_to_values[rv] for rv in _scales(model)], flat)

    def numbers(centre: Array) -> dict[str, Any]:
        found, count = iter(ratios(list(centre), {})), len(model.dense_blocks)
        sds = [root and float(next(found)) for root in roots[:count]]
        matrices = [np.zeros((len(each.names),) * 2) for each in model.group_blocks]
        for matrix in matrices:
            for place in zip(*np.tril_indices(len(matrix)), strict=True):
                matrix[place] = next(found)
        shifts = {"centre": centre, "width": np.ones(len(centre))}
        return products.information(sds, matrices) | shifts  # type: ignore[arg-type]

    return numbers


def _centred(
    target: Reparameterised, numbers: Callable[[Array], dict[str, Any]], start: Array
) -> Reparameterised:
    """The coordinates at the scales where the model's density peaks, with every z at 0."""
    places = [target.place(rv.name) for rv in _scales(target.model)]

    def descent(density: Any, shift: Array) -> tuple[float, Array]:
        point = np.zeros((1, density.dim))
        point[0, places] = shift
        logp, gradient = density.logp_and_gradient(point)
        finite = np.isfinite(logp[0]) and np.isfinite(gradient).all()
        return (-logp[0], -gradient[0, places]) if finite else (1e300, 0 * shift)

    centre = start
    for _ in range(20):
        function, bounds = partial(descent, target.density), [(-4, 4)] * len(start)
        shift = minimize(function, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds).x
        target = target.with_numbers(**numbers(centre := centre + shift))
        if np.abs(shift).max() < 0.2:
            break
    slopes = [descent(target.density, step)[1] for step in 1e-3 * np.eye(len(start))]
    curvature = (np.diag(slopes) - descent(target.density, 0 * start)[1]) / 1e-3
    return target.with_numbers(width=np.maximum(curvature, 1) ** -0.5)


def _graph(model: pm.Model, parts: Parts, data: Any) -> tuple[Parts, Any]:
    scales, numbers = _scales(model), vars(data)
    values = {
        rv.name: data.centre[i] + data.width[i] * parts[rv.name] for i, rv in enumerate(scales)
    }
    log_jacobian = pt.log(data.width).sum()
    noise_sd, roots = _in_values(model)
    beta, count = noise_sd**-2, len(model.dense_blocks)

    earlier = [pt.ones(1)]
    for k, ((name,), _) in enumerate(model.dense_blocks):
        sd, prior = (root[0][0], 1) if (root := roots[k]) else (1, 0)
        score = numbers[f"dense_scores_{k}"] @ pt.concatenate(earlier)
        spread = (prior + beta * sd**2 * numbers[f"dense_information_{k}"]) ** -0.5
        v = numbers[f"dense_directions_{k}"] @ (spread * (spread * beta * sd * score + parts[name]))
        values[name] = v if parts[name].ndim else v[0]
        log_jacobian += pt.log(spread).sum() + numbers[f"dense_log_determinant_{k}"]
        earlier.append(sd * v)

    dense, effects = pt.concatenate(earlier), list[Any]()
    for k, ((names, _), root) in enumerate(zip(model.group_blocks, roots[count:], strict=True)):
        assert root
        score = numbers[f"group_scores_{k}"] @ dense
        if effects:
            linked = pt.concatenate(effects)[numbers[f"link_columns_{k}"]]
            score = score[numbers[f"link_rows_{k}"]].inc(-numbers[f"link_values_{k}"] * linked)
        information, z = numbers[f"group_information_{k}"], [parts[name] for name in names]
        v, stretch = _levels(root, beta * information, beta * score.reshape((len(z), -1)), z)
        values |= dict(zip(names, v, strict=True))
        log_jacobian += stretch
        effects += [dot(row, v) for row in root]

    given = {model.rvs_to_values[rv]: values[rv.name] for rv in scales}
    *found, log_jacobian = graph_replace([*values.values(), log_jacobian], given, strict=False)
    return dict(zip(values, found, strict=True)), log_jacobian


def _levels(L: Triangle, information: Any, score: Any, z: list[Any]) -> tuple[list[Any], Any]:
    """v for every level at once, and the log Jacobian.

    The Cholesky factor C of A is written out, since a call to LAPACK for each level costs more.
    """
    size = len(L)

    def times_transpose(vector: Any) -> list[Any]:
        return [sum(L[k][i] * vector[k] for k in range(i, size)) for i in range(size)]

    half = [times_transpose(information[row]) for row in range(size)]
    A = [times_transpose([row[column] for row in half]) for column in range(size)]
    pulled, C, forward = times_transpose(score), list[list[Any]](), list[Any]()
    for i in range(size):
        row: list[Any] = []
        C.append(row)
        for j in range(i):
            row.append((A[i][j] - dot(row, C[j][:j])) / C[j][j])
        row.append(pt.sqrt(1 + A[i][i] - dot(row, row)))
        forward.append((pulled[i] - dot(row, forward)) / row[i])
    v: dict[int, Any] = {}
    for i in reversed(range(size)):
        v[i] = (forward[i] + z[i] - sum(C[k][i] * v[k] for k in v)) / C[i][i]
    return [v[i] for i in range(size)], -pt.sum(sum(pt.log(C[i][i]) for i in range(size)))
