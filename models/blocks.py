"""The prior of a regression with groups, smooths or a prior for each term, in PyMC.

Each block is written as a scale times standard normals, "{name}_z". That is the form that NUTS
finds easiest on weak data, and it allows an sd of zero or a correlation of one.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models.hyperpriors import standard_deviation
from twinbayes.models.names import storable
from twinbayes.problems.regression.blocks import Blocks, ColumnBlock, GroupBlock

#: A lower triangular matrix of scalar tensors: row i has i + 1 of them.
type Triangle = list[list[Any]]


class Scaled(NamedTuple):
    """Coefficients that are root·z, for the free variables z of these names.

    `root` is None where the prior is flat, and the coefficients are z itself.
    """

    names: list[str]
    root: Triangle | None


def build(blocks: Blocks, rows: Mapping[str, np.ndarray], noise_sd: Any) -> tuple[Any, Any]:
    """Add the blocks to the open model, which keeps a list of them for the sampler.

    Args:
        rows: The result of `regression.row_data`.

    Returns:
        The dense columns' weights, and what the group terms add to the mean of each row.
    """
    model = pm.modelcontext(None)
    weights, model.dense_blocks = _dense_weights(blocks, rows["X"].shape[1], noise_sd)
    terms = [_group_fit(group, rows) for group in blocks.groups]
    model.noise, model.group_blocks = noise_sd, [scaled for _, scaled in terms]
    return weights, sum(fit for fit, _ in terms)


def _dense_weights(blocks: Blocks, width: int, noise_sd: Any) -> tuple[Any, list[Scaled]]:
    """The weights of the ordinary columns, followed by the smooths' wiggles; and each block."""
    model = pm.modelcontext(None)
    weights = pm.Data("prior_mean", sum((block.mean for block in blocks.columns), np.zeros(width)))
    scaled = []
    for block in blocks.columns:
        theta, part = _column_block(block, noise_sd)
        weights += pm.Data(f"{storable(block.name)}_root", block.root) @ theta
        scaled.append(part)
    ordinary = weights[: model.dim_lengths["coefficient"]]
    pm.Deterministic("weights", ordinary, dims="coefficient")
    for block in blocks.columns:
        if block.wiggles:
            name, places = storable(block.name), np.arange(width)[block.wiggles]
            wiggles = weights[pm.Data(f"{name}_columns", places)]
            pm.Deterministic(name, wiggles, dims=f"{name}_wiggle")
    return weights, scaled


def _column_block(block: ColumnBlock, noise_sd: Any) -> tuple[Any, Scaled]:
    name = storable(block.name)
    size = pm.Data(f"{name}_size", np.array(block.root.shape[1]))
    if block.sd is None:
        return pm.Flat(f"{name}_z", shape=size), Scaled([f"{name}_z"], None)
    sd = standard_deviation(name, block.sd) * (noise_sd if block.times_noise else 1)
    return sd * pm.Normal(f"{name}_z", shape=size), Scaled([f"{name}_z"], [[sd]])


def _group_fit(group: GroupBlock, rows: Mapping[str, np.ndarray]) -> tuple[Any, Scaled]:
    """What one group term adds to the mean of each row, and the term's free variables."""
    names, dims = [storable(name) for name in group.term.names], f"{group.term.factor}_level"
    if len(names) == 1:
        root = mixed = [[standard_deviation(names[0], group.sds[0])]]
    else:
        # The prior is on the effects at the mean of the slopes' columns.
        sds = [
            standard_deviation(f"{n}_centred", sd) for n, sd in zip(names, group.sds, strict=True)
        ]
        root = [[sd * x for x in row] for sd, row in zip(sds, _correlation(group), strict=True)]
        mixing, size = pm.Data(f"{names[0]}_mixing", group.mixing), len(names)
        mixed = [
            [sum(mixing[i, k] * root[k][j] for k in range(j, size)) for j in range(size)]
            for i in range(size)
        ]
        _report_covariance(group, mixed)

    z = [pm.Normal(f"{name}_z", dims=storable(dims)) for name in names]
    levels, fit = pm.Data(f"{names[0]}_codes", rows[f"{names[0]}_codes"]), 0
    for name, row in zip(names, mixed, strict=True):
        effects = pm.Deterministic(name, dot(row, z), dims=storable(dims))
        fit += effects[levels] * pm.Data(f"{name}_column", rows[f"{name}_column"])
    return fit, Scaled([each.name for each in z], root)


def dot(left: list[Any], right: list[Any]) -> Any:
    """The sum of products, over the length of the shorter list."""
    return sum(a * b for a, b in zip(left, right, strict=False))


def _correlation(group: GroupBlock) -> Triangle:
    """The Cholesky factor of R.

    LKJ(η) is written by its partial correlations, which are independent: with q effects, those
    in column j of the factor are 2·Beta(b, b) − 1 with b = η + (q − 2 − j)/2.
    """
    name, size = storable(group.correlation_name), len(group.sds)
    if group.correlation is not None:
        # R may be singular, which a Cholesky decomposition would refuse.
        values, vectors = np.linalg.eigh(group.correlation)
        upper = np.linalg.qr((vectors * np.sqrt(values.clip(0))).T, mode="r")
        known = pm.Data(f"{name}_root", upper.T)
        return [[known[i, j] for j in range(i + 1)] for i in range(size)]
    eta, factor = pm.Data(f"{name}_eta", float(group.eta)), []
    for i in range(size):
        row, left = [], 1.0
        for j in range(i):
            shape = eta + (size - 2 - j) / 2
            share = pm.Beta(f"{name}_partial_{i}_{j}", shape, shape)
            row.append(left * (2 * share - 1))
            left = left * 2 * pt.sqrt(share * (1 - share))
        factor.append([*row, left])
    return factor


def _report_covariance(group: GroupBlock, root: list[list[Any]]) -> None:
    """The sds and correlations of the effects, where they are unknown."""
    variables, sds = group.variables, [pt.sqrt(dot(row, row)) for row in root]
    for name, sd in zip(group.term.names, sds, strict=True):
        if f"{name}_sd" in variables:
            pm.Deterministic(storable(f"{name}_sd"), sd)
    if (name := group.correlation_name) in variables:
        pairs = combinations(range(len(root)), 2)
        found = [dot(root[i], root[j]) / (sds[i] * sds[j]) for i, j in pairs]
        dims = [storable(dim) for dim in variables[name]]
        pm.Deterministic(storable(name), pt.stack(found) if dims else found[0], dims=dims or None)
