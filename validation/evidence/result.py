"""The evidence of one model, with its Monte Carlo error and whether to trust it."""

from dataclasses import dataclass
from typing import Any, Self

from twinbayes.common.formatting import Printable, jsonable
from twinbayes.validation.evidence.observations import Observations


@dataclass(frozen=True, repr=False)
class Evidence(Printable):
    """The log evidence, log p(data), of one model."""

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
    #: `improper` in a PyMC model's own names, where that says "intercept" or "noise_precision".
    improper_by_name: tuple[str, ...] = ()

    @property
    def reliable(self) -> bool:
        """Whether the estimate passed all its checks."""
        return not self.causes

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        names = "log_value", "error", "reliable", "maximised", "causes", "improper", "notes"
        return {name: jsonable(getattr(self, name)) for name in names}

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


class Estimate(float):
    """A number built on evidences, which keeps their Monte Carlo error and their unreliability."""

    error: float
    causes: tuple[str, ...]

    def __new__(cls, value: float, error: float = 0.0, causes: tuple[str, ...] = ()) -> Self:
        estimate = super().__new__(cls, value)
        estimate.error, estimate.causes = float(error), causes
        return estimate

    @property
    def reliable(self) -> bool:
        return not self.causes

    def __repr__(self) -> str:
        error = f" ± {self.error:.2g}" if self.error else ""
        return f"{float(self)}{error}{'' if self.reliable else ' (UNRELIABLE)'}"
