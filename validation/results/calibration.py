"""The report of a simulation-based calibration."""

from dataclasses import dataclass
from typing import Any, ClassVar

from twinbayes.common.arrays import Array
from twinbayes.validation.results.report import Report

#: The name of the quantity that involves the data as well as the variables.
LIKELIHOOD = "log likelihood"


@dataclass(repr=False, eq=False, kw_only=True)
class CalibrationReport(Report):
    kind: ClassVar[str] = "calibration"
    subject: str
    #: For each quantity, the true value's rank among the draws, on (0, 1), in every replicate.
    ranks: dict[str, Array]
    not_compared: list[str]

    @property
    def replicates(self) -> int:
        return len(next(iter(self.ranks.values())))

    @property
    def headline(self) -> str:
        data = f"{self.replicates} data sets simulated from the problem"
        if self.verdict == "inconclusive":
            return f"The {data} cannot settle whether {self.subject} is calibrated."
        if self.verdict == "fail":
            return f"On {data}, {self.subject} is not calibrated: it is not the problem's model."
        return f"On {data}, {self.subject} is calibrated: true values rank evenly among its draws."

    def _details(self) -> dict[str, Any]:
        return {"replicates": self.replicates, "not_compared": self.not_compared}

    def _lines(self) -> list[str]:
        return [f"Not compared: {item}" for item in self.not_compared]
