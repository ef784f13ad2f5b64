"""How a Bayes factor changes with the width of the prior."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import xlogy

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import finite_array
from twinbayes.common.errors import InputError
from twinbayes.common.formatting import jsonable
from twinbayes.problems.base import Problem
from twinbayes.problems.categories import Categories
from twinbayes.problems.coin import Coin
from twinbayes.problems.count_priors import Dirichlet, Fixed
from twinbayes.problems.priors import Hyperprior, RegressionPrior
from twinbayes.problems.regression.blocks import Blocks
from twinbayes.problems.regression.problem import Regression
from twinbayes.twins.dispatch import solve
from twinbayes.validation.evidence.result import Evidence
from twinbayes.workflow.selection.comparable import flat_columns, observations
from twinbayes.workflow.selection.comparison import compare, with_one_default
from twinbayes.workflow.selection.display import Shown
from twinbayes.workflow.selection.responses import row_counts

DEFAULT_WIDTHS = 2.0 ** np.arange(-4, 4.5, 0.5)


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Shown):
    """The result of `prior_sensitivity`."""

    #: By width: `log_bayes_factor`, its Monte Carlo `error`, and the model's `prior`.
    table: pd.DataFrame
    #: The model that the Bayes factor is against, in words.
    against: str
    causes: tuple[str, ...] = ()

    @property
    def reliable(self) -> bool:
        return not self.causes

    @property
    def verdict(self) -> str:
        logs = self.table["log_bayes_factor"]
        if logs.min() > 0 or logs.max() < 0:
            side = (
                f"The data favour {'the model' if logs.min() > 0 else 'its rival'} at every width"
            )
        else:
            side = "Which model the data favour depends on the width"
        return f"{side}: the log Bayes factor runs from {logs.min():.3g} to {logs.max():.3g}."

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        found = {name: getattr(self, name) for name in ("against", "verdict", "reliable", "causes")}
        return dict(jsonable(found | {"widths": self.table.reset_index().to_dict("records")}))

    def _blocks(self) -> list[str | pd.DataFrame]:
        table = self.table if self.table["error"].any() else self.table.drop(columns="error")
        return [
            *(f"UNRELIABLE: {cause}" for cause in self.causes),
            f"Bayes factor against {self.against}, with the prior's width multiplied by:",
            table.rename(index="{:.3g}".format),
            self.verdict,
        ]


def prior_sensitivity(
    problem: Any, against: Any = None, widths: Any = DEFAULT_WIDTHS, *, both: bool = True
) -> Sensitivity:
    """The Bayes factor of a problem against a rival, as its prior is made narrower and wider.

    Args:
        problem: A regression, a coin or categories; or its posterior.
        against: A problem, a posterior or an evidence. By default, the regression with only its
            intercept, or the probabilities fixed at their prior mean.
        widths: Factors on the prior sd of the weights, and of any groups and smooths. A Beta's
            or Dirichlet's concentration is divided by the factor's square, which keeps its mean.
        both: Widen the rival's prior alike, if it has a width.

    Returns:
        The log Bayes factor at each width, and whether its sign depends on the width.
    """
    problem, rival = (x.problem if isinstance(x, Posterior) else x for x in (problem, against))
    factors = np.unique(finite_array(widths, "widths"))
    if not len(factors) or not 1e-50 < factors[0] <= factors[-1] < 1e50:
        raise InputError(f"widths must be positive factors on the prior's width, not {widths!r}")
    problem, rival = with_one_default({"model": problem, "rival": rival})[0].values()
    if widened(problem, 1.0) is None:
        what = repr(problem.prior) if isinstance(problem, Problem) else type(problem).__name__
        raise InputError(f"{what} has no width to vary; give a problem whose prior has one")
    if rival is None:
        rival, label = _null(problem)
    else:
        label = rival.describe() if isinstance(rival, Problem) else "the given evidence"
    varies = both and against is not None and widened(rival, 1.0) is not None
    if not varies and isinstance(rival, Problem):
        rival = solve(rival)

    rows = []
    for width in factors:
        model = widened(problem, width)
        pair = compare({"model": model, "rival": widened(rival, width) if varies else rival})
        factor = pair.log_bayes_factor("model", "rival")
        rows.append((float(factor), factor.error, repr(model.prior)))
    index = pd.Index(factors, name="width")
    table = pd.DataFrame(rows, index, ["log_bayes_factor", "error", "prior"])
    return Sensitivity(table, label, factor.causes)


def widened(problem: Any, width: float) -> Any:
    """The problem with its prior `width` times as wide; None if the prior has no width."""
    if isinstance(problem, Coin):
        wide = problem.prior.widened(width)
        return wide and Coin(problem.successes, problem.failures, wide, problem.likelihood)
    if isinstance(problem, Categories):
        counts = dict(zip(problem.labels, problem.counts, strict=True))
        return Categories(counts, Dirichlet(problem.concentration / width**2), problem.likelihood)
    if not isinstance(problem, Regression) or problem.prior.maximised:
        return None
    if problem.blocks:
        wider: Any = _widened_blocks(problem.blocks, width)
    else:
        wider = cast(RegressionPrior, problem.prior).widened(width, problem.data_scale)
    # Unlike `with_prior`, this keeps a frozen prior's scale.
    changes = {"prior": wider, "standardize": problem.standardize}
    return wider and Regression(**{**problem.arguments, **changes})


def _widened_blocks(blocks: Blocks, width: float) -> Blocks | None:
    """Every sd but the noise's is widened: the weights', the groups' and the smooths'."""

    def wider(sd: Any) -> Any:
        return sd.widened(width) if isinstance(sd, Hyperprior) else sd and sd * width

    if not blocks.groups and all(block.sd is None for block in blocks.columns):
        return None
    return replace(
        blocks,
        columns=tuple(replace(block, sd=wider(block.sd)) for block in blocks.columns),
        groups=tuple(replace(block, sds=tuple(map(wider, block.sds))) for block in blocks.groups),
        label=blocks.label + f", every sd × {width:.3g}" * bool(width != 1),
    )


def _null(problem: Problem) -> tuple[Any, str]:
    """The default rival, and its description."""
    if isinstance(problem, Coin):
        bias = problem.prior.mean
        coin = Coin(problem.successes, problem.failures, Fixed(bias), problem.likelihood)
        return coin, f"a bias of {bias:.4g}"
    if isinstance(problem, Categories):
        shares = problem.concentration / problem.concentration.sum()
        log_value = problem.log_constant + math.fsum(xlogy(problem.counts, shares))
        return Evidence(log_value, data=observations(problem)), "the prior's mean probabilities"
    assert isinstance(problem, Regression)
    if not problem.design.width and not problem.design.group_terms:
        raise InputError("this regression has no terms to set against its intercept alone")
    if not problem.intercept or flat_columns(problem):
        kind = "flat weights" if problem.intercept else "no intercept"
        raise InputError(f"a regression with {kind} has no default rival; pass `against`")
    # With no weights, only the prior on the noise is left.
    if problem.blocks:
        alone: Any = replace(problem.blocks, columns=(), groups=())
    else:
        alone = cast(RegressionPrior, problem.prior).for_no_columns(problem.data_scale)
    y = problem.observed()
    null = Regression(np.empty((len(y), 0)), y, alone, sample_weight=row_counts(problem))
    return null, "the intercept alone"
