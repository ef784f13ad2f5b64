"""Linear functions of a regression's unknowns: predictions, contrasts and single weights alike."""

from typing import TYPE_CHECKING, NamedTuple

from twinbayes.common.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class LinearFunctions(NamedTuple):
    """Function i is constant[i] + intercept[i]·(the intercept) + weights[i]·w + Σ groups[t][i]·bₜ.

    Attributes:
        constant, intercept: One number for each function.
        weights: Functions by dense columns, the wiggles of smooths included.
        groups: For each group term, functions by levels·effects, with effect e of level l at
            l·effects + e. Empty where no function involves the groups.
    """

    constant: Array
    intercept: Array
    weights: Array
    groups: "tuple[csr_array, ...]" = ()
