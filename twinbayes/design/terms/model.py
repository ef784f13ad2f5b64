"""All the terms of one model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from twinbayes.common.arrays import Array
from twinbayes.design.batches import Batch
from twinbayes.design.terms.expressions import Expression
from twinbayes.design.terms.factors import Factor, Term
from twinbayes.design.terms.groupings import Grouping, VaryingEffects
from twinbayes.design.terms.smooths import SmoothTerm
from twinbayes.io.table import Use


@dataclass(frozen=True, eq=False)
class ModelTerms:
    """response − offsets = intercept + ordinary terms + wiggles + the groups' effects + noise."""

    response: Expression
    intercept: bool
    ordinary: Sequence[Term]
    smooths: Sequence[SmoothTerm] = ()
    varying: Sequence[VaryingEffects] = ()
    offsets: Sequence[Expression] = ()

    def factors(self, groups: bool = True) -> list[Factor]:
        """Each factor once; with `groups`, those of the varying slopes too."""
        factors = [factor for term in self.ordinary for factor in term]
        factors += [factor for s in self.smooths for factor in (s.x, s.by) if factor]
        if groups:
            factors += [f for effects in self.varying for term in effects.slopes for f in term]
        return list(dict.fromkeys(factors))

    def groupings(self) -> list[Grouping]:
        return list(dict.fromkeys(effects.grouping for effects in self.varying))

    def predictors(self, groups: bool = True) -> list[Expression]:
        """Every value but the response; without `groups`, what the population's mean needs."""
        parts = [part for grouping in self.groupings() for part in grouping.parts] if groups else []
        return [*(factor.expression for factor in self.factors(groups)), *self.offsets, *parts]

    def offset(self, batch: Batch) -> Array | float:
        return sum((value.vector(batch) for value in self.offsets if len(batch)), 0.0)

    def involving(self, column: str) -> "ModelTerms":
        """The model with only the terms that read a column of the table."""

        def reads(factors: Iterable[Factor | None], *values: Expression) -> bool:
            values += tuple(factor.expression for factor in factors if factor)
            return any(use.name == column for use in uses_of(values))

        return replace(
            self,
            ordinary=[term for term in self.ordinary if reads(term)],
            smooths=[smooth for smooth in self.smooths if reads([smooth.x, smooth.by])],
            varying=[e for e in self.varying if reads(chain(*e.slopes), *e.grouping.parts)],
            offsets=[value for value in self.offsets if reads([], value)],
        )


def uses_of(expressions: Iterable[Expression]) -> list[Use]:
    """The columns of the table that some values read, each once."""
    return list(dict.fromkeys(use for expression in expressions for use in expression.uses()))
