"""The default Bayesian t-test (Rouder and others, 2009), as a regression on one column.

The effect size δ = difference/σ has a Cauchy prior, which is the prior `ZellnerSiow`.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import poch

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.analytic.regression import solve
from twinbayes.common.arrays import EPSILON, Array, finite_array, positive, real_array
from twinbayes.common.errors import DataWarning, InputError
from twinbayes.common.formatting import number
from twinbayes.problems.count_priors import require_choice
from twinbayes.problems.priors import ZellnerSiow
from twinbayes.problems.regression.problem import Regression
from twinbayes.workflow.differences import ALTERNATIVES, DifferenceTest, estimate_line


@dataclass(frozen=True, eq=False, repr=False)
class MeanComparison(DifferenceTest):
    """Means compared. `difference` is the mean of x, less the mean of y, less `mu`.

    Attributes:
        t, df: The classical t statistic, with equal variances, and its degrees of freedom.
        posterior: The regression behind the test, whose one weight is the difference.
        title: What was compared.
    """

    t: float
    df: int
    posterior: RegressionPosterior
    title: str

    def __repr__(self) -> str:
        title = f"{self.title}: t = {number(self.t)} on {self.df:,} degrees of freedom."
        return "\n".join([title, estimate_line("Difference", self.difference), self._verdict()])


def compare_means(
    x: Any,
    y: Any = None,
    paired: bool = False,
    scale: float = math.sqrt(0.5),
    *,
    alternative: str = "two-sided",
    mu: float = 0.0,
) -> MeanComparison:
    """Test whether a mean differs from a number, or two means from each other.

    Values are normal, with one variance for both samples. Missing ones are dropped, with a warning.

    Args:
        x: A sample.
        y: A second sample, if there is one.
        paired: Whether x and y are measurements of the same units, in the same order.
        scale: The scale of the Cauchy prior on the difference, in standard deviations.
        alternative: "greater" tests whether the difference is above zero, and "less" below.
        mu: The mean of x, or of x − y, that counts as no difference.

    Returns:
        `bayes_factor` for a difference against none, and the posterior of the `difference`.
    """
    require_choice(alternative, "alternative", ALTERNATIVES)
    scale, null = positive(scale, "scale"), finite_array(mu, "mu")
    if null.ndim:
        raise InputError(f"mu must be one number, not {mu!r}")
    samples, size = _samples(x, y, paired)
    samples[0] = samples[0] - null
    counts, two = [len(sample) for sample in samples], len(samples) == 2
    if (df := sum(counts) - len(counts)) < 1 or not min(counts):
        needed = "a value in each sample, and three in all" if two else "at least two values"
        raise InputError(f"a t-test needs {needed}, but has {' and '.join(map(str, counts))}")
    sd = math.sqrt(sum(len(sample) * sample.var() for sample in samples) / df)
    if sd <= 4 * EPSILON * size:
        what = "x − y is" if paired else "x and y are each" if two else "x is"
        raise InputError(f"{what} constant, so there is no spread to measure a difference against")

    # The difference is as well known as one mean of this many rows.
    rows = 1 / sum(1 / count for count in counts)
    gap = samples[0].mean() - (samples[1].mean() if two else 0)
    t = float(gap * math.sqrt(rows) / sd)

    column, values = np.repeat([1.0, 0.0][: len(counts)], counts), np.concatenate(samples)
    prior = ZellnerSiow(scale * math.sqrt(rows / len(values)))
    posterior = solve(Regression(column, values, prior, intercept=two))
    none = solve(Regression(np.empty((len(values), 0)), values, prior, intercept=two))
    log_factor = posterior.log_evidence - none.log_evidence
    if alternative != "two-sided":
        # The two one-sided factors average to the two-sided one.
        against = _log_factor_against(t, df, rows * scale**2)
        along = log_factor + math.log(2 - math.exp(against - log_factor))
        log_factor = along if (t > 0) == (alternative == "greater") else against

    kind = "Two samples" if two else "Paired samples" if paired else "One sample"
    title = f"{kind} of {' and '.join(f'{count:,}' for count in counts)}"
    difference = posterior.marginal(posterior.problem.names[0])
    return MeanComparison(log_factor, alternative, difference, t, df, posterior, title)


def _log_factor_against(t: float, df: int, prior_rows: float) -> float:
    """The one-sided log Bayes factor, for the sign that the data speak against.

    It is 2·P(that sign | data) times the two-sided factor, but one of those may underflow as the
    other overflows. Given Zellner's g, with a = (df + 1)/2 and ρ = R²·g/(1 + g), their product is

        (1 + g)^(−½) / (a·B(a, ½)) · ∫ exp(−v)·(1 − (1 − ρ)·exp(−v/a))^(−½) dv,

    and g = prior_rows/2u for u ~ Gamma(½). Both integrals are trapezoid sums on a log scale.
    """
    step, a = 0.25, (df + 1) / 2
    v = u = np.exp(np.arange(-60, 4, step))
    weights, g = step * u * np.exp(-u), prior_rows / (2 * u)
    rho = t**2 / (t**2 + df) * (g / (1 + g))[:, None]
    inner = (rho * np.exp(-v / a) - np.expm1(-v / a)) ** -0.5 @ weights
    return math.log(weights @ (inner / np.sqrt(u * (1 + g))) * poch(a, 0.5) / (a * math.pi))


def _samples(x: Any, y: Any, paired: bool) -> tuple[list[Array], float]:
    """One sample or two, with no missing value; and the largest magnitude among the values."""
    samples = [_sample(x, "x")] if y is None else [_sample(x, "x"), _sample(y, "y")]
    size = max(float(np.nanmax(np.abs(sample), initial=0)) for sample in samples)
    if paired:
        if y is None:
            raise InputError("paired=True needs a second sample, y")
        if len(samples[0]) != len(samples[1]):
            lengths = f"x has {len(samples[0])} values and y has {len(samples[1])}"
            raise InputError(f"paired samples must be of one length, but {lengths}")
        samples = [samples[0] - _in_order_of(x, y, samples[1])]
    if missing := sum(int(np.isnan(sample).sum()) for sample in samples):
        what = ("incomplete pair" if paired else "missing value") + "s" * (missing > 1)
        warnings.warn(f"Dropped {missing:,} {what}.", DataWarning, stacklevel=3)
    return [sample[~np.isnan(sample)] for sample in samples], size


def _in_order_of(x: Any, y: Any, values: Array) -> Array:
    """y's values. Pairs go by position, unless two Series have the same labels in another order."""
    if not (hasattr(x, "loc") and hasattr(y, "loc")) or x.index.equals(y.index):
        return values
    if not (shared := x.index.isin(y.index)).any():
        return values
    if shared.all() and x.index.is_unique and y.index.is_unique:
        return np.asarray(values[y.index.get_indexer(x.index)])
    raise InputError(
        "the indexes of x and y overlap but differ, so their pairs are in doubt. "
        "Use x.align(y) to pair by label, or to_numpy() to pair by position"
    )


def _sample(values: Any, name: str) -> Array:
    """A vector of numbers, with NaN for each missing one."""
    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, real_array(values.data, name))
    sample = real_array(values, name).astype(float)
    if sample.ndim != 1 and sample.shape[1:] != (1,):
        raise InputError(f"{name} must be one column of numbers, not of shape {sample.shape}")
    if np.isinf(sample).any():
        raise InputError(f"{name} has an infinite value at row {np.isinf(sample).argmax()}")
    return sample.ravel()
