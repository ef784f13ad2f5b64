"""The layout of a forest plot. It is drawn as rows of a page, which wrap on a phone and break
across sheets of paper, as a Matplotlib figure cannot."""

from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from twinbayes.workflow.effects.overview import Effect, Overview

#: The most rows in all, and the most of them for one column while others wait.
MOST_ROWS, LEVELS_FOR_EACH = 20, 6


class Forest(NamedTuple):
    """The effects that are drawn, how many there are in all, and the axis."""

    effects: list[Effect]
    total: int
    ticks: list[float]
    low: float
    high: float

    def place(self, value: float) -> str:
        """Where a value lies across the plot, as a percentage."""
        share = (value - self.low) / (self.high - self.low)
        return f"{100 * min(max(share, 0), 1):.2f}%"


def forest(overview: Overview) -> Forest:
    """The clearest effects. A category's levels stay together, and in their own order."""
    total = sum(map(len, overview.effects.values()))
    most = max(LEVELS_FOR_EACH, MOST_ROWS // max(len(overview.effects), 1))
    shown: list[Effect] = []
    for column in overview.effects.values():
        clearest = sorted(column, key=lambda effect: -effect.clarity)
        kept = set(
            clearest if total <= MOST_ROWS else clearest[: min(most, MOST_ROWS - len(shown))]
        )
        shown += [effect for effect in column if effect in kept]
    ends = [0.0, *(end for effect in shown for end in (effect.low, effect.high))]
    margin = 0.08 * (max(ends) - min(ends) or 1.0)
    low, high = min(ends) - margin, max(ends) + margin
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    inside = [float(tick) for tick in ticks if low + margin / 2 <= tick <= high - margin / 2]
    return Forest(shown, total, inside, low, high)
