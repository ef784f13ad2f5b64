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
from twinbayes.common.files import FilePath
from twinbayes.common.formatting import Printable, jsonable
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
    """The verdict of several reports together."""
    return max(verdicts, key=("pass", "inconclusive", "fail").index, default="pass")


@dataclass(repr=False, eq=False, kw_only=True)
class Report(Printable, ABC):
    """A verdict ("pass", "fail" or "inconclusive"), and the checks behind it."""

    kind: ClassVar[str]
    title: str
    verdict: Verdict
    rows: list[Check]
    #: The checks that decided a verdict other than "pass".
    reasons: list[Check]
    seed: int
    notes: list[str]

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError("a report is immutable; dataclasses.replace makes a changed copy")
        super().__setattr__(name, value)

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
        """The JSON keys of this kind of report."""
        return {}

    def _lines(self) -> list[str]:
        """The lines of text that this kind of report prints under its verdict."""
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
        """`to_dict`, as JSON text."""
        return json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)

    def to_html(self) -> str:
        """One self-contained page."""
        return _rendering().as_page(self)  # type: ignore[no-any-return]

    def save(self, path: FilePath) -> Path:
        """Write the report to a file. A failure leaves what was there untouched.

        Args:
            path: JSON is written if the name ends in .json, and otherwise HTML.

        Returns:
            The path.
        """
        return _rendering().save(self, path)  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        return _rendering().as_notebook_frame(self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return _rendering().as_text(self)  # type: ignore[no-any-return]


def _rendering() -> Any:
    """The doorway to the layer above, where reports are printed, drawn and saved."""
    from twinbayes.reports import rendering

    return rendering


def require_report_path(path: FilePath) -> None:
    """Refuse a name that looks like a table's, so that a slip cannot overwrite data."""
    if Path(path).suffix.lower() not in ("", ".html", ".htm", ".json"):
        raise InputError(f"a report is saved as .html or .json, not as {Path(path).name}")
