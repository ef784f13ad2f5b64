"""The posterior of linear functions: mixtures of normals, over the nodes and the noise."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from twinbayes.analytic.blocks import backwards, forwards
from twinbayes.analytic.blocks.factor import Corner, Factorisation
from twinbayes.analytic.blocks.functions import Targets
from twinbayes.analytic.blocks.model import BATCH_CELLS, Model
from twinbayes.analytic.blocks.nodes import Components, Integral
from twinbayes.analytic.blocks.thinning import FEATURES, thinned
from twinbayes.analytic.linear.functions import LinearFunctions
from twinbayes.common.arrays import Array, Indices
from twinbayes.common.threads import map_blocks
from twinbayes.distributions.mixture import BlockMixture, Parts, Verb
from twinbayes.distributions.standard import StudentT

#: Past this many evaluations of a normal distribution, the components are first thinned.
THINNED_FROM = 2**23
#: Thinning keeps the laws of this many of the functions, which stand for the others.
PROBES = 64
#: Past this many, means and sds are worked out a block at a time, and not stored.
STORED_CELLS = 2**23
BLOCK_FUNCTIONS = 2048
#: A density this many sds from the mean is worked out on components that reach further.
FAR = 3.5


def conditionals(
    model: Model,
    components: Components,
    targets: Targets,
    factors: list[Factorisation] | None = None,
) -> Iterator[tuple[slice, slice, Corner, forwards.Conditional]]:
    """The functions at every node, a block at a time: the nodes, the functions, and the result."""
    system, count = model.system, len(components.mass)
    if components.corner and not targets.linear.groups:
        rows = system.columns.loadings(*targets.linear[:3])
        if not rows[:, : system.columns.wiggles].any():
            rows = rows[None, :, system.columns.wiggles :]
            for nodes in _slices(count, 8 * BATCH_CELLS // (rows.size + 1)):
                corner = Corner(*(part[nodes] for part in components.corner))
                yield nodes, slice(None), corner, forwards.on_corner(corner, rows)
            return
    linked = sum(matrix.nnz for matrix in targets.linear.groups) // max(targets.size, 1)
    width = system.width * (1 + linked) + components.mass.shape[1]
    parts = list(_slices(targets.size, 16 * BATCH_CELLS // width))
    only = forwards.loadings_of(system, targets.linear) if len(parts) == 1 else None
    batches, start = model.batches(count, width * targets.size // 4), 0
    for factor in factors or (model.factor(components.points[nodes]) for nodes in batches):
        nodes = slice(start, start := start + factor.nodes)
        for part in parts:
            loadings = only or forwards.loadings_of(system, targets.take(part).linear)
            yield nodes, part, factor.corner, forwards.conditional(system, factor, loadings)


def moments(
    model: Model,
    components: Components,
    targets: Targets,
    factors: list[Factorisation] | None = None,
) -> tuple[Array, Array]:
    """Each function's mean and variance, as nodes by values of the noise by functions.

    Args:
        model, components: The model, and the nodes at which it is wanted.
        targets: The functions.
        factors: The factors of the nodes in order, if they are already at hand.
    """
    shape = (*components.mass.shape, targets.size)
    mean, variance = np.empty(shape), np.empty(shape)
    for nodes, part, corner, found in conditionals(model, components, targets, factors):
        mean[nodes, :, part], variance[nodes, :, part] = found.at(
            corner, components.variance[nodes]
        )
    if targets.unseen:
        roots = model.roots(components.points)[1]
        for term, rows_of in targets.unseen:
            spread = rows_of.values @ model.mixings[term] @ roots[term]
            variance += np.square(spread).sum(axis=-1)[:, None]
    variance += targets.noise
    variance *= components.variance[..., None]
    return mean, variance


def covariance(model: Model, components: Components, functions: LinearFunctions) -> Array:
    """The covariance matrix of functions of the ordinary weights."""
    columns = model.system.columns
    rows = columns.loadings(*functions[:3])[None, :, columns.wiggles :]
    mean = moments(model, components, Targets(functions))[0].reshape(components.mass.size, -1)
    mean -= components.mass.ravel() @ mean
    total, size = (mean.T * components.mass.ravel()) @ mean, rows.shape[-1]
    for nodes in model.batches(len(components.mass), rows.size):
        some = components.take(nodes)
        corner = some.corner or model.factor(some.points).corner
        corner = corner._replace(upper=corner.upper[:, -size:, -size:])
        white, left = forwards.whitened(corner, rows)
        shares = (some.mass * some.variance)[:, None]
        fixed = shares @ (1 / (corner.d[:, None] + some.variance[..., None]))
        along = left[..., :-1] @ corner.vectors
        root = np.concatenate(
            [white * np.sqrt(shares.sum(-1))[..., None], along * np.sqrt(fixed)], -1
        )
        total += np.tensordot(root, root, ((0, 2), (0, 2)))
    return np.asarray(total)


def _slices(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


class BlockLaw(BlockMixture):
    """Nothing is computed until it is asked for. Draws of several functions are joint.

    Args:
        integral: What the components stand for, unless they are all there is.
    """

    def __init__(
        self,
        model: Model,
        components: Components,
        targets: Targets,
        shape: tuple[int, ...],
        integral: Integral | None = None,
    ) -> None:
        self._integral = integral
        self.model, self.components, self.targets, self.shape = model, components, targets, shape
        self._may_thin = True
        if targets.size > 1:
            self.joint_draws = self._draw_jointly

    def _is_laborious(self, values: int) -> bool:
        """Whether thinning would pay, to evaluate each function at this many values."""
        count, size = self.targets.size, self.components.mass.size
        work = count * values
        return self._may_thin and size > 8 and work > 2 * FEATURES and size * work > THINNED_FROM

    @cached_property
    def _thinned(self) -> "BlockLaw":
        probes = self.targets.take(self._probes()) if self.targets.size > PROBES else self.targets
        fewer = thinned(self.components, *moments(self.model, self.components, probes))
        law = BlockLaw(self.model, fewer, self.targets, self.shape)
        law._may_thin = False
        return law

    def _blocks(self, verb: Verb, x: Array, index: Indices | None = None) -> Array:
        values = len(x) * (4 if verb is Parts.ppf else 1)  # A quantile takes several steps.
        if self._is_laborious(max(values, 4)):
            return self._thinned._blocks(verb, x, index)
        return super()._blocks(verb, x, index)

    def _evaluate(self, verb: Verb, x: Array) -> Array:
        result = self._blocks(verb, x)
        if verb is Parts.logpdf and self._integral:
            # A few values of the noise serve for the bulk, but not for a density far out.
            mean, variance = self._mean_and_variance.reshape(2, -1)
            far = np.broadcast_to(x, result.shape)
            values, functions = np.nonzero(np.square(far - mean) > FAR**2 * variance)
            if len(values):
                chosen, places = np.unique(functions, return_inverse=True)
                targets = self.targets.take(chosen)
                deep = BlockLaw(self.model, self._integral.deep, targets, chosen.shape)
                deep._may_thin = False
                result[values, functions] = deep._blocks(verb, far[values, functions][None], places)
        return result

    def _probes(self) -> Indices:
        """Functions at random, and those with the extremes of each kind of loading."""
        linear, count = self.targets.linear, self.targets.size
        sizes = [np.einsum("ij,ij->i", linear.weights, linear.weights)]
        sizes += [np.abs(rows.values).sum(axis=1) for _, rows in self.targets.unseen]
        for term, matrix in enumerate(linear.groups):
            sums = self.model.system.sums.pair(term, term)
            rows = np.zeros((matrix.shape[1] // sums.sums.shape[1], sums.sums.shape[1]))
            rows[sums.left] = np.einsum("laa->la", sums.sums)
            sizes.append(abs(matrix) @ rows.ravel())
        extremes = [find(size) for size in sizes for find in (np.argmin, np.argmax)]
        return np.union1d(np.random.default_rng(0).choice(count, PROBES, replace=False), extremes)

    @cached_property
    def _stored(self) -> tuple[Array, Array] | list[Factorisation]:
        """Every mean and variance; or, where they take less room, the factors that give them."""
        model, kept, count = self.model, self.components, self.targets.size
        cells, factor_cells = kept.mass.size * count, len(kept.mass) * model.system.cells
        if cells <= factor_cells or (cells <= STORED_CELLS and count <= 2 * BLOCK_FUNCTIONS):
            return moments(model, kept, self.targets)
        batches = model.batches(len(kept.mass), BLOCK_FUNCTIONS * model.system.width // 4)
        factors = [model.factor(kept.points[nodes]) for nodes in batches]
        if cells > STORED_CELLS:
            return factors
        mean, variance = np.empty((2, *kept.mass.shape, count))

        def fill(block: slice) -> None:
            found = moments(model, kept, self.targets.take(block), factors)
            mean[..., block], variance[..., block] = found

        map_blocks(fill, count, BLOCK_FUNCTIONS)
        return mean, variance

    def _components(self) -> int:
        _ = self._stored  # Before any threads share the blocks.
        return self.components.mass.size

    def _parts(self, index: slice | Indices) -> Parts:
        stored, mass = self._stored, self.components.mass.ravel()
        if isinstance(stored, list):
            mean, variance = moments(self.model, self.components, self.targets.take(index), stored)
        else:
            mean, variance = stored[0][..., index], stored[1][..., index]
        scale = np.sqrt(variance).reshape(len(mass), -1)
        return Parts(mean.reshape(scale.shape), scale, mass, StudentT(np.inf))

    @cached_property
    def _mean_and_variance(self) -> Array:
        if self._is_laborious(4):
            return self._thinned._mean_and_variance
        found = np.empty((2, self.targets.size))
        for block in _slices(self.targets.size, 4 * BATCH_CELLS // self._components()):
            loc, scale, weights, _ = self._parts(block)
            found[0, block] = mean = weights @ loc
            found[1, block] = weights @ (scale**2 + (loc - mean) ** 2)
        return found.reshape(2, *self.shape)

    def mean(self) -> Array:
        return np.array(self._mean_and_variance[0])[()]

    def var(self) -> Array:
        variance = np.array(self._mean_and_variance[1])
        for points, noise_variance in self.components.far:
            # What grows with an sd that has no variance has none either.
            far = Components(points, noise_variance, np.ones((2, 1)), None, 0.0)
            near, farther = moments(self.model, far, self.targets)[1]
            variance[(farther > 10 * near).reshape(self.shape)] = np.inf
        return variance[()]

    def _draw_jointly(self, count: int, rng: np.random.Generator) -> Array:
        model, components, targets = self.model, self.components, self.targets
        chosen = rng.choice(components.mass.size, count, p=components.mass.ravel())
        node, variance = chosen // components.mass.shape[1], components.variance.ravel()[chosen]
        found = np.empty((count, targets.size))
        for some, drawn in draws(model, components.points, node, variance, rng):
            found[some] = targets.values(*model.system.columns.weights(drawn.dense), drawn.effects)
        extra = rng.standard_normal(found.shape) if targets.noise else np.zeros_like(found)
        for term, (codes, values) in targets.unseen:
            root = model.mixings[term] @ model.roots(components.points[node])[1][term]
            effects = root @ rng.standard_normal((count, values.shape[1], -codes.min()))
            extra += np.einsum("nam,ma->nm", effects[..., np.maximum(-1 - codes, 0)], values)
        return np.asarray(found + np.sqrt(variance)[:, None] * extra)


def draws(
    model: Model, points: Array, node: Indices, variance: Array, rng: np.random.Generator
) -> Iterator[tuple[Indices, backwards.Unknowns]]:
    """Draws of the weights and effects, the i-th at points[node[i]] and the noise variance[i].

    Yields some values of i, and their draws.
    """
    system, order = model.system, np.argsort(node, kind="stable")
    cells = 4 * (system.width + sum(tier.size * tier.effects for tier in system.tiers))
    shared = np.split(order, np.flatnonzero(np.diff(node[order])) + 1)
    # Draws at one node share a factor, if that saves more than the extra calls cost.
    if len(shared) * (system.seconds + 5e-4) > len(node) * system.seconds and len(shared) > 1:
        for part in model.batches(len(node), cells // 8):
            factor = model.factor(points[node[part]])
            some = np.arange(part.start, part.start + factor.nodes)
            yield some, backwards.drawn(system, factor, variance[some, None], rng)
        return
    for same in shared if len(node) else ():
        factor = model.factor(points[node[same[:1]]])
        for part in _slices(len(same), 64 * BATCH_CELLS // cells):
            yield same[part], backwards.drawn(system, factor, variance[None, same[part]], rng)
