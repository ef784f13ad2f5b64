"""What a report's template is given: the report, and the functions that make its parts."""

from typing import Any

from twinbayes.reports import figures
from twinbayes.reports.forest import forest
from twinbayes.validation.results.checks import LEGEND, STANDARD_ERRORS, Check
from twinbayes.validation.results.report import Report, versions


def context(report: Report) -> dict[str, Any]:
    return {
        "report": report,
        "versions": versions(),
        "figures": figures,
        "forest": forest,
        "closest_to_failing": _closest_to_failing,
        "unit": lambda check: LEGEND.get(check.check, STANDARD_ERRORS),
    }


def _closest_to_failing(rows: list[Check]) -> list[tuple[Check, int]]:
    """For each kind of check, the one nearest to failing, and how many there are."""
    kinds: dict[str, list[Check]] = {}
    for check in rows:
        kinds.setdefault(check.check, []).append(check)

    def danger(check: Check) -> tuple[bool, float]:
        return check.status != "pass", check.severity

    return [(max(kind, key=danger), len(kind)) for kind in kinds.values()]
