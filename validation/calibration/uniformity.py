"""From many replicates to checks and a verdict."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from arviz_stats.base import array_stats

from twinbayes.common.arrays import Array
from twinbayes.validation.calibration.replicates import Replicate
from twinbayes.validation.results.checks import Check

#: The level that all the quantities share. So far in its tail, the test rejects more often.
FALSE_ALARMS = 0.002
#: With fewer replicates, or more of them badly sampled, a pass would mean little.
MIN_REPLICATES, MAX_UNCONVERGED = 100, 0.1
#: Rounding alone may make the density rule out this share of a model's own simulations.
MAX_IMPOSSIBLE = 0.05


def uniform_ranks(ranks: Mapping[str, Array]) -> list[Check]:
    """ArviZ's test of each quantity's ranks, and the way in which they are uneven."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        p_values = np.atleast_1d(array_stats.uniformity_test(np.array([*ranks.values()]))[0])
    limit, checks = FALSE_ALARMS / len(ranks), []
    for (label, rank), p_value in zip(ranks.items(), p_values.tolist(), strict=True):
        check = Check("uniform ranks", label, "pass", p_value, limit)
        checks.append(
            check if p_value >= limit else check._replace(status="fail", finding=_fault(rank))
        )
    return checks


def _fault(rank: Array) -> str:
    # Both moments are in standard errors, so the larger one names the fault.
    lean = (rank.mean() - 0.5) * 12**0.5
    spread = (np.mean((rank - 0.5) ** 2) - 1 / 12) * 180**0.5
    if abs(lean) > abs(spread):
        side = "too low" if lean > 0 else "too high"
    else:
        side = "too narrow" if spread > 0 else "too wide"
    held = np.mean(abs(rank - 0.5) < 0.45)
    return f"the posterior is {side}: its 90% intervals hold the truth {held:.0%} of the time"


def possible_data(done: Sequence[Replicate]) -> Check:
    """Whether a model's density allows the data that the model itself makes."""
    share = np.mean([replicate.impossible for replicate in done])
    says = (
        f"in {share:.0%} of the replicates the model's logp ruled out data that the model had "
        "made, so a distribution's logp and random disagree"
    )
    return Check.within("impossible data", "", share, MAX_IMPOSSIBLE, np.nan, np.nan, says)


def conditions(done: Sequence[Replicate]) -> list[Check]:
    """What a pass needs: replicates enough, and NUTS at ease on nearly all of them."""
    count, share = len(done), np.mean([each.slow or each.diverged for each in done])
    stuck = f"NUTS did not converge on {share:.0%} of the replicates"
    if (diverged := np.mean([each.diverged for each in done])) > MAX_UNCONVERGED / 2:
        stuck += f", and diverged on {diverged:.0%}, as it does in a centred hierarchy's funnel"
    few = f"{count} replicates are too few"
    return [
        Check.needs("replicates", "", count, MIN_REPLICATES, count >= MIN_REPLICATES, few),
        Check.needs(
            "unconverged replicates", "", share, MAX_UNCONVERGED, share <= MAX_UNCONVERGED, stuck
        ),
    ]


def failures(checks: Sequence[Check], done: Sequence[Replicate], of_sampler: bool) -> list[Check]:
    """The failed checks that can be believed, the clearest first.

    Chains that have not mixed give uneven ranks even under the right model. That is no excuse
    where the sampler is itself under test.
    """
    failed = sorted((check for check in checks if check.failed), key=lambda check: check.figure)
    share = np.mean([each.slow or each.diverged for each in done])
    if of_sampler or share <= MAX_UNCONVERGED:
        return failed
    return [check for check in failed if check.figure < 1e-12 and share < 0.5]
