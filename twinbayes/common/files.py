"""Writing a file so that a failure leaves what was there untouched."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from twinbayes.common.errors import InputError

type FilePath = str | PathLike[str]


def require_writable(path: FilePath) -> None:
    """Refuse a path that cannot become a file, before any long work is done."""
    if Path(path).is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not Path(path).resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once the block has ended well."""
    require_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe cannot be replaced.
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".twinbayes-{secrets.token_hex(4)}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: FilePath, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
