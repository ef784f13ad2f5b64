"""Turning whatever goes wrong with a file into one plain error."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa

from twinbayes.common.errors import InputError


@contextmanager
def reading(path: Path, *more: type[Exception]) -> Iterator[None]:
    """Errors of the disk, of the libraries and of the types `more` become an `InputError`."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"cannot read {path.name}: {error}. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252"
        ) from None
    except (OSError, EOFError, zlib.error, BadZipFile, pa.ArrowException, *more) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path.name}: {cause}") from None
