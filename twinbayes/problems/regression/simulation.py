"""A regression read forwards: data from its prior, and the likelihood of given parameters."""

from collections.abc import Mapping

import numpy as np

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import Design, NewRows
from twinbayes.design.rows import Chunk
from twinbayes.problems.priors import DataScale, Hyperprior, RegressionPrior
from twinbayes.problems.regression.blocks import Blocks, GroupBlock
from twinbayes.problems.regression.dataset import Dataset
from twinbayes.problems.regression.scaling import Scaling

type Values = dict[str, Array]


def _sd(prior: Hyperprior | float | None, rng: np.random.Generator) -> float:
    assert prior is not None
    return np.float64(prior.draw_sd(rng) if isinstance(prior, Hyperprior) else prior)


def _noise_sd(prior: Hyperprior | float | None, rng: np.random.Generator) -> float:
    return _sd(prior**-0.5 if isinstance(prior, float) else prior, rng)


def draw_one_block(
    prior: RegressionPrior, scale: DataScale, scaling: Scaling, rng: np.random.Generator
) -> Values:
    """The weights and the precisions, from the prior."""
    sd, noise_sd = _sd(prior.weight_sd(scale), rng), _noise_sd(prior.noise(scale), rng)
    spread = sd * noise_sd if prior.times_noise else sd
    theta = prior.moments[0] + spread * prior.standard_draw(scaling.size, rng)
    drawn = {"weight_precision": sd**-2, "noise_precision": noise_sd**-2}
    return {"weights": scaling.weights(theta)} | {k: np.asarray(v) for k, v in drawn.items()}


def draw_blocks(blocks: Blocks, dataset: Dataset, rng: np.random.Generator) -> Values:
    """The weights, the groups' effects, and their sds and correlations, from the prior."""
    noise_sd, dense = _noise_sd(blocks.noise, rng), np.zeros(dataset.design.width)
    drawn = {"noise_precision": np.asarray(noise_sd**-2)}
    for block in blocks.columns:
        drawn[f"{block.name}_sd"] = sd = np.asarray(_sd(block.sd, rng))
        theta = rng.normal(0, sd * noise_sd if block.times_noise else sd, block.root.shape[1])
        dense += block.mean + block.root @ theta
        if block.wiggles:
            drawn[block.name] = dense[block.wiggles]
    drawn["weights"] = dense[: dataset.design.ordinary_width]
    for group in blocks.groups:
        sds = np.array([_sd(sd, rng) for sd in group.sds])
        root = sds[:, None] * _correlation_root(group, rng)
        effects = group.mixing @ root @ rng.standard_normal((len(sds), len(group.term.levels)))
        drawn |= dict(zip(group.term.names, effects, strict=True)) | group.reported(root @ root.T)
    return drawn


def _correlation_root(group: GroupBlock, rng: np.random.Generator) -> Array:
    """A square root of R. LKJ(η) is the correlation of a Wishart with 2η + size − 1 degrees."""
    if group.correlation is not None:
        return np.asarray(np.linalg.cholesky(group.correlation))
    size = len(group.sds)
    chi = np.sqrt(rng.chisquare(2 * group.eta + size - 1 - np.arange(size)))
    root = np.tril(rng.standard_normal((size, size)), -1) + np.diag(chi)
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))


def fitted(design: Design, rows: NewRows, values: Mapping[str, Array]) -> Array:
    """The mean of each row, along the last axis. A level not seen in training adds nothing."""
    dense = np.concatenate([values["weights"], *(values[s.name] for s in design.smooths)], axis=-1)
    mean = dense @ rows.X.T
    mean += np.asarray(values.get("intercept", 0.0))[..., None]
    if np.any(rows.offset):
        mean += rows.offset
    for term, (codes, columns) in zip(design.group_terms, rows.groups, strict=False):
        for name, column in zip(term.names, columns.T, strict=True):
            mean += values[name][..., np.maximum(codes, 0)] * (column * (codes >= 0))
    return np.asarray(mean)


def simulated_rows(dataset: Dataset, values: Values, rng: np.random.Generator) -> Chunk:
    """The data's own rows, with targets drawn given these values."""
    X, y, counts, groups = dataset.whole
    if counts is not None:
        if (counts % 1).any():
            raise InputError("data can be simulated only where every sample_weight is whole")
        copies = np.repeat(np.arange(len(y)), counts.astype(int))
        X, y, groups = X[copies], y[copies], tuple(rows.take(copies) for rows in groups)
    chunk, noise_sd = Chunk(X, y, None, groups), values["noise_precision"] ** -0.5
    y = fitted(
        dataset.design, NewRows(chunk.X, chunk.groups), values
    ) + noise_sd * rng.standard_normal(len(y))
    if not np.abs(y - values.get("intercept", 0.0)).max() < 1e9 * noise_sd:
        raise InputError("the prior is so wide that the simulated noise is lost in rounding")
    return chunk._replace(y=y)


def squared_error(dataset: Dataset, values: Mapping[str, Array]) -> Array:
    """‖y − fit‖² for each draw. With only ordinary terms, it comes from the summary."""
    if dataset.design.group_terms or dataset.design.smooths:
        total = np.zeros(())
        for chunk in dataset.chunks():
            squares = np.square(
                chunk.y - fitted(dataset.design, NewRows(chunk.X, chunk.groups), values)
            )
            total = total + (squares.sum(-1) if chunk.weights is None else squares @ chunk.weights)
        return total
    summary, weights = dataset.summary, values["weights"]
    within = summary.factor[:, -1] - weights @ summary.factor[:, :-1].T
    between = summary.means[-1] - weights @ summary.means[:-1] - values.get("intercept", 0.0)
    return np.asarray(np.square(within).sum(axis=-1) + summary.rows * between**2)
