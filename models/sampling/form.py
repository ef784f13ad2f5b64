"""A model as NUTS sees it."""

from typing import Any, Protocol

from twinbayes.common.arrays import Array
from twinbayes.models.sampling.compiled import Density


class Form(Protocol):
    """A normalised density over unconstrained positions, and the variables that they stand for."""

    @property
    def density(self) -> Density: ...

    def start(self, seed: int) -> Array:
        """A random position from which a chain sets out."""

    def values(self, positions: Array) -> dict[str, Array]:
        """The model's variables at each row of `positions`."""

    def observed(self) -> dict[str, Any]:
        """The dimensions and values of each observed variable that is at hand."""

    def audit(self, positions: Array) -> tuple[Array, Array] | None:
        """How far `density` is from that of `build`'s model, and how far rounding could take it.

        None where the density is that model's own.
        """
