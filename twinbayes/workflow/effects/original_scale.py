"""Predictions of log(y) or sqrt(y), turned back into predictions of y.

Quantiles pass through the transform, but the mean does not. For Z = log y ~ N(m, v), the median of
y is exp(m) and its mean is exp(m + v/2). For Z = sqrt(y), the mean is m² + v.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.design.base import NewRows
from twinbayes.distributions.base import Distribution
from twinbayes.distributions.inversion import invert
from twinbayes.distributions.mixture import BlockMixture, Parts
from twinbayes.distributions.standard import t_variance
from twinbayes.workflow.effects.tails import Tails, warn_of_mean

#: The size of the Gauss rule over the quantiles of a law that is not a mixture of normals.
NODES = 12


@dataclass(frozen=True)
class Exponential:
    """y = exp(rate·z) + shift."""

    rate: float = 1.0
    shift: float = 0.0

    def __call__(self, z: Array, variance: Array | float = 0.0) -> Array:
        """The mean of y, where z has normal noise of this variance."""
        with np.errstate(over="ignore"):
            y = np.asarray(z + self.rate * variance / 2, float)
            y *= self.rate
            np.exp(y, out=y)
            y += self.shift
        return y


class Square:
    """y = z²."""

    def __call__(self, z: Array, variance: Array | float = 0.0) -> Array:
        """The mean of y, where z has noise of this variance."""
        return z * z + variance


type Inverse = Exponential | Square

INVERSES: dict[str, Inverse] = {
    "log": Exponential(),
    "log2": Exponential(math.log(2)),
    "log10": Exponential(math.log(10)),
    "log1p": Exponential(shift=-1.0),
    "sqrt": Square(),
}


def inverse_of(fit: RegressionPosterior) -> Inverse | None:
    """What undoes the response's transform; None where the response is a plain column."""
    design = fit.problem.design
    if design.response_transform is None and not design.response_is_column:
        raise InputError(
            f"original_scale cannot undo {design.target}; it undoes a response written as "
            "log(y), log2(y), log10(y), log1p(y) or sqrt(y)"
        )
    return INVERSES[design.response_transform] if design.response_transform else None


def on_original_scale(
    fit: RegressionPosterior, law: Distribution, rows: NewRows, noise: bool
) -> Distribution:
    """The distribution of y, given that of the transformed response.

    Args:
        fit: The posterior that made the prediction.
        law: Its prediction.
        rows: The rows that were predicted.
        noise: Whether the prediction includes the noise.
    """
    inverse = inverse_of(fit)
    if inverse is None:
        return law
    if isinstance(inverse, Square):
        return Squared(law, inverse)
    return Exponentiated(law, inverse, Tails.of(fit, rows, noise))


class Transformed(Distribution):
    """The law of inverse(Z)."""

    def __init__(self, law: Distribution, inverse: Inverse) -> None:
        self.law, self.inverse, self.shape = law, inverse, law.shape
        self.joint_draws = self._draw_together

    def _draw_together(self, n: int, rng: np.random.Generator) -> Array:
        return self.inverse(self.law.rvs((n, *self.shape), rng))

    def _quantile_rule(self) -> tuple[Array, Array]:
        """Weights and values of Z, for the mean of a smooth function of it."""
        scores, weights = special.roots_hermitenorm(NODES)
        levels = special.ndtr(scores).reshape(-1, *[1] * len(self.shape))
        return weights / weights.sum(), self.law.ppf(levels)


class Exponentiated(Transformed):
    """exp(rate·Z) + shift. A moment that does not exist is infinite."""

    inverse: Exponential

    def __init__(self, law: Distribution, inverse: Exponential, tails: Tails) -> None:
        super().__init__(law, inverse)
        self.tails = tails

    def _log_moment(self, power: int) -> Array:
        """log E[exp(power·rate·Z)]."""
        rate = power * self.inverse.rate
        finite = np.isfinite(self.law.var()) & (self.tails.moment(rate**2) != "infinite")

        def of_normals(parts: Parts) -> Array:
            logs = rate * parts.loc + (rate * parts.scale) ** 2 / 2
            return np.asarray(special.logsumexp(logs, 0, parts.weights[:, None]))

        if not finite.any():
            return np.full(self.shape, math.inf)
        if isinstance(self.law, BlockMixture):
            return np.where(finite, self.law.over_components(of_normals), math.inf)
        weights, z = self._quantile_rule()
        return np.where(finite, special.logsumexp(rate * z.T, -1, weights), math.inf)

    def _mean(self) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(self._log_moment(1)) + self.inverse.shift)[()]

    def mean(self) -> Array:
        mean = self._mean()
        warn_of_mean(self.tails.moment(self.inverse.rate**2), mean)
        return mean

    def var(self) -> Array:
        first, second = self._log_moment(1), self._log_moment(2)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.exp(2 * first) * np.expm1(np.maximum(second - 2 * first, 0))
        return np.where(np.isfinite(second), variance, math.inf)[()]

    def _z(self, x: Any) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(np.subtract(x, self.inverse.shift), 0))
        return np.asarray(logs / self.inverse.rate)

    def cdf(self, x: Any) -> Array:
        return self.law.cdf(self._z(x))

    def sf(self, x: Any) -> Array:
        return self.law.sf(self._z(x))

    def ppf(self, q: Any) -> Array:
        return self.inverse(self.law.ppf(q))[()]

    def logpdf(self, x: Any) -> Array:
        z, rate = self._z(x), self.inverse.rate
        inside = np.where(np.isinf(z), 0.0, z)
        log = self.law.logpdf(inside) - rate * inside - math.log(rate)
        return np.where(np.isinf(z), -math.inf, log)[()]

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=8):
            return f"<On the original scale: median {self.median()}, mean {self._mean()}>"


class Squared(Transformed):
    """Z², whose cdf is F(√y) − F(−√y)."""

    def mean(self) -> Array:
        mean = self.inverse(self.law.mean(), self.law.var())
        warn_of_mean("finite", mean)
        return mean

    def var(self) -> Array:
        """E[(Z² − m²)²] − v², which keeps its digits where m is large."""

        def of_components(parts: Parts) -> Array:
            df, loc, squares = parts.standard.df, parts.loc, parts.scale**2
            kurtosis = 3 + 6 / (df - 4) if df > 4 else math.inf
            variances, gaps = squares * t_variance(df), loc**2 - (parts.weights @ loc) ** 2
            each = gaps**2 + (4 * loc**2 + 2 * gaps) * variances + kurtosis * variances**2
            return np.asarray(parts.weights @ each)

        if isinstance(self.law, BlockMixture):
            square = self.law.over_components(of_components)
        else:
            weights, z = self._quantile_rule()
            square = weights @ (z**2 - self.law.mean() ** 2) ** 2
        variance = self.law.var()
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(variance + square), square - variance**2, math.inf)[()]

    def _folded(self, root: Array) -> tuple[Array, Array]:
        """The cdf and the density of |Z|."""
        return self.law.cdf(root) - self.law.cdf(-root), self.law.pdf(root) + self.law.pdf(-root)

    def cdf(self, x: Any) -> Array:
        root = np.sqrt(np.maximum(x, 0))
        return self.law.cdf(root) - self.law.cdf(-root)

    def ppf(self, q: Any) -> Array:
        q = np.asarray(q, float)
        inside = (q > 0) & (q < 1)
        level = np.where(inside, q, 0.5)
        root = np.maximum(self.law.ppf(level), 0)
        if (self.law.cdf(-root) > 1e-12 * level).any():
            ends = self.law.ppf((1 - level) / 2), self.law.ppf((1 + level) / 2)
            high = np.abs(ends).max(axis=0)
            root = invert(self._folded, level, root, high, (root + high) / 2)
        return np.select([inside, q == 0, q == 1], [root**2, 0.0, math.inf], math.nan)[()]

    def logpdf(self, x: Any) -> Array:
        root = np.sqrt(np.where(np.less_equal(x, 0), 1.0, x))
        log = np.logaddexp(self.law.logpdf(root), self.law.logpdf(-root)) - np.log(2 * root)
        return np.where(np.less_equal(x, 0), -math.inf, log)[()]
