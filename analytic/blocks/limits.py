"""The sizes past which the closed form refuses, and points to `sample`."""

from collections.abc import Sequence

from twinbayes.analytic.blocks.groupings import FactorTerms
from twinbayes.common.errors import InputError

#: Unknown sds and correlations, not counting the noise.
MAX_UNKNOWNS = 30
#: Dense columns, and the effects of the factors that are crossed with the largest.
MAX_DENSE = 5000
#: Stored numbers that link the levels of one factor to the other columns.
MAX_LINKS = 200_000_000
#: Estimated time on one core for the fewest nodes that full Bayes can do with.
MAX_SECONDS = 900

INSTEAD = "Use `sample`, with fewer draws if the model is very large, or a smaller model"


def require_unknowns(count: int) -> None:
    if count > MAX_UNKNOWNS:
        raise InputError(
            f"this model has {count} unknown sds and correlations, and the closed form "
            f"integrates over at most {MAX_UNKNOWNS}. {INSTEAD}"
        )


def require_width(crossed: int, columns: int, nested: Sequence[FactorTerms]) -> None:
    if crossed + columns > MAX_DENSE:
        raise InputError(
            f"this model leaves a dense matrix of {crossed + columns:,} columns: {columns:,} for "
            f"its terms and {crossed:,} for the effects of factors crossed with the largest. "
            f"The closed form's limit is {MAX_DENSE:,}. {INSTEAD}"
        )
    require_links(sum(tier.size for tier in nested) * (crossed + columns))


def require_links(count: float) -> None:
    if count > MAX_LINKS:
        raise InputError(
            f"this model's factors are linked to its other columns by {count:,.0f} numbers, and "
            f"the closed form stores at most {MAX_LINKS:,}. {INSTEAD}"
        )


def require_time(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"integrating over this model's sds would take some {seconds / 60:,.0f} minutes, and "
            f"the closed form's limit is {MAX_SECONDS // 60}. {INSTEAD}. With this many levels "
            "`problem.empirical()` is often as good"
        )
