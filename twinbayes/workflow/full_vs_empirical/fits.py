"""Fitting full and empirical Bayes, and measuring how far apart they are."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from twinbayes.common.arrays import Array, tail_levels
from twinbayes.common.errors import InputError
from twinbayes.problems.base import element_labels
from twinbayes.problems.priors import FullBayes
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.workflow.full_vs_empirical.result import FullVsEmpirical
from twinbayes.workflow.model_fit.left_out import LeftOutErrors, TrainingRows, predictable_rows

ONE_PRECISION = (
    "Both fits here shrink all the weights by one precision, in place of the prior {!r}. That "
    "suits prediction; read single coefficients from solve(problem)."
)


def full_vs_empirical(problem: Regression, probability: float = 0.9) -> FullVsEmpirical:
    """Integrate the precisions out, maximise them instead, and say whether the difference matters.

    Args:
        problem: With groups, smooths or a prior for each term, it is set against its own
            `empirical()`. Otherwise its columns are fitted under `FullBayes()`, or the problem's
            own `FullBayes`, and under `EmpiricalBayes()`.
        probability: The mass of the intervals.

    Returns:
        The verdict, the figures behind it, and both posteriors.
    """
    if not isinstance(problem, Regression):
        raise InputError(f"full_vs_empirical needs a Regression, not {type(problem).__name__}")
    if not 0 < math.prod(tail_levels(probability)) < 0.25:
        raise InputError(f"probability must be between 0 and 1, not {probability!r}")
    integrated, notes = _integrated(problem)
    full, empirical = solve(integrated), cast(Any, solve(integrated.empirical()))
    rows = predictable_rows(full)
    mass_held, width_ratio, *scores = _predictive_figures(full, empirical, rows, probability)
    # On a level curve, rounding makes maxima that are not separate modes.
    heights = [each if integrated.blocks else each.log_evidence for each in empirical.maxima]
    gaps = (heights[0] - height for height in heights[1:])
    return FullVsEmpirical(
        full,
        empirical,
        probability,
        rows,
        mass_held,
        width_ratio,
        dict(zip(("full", "empirical"), scores, strict=True)),
        _coefficients(full, empirical, probability),
        _spreads(full, empirical, probability),
        gamma=None if integrated.blocks else empirical.gamma,
        boundary=empirical.boundary,
        second_mode=next((gap for gap in gaps if gap > 1e-8), None),
        notes=integrated.notes + notes,
    )


def _integrated(problem: Regression) -> tuple[Regression, tuple[str, ...]]:
    """The problem that full Bayes solves, and a note if its prior is not the one given."""
    given, design = problem.arguments["prior"], problem.design
    if problem.blocks and given is problem.blocks:
        return problem.with_prior(replace(given, maximised=False)), ()
    if isinstance(given, Mapping) or design.group_terms or design.smooths:
        if getattr(given, "maximised", False):
            given = FullBayes()
        return problem.with_prior(given) if problem.prior.maximised else problem, ()
    if problem.prior.maximised:
        return problem.with_prior(FullBayes()), ()
    if getattr(problem.prior, "shrinks_together", False):
        return problem, ()
    return problem.with_prior(FullBayes()), (ONE_PRECISION.format(problem.prior),)


def _against(full: Any, empirical: Any, probability: float) -> tuple[Array, Array]:
    """The full law's mass inside the empirical law's interval, and the ratio of their widths."""
    bounds, (low, high) = np.array(empirical.interval(probability)), full.interval(probability)
    below, above = full.cdf(bounds)
    with np.errstate(all="ignore"):
        return np.where(high > low, above - below, np.nan), (bounds[1] - bounds[0]) / (high - low)


def _predictive_figures(
    full: Any, empirical: Any, rows: TrainingRows, probability: float
) -> list[float]:
    """The mass held, the ratio of the widths and both log scores, averaged over the rows."""
    if full.problem.dataset.freedom >= 2:
        laws = [LeftOutErrors(fit, rows) for fit in (full, empirical)]
        scores = [law.log_densities() for law in laws]
    else:  # No row can be spared, so the predictions are those at the fitted rows.
        laws = [fit.at(rows.coded) for fit in (full, empirical)]
        scores = [np.full(len(rows.y), np.nan)] * 2
    figures = np.array([*_against(laws[0], laws[1], probability), *scores])
    means = figures @ (rows.counts / rows.counts.sum())
    # A fit that finds no noise gives a new row a density of zero, to rounding error.
    return [-math.inf if mean < -1e20 else mean for mean in means.tolist()]


def _coefficients(full: Any, empirical: Any, probability: float) -> pd.DataFrame:
    problem, eti, parts = full.problem, f"eti{100 * probability:g}", []
    for name in ["intercept"] * problem.intercept + ["weights"]:
        law, other = full.marginal(name), empirical.marginal(name)
        (low, high), sd = law.interval(probability), law.std()
        with np.errstate(all="ignore"):
            # Where the tails are too heavy for an sd, half of the central 68% stands in for it.
            spread = sd if np.isfinite(sd).all() else np.diff(law.interval(0.6827), axis=0)[0] / 2
            shift = np.where(spread > 0, (other.mean() - law.mean()) / spread, 0)
        columns = {"mean": law.mean(), "sd": sd, f"{eti}_lb": low, f"{eti}_ub": high}
        columns |= {"empirical_mean": other.mean(), "empirical_sd": other.std()}
        columns |= {"shift": shift, "mass_held": _against(law, other, probability)[0]}
        parts.append(pd.DataFrame(columns, [name] if name == "intercept" else list(problem.names)))
    return pd.concat(parts)


def _spreads(full: Any, empirical: Any, probability: float) -> pd.DataFrame:
    eti, labels, rows = f"eti{100 * probability:g}", [], []
    for name, dims in {**full.problem.variables, "noise_sd": {}}.items():
        if name.endswith("_sd") or "_correlation" in name:
            law = full.marginal(name)
            figures = law.ppf(0.5), *law.interval(probability), empirical.marginal(name).mean()
            rows += np.reshape(figures, (4, -1)).T.tolist()
            labels += element_labels(name, dims)
    return pd.DataFrame(rows, labels, ["median", f"{eti}_lb", f"{eti}_ub", "empirical"])
