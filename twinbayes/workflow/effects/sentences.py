"""A regression's findings in a few plain sentences."""

import math
from collections.abc import Callable, Sequence

from twinbayes.analytic.linear.posterior import RegressionPosterior
from twinbayes.common.formatting import number
from twinbayes.design.groups import GroupTerm
from twinbayes.problems.priors import RegressionPrior
from twinbayes.problems.regression.notes import SHRUNK
from twinbayes.workflow.effects.original_scale import INVERSES, Exponential
from twinbayes.workflow.effects.overview import PROBABILITY, Effect, Overview

#: The most columns, and the most group terms, that get a sentence of their own.
TOLD_COLUMNS, TOLD_GROUPS = 4, 3
#: Past this many columns, those that are told have been picked from a crowd.
MANY = 10


def sentences(overview: Overview) -> list[str]:
    """The clearest effects, how far the groups differ, and how much is left unexplained."""
    posterior, columns = overview.posterior, list(overview.effects)
    problem, prior = posterior.problem, posterior.problem.prior
    if SHRUNK in problem.notes:
        said = [_leans_on(overview)] if columns else []
    else:
        said = [_about_column(overview, column) for column in columns[:TOLD_COLUMNS]]
        said += _about_the_rest([overview.effects[name] for name in columns[TOLD_COLUMNS:]])
        if columns and isinstance(prior, RegressionPrior) and prior.shrinks_together:
            said.append("This prior shrinks the coefficients together, so it may understate them.")
    said += [_about_groups(posterior, term) for term in problem.design.group_terms[:TOLD_GROUPS]]
    return [*filter(None, said), _about_noise(posterior)]


def _about_column(overview: Overview, column: str) -> str:
    found, design = overview.effects[column], overview.posterior.problem.design
    effect = max(found, key=lambda each: each.clarity)
    # A slope is told for a round step: one unit, or the power of ten nearest below one sd.
    unit = 1.0
    if effect.kind == "slope" and not 0.3 <= effect.step < 100:
        unit = 10.0 ** math.floor(math.log10(effect.step))
    mean, low, high = (x * unit / effect.step for x in (effect.mean, effect.low, effect.high))
    subject, size = _scale(design.target, design.response_transform)
    where = f"where {column} is {effect.end} than where it is {effect.start}"
    if effect.kind == "slope":
        where = f"for each extra {'unit' if unit == 1 else number(unit)} of {column}"
    if effect.is_clear:
        ends = sorted([low, high], key=abs)
        text = (
            f"{subject} is {size(mean).lstrip('-')} {'higher' if mean > 0 else 'lower'} {where} "
            f"({PROBABILITY:.0%} interval {' to '.join(size(end).lstrip('-') for end in ends)})."
        )
    else:
        text = (
            f"{subject} has no clear link with {column}: it is between {_signed(size(low))} and "
            f"{_signed(size(high))} {where} ({PROBABILITY:.0%} interval)."
        )
    if effect.kind == "curve":
        text += " Those are the fit's lowest and highest points."
    elif len(found) > 1:
        text += f" That is the clearest of its {len(found)} differences."
    # The clearest of many effects is often clear by luck.
    looked_at = len(found) * (len(overview.effects) if len(overview.effects) > MANY else 1)
    tail = 2 * min(effect.p_positive, 1 - effect.p_positive)
    if effect.is_clear and looked_at * tail > 1 - PROBABILITY:
        text += f" Among {looked_at:,} effects, one this clear could arise by chance."
    if partners := design.partners(column, groups=False):
        text += f" This is an average over {_listed(partners)}."
    return text


def _signed(size: str) -> str:
    return f"{size[1:]} lower" if size.startswith("-") else f"{size} higher"


def _scale(target: str, transform: str | None) -> tuple[str, Callable[[float], str]]:
    """What changes, and how to write a change in it. A change in a logarithm is a percentage."""
    inverse = INVERSES.get(transform or "")
    if isinstance(inverse, Exponential) and not inverse.shift and target.count("(") == 1:
        subject = target.partition("(")[2].removesuffix(")")
        return subject, lambda change: f"{number(100 * (inverse(change) - 1), 3)}%"
    return target, lambda change: number(change, 3)


def _about_the_rest(rest: list[list[Effect]]) -> list[str]:
    found = [effect for column in rest for effect in column]
    if not found:
        return []
    clear = [column[0].column for column in rest if any(effect.is_clear for effect in column)]
    if len(found) < 20:
        unclear = [column[0].column for column in rest if column[0].column not in clear]
        said = {"There is also a link with": clear, "There is no clear link with": unclear}
        return [" ".join(f"{lead} {_listed(names)}." for lead, names in said.items() if names)]
    return [
        f"Of the {len(found):,} other effects, {sum(effect.is_clear for effect in found):,} have "
        f"intervals that exclude zero. If none of them were real, about "
        f"{len(found) * (1 - PROBABILITY):,.0f} would by chance."
    ]


def _leans_on(overview: Overview) -> str:
    target = overview.posterior.problem.design.target
    return f"The predictions of {target} lean most on {_listed(list(overview.effects)[:3])}."


def _about_groups(posterior: RegressionPosterior, term: GroupTerm) -> str:
    parts = []
    for effect, name in zip(term.effects, term.names, strict=True):
        if f"{name}_sd" in posterior.problem.variables:
            what = "in level" if effect == "1" else f"in their slope on {effect}"
            parts.append(f"{what} with an sd of {_with_interval(posterior, f'{name}_sd')}")
    return (
        f"The {len(term.levels):,} groups of {term.factor} differ {_listed(parts)}."
        if parts
        else ""
    )


def _about_noise(posterior: RegressionPosterior) -> str:
    target, share = posterior.problem.design.target, posterior.r_squared
    noise = f"noise has an sd of {_with_interval(posterior, 'noise_sd')}."
    if not share > 0.005:
        return f"The model accounts for next to none of the variance of {target}; the {noise}"
    shown = f"{share:.0%}" if share < 0.995 else "over 99%"
    return f"The model accounts for {shown} of the variance of {target}; the {noise}"


def _with_interval(posterior: RegressionPosterior, name: str) -> str:
    tail = (1 - PROBABILITY) / 2
    median, low, high = (number(x, 3) for x in posterior.marginal(name).ppf([0.5, tail, 1 - tail]))
    return median if low == high else f"{median} ({low} to {high})"


def _listed(names: Sequence[str], most: int = 6) -> str:
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
