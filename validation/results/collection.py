"""Several validation reports as one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from twinbayes.validation.results.report import Report, worst
from twinbayes.validation.results.validation import ValidationReport

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False, eq=False, kw_only=True)
class Collection(Report):
    kind: ClassVar[str] = "catalogue"
    reports: dict[str, ValidationReport]

    @classmethod
    def of(cls, title: str, reports: dict[str, ValidationReport], seed: int, **fields: Any) -> Self:
        def gather(part: str) -> list[Any]:
            return [
                check._replace(variable=f"{name}: {check.variable}" if check.variable else name)
                for name, report in reports.items()
                for check in getattr(report, part)
            ]

        verdict = worst([report.verdict for report in reports.values()])
        fields = {"notes": [], "rows": gather("rows"), "reasons": gather("reasons")} | fields
        return cls(title=title, verdict=verdict, seed=seed, reports=reports, **fields)

    @property
    def verdicts(self) -> "pd.Series":
        import pandas as pd

        return pd.Series(
            {name: report.verdict for name, report in self.reports.items()}, name="verdict"
        )

    @property
    def headline(self) -> str:
        passed = sum(report.verdict == "pass" for report in self.reports.values())
        count = "All" if passed == len(self.reports) else f"{passed} of"
        return f"{count} {len(self.reports)} models agree with their twins."

    def _details(self) -> dict[str, Any]:
        """Each report without its checks, which are listed once, together."""
        own = ("checks", "versions", "schema_version")
        parts = {name: report.to_dict().items() for name, report in self.reports.items()}
        return {
            "reports": {
                name: {k: v for k, v in part if k not in own} for name, part in parts.items()
            }
        }

    def _lines(self) -> list[str]:
        return [f"  {report.verdict:<13}{name}" for name, report in self.reports.items()]
