"""Run each script, and put its explanation, output, figures and source on one page."""

import ast
import io
import runpy
import textwrap
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath, require_writable, write_atomically
from twinbayes.reports.page import figure_html, render

SCRIPTS = Path(__file__).with_name("scripts")
#: The script that opens each part of the course.
PARTS = {
    "01_ten_heads.py": "Coins and categories",
    "05_overfitting.py": "From penalties to priors",
    "07_unknown_intercept.py": "Bayesian regression",
    "14_bases.py": "Choosing a model",
}


class Lesson(NamedTuple):
    """One script, with what it printed and drew."""

    file: str
    title: str
    #: Each paragraph of the script's docstring, and whether it is a formula.
    paragraphs: list[tuple[str, bool]]
    output: str
    figures: list[str]
    code: str


def run_lesson(script: Path) -> Lesson:
    """Run a script. No window opens, and the caller's own figures are left as they are."""
    from matplotlib import cycler, pyplot  # type: ignore[attr-defined]

    from twinbayes.plots.style import PALETTE

    source = script.read_text(encoding="utf-8")
    tree = ast.parse(source)
    title, *blocks = (ast.get_docstring(tree) or "").split("\n\n")
    style: Any = {"axes.prop_cycle": cycler(color=PALETTE), "axes.titlesize": "medium"}
    style |= {"axes.spines.top": False, "axes.spines.right": False}
    before, output = set(pyplot.get_fignums()), io.StringIO()
    with pyplot.ioff(), pyplot.rc_context(style), patch.object(pyplot, "show"):
        try:
            with redirect_stdout(output):
                runpy.run_path(str(script))
            drawn = [number for number in pyplot.get_fignums() if number not in before]
            figures: list[str] = [figure_html(pyplot.figure(n), f"Figure: {title}") for n in drawn]
        finally:
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
    paragraphs = [(textwrap.dedent(block), block.startswith(" ")) for block in blocks]
    code = "\n".join(source.splitlines()[tree.body[0].end_lineno :]).strip()
    return Lesson(script.name, title, paragraphs, output.getvalue().rstrip(), figures, code)


def write_lectures(folder: FilePath) -> Path:
    """Write lectures.html and the scripts to a folder.

    Args:
        folder: It is made if it is missing. A script that is already there is never overwritten,
            since a student may have edited it.

    Returns:
        The page's path.
    """
    folder, scripts = Path(folder), sorted(SCRIPTS.glob("[0-9]*.py"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    require_writable(page := folder / "lectures.html")
    lessons = [run_lesson(script) for script in scripts]
    kept = set()
    for script in scripts:
        copy, source = folder / script.name, script.read_text(encoding="utf-8")
        if not copy.exists():
            write_atomically(copy, source)
        elif not copy.is_file() or copy.read_text("utf-8", "replace") != source:
            kept.add(script.name)
    write_atomically(page, render("lectures.html", lessons=lessons, parts=PARTS, kept=kept))
    return page
