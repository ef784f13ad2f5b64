"""How the results of model choice print, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd

from twinbayes.common.formatting import Printable, number, text_table


class Shown(Printable, ABC):
    """A result that prints as sentences and tables."""

    @abstractmethod
    def _blocks(self) -> list[str | pd.DataFrame]:
        """Sentences and tables, in order."""

    def __repr__(self) -> str:
        return (
            "\n".join(
                block if isinstance(block, str) else f"\n{text_table(_text(block))}\n"
                for block in self._blocks()
            )
            .replace("\n\n\n", "\n\n")
            .strip()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(block)}</p>" if isinstance(block, str) else _text(block).to_html()
            for block in self._blocks()
        )


def _text(table: pd.DataFrame) -> pd.DataFrame:
    """Logs to three decimals, since it is their differences that count; the rest to four digits."""
    text = table.rename_axis(index=None).astype(object)
    for name, column in table.select_dtypes(float).items():
        text[name] = column.map("{:.3f}".format if name.startswith("log_") else number)
    return text


def percent(probability: float) -> str:
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
