"""Numbers as people type them: 1,234.5 or 1.234,5, (12) for −12, $5, 12%, 70 kg or 01:30:00."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺])"
#: Any word is a unit after a space, but for a month or a quarter. "3A" and "4WD" are labels.
_WORD = r"(?!Q[1-4]|(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b)[^\W\d][\w/.]{0,9}"
_UNIT = rf"%|{_CURRENCY}|°[CF]?|[kmμ]g|[kcm]m|m[l23]|[元岁]|(?<= ){_WORD}"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>{_UNIT})?(?P<trailing>-?)"
)
_DIGITS = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|([, '])\d{3}(?:\1\d{3})*))(?:\.\d*)?")
_MARKS = str.maketrans("−–’", "--'")
_SWAPPED = str.maketrans(".,", ",.")
_UNGROUPED = str.maketrans("", "", ", '")
#: The unit of a time of day or a duration, whose value is in days.
CLOCK = "h:mm:ss"
_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?|(-))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_INFINITE = re.compile(r"[-+]?(?:inf(?:inity)?|∞)", re.IGNORECASE)


class Numeral(NamedTuple):
    """A cell's value under each decimal mark that it allows, and its unit."""

    values: dict[str, float]
    unit: str = ""

    @property
    def ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1

    def value(self, decimal: str) -> float:
        """Under this decimal mark if it is allowed, and under the other if not."""
        return self.values.get(decimal, *list(self.values.values())[:1])


def numeral(text: str) -> Numeral | None:
    text = unicodedata.normalize("NFKC", text).translate(_MARKS).strip()
    if _INFINITE.fullmatch(text):
        return Numeral(dict.fromkeys(".,", float("-inf" if text[0] == "-" else "inf")))
    if clock := _CLOCK.fullmatch(text):
        days, minus, hours, minutes, seconds = clock.groups()
        time = (3600 * float(hours) + 60 * float(minutes) + float(seconds)) / 86400
        return Numeral(dict.fromkeys(".,", float(days or 0) + (-time if minus else time)), CLOCK)
    bracketed = text.startswith("(") and text.endswith(")")
    if not (parts := _NUMERAL.fullmatch(text[1:-1] if bracketed else text)):
        return None
    minuses = bracketed + (parts["sign"] + parts["inner"] + parts["trailing"]).count("-")
    unit = (parts["before"] or "") + (parts["after"] or "")
    divisor = (100 if unit == "%" else 1) * (-1 if minuses else 1)
    values = {
        mark: float(digits.translate(_UNGROUPED) + (parts["exponent"] or "")) / divisor
        for mark, digits in ((".", parts["digits"]), (",", parts["digits"].translate(_SWAPPED)))
        if _DIGITS.fullmatch(digits)
    }
    return Numeral(values, unit) if values and minuses < 2 else None


def decimal_marks(numerals: Iterable[Numeral | None]) -> list[str]:
    """The decimal mark of each numeral that allows only one."""
    return [mark for found in numerals if found and len(found.values) == 1 for mark in found.values]
