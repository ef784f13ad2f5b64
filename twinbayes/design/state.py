"""A design rebuilt from the plain data that its `to_state` gave."""

from typing import Any

from twinbayes.common.arrays import whole
from twinbayes.common.errors import InputError
from twinbayes.design.base import STATE_VERSION, Design
from twinbayes.design.rows import require_size


def design_from_state(state: dict[str, Any]) -> Design:
    """The design that a state describes. Nothing in the state is run as Python.

    Args:
        state: What `Design.to_state` returned: JSON's values, and NumPy arrays of numbers.

    Returns:
        A design that codes rows as the first one did. Code in its formula is checked against
        the same allow-list as code that is typed.
    """
    try:
        if state["version"] > STATE_VERSION:
            raise InputError("its design was saved by a newer version of twinbayes; upgrade")
        if "model" not in state:
            require_size(1, whole(state["width"], "the design's width", 0))
            return Design(state["width"])
        from twinbayes.design.table_design import TableDesign

        design = TableDesign.from_state(state)
        if len(design.names) != state["width"]:
            raise ValueError("its terms do not give the stated number of columns")
    except InputError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ) as error:
        raise InputError(f"the stored design is damaged: {error!r}") from None
    return design
