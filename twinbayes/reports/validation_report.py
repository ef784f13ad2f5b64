"""The judge's report on one problem."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtri

from twinbayes.arrays import Array
from twinbayes.reports.report import Report
from twinbayes.selection.result import Evidence


class Panel(NamedTuple):
    """A histogram of one element's draws, and its exact density, on a plain or a log scale."""

    label: str
    logarithmic: bool
    edges: Array
    sampled: Array
    points: Array
    exact: Array

    @classmethod
    def of(cls, label: str, draws: Array, quantiles: Array, levels: Array) -> "Panel":
        """The density is the slope of the exact distribution function through its quantiles."""
        from scipy.interpolate import CubicSpline

        skewed = quantiles[0] > 0 and quantiles[-1] > 30 * quantiles[0] and draws.min() > 0
        logarithmic = bool(skewed and not label.startswith("probabilit"))
        if logarithmic:
            draws, quantiles = np.log10(draws), np.log10(quantiles)
        distinct = np.r_[True, np.diff(quantiles) > 0] & (levels > 0) & (levels < 1)
        low, high = np.quantile(draws, [0.005, 0.995])
        low, high = (
            min(low, quantiles[1] / 2 + quantiles[2] / 2),
            max(high, quantiles[-2] / 2 + quantiles[-3] / 2),
        )
        counts, edges = np.histogram(draws, np.linspace(low, high, 41))
        points = np.linspace(max(low, quantiles[0]), min(high, quantiles[-1]), 160)
        exact = np.zeros(len(points))
        if distinct.sum() > 3:
            # x is a smooth function of the normal score, whatever the tails.
            scores = ndtri(levels[distinct])
            inverse = CubicSpline(scores, quantiles[distinct])
            scores = np.linspace(scores[0], scores[-1], 160)
            points = inverse(scores)
            exact = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) / np.abs(inverse(scores, 1))
        shown = (low <= points) & (points <= high)
        sampled = counts / len(draws) / (edges[1] - edges[0])
        return cls(label, logarithmic, edges, sampled, points[shown], exact[shown])


_FAULTS = {
    "posterior": "The posterior from {subject} is not the exact one: the models differ.",
    "evidence": (
        "The posterior agrees, and only the evidence does not: look for a lost constant, "
        "a lost row or an unnormalised prior."
    ),
    "sampler": "The sampler is at fault: the draws do not follow the model's own density.",
}
_UNITS = {
    "mean": "{:.2g} posterior sd in a mean",
    "sd": "{:.1%} in an sd",
    "correlation": "{:.2g} in a correlation",
    "evidence": "{:.2g} nats in the log evidence",
}


@dataclass(repr=False, eq=False, kw_only=True)
class ValidationReport(Report):
    """Do the draws and their evidence agree with the closed form?"""

    kind: ClassVar[str] = "validation"
    #: "posterior", "evidence" (and nothing else), "sampler", or None.
    fault: str | None
    subject: str
    chains: int
    draws: int
    #: The smallest error of each kind that would have been caught 95% of the time.
    detectable: dict[str, float]
    not_compared: list[str]
    evidence: Evidence | None
    exact_evidence: float
    #: The exact posterior, and the draws that were compared with it.
    exact: Any
    values: dict[str, Array]
    panels: list[Panel]

    @property
    def headline(self) -> str:
        if self.verdict == "fail":
            return _FAULTS[str(self.fault)].format(subject=self.subject)
        if self.verdict == "inconclusive":
            cause = "The sampler did not converge" if self.fault else "The draws cannot settle it"
            return f"{cause}, so the two answers are neither confirmed nor refuted."
        compared = ["posterior"] * bool(self.values) + ["evidence"] * bool(self.evidence)
        return (
            f"The {' and '.join(compared)} from {self.subject} agree{'s' * (len(compared) == 1)} "
            "with the closed form, to within Monte Carlo error."
        )

    @property
    def sensitivity(self) -> str:
        sizes = [_UNITS[kind].format(size) for kind, size in self.detectable.items()]
        return f"Smallest errors that would have been caught: {', '.join(sizes)}." if sizes else ""

    @property
    def both_evidences(self) -> str:
        assert self.evidence
        sampled = f"{self.evidence.log_value:.4f} ± {max(self.evidence.error, 1e-4):.4f}"
        return f"{self.exact_evidence:.4f} exact, {sampled} sampled"

    def _details(self) -> dict[str, Any]:
        return {
            "fault": self.fault,
            "chains": self.chains,
            "draws": self.draws,
            "detectable": self.detectable,
            "not_compared": self.not_compared,
            "log_evidence": {
                "exact": self.exact_evidence,
                "sampled": self.evidence and self.evidence.to_dict(),
            },
        }

    def _lines(self) -> list[str]:
        lines = [self.sensitivity] if self.detectable else []
        if self.evidence:
            lines.append(f"Log evidence: {self.both_evidences}.")
        return lines + [f"Not compared: {item}" for item in self.not_compared]
