"""The small real table that ships with the package."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

STACKLOSS = Path(__file__).parent / "stackloss.csv"
STACKLOSS_FORMULA = "stack_loss ~ air_flow + water_temp + acid_conc"
STACKLOSS_CREDIT = (
    "Data: 21 days of a plant that oxidises ammonia, from K. A. Brownlee (1965), Statistical "
    "Theory and Methodology in Science and Engineering. Public domain; copied from statsmodels."
)


def stackloss() -> "pd.DataFrame":
    """Brownlee's (1965) stack loss data, which are in the public domain.

    `stack_loss` is ten times the percentage of ammonia that escapes. The other columns are the
    rate of operation, the temperature of the cooling water and the concentration of the acid.
    """
    import pandas as pd

    return pd.read_csv(STACKLOSS)
