"""Self-contained HTML pages, in which users' text stays text."""

import base64
import io
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from twinbayes.common.formatting import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def figure_html(figure: "Figure", alt: str) -> Markup:
    """A figure as an inline SVG image. Its text is left to the browser, which has every script."""
    import matplotlib

    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "twinbayes"}):  # noqa: SIM117
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return Markup('<img src="data:image/svg+xml;base64,{}" alt="{}">').format(encoded, alt)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("twinbayes.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.filters["sentence_case"] = lambda text: text[:1].upper() + text[1:]
    return environment


def render(template: str, **context: Any) -> str:
    """Fill in one of the templates. Every value is escaped."""
    return _environment().get_template(template).render(context)
