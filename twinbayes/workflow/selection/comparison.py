"""Posterior probabilities of models: p(M | data) ∝ p(M) · p(data | M)."""

import math
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array, finite_array
from twinbayes.common.errors import ConvergenceWarning, InputError, NoClosedForm
from twinbayes.common.formatting import jsonable
from twinbayes.distributions.average import average
from twinbayes.problems.base import Problem
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.validation.evidence.result import Estimate, Evidence
from twinbayes.workflow.selection.comparable import exact_evidence, require_comparable
from twinbayes.workflow.selection.display import Shown, percent


def compare(models: Mapping[Any, Any], prior: Any = None) -> "Comparison":
    """Weigh models of the same data by their evidence.

    Args:
        models: By name: problems, results of `solve`, or results of `evidence`.
        prior: The models' prior weights, by name or in order. They need not sum to one.
            By default they are equal.
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError("models must be a dict of problems or evidences by name, and not empty")
    log_prior = _log_prior(prior, list(models))
    evidences, posteriors = {}, {}
    for name, model in models.items():
        if isinstance(model, Problem):
            try:
                model = solve(model)
            except NoClosedForm as error:
                raise NoClosedForm(
                    f"{name!r}: {error} To compare it, pass evidence(build(it), sample(it))"
                ) from None
        if isinstance(model, Posterior):
            posteriors[name], model = model, exact_evidence(model)
        if not isinstance(model, Evidence):
            raise InputError(
                f"{name!r} must be a problem, a posterior or the result of evidence(model, draws), "
                f"not {type(model).__name__}"
            )
        evidences[name] = model
    require_comparable(evidences, {name: each.problem for name, each in posteriors.items()})
    comparison = Comparison(evidences, posteriors, log_prior)
    comparison.warn()
    return comparison


def _log_prior(prior: Any, names: list[Hashable]) -> Array:
    if hasattr(prior, "keys"):
        if set(prior.keys()) != set(names):
            raise InputError(
                f"prior must name exactly the models {names}, not {list(prior.keys())}"
            )
        prior = [prior[name] for name in names]
    weights = np.ones(len(names)) if prior is None else finite_array(prior, "prior")
    if weights.shape != (len(names),) or (weights < 0).any() or not weights.any():
        raise InputError(
            f"prior must be {len(names)} weights, one a model, none negative and not all zero"
        )
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(weights) - logsumexp(np.log(weights)))


class Comparison(Shown):
    """The result of `compare`. Errors are standard errors, from independent estimates."""

    def __init__(
        self,
        evidences: dict[Hashable, Evidence],
        posteriors: dict[Hashable, Any],
        log_prior: Array,
    ) -> None:
        self.evidences, self.posteriors = evidences, posteriors
        self._names, self._log_prior = list(evidences), log_prior
        self._logs = np.array([each.log_value for each in evidences.values()])
        self._errors = np.array([each.error for each in evidences.values()])
        if not np.isfinite(self._logs + log_prior).any():
            raise InputError("every model gives the data, or has itself, probability zero")
        joint = self._logs - self._logs[np.argmax(self._logs + log_prior)] + log_prior
        self._log_posterior: Array = joint - logsumexp(joint)
        #: What the reader should know, in sentences.
        self.notes = self._notes()

    def _notes(self) -> tuple[str, ...]:
        first = self.evidences[self._names[0]]
        notes = []
        if first.maximised:
            notes.append("These are empirical Bayes' maximised evidences, not integrated ones.")
        if first.improper:
            notes.append(f"The models share an improper prior: {'; '.join(first.improper)}.")
        for name, each in self.evidences.items():
            own = self.posteriors[name].problem.notes if name in self.posteriors else each.notes
            notes += [f"{name}: {note}" for note in own]
            if each.data is None:
                notes.append(f"{name}: it has no observed variable, so its data were not checked.")
        return tuple(notes)

    def _place(self, name: Hashable) -> int:
        if name not in self._names:
            raise InputError(f"there is no model {name!r}; the models are {self._names}")
        return self._names.index(name)

    def _causes(self, *names: Hashable) -> tuple[str, ...]:
        return tuple(f"{name}: {cause}" for name in names for cause in self.evidences[name].causes)

    @property
    def causes(self) -> tuple[str, ...]:
        """Why any of the evidences, and so every probability, should not be trusted."""
        return self._causes(*self._names)

    @property
    def reliable(self) -> bool:
        return not self.causes

    def warn(self) -> None:
        if self.causes:
            message = f"this comparison rests on an unreliable evidence. {' '.join(self.causes)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _series(self, values: Array, name: str) -> pd.Series:
        index = pd.Index(self._names, name="model", tupleize_cols=False)
        series = pd.Series(values, index, name=name if self.reliable else f"{name} (UNRELIABLE)")
        series.attrs["reliable"] = self.reliable
        return series

    @property
    def probabilities(self) -> pd.Series:
        return self._series(np.exp(self._log_posterior), "probability")

    @property
    def log_probabilities(self) -> pd.Series:
        return self._series(self._log_posterior, "log_probability")

    @property
    def probability_errors(self) -> pd.Series:
        """By the delta method: ∂pᵢ/∂log Zⱼ = pᵢ(δᵢⱼ − pⱼ)."""
        shares = np.exp(self._log_posterior)
        slopes = shares[:, None] * (np.eye(len(shares)) - shares)
        return self._series(_combined(slopes, self._errors), "probability_error")

    @property
    def best(self) -> Any:
        """The name of the most probable model."""
        return self._names[self._log_posterior.argmax()]

    def log_bayes_factor(self, a: Hashable, b: Hashable) -> Estimate:
        """log p(data | a) − log p(data | b), as a float with `.error` and `.reliable`."""
        i, j = self._place(a), self._place(b)
        if i == j:
            return Estimate(0.0)
        value = float(self._logs[i]) - float(self._logs[j])
        return Estimate(value, math.hypot(*self._errors[[i, j]]), self._causes(a, b))

    def log_odds(self, a: Hashable, b: Hashable | None = None) -> Estimate:
        """The log posterior odds of a against b; by default, against all the others together."""
        i = self._place(a)
        if b is not None:
            factor = self.log_bayes_factor(a, b)
            prior = float(self._log_prior[i]) - float(self._log_prior[self._place(b)])
            return Estimate(factor + prior, factor.error, factor.causes)
        others = np.delete(self._log_posterior, i)
        rest = float(logsumexp(others))
        if rest == -math.inf:
            return Estimate(math.inf, 0.0, self.causes)
        error = _combined(np.insert(np.exp(others - rest), i, 1), self._errors)
        return Estimate(self._log_posterior[i] - rest, float(error), self.causes)

    @property
    def table(self) -> pd.DataFrame:
        """One row a model. The Bayes factor is against the best model."""
        columns = {
            "prior": np.exp(self._log_prior),
            "log_evidence": self._logs,
            "error": self._errors,
            "log_bayes_factor": self._logs - self._logs[self._log_posterior.argmax()],
            "probability": np.exp(self._log_posterior),
            "probability_error": self.probability_errors.to_numpy(),
            "reliable": [each.reliable for each in self.evidences.values()],
        }
        return pd.DataFrame(columns, self.probabilities.index)

    def predictive(self, *args: Any, each: Mapping[Any, Any] | None = None, **kwargs: Any) -> Any:
        """The models' predictive distributions, averaged with their probabilities.

        The arguments go to every model's own `predictive`. Where the models were fitted to
        different arrays of columns, give each its own new rows as `each={name: X}`.
        """
        if sampled := [name for name in self._names if name not in self.posteriors]:
            raise InputError(
                f"{sampled[0]!r} is only an evidence, and cannot predict; weigh its own "
                "pm.sample_posterior_predictive draws by `probabilities`"
            )
        if each is not None and set(each) != set(self._names):
            raise InputError(f"each must have new rows for exactly the models {self._names}")
        if each is None and next(iter(args), kwargs.get("new")) is None:
            self._require_one_order()
        shares = np.exp(self._log_posterior)
        components = [
            posterior.predictive(*([each[name]] if each else []), *args, **kwargs)
            for (name, posterior), share in zip(self.posteriors.items(), shares, strict=True)
            if share
        ]
        return average(components, shares[shares > 0])

    def _require_one_order(self) -> None:
        first, *others = (each.problem for each in self.posteriors.values())
        if isinstance(first, Regression) and any(
            not np.array_equal(first.observed(), other.observed()) for other in others
        ):
            raise InputError("the models hold their rows in different orders; pass the new rows")

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        rows = self.table.to_dict("records")
        models = [{"name": str(name), **row} for name, row in zip(self._names, rows, strict=True)]
        found = {"best": str(self.best), "reliable": self.reliable, "models": models}
        return dict(jsonable(found | {"causes": self.causes, "notes": self.notes}))

    def _blocks(self) -> list[str | pd.DataFrame]:
        table = self.table.drop(columns=["reliable"] * self.reliable)
        if not self._errors.any():
            table = table.drop(columns=["error", "probability_error"])
        share = percent(math.exp(self._log_posterior.max()))
        warned = [f"UNRELIABLE: {cause}" for cause in self.causes]
        return [*warned, f"Most probable model: {self.best} ({share})", table, *self.notes]


def _combined(slopes: Array, errors: Array) -> Array:
    """The standard error of a linear function of the log evidences; 0 · ∞ is 0."""
    return np.asarray(np.linalg.norm(slopes * np.where(slopes != 0, errors, 0), axis=-1))
