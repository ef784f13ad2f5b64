"""The colours and axes that all the plots share."""

from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
EXACT = "#0072b2"
EMPIRICAL = "#d55e00"
SAMPLED = "#9aa5b1"
DATA = "#1f2933"
PALETTE = (EXACT, EMPIRICAL, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b8794")


def axes(ax: Axes | None) -> Axes:
    """The given axis, or that of a new figure, without its top and right edges."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object, limit: int = 40) -> str:
    """Users' text as a label: short, on one line, and never read as mathematics."""
    label = "".join(char if char.isprintable() else " " for char in str(text))
    if len(label) > limit:
        label = f"{label[: limit // 2]}…{label[1 - limit // 2 :]}"
    return label.replace("$", r"\$")
