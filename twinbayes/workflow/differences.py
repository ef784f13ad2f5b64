"""What the everyday tests share: a Bayes factor for a difference against none."""

import math
from dataclasses import dataclass

import numpy as np

from twinbayes.common.formatting import Printable, number
from twinbayes.distributions.base import Distribution

ALTERNATIVES = ("two-sided", "greater", "less")


@dataclass(frozen=True, eq=False, repr=False)
class DifferenceTest(Printable):
    """A test of whether two quantities differ, and an estimate of by how much.

    Attributes:
        log_bayes_factor: The log evidence for the alternative, less that for no difference.
        alternative: "two-sided"; or "greater" or "less", for a difference above or below zero.
        difference: Its posterior, given that there is one. Either sign is allowed here.
    """

    log_bayes_factor: float
    alternative: str
    difference: Distribution

    @property
    def bayes_factor(self) -> float:
        """How many times as probable the data are under the alternative as with no difference."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_bayes_factor))

    def _verdict(self) -> str:
        kinds = {"two-sided": "a", "greater": "a positive", "less": "a negative"}
        sides = [f"{kinds[self.alternative]} difference", "no difference"]
        favoured, other = sides if self.log_bayes_factor >= 0 else sides[::-1]
        return (
            f"Bayes factor {_power(self.log_bayes_factor)}: the data are "
            f"{_power(abs(self.log_bayes_factor))} times as probable with {favoured} "
            f"as with {other}."
        )


def _power(log: float) -> str:
    return number(math.exp(log)) if abs(log) < 700 else f"10^{log / math.log(10):.1f}"


def estimate_line(name: str, law: Distribution, factor: float = 1, unit: str = "") -> str:
    """The median and the 90% interval, in a sentence."""
    figures = factor * law.ppf([0.5, 0.05, 0.95])
    if abs(figures[0]) < 1e-8 * np.abs(figures[1:]).min():
        figures[0] = 0  # It is rounding error.
    middle, low, high = (number(value) + unit for value in figures)
    return f"{name}: median {middle}, 90% interval {low} to {high}."
