"""Keeping a fit in a file that holds no rows and runs no code. docs/saving.md has the format."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from twinbayes.analytic.posterior import Posterior
from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath
from twinbayes.twins.dispatch import solve
from twinbayes.workflow.storage import counts, regression
from twinbayes.workflow.storage.archive import State, read_archive, write_archive

FORMAT, VERSION = "twinbayes fit", 1
#: Names that tables have, which a slip of the hand must not overwrite.
TABLES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".ods", ".dta", ".sav", ".gz"}

_FAMILIES: dict[str, tuple[Callable[[Any], State], Callable[[State], Any]]] = {
    "regression": (regression.to_state, regression.from_state),
    "coin": (counts.coin_to_state, counts.coin_from_state),
    "categories": (counts.categories_to_state, counts.categories_from_state),
    "naive_bayes": (counts.naive_bayes_to_state, counts.naive_bayes_from_state),
}
#: What a file that is not as it was written can raise while it is read and solved.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, RuntimeError, MemoryError, ArithmeticError),
    *(LookupError, TypeError, ValueError, AttributeError, AssertionError),
)


def save(fit: Posterior[Any], path: FilePath) -> Path:
    """What `fit.save` does."""
    if Path(path).suffix.lower() in TABLES:
        raise InputError(f"{Path(path).name} is a table's name; save the fit as, say, fit.tb")
    family = fit.problem.family
    problem = _FAMILIES[family][0](fit.problem)
    write_archive(
        path, {"format": FORMAT, "version": VERSION, "family": family, "problem": problem}
    )
    return Path(path)


def load(path: FilePath) -> Any:
    """Open a fit that `fit.save` wrote. No code in the file is run, so any file is safe to open.

    Args:
        path: The file.

    Returns:
        The posterior, which predicts and updates as the saved one did. It has no training rows.
    """
    try:
        state = read_archive(path)
        if state["format"] != FORMAT:
            raise ValueError("it is another kind of archive")
        if state["version"] <= VERSION:
            return solve(_FAMILIES[state["family"]][1](state["problem"]))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        cause = error if isinstance(error, ValueError | zipfile.BadZipFile) else repr(error)
        hint = " For a pickled estimator, use migrate_pickle." * Path(path).match("*.p*kl*")
        raise InputError(f"{path} is damaged, or is not a saved fit: {cause}.{hint}") from None
    raise InputError(
        f"{path} was saved by a newer twinbayes, in format {state['version']}; this one reads "
        f"format {VERSION}. Upgrade twinbayes to open it"
    )
