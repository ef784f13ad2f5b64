"""One row of a report: a figure, its threshold, and what it says when it is crossed."""

import math
from typing import Any, Literal, NamedTuple

type Verdict = Literal["pass", "fail", "inconclusive"]


class Check(NamedTuple):
    check: str
    variable: str
    status: Verdict
    figure: float
    threshold: float
    sampled: float = math.nan
    exact: float = math.nan
    #: The fault, in words; empty where the check passed.
    finding: str = ""

    @classmethod
    def within(
        cls,
        check: str,
        variable: str,
        figure: Any,
        limit: float,
        sampled: Any,
        exact: Any,
        says: str,
    ) -> "Check":
        """A check that fails where |figure| is over the limit."""
        passed = abs(figure) <= limit
        numbers = float(figure), limit, float(sampled), float(exact)
        return cls(check, variable, "pass" if passed else "fail", *numbers, "" if passed else says)

    @classmethod
    def needs(
        cls, check: str, variable: str, figure: Any, limit: float, met: Any, says: str
    ) -> "Check":
        """A condition without which nothing can be concluded."""
        status: Verdict = "pass" if met else "inconclusive"
        return cls(check, variable, status, float(figure), limit, finding="" if met else says)

    @property
    def failed(self) -> bool:
        return self.status == "fail"

    @property
    def severity(self) -> float:
        """Among checks of one kind, higher is nearer to failing, or further past it."""
        return -self.figure if "least" in LEGEND.get(self.check, "") else abs(self.figure)

    @property
    def precedence(self) -> int:
        """A variable's own fault explains more than the faults that follow from it."""
        if self.variable.startswith("prediction[") or self.check == "identity":
            return 3
        return {"evidence": 0, "correlation": 2}.get(self.check, 1)

    def sentence(self) -> str:
        if self.variable:
            return f"{self.variable}: {self.finding}."
        return f"{self.finding[:1].upper()}{self.finding[1:]}."


#: What the figure of each kind of check is.
LEGEND = {
    "divergences": "count, at most",
    "R-hat": "at most",
    "bulk ESS": "at least",
    "tail ESS": "at least",
    "summary": "gap in nats, within ±",
    "fixed value": "gap, within ±",
    "detectable mean error": "posterior sds, at most",
    "detectable sd error": "share of the sd, at most",
    "detectable correlation error": "at most",
    "detectable evidence error": "nats, at most",
    "evidence is reliable": "faults, at most",
    "rounding": "nats, at most",
    "uniform ranks": "p-value, at least",
    "unconverged replicates": "share, at most",
    "replicates": "at least",
    "impossible data": "share, at most",
}
STANDARD_ERRORS = "standard errors, within ±"
