"""The evidence of one model, with its Monte Carlo error and whether to trust it."""

import math
from dataclasses import dataclass
from typing import Any

from twinbayes.selection.observations import Observations


@dataclass(frozen=True, repr=False)
class Evidence:
    """log p(data) under one model."""

    log_value: float
    #: One standard error of `log_value`; zero for a closed form.
    error: float = 0.0
    #: Why the estimate should not be trusted, in sentences.
    causes: tuple[str, ...] = ()
    #: The improper parts of the prior. Evidences compare only where these are equal.
    improper: tuple[str, ...] = ()
    #: What was corrected or taken on trust, in sentences.
    notes: tuple[str, ...] = ()
    #: The observed data, or None where they are not known.
    data: Observations | None = None
    #: Whether hyperparameters were maximised over, as by empirical Bayes, and not integrated out.
    maximised: bool = False

    @property
    def reliable(self) -> bool:
        return not self.causes

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        return {
            "log_value": finite_or_none(self.log_value),
            "error": finite_or_none(self.error),
            "reliable": self.reliable,
            "maximised": self.maximised,
            "causes": list(self.causes),
            "improper": list(self.improper),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        kind = "maximised log evidence" if self.maximised else "log evidence"
        error = f" ± {self.error:.2g} (one standard error)" if self.error else ""
        lines = [f"{kind} {self.log_value:.4f}{error}"]
        lines += [f"UNRELIABLE: {cause}" for cause in self.causes]
        if self.improper:
            lines.append(
                f"The prior is improper ({'; '.join(self.improper)}), so this value compares only "
                "with models that share that part of the prior."
            )
        return "\n".join([*lines, *self.notes])


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return float(value) if math.isfinite(value) else None
