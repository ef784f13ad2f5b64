"""Calibration of a PyMC model on its own simulations.

The data come from each distribution's `random`, and the posterior from its `logp` and from NUTS.
The ranks are uniform only if those agree.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import reseed_rngs
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.random.type import RandomType

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.graphs import NUMPY, NumpyFunction, split
from twinbayes.models.sampling.target import Target, model_target, require_continuous
from twinbayes.validation.calibration import replicates
from twinbayes.validation.calibration.replicates import Replicate, Replicator
from twinbayes.validation.results.calibration import LIKELIHOOD

#: The most draws from the prior for one replicate. Six ordered variables need 720 on average.
ATTEMPTS = 20_000
#: The most data sets, for one replicate, that the model rules out or NUTS cannot start on.
FAILURES = 50
#: PyMC's default, so that the sampler under test is the one that users run.
TARGET_ACCEPT = 0.8


class Compiled(NamedTuple):
    """Everything that is made once for a model.

    Attributes:
        slots: The shared variables that hold the observed values.
        simulate: Gives whether the free variables lie in their transforms' ranges, their
            position, and the value of each observed variable.
        rngs: The random generators that `simulate` reads.
        log_likelihood: At each row of an array of positions.
    """

    target: Target
    slots: list[Any]
    simulate: Any
    rngs: list[Any]
    log_likelihood: NumpyFunction


class ModelReplicator(Replicator):
    """Tests a generative model: one whose every variable can be drawn."""

    def __init__(self, model: pm.Model) -> None:
        super().__init__(model)
        require_continuous(model)
        if model.potentials:
            raise InputError(
                f"no data can be simulated from a model with a Potential, and this one has "
                f"{model.potentials[0].name!r}. Write it as a distribution, such as a CustomDist "
                "with both logp and random"
            )

    def _compile(self) -> Compiled:
        opened, slots = replicates.with_open_data(self.model)
        simulate = _simulator(self.model, list(slots))
        rngs = [var for var in simulate.get_shared() if isinstance(var.type, RandomType)]
        target = model_target(opened, names=())
        likelihood = _log_likelihood(opened, target)
        return Compiled(target, list(slots.values()), simulate, rngs, likelihood)

    def replicate(self, rng: np.random.Generator) -> Replicate:
        compiled, redrawn, impossible, cause = self.compiled, 0, False, ""
        for _ in range(FAILURES):
            truth, data = _simulate(compiled, rng)
            target = compiled.target.with_data(dict(zip(compiled.slots, data, strict=True)))
            try:
                if np.isfinite(target.density.logp(truth[None])[0]):
                    positions, slow, diverged = replicates.fit(target, rng, TARGET_ACCEPT)
                    break
                cause = "the model's logp rules out the data that its random makes"
                ruled_out = not any(map(_is_rounded_to_a_bound, data))
            except InputError as error:
                cause, ruled_out = str(error), False
            impossible, redrawn = impossible or ruled_out, redrawn + (not ruled_out)
        else:
            if impossible:
                return Replicate({}, impossible=True)
            raise InputError(f"none of {FAILURES} simulated data sets could be fitted: {cause}")

        positions = np.vstack([truth, positions])
        with replicates.LOCK:
            values = target.values(positions)
            values[LIKELIHOOD] = compiled.log_likelihood([positions], target.data)[0]
        true_values = {name: value[0] for name, value in values.items()}
        draws = {name: np.asarray(value[1:]) for name, value in values.items()}
        found = replicates.ranks(true_values, draws, rng)
        return Replicate(found, slow, diverged, redrawn, impossible)

    def dimensions(self) -> dict[str, dict[str, tuple[Any, ...]]]:
        """The labels along each axis of each free variable: its coords, or else 0, 1, 2, ..."""
        target, found = self.compiled.target, {}
        for name, value in target.values(target.origin[None]).items():
            named = target.labels().get(name, [()] * (value.ndim - 1))
            found[name] = {
                str(axis): tuple(labels if len(labels) == length else range(length))
                for axis, (length, labels) in enumerate(zip(value.shape[1:], named, strict=True))
            }
        return found


def _simulator(model: pm.Model, observed: list[str]) -> Any:
    """The model run forwards.

    A transform such as `ordered` cuts down a variable's range, but not the range of its draws.
    Rejecting the draws outside it gives exactly the prior that NUTS samples.
    """
    inside, parts = pt.as_tensor(np.True_), []
    for rv in model.free_RVs:
        value, transform = rv, model.rvs_to_transforms[rv]
        if transform is not None:
            value = transform.forward(rv, *rv.owner.inputs)
            back = transform.backward(value, *rv.owner.inputs)
            inside &= pt.isclose(_tensor(back), _tensor(rv), rtol=1e-4, atol=1e-6).all()
        parts.append(_tensor(value).ravel().astype("float64"))
    outputs = [inside, pt.concatenate(parts), *(_tensor(model[name]) for name in observed)]
    return pm.compile([], outputs, mode=NUMPY)


def _tensor(variable: Any) -> Any:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _simulate(compiled: Compiled, rng: np.random.Generator) -> tuple[Array, list[Array]]:
    """A position drawn from the prior, and data given it."""
    cause = "they fall outside the range of a variable's transform, or are not finite"
    with replicates.LOCK, np.errstate(all="ignore"):
        reseed_rngs(compiled.rngs, int(rng.integers(2**63)))
        for _ in range(ATTEMPTS):
            try:
                inside, truth, *data = compiled.simulate()
            except NotImplementedError as error:
                raise InputError(
                    f"no data can be simulated from this model ({_first_sentence(error)}). "
                    "Every prior must be proper, and a CustomDist needs `random` or `dist`"
                ) from None
            except ValueError as error:  # Such as a rate too large for a Poisson.
                cause = _first_sentence(error)
                continue
            if inside and all(np.isfinite(part).all() for part in (truth, *data)):
                return truth, data
    raise InputError(f"none of {ATTEMPTS:,} draws from the model's prior could be used: {cause}")


def _first_sentence(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")


def _is_rounded_to_a_bound(values: Array) -> bool:
    """Whether a continuous draw has under- or overflowed to 0 or 1, where a density may vanish."""
    return values.dtype.kind == "f" and bool(((abs(values) < 1e-300) | (values == 1)).any())


def _log_likelihood(model: pm.Model, target: Target) -> NumpyFunction:
    point, points = pt.dvector("point"), pt.dmatrix("points")
    pairs = zip(model.value_vars, split(point, target.shapes), strict=True)
    given = {var: var.type.filter_variable(part.astype(var.dtype)) for var, part in pairs}
    at_point = rewrite_graph(
        graph_replace(model.observedlogp, given, strict=False),
        include=["lower_xtensor"],
        clone=False,
    )
    return NumpyFunction([points], [vectorize_graph(at_point, {point: points})])
