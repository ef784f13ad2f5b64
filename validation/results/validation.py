"""The judge's report on one problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from twinbayes.common.arrays import Array
from twinbayes.validation.evidence.result import Evidence
from twinbayes.validation.results.panels import Panel, panels
from twinbayes.validation.results.report import Report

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

    @cached_property
    def panels(self) -> list[Panel]:
        return panels(self.exact, self.values, {check.variable for check in self.reasons})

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
