"""Posterior probabilities of models: p(M | data) ∝ p(M) · p(data | M)."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable
from twinbayes.distributions.average import average
from twinbayes.problems.regression.problem import Regression
from twinbayes.validation.evidence.result import Estimate, Evidence
from twinbayes.workflow.selection.display import Shown, percent
from twinbayes.workflow.selection.responses import same_order


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    """The result of `compare`. Errors are standard errors, from independent estimates.

    Attributes:
        evidences: Each model's evidence, by name.
        posteriors: The posteriors of the models that have a closed form.
        log_prior: The models' log prior probabilities, in order.
        notes: What the reader should know, in sentences.
    """

    evidences: dict[Hashable, Evidence]
    posteriors: dict[Hashable, Any]
    log_prior: Array
    notes: tuple[str, ...]

    @property
    def _names(self) -> list[Hashable]:
        return list(self.evidences)

    @property
    def _logs(self) -> Array:
        return np.array([each.log_value for each in self.evidences.values()])

    @property
    def _errors(self) -> Array:
        return np.array([each.error for each in self.evidences.values()])

    @cached_property
    def _log_posterior(self) -> Array:
        # Evidences may be huge, so the best one is taken off before the prior is added.
        joint = self._logs - self._logs[np.argmax(self._logs + self.log_prior)] + self.log_prior
        return np.asarray(joint - logsumexp(joint))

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
            prior = float(self.log_prior[i]) - float(self.log_prior[self._place(b)])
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
            "prior": np.exp(self.log_prior),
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
        if isinstance(first, Regression) and not all(same_order(first, other) for other in others):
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
