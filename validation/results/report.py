"""What all reports share: a verdict, checks, and the ways to show and save them."""

import json
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from twinbayes.common.arrays import Seed, whole
from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath, write_atomically
from twinbayes.common.formatting import jsonable
from twinbayes.validation.results.checks import Check, Verdict

if TYPE_CHECKING:
    import pandas as pd

SCHEMA_VERSION = 1
SHOWN_REASONS = 4


def fixed_seed(seed: Seed) -> int:
    """A seed that a report can state, so that any run can be made again."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**31))
    return whole(seed, "seed", 0)


@cache
def versions() -> dict[str, str]:
    packages = "twinbayes", "pymc", "nutpie", "arviz", "numpy", "scipy"
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def worst(verdicts: list[Verdict]) -> Verdict:
    return (
        "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"
    )


@dataclass(repr=False, eq=False, kw_only=True)
class Report(ABC):
    """A verdict ("pass", "fail" or "inconclusive"), and the checks behind it."""

    kind: ClassVar[str]
    title: str
    verdict: Verdict
    rows: list[Check]
    #: The checks that decided a verdict other than "pass".
    reasons: list[Check]
    seed: int
    notes: list[str]

    @property
    def checks(self) -> "pd.DataFrame":
        """One row for each check, with its figure, its threshold and its status."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=Check._fields)

    @property
    @abstractmethod
    def headline(self) -> str:
        """What the verdict means, in a sentence."""

    @property
    def findings(self) -> list[str]:
        """The first reason for each of a few variables, in sentences."""
        first: dict[str, Check] = {}
        for check in self.reasons:
            first.setdefault(check.variable or check.check, check)
        ordered = list(first.values())
        if self.verdict == "fail":
            # The clearest faults come first, and the evidence is never crowded out.
            ordered.sort(key=lambda check: (check.precedence, -check.severity))
        shown = sorted(ordered[:SHOWN_REASONS], key=lambda check: check.check == "evidence")
        more = len(ordered) - len(shown)
        sentences = [check.sentence() for check in shown]
        return sentences + [f"And {more} more, in the table of checks."] * (more > 0)

    def _details(self) -> dict[str, Any]:
        return {}

    def _lines(self) -> list[str]:
        return []

    def to_dict(self) -> dict[str, Any]:
        """Plain values. NaN and infinities, which JSON lacks, are None."""
        common = {
            "schema_version": SCHEMA_VERSION,
            "kind": self.kind,
            "title": self.title,
            "verdict": self.verdict,
            "headline": self.headline,
            "findings": self.findings,
            "notes": self.notes,
            **self._details(),
            "checks": [check._asdict() for check in self.rows],
            "seed": self.seed,
            "versions": versions(),
        }
        return jsonable(common)  # type: ignore[no-any-return]

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page."""
        from twinbayes.reports.rendering import render_report

        return render_report(self)

    def save(self, path: FilePath) -> Path:
        """Write JSON if the name ends in .json, and otherwise HTML. A failure changes nothing."""
        require_report_path(path)
        as_json = Path(path).suffix.lower() == ".json"
        write_atomically(path, self.to_json() if as_json else self.to_html())
        return Path(path)

    def _repr_html_(self) -> str:
        from html import escape

        style = "width:100%;height:42rem;border:1px solid #dde2e7;background:#fff"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        findings = [f"  {finding}" for finding in self.findings]
        lead = f"{self.verdict.upper()}: {self.headline}"
        return "\n".join([self.title, lead, *findings, *self._lines(), *self.notes])


def require_report_path(path: FilePath) -> None:
    """Refuse a name that looks like a table's, so that a slip cannot overwrite data."""
    if Path(path).suffix.lower() not in ("", ".html", ".htm", ".json"):
        raise InputError(f"a report is saved as .html or .json, not as {Path(path).name}")
