"""Weighing models of the same data by their evidence."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array, Seed, finite_array
from twinbayes.common.errors import ConvergenceWarning, InputError, NoClosedForm
from twinbayes.problems.base import Problem
from twinbayes.problems.priors import FullBayes
from twinbayes.problems.regression.notes import SHRUNK
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.validation.evidence.result import Evidence
from twinbayes.workflow.selection.comparable import exact_evidence, require_comparable
from twinbayes.workflow.selection.result import Comparison

__all__ = ["Comparison", "compare"]

#: The packages whose models `evidence` can sample.
SAMPLED_PACKAGES = {"pymc", "bambi"}


def compare(models: Mapping[Any, Any], prior: Any = None, *, seed: Seed = None) -> Comparison:
    """Weigh models of the same data by their evidence.

    Args:
        models: By name: problems, results of `solve` or of `evidence`, or PyMC or Bambi models,
            which are sampled here.
        prior: The models' prior weights, by name or in order. They need not sum to one.
            By default they are equal.
        seed: Makes that sampling repeatable.

    Returns:
        The models' probabilities and Bayes factors, and their averaged predictions.
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError("models must be a dict of problems or models by name, and not empty")
    log_prior, rng = _log_prior(prior, list(models)), np.random.default_rng(seed)
    for name, model in models.items():
        if not isinstance(model, Problem | Posterior | Evidence) and not _needs_sampling(model):
            raise InputError(
                f"{name!r} must be a problem, a posterior, a PyMC or Bambi model, or the result "
                f"of evidence(model), not {type(model).__name__}"
            )
    models, said = with_one_default(models)
    solved = {name: _solved(name, model, rng) for name, model in models.items()}
    posteriors = {name: each for name, each in solved.items() if isinstance(each, Posterior)}
    evidences = solved | {name: exact_evidence(each) for name, each in posteriors.items()}
    problems = {name: each.problem for name, each in posteriors.items()}
    require_comparable(evidences, problems)
    if not np.isfinite([each.log_value for each in evidences.values()] + log_prior).any():
        raise InputError("every model gives the data, or has itself, probability zero")
    comparison = Comparison(evidences, posteriors, log_prior, said + _notes(evidences, problems))
    if comparison.causes:
        message = f"this comparison rests on an unreliable evidence. {' '.join(comparison.causes)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return comparison


def _needs_sampling(model: object) -> bool:
    """Asked of the class's package, so that comparing problems never imports PyMC."""
    return any(
        kind.__name__ == "Model" and kind.__module__.partition(".")[0] in SAMPLED_PACKAGES
        for kind in type(model).__mro__
    )


def _solved(name: Hashable, model: Any, rng: np.random.Generator) -> Any:
    """A posterior or an evidence."""
    if _needs_sampling(model):
        from twinbayes.validation.evidence.model import evidence

        with warnings.catch_warnings():  # `compare` gives one warning, with the models' names.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return evidence(model, seed=int(rng.integers(2**31)))
    try:
        return solve(model) if isinstance(model, Problem) else model
    except NoClosedForm as error:
        raise NoClosedForm(f"{name!r}: {error} To compare it, pass build(it)") from None


def with_one_default(models: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], tuple[str, ...]]:
    """If one regression's default prior fell back on FullBayes(), give the others that one too.

    Broad() charges for each idle column and FullBayes() hardly does, so a model would otherwise
    gain by adding columns of noise until its default changed.
    """
    defaults = {}
    for name, model in models.items():
        problem = model.problem if isinstance(model, Posterior) else model
        if isinstance(problem, Regression) and problem.arguments["prior"] is None:
            defaults[name] = problem
    wide = [name for name, problem in defaults.items() if SHRUNK in problem.notes]
    others = {
        name: problem.with_prior(FullBayes())
        for name, problem in defaults.items()
        if wide and name not in wide and not problem.prior.maximised
    }
    if not others:
        return models, ()
    note = (
        f"{wide[0]!r} has too few rows for Broad(), so every model that was given no prior has "
        "FullBayes(). Otherwise the evidences would reflect the priors more than the columns."
    )
    return {**models, **others}, (note,)


def _notes(
    evidences: Mapping[Hashable, Evidence], problems: Mapping[Hashable, Problem]
) -> tuple[str, ...]:
    first, notes = next(iter(evidences.values())), []
    if first.maximised:
        notes.append("These are empirical Bayes' maximised evidences, not integrated ones.")
        if len({frozenset(problem.variables) for problem in problems.values()}) > 1:
            notes.append(
                "A maximised evidence charges nothing for a further sd or correlation, so it "
                "favours the larger model. For a Bayes factor, leave out empirical()."
            )
    if first.improper:
        notes.append(f"The models share an improper prior: {'; '.join(first.improper)}.")
    for name, each in evidences.items():
        notes += [f"{name}: {note}" for note in problems.get(name, each).notes]
        if each.data is None:
            notes.append(f"{name}: it has no observed variable, so its data were not checked.")
    return tuple(notes)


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
