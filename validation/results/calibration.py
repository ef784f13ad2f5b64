"""The report of a simulation-based calibration."""

from dataclasses import dataclass
from typing import Any, ClassVar

from twinbayes.common.arrays import Array
from twinbayes.validation.results.report import Report

#: The name of the quantity that involves the data as well as the variables.
LIKELIHOOD = "log likelihood"


@dataclass(repr=False, eq=False, kw_only=True)
class CalibrationReport(Report):
    """The result of `calibrate`.

    Attributes:
        subject: What was tested, in words.
        own_simulations: Whether the data came from the model under test, and not from a problem.
        replicates: How many data sets were simulated.
        ranks: For each quantity, the true value's rank among the draws, on (0, 1), by replicate.
        not_compared: A sentence for each variable that the model lacks.
    """

    kind: ClassVar[str] = "calibration"
    subject: str
    own_simulations: bool
    replicates: int
    ranks: dict[str, Array]
    not_compared: list[str]

    @property
    def headline(self) -> str:
        source, fault = "the problem", "it is not the problem's model"
        if self.own_simulations:
            source = "its prior"
            fault = "NUTS misses part of the posterior, or a logp and its random disagree"
        data = f"{self.replicates} data sets simulated from {source}"
        if self.verdict == "inconclusive":
            return f"The {data} cannot settle whether {self.subject} is calibrated."
        if self.verdict == "fail":
            return f"On {data}, {self.subject} is not calibrated: {fault}."
        return f"On {data}, {self.subject} is calibrated: true values rank evenly among its draws."

    def _details(self) -> dict[str, Any]:
        return {"replicates": self.replicates, "not_compared": self.not_compared}

    def _lines(self) -> list[str]:
        return [f"Not compared: {item}" for item in self.not_compared]
