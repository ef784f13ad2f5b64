"""The form of naive Bayes that NUTS samples: compiled once, and with no cost in the rows.

Each Dirichlet is broken into sticks: level k takes the share expit(zₖ) of what is left. In the
prior's units a precision is eᵘ, and a mean is centre + v/√(eᵘ·(strength + rows)). `audit` checks
the density against `build`'s, cell by cell.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import gammaln, log_expit

from twinbayes.common.arrays import Array
from twinbayes.models.sampling.compiled import Density, compile_density
from twinbayes.models.sampling.plain_form import NUMPY
from twinbayes.problems.naive_bayes.problem import NaiveBayes


@cache
def _density() -> Density:
    with pm.Model() as model:
        taken, left, shape, rate = (
            pm.Data(name, np.ones(2)) for name in ("taken", "left", "shape", "rate")
        )
        position = pm.Flat("position", shape=taken.size + 2 * shape.size)
        z, u, v = pt.split(position, [taken.size, shape.size, shape.size], n_splits=3)
        sticks = taken * z - (taken + left) * pt.softplus(z)
        normals = shape * u - rate * pt.exp(u) - v**2 / 2
        pm.Potential("density", pm.Data("constant", 0.0) + sticks.sum() + normals.sum())
    return compile_density(model, [(6,)])


def level_groups(problem: NaiveBayes) -> dict[int, list[int]]:
    """The counted columns, by their number of levels."""
    groups: dict[int, list[int]] = {}
    for place, counts in problem.counted.items():
        groups.setdefault(counts.shape[1], []).append(place)
    return groups


class TalliedForm:
    def __init__(self, problem: NaiveBayes, build: Callable[[NaiveBayes], pm.Model]) -> None:
        self.problem, self._build = problem, build
        counts = [problem.tally.classes, *problem.counted.values()]
        priors = [np.full(table.shape, problem.prior.concentration) for table in counts]
        priors[0] = problem.class_prior.over(problem.classes)
        self._tables = [table + prior for table, prior in zip(counts, priors, strict=True)]
        taken = np.concatenate([table[..., :-1].ravel() for table in self._tables])
        left = np.concatenate(
            [np.cumsum(table[..., :0:-1], axis=-1)[..., ::-1].ravel() for table in self._tables]
        )
        constant = sum(gammaln(a.sum(axis=-1)).sum() - gammaln(a).sum() for a in priors)

        prior, (rows, mean, scatter) = problem.numeric, problem.moments
        mean, self._strength = (mean - prior.mean) / np.sqrt(prior.rate), prior.strength + rows
        self._centre = rows * mean / self._strength
        misfit = scatter / prior.rate + rows * (mean - self._centre) ** 2
        shape, rate = prior.shape + rows / 2, 1 + (misfit + prior.strength * self._centre**2) / 2
        constant += np.sum(
            np.log(prior.strength / (2 * np.pi * self._strength)) / 2
            - rows / 2 * np.log(2 * np.pi * prior.rate)
            - gammaln(prior.shape)
        )
        data = {"taken": taken, "left": left, "shape": shape.ravel(), "rate": rate.ravel()}
        data["constant"] = constant + problem.tally.log_constant
        self.density = _density().with_data(data, len(taken) + 2 * rate.size)

    def start(self, seed: int) -> Array:
        return np.random.default_rng(seed).uniform(-2, 2, self.density.dim)

    def _unpack(self, positions: Array) -> tuple[dict[str, Array], Array]:
        """The variables, and the log Jacobian from positions to `build`'s free variables."""
        problem, prior, n = self.problem, self.problem.numeric, len(positions)
        sizes = [table[..., 1:].size for table in self._tables]
        *sticks, u, v = np.split(positions, np.cumsum([*sizes, self._centre.size]), axis=1)
        u, v = u.reshape(n, *self._centre.shape), v.reshape(n, *self._centre.shape)
        jacobian, shares = (u - np.log(self._strength)).sum(axis=(1, 2)) / 2, []
        for z, table in zip(sticks, self._tables, strict=True):
            z = z.reshape(n, *table[..., 1:].shape)
            logs = np.zeros((n, *table.shape))
            logs[..., 1:] = np.cumsum(log_expit(-z), axis=-1)
            logs[..., :-1] += log_expit(z)
            jacobian += logs.reshape(n, -1).sum(axis=1)
            shares.append(np.exp(logs))

        values = {"class_probabilities": shares[0]} if len(problem.classes) > 1 else {}
        if tables := dict(zip(problem.counted, shares[1:], strict=True)):
            values[problem.counted_name] = np.concatenate(shares[1:], axis=-1)
        for size, places in {}.items() if problem.has_words else level_groups(problem).items():
            group = np.stack([tables[place] for place in places], axis=2)
            values[f"probabilities_of_{size}_levels"] = group.reshape(n, -1, size)
        if self._centre.size:
            scaled = self._centre + v * np.exp(-u / 2) / np.sqrt(self._strength)
            values["means"] = prior.mean + scaled * np.sqrt(prior.rate)
            values["precisions"] = np.exp(u) / prior.rate
            values |= {"scaled_means": scaled, "scaled_precisions": np.exp(u)}
        return values, jacobian

    def values(self, positions: Array) -> dict[str, Array]:
        return self._unpack(positions)[0]

    def observed(self) -> dict[str, Any]:
        return {}

    def audit(self, positions: Array) -> tuple[Array, Array]:
        values, jacobian = self._unpack(positions)
        model = remove_value_transforms(self._build(self.problem))
        function = pytensor.function(model.value_vars, model.logp(), mode=NUMPY)
        points = zip(*(values[var.name] for var in model.value_vars), strict=True)
        logp = np.array([function(*point) for point in points])
        rounding = 1e-7 + 1e-10 * (np.abs(logp) + self.problem.tally.classes.sum())
        return self.density.logp(positions) - (logp + jacobian), rounding
