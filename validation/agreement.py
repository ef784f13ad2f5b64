"""Do the draws follow the exact posterior? Every figure is in Monte Carlo standard errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.arrays import Array
from twinbayes.common.formatting import number
from twinbayes.models.sampling.convergence import elements
from twinbayes.validation.batches import Batches, affordable, detectable
from twinbayes.validation.results.checks import Check
from twinbayes.validation.scores import ABOVE, BELOW, EDGES, MEDIAN, QUANTILES, SCORES, Bins

#: The chance that a right pair fails any test of its marginals, or of its correlations.
MARGINAL_ALARMS, CORRELATION_ALARMS = 0.001, 0.0005
#: Where draws are barely enough, the means' tests and the sds' may each spend this much instead.
SPARE_ALARMS = 0.003
#: Correlations are tested among at most this many elements, evenly spread.
MAX_CORRELATED = 400
EXACT_DRAWS = 8000


@dataclass
class Agreement:
    checks: list[Check] = field(default_factory=list)
    #: The smallest error of each kind that would have been caught.
    detectable: dict[str, float] = field(default_factory=dict)
    #: The largest discrepancy among the failed checks, in posterior sds or log spread.
    largest: float = 0.0


class Reference:
    """The exact side of the comparison, worked out once however often the twin is sampled."""

    def __init__(self, exact: Posterior[Any], names: list[str], rng: np.random.Generator) -> None:
        self.exact, self.names = exact, names
        self.variables = dict(exact.problem.variables)
        draws = {name: exact.draw(1, rng)[name] for name in names}
        derived = exact.predictions(draws)
        for name, (values, _) in derived.items():
            self.variables[name] = {"probe": tuple(range(1, values.shape[-1] + 1))}
        laws = [exact.marginal(name) for name in names] + [law for _, law in derived.values()]
        self.bins = Bins.of(laws)
        self.own = sum(draws[name][0].size for name in names)
        #: Elements that the posterior fixes, such as the weight of a constant column.
        self.fixed = np.ptp(self.bins.edges, axis=1) <= 1e-13 * np.abs(self.bins.edges[:, MEDIAN])
        free = np.flatnonzero(~self.fixed[: self.own])
        self.correlated = free[:: -(-len(free) // MAX_CORRELATED) or 1]
        if len(free) > 1:
            draws = exact.draw(EXACT_DRAWS, rng)
            series = elements({name: draws[name][None] for name in names}, self.variables)[1]
            self.exact_scores = SCORES[self.bins[self.correlated].place(series[self.correlated, 0])]

    def judge(self, values: Mapping[str, Array], effective: float) -> Agreement:
        """`values` are chains × draws × shape, and `effective` is their least sample size."""
        values = {name: values[name] for name in self.names}
        derived = {name: found for name, (found, _) in self.exact.predictions(values).items()}
        labels, series = elements(values | derived, self.variables)
        series = series.reshape(len(series), -1)
        batches, placed = Batches.of(series.shape[1], effective), self.bins.place(series)
        identities = self.exact.expectations(values)
        tests = (2 + len(QUANTILES)) * len(labels) + len(identities)
        limit = batches.threshold(MARGINAL_ALARMS, tests)

        result = Agreement()
        for index in np.flatnonzero(self.fixed):
            result.checks.append(
                _fixed(labels[index], series[index], self.bins.edges[index, MEDIAN])
            )
        if len(free := np.flatnonzero(~self.fixed)):
            names = [labels[index] for index in free]
            _marginals(result, names, series[free], placed[free], self.bins[free], batches, limit)
        for name, (found, expected) in identities.items():
            mean, error = batches.mean(found.ravel(), found.var())
            says = f"the mean is {number(mean)}, and should be {number(expected)}"
            z = float((mean - expected) / error)
            result.checks.append(Check.within("identity", name, z, limit, mean, expected, says))
        if len(self.correlated) > 1:
            names = [labels[index] for index in self.correlated]
            _correlations(
                result, names, SCORES[placed[self.correlated]], self.exact_scores, batches
            )
        return result


def _fixed(label: str, draws: Array, value: float) -> Check:
    furthest = draws[np.abs(draws - value).argmax()]
    gap = (furthest - value) / max(abs(value), 1)
    says = f"it reaches {number(furthest)}, and should stay at {number(value)}"
    return Check.within("fixed value", label, gap, 1e-9, furthest, value, says)


def _marginals(
    result: Agreement,
    labels: list[str],
    series: Array,
    placed: np.ndarray,
    bins: Bins,
    batches: Batches,
    limit: float,
) -> None:
    mass, scores = bins.mass, SCORES[placed]
    centred = SCORES - (mass @ SCORES)[:, None]
    variance = np.maximum(np.vecdot(mass, centred**2), 1e-12)
    location, location_error = batches.mean(scores, variance)
    spread, spread_error = batches.mean(
        (scores - location[:, None]) ** 2, np.vecdot(mass, centred**4) - variance**2 + 1e-12
    )
    shift = location - mass @ SCORES
    limits = {}
    for kind, errors in (
        ("mean", location_error),
        ("sd", spread_error / bins.stretch_response() / 2),
    ):
        largest, lenient = batches.largest(errors), batches.threshold(SPARE_ALARMS, len(labels))
        limits[kind] = affordable(kind, largest, lenient, limit)
        result.detectable[kind] = detectable(limits[kind], largest)

    sampled = np.quantile(series, ndtr(EDGES), axis=1).T
    width = (sampled[:, ABOVE] - sampled[:, BELOW]) / 2
    with np.errstate(all="ignore"):
        # Scores saturate under a gross fault, whose size is then read from the quantiles.
        gross = np.abs(shift) > 1
        size = np.where(gross, (sampled - bins.edges)[:, MEDIAN] / bins.width, shift)
        ratio = np.sqrt(spread / variance)
        ratio = np.where(gross | (np.abs(np.log(ratio)) > 0.2), width / bins.width, ratio)
        sizes = np.abs(size), np.abs(np.log(ratio))
    tails = {}
    for level, edge in QUANTILES.items():
        exact = bins.levels[:, edge]
        share, error = batches.mean(placed <= edge, exact * (1 - exact) + 1e-12)
        tails[level] = share, (exact - share) / error

    for i, label in enumerate(labels):
        side = "high" if shift[i] > 0 else "low"
        says = f"the draws are too {side} by {number(sizes[0][i], 2)} posterior sd"
        middles = sampled[i, MEDIAN], bins.edges[i, MEDIAN]
        mean = Check.within(
            "mean", label, shift[i] / location_error[i], limits["mean"], *middles, says
        )
        side = "wide" if ratio[i] > 1 else "narrow"
        says = f"the draws are too {side}: {number(ratio[i], 3)} times the exact spread"
        z = (spread[i] - variance[i]) / spread_error[i]
        sd = Check.within("sd", label, z, limits["sd"], width[i], bins.width[i], says)
        # The larger fault is named first.
        pairs = sorted([(sizes[0][i], mean), (sizes[1][i], sd)], key=lambda p: -p[0] * p[1].failed)
        result.checks += [check for _, check in pairs]
        result.largest = max(result.largest, *(size for size, check in pairs if check.failed), 0)
        for level, (share, score) in tails.items():
            points = sampled[i, QUANTILES[level]], bins.edges[i, QUANTILES[level]]
            side = "high" if score[i] > 0 else "low"
            says = (
                f"the {level:.0%} quantile is too {side}: {share[i]:.1%} fall below the exact one"
            )
            result.checks.append(
                Check.within(f"{level:.0%} quantile", label, score[i], limit, *points, says)
            )


def _products(scores: Array, batches: Batches) -> tuple[Array, Array]:
    """The covariance of each pair of elements' scores, and its standard error."""
    blocks = batches.split(scores - scores.mean(axis=1, keepdims=True))
    total, squares = np.zeros((2, len(scores), len(scores)))
    for batch in range(batches.count):
        product = blocks[:, batch] @ blocks[:, batch].T / batches.length
        total += product
        squares += product**2
    mean = total / batches.count
    error = np.maximum((squares / batches.count - mean**2) / (batches.count - 1), 1 / batches.draws)
    return mean, np.sqrt(error)


def _correlations(
    result: Agreement, labels: list[str], scores: Array, exact_scores: Array, batches: Batches
) -> None:
    """Against independent draws from the exact posterior. The worst few pairs are listed."""
    sampled, error = _products(scores, batches)
    exact, exact_error = _products(exact_scores, Batches.of(EXACT_DRAWS, EXACT_DRAWS))
    first, second = pairs = np.triu_indices(len(labels), 1)
    error = np.hypot(error, exact_error)[pairs]
    z, limit = (sampled - exact)[pairs] / error, batches.threshold(CORRELATION_ALARMS, len(first))
    result.detectable["correlation"] = detectable(limit, float(error.max()))
    with np.errstate(all="ignore"):
        correlations = [
            cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal())) for cov in (sampled, exact)
        ]
    for pair in np.argsort(-np.abs(z))[:5]:
        i, j = first[pair], second[pair]
        found, wanted = (matrix[i, j] for matrix in correlations)
        says = f"their correlation is {found:.2f}, and should be {wanted:.2f}"
        label = f"{labels[i]} and {labels[j]}"
        result.checks.append(
            Check.within("correlation", label, z[pair], limit, found, wanted, says)
        )
