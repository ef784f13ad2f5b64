"""A report as text, as a page and as a file. `Report`'s own methods come here."""

from html import escape
from pathlib import Path

from twinbayes.common.files import FilePath, write_atomically
from twinbayes.common.formatting import text_table
from twinbayes.validation.results.report import Report, require_report_path
from twinbayes.workflow.analysis import EMPIRICAL, Analysis


def as_text(report: Report) -> str:
    """The report for a terminal."""
    verdict = [f"{report.verdict.upper()}: {report.headline}", *_indented(report.findings)]
    if not isinstance(report, Analysis):
        return "\n".join([report.title, *verdict, *report._lines(), *report.notes])
    passed, fit = report.verdict == "pass", report.fit
    evidences = [
        f"Log evidence, {report.label(name)}{' (maximised)' * (name == EMPIRICAL)}: "
        + (each.both_evidences if each.evidence else f"{each.exact_evidence:.4f} exact")
        for name, each in report.reports.items()
    ]
    paragraphs = [
        [report.title],
        [] if passed else verdict,
        report.sentences,
        [text_table(report.posterior.summary())],
        [fit.sentence, *_indented(fit.concerns)] if fit else [],
        [report.comparison.sentence],
        [*verdict * passed, *_indented(evidences)],
        report.notes,
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def as_page(report: Report) -> str:
    """The report as one self-contained HTML page."""
    # Matplotlib and Jinja are loaded only for a page.
    from twinbayes.reports.context import context
    from twinbayes.reports.page import render

    return render(f"{report.kind}.html", **context(report))


def as_notebook_frame(report: Report) -> str:
    """The page in a frame, so that its styles stay out of the notebook's."""
    style = "width:100%;height:42rem;border:1px solid #dde2e7;background:#fff"
    return f'<iframe sandbox style="{style}" srcdoc="{escape(as_page(report))}"></iframe>'


def save(report: Report, path: FilePath) -> Path:
    """Write JSON if the name ends in .json, and otherwise HTML."""
    require_report_path(path)
    as_json = Path(path).suffix.lower() == ".json"
    write_atomically(path, report.to_json() if as_json else as_page(report))
    return Path(path)
