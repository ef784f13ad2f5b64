"""Whether evidences may be compared: of the same data, and on the same footing."""

import math
from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from twinbayes.common.errors import InputError
from twinbayes.problems.base import Problem
from twinbayes.problems.categories import Categories
from twinbayes.problems.coin import Coin
from twinbayes.problems.regression.problem import Regression
from twinbayes.validation.evidence.observations import Observations
from twinbayes.validation.evidence.result import Evidence
from twinbayes.workflow.selection.responses import differ_by_offsets, same_order

USE_A_PROPER_PRIOR = (
    "Under Flat(), and so by REML, only models with the same ordinary terms compare; to compare "
    "those terms, use the default prior"
)


def exact_evidence(posterior: Any) -> Evidence:
    """A closed form's evidence, with what is needed to check that it may be compared."""
    return Evidence(
        float(posterior.log_evidence),
        improper=posterior.problem.improper,
        data=observations(posterior.problem),
        maximised=posterior.evidence_is_maximised,
    )


def observations(problem: Problem) -> Observations:
    """A problem's data as its PyMC twin observes them."""
    if isinstance(problem, Regression):
        return Observations.of((chunk.y, chunk.weights) for chunk in problem.dataset.rows.chunks())
    if isinstance(problem, Categories):
        if problem.likelihood == "categorical":
            return Observations.of([(np.arange(len(problem.counts)), problem.counts)])
        return Observations.of([(problem.counts, None)])
    if not isinstance(problem, Coin):
        return Observations.of([(problem.observed(), None)])
    if problem.likelihood == "bernoulli":
        return Observations.of([([1, 0], problem.counts)])
    if problem.likelihood == "geometric":
        # The evidence is the same however the failures are split among the waits.
        return Observations(problem.successes, problem.successes + problem.failures, None)
    return Observations.of([(problem.recorded(), None)])


def require_comparable(
    evidences: Mapping[Hashable, Evidence], problems: Mapping[Hashable, Problem]
) -> None:
    """Raise an `InputError` that says why, unless every pair of evidences may be compared."""
    for name, evidence in evidences.items():
        if math.isnan(evidence.log_value) or evidence.log_value == math.inf:
            raise InputError(f"the log evidence of {name!r} is {evidence.log_value}")
    # Being alike carries over, so each model need only meet the first one of its kind.
    known = [name for name, evidence in evidences.items() if evidence.data is not None]
    firsts = {next(iter(names)) for names in (evidences, problems, known) if names}
    for a, b in combinations(evidences, 2):
        if a not in firsts:
            continue
        one, other = evidences[a], evidences[b]
        difference = one.data and other.data and one.data.difference(other.data)
        both = a in problems and b in problems
        if both and (not difference or differ_by_offsets(problems[a], problems[b])):
            difference = _difference(problems[a], problems[b])
        if difference:
            raise InputError(f"{a!r} and {b!r} are models of different data: {difference}")
        if fault := _footing(one, other) or (both and _flat_difference(problems[a], problems[b])):
            raise InputError(f"the evidences of {a!r} and {b!r} are not comparable: {fault}")


def _footing(one: Evidence, other: Evidence) -> str | None:
    if one.maximised != other.maximised:
        return (
            "empirical Bayes maximises over its hyperparameters, which flatters it against a model "
            "that integrates over them. Integrate in both, or maximise in both"
        )
    by_name = one.improper_by_name and sorted(one.improper_by_name) == sorted(
        other.improper_by_name
    )
    if by_name or sorted(one.improper) == sorted(other.improper):
        return None
    flat = any(part.startswith("flat weights") for part in one.improper + other.improper)
    advice = f". {USE_A_PROPER_PRIOR}" * flat
    first, second = ("; ".join(each.improper) or "nothing" for each in (one, other))
    return (
        "an improper prior has an arbitrary constant, which cancels only if both models share it. "
        f"Improper in the first: {first}. In the second: {second}{advice}"
    )


def _difference(one: Problem, other: Problem) -> str | None:
    """What the problems know of their data beyond the observed values."""
    if type(one) is not type(other):
        return f"a {type(one).__name__} against a {type(other).__name__}"
    if isinstance(one, Coin | Categories):
        assert isinstance(other, Coin | Categories)
        counts = [
            dict(zip(getattr(p, "labels", "sf"), p.counts, strict=True)) for p in (one, other)
        ]
        if counts[0] != counts[1]:
            return "their counts differ"
        if not math.isclose(one.log_constant, other.log_constant, rel_tol=1e-12, abs_tol=1e-12):
            return f"a {one.likelihood} likelihood and a {other.likelihood} one record other events"
    if one.family == "naive_bayes" and _features(one) != _features(other):
        return "naive Bayes' evidence is that of the features too, and their features differ"
    if isinstance(one, Regression) and isinstance(other, Regression):
        # Different rows can hold the same values of y; but then not in the same order.
        dropped = (
            one.dropped and other.dropped and one.dataset.rows.notes != other.dataset.rows.notes
        )
        if dropped and not same_order(one, other):
            return "different rows were dropped for missing values; drop them from the table first"
    return None


def _features(problem: Any) -> set[tuple[Any, str]]:
    return {(column.name, column.kind) for column in problem.layout.columns}


def flat_columns(problem: Regression) -> tuple[str, ...]:
    """The names of the columns whose weights have a flat prior."""
    if problem.blocks:
        return problem.blocks.flat
    prior: Any = problem.prior
    return problem.names if prior.weight_sd(problem.data_scale) is None else ()


def _flat_difference(one: Problem, other: Problem) -> str | None:
    """Flat weights are the same prior only on the same columns, whatever these are called."""
    if not (isinstance(one, Regression) and isinstance(other, Regression)):
        return None
    if not flat_columns(one):
        return None
    products = []
    for problem in (one, other):
        places = [problem.names.index(name) for name in sorted(flat_columns(problem))]
        factor = problem.dataset.factor[:, places]
        products.append(factor.T @ factor)
    sizes = np.sqrt(products[0].diagonal())
    if (np.abs(products[0] - products[1]) <= 1e-8 * np.outer(sizes, sizes)).all():
        return None
    return f"their flat priors are on different columns. {USE_A_PROPER_PRIOR}"
