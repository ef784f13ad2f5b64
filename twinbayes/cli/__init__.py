"""The command line. Nothing heavy is imported until the arguments are known to be good."""

import gc
import io
import logging
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from twinbayes.cli.arguments import parser
from twinbayes.common.errors import DataWarning, InputError

SMALL_FILE_BYTES = 2**20
_log = logging.getLogger("twinbayes")


def run() -> int:
    """`main`, as a process of its own.

    A quarter of a small job would go on searching freshly imported libraries for garbage, while
    it runs and again as it exits. A small job makes too little garbage for that to matter.
    """
    for name in ("stdout", "stderr"):
        # Under pythonw, or with the stream closed, some libraries fail as they are imported.
        setattr(sys, name, getattr(sys, name) or Path(os.devnull).open("w"))  # noqa: SIM115
    # Matplotlib does without a folder for its cache, and need not say so.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    options = parser().parse_args()
    files = [Path(file) for key in ("file", "predict") if (file := getattr(options, key, None))]
    small = all(os.access(f, os.R_OK) and f.stat().st_size < SMALL_FILE_BYTES for f in files)
    if "file" in options and small:
        gc.disable()
    status = _execute(options)
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # It has been reported, and would be again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command.

    Args:
        arguments: The words after "twinbayes"; by default, those of this process.

    Returns:
        The exit status: 0 done, 1 a check did not pass, 2 the job could not be done.
    """
    return _execute(parser().parse_args(arguments))


def _execute(options: Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    handler = logging.StreamHandler(sys.stderr or io.StringIO())
    _log.setLevel(logging.INFO)
    _log.addHandler(handler)
    try:
        from twinbayes.cli import commands

        with warnings.catch_warnings():
            # The commands print each problem's notes themselves.
            warnings.simplefilter("ignore", DataWarning)
            status: int = getattr(commands, options.command)(options)
        print(end="", flush=True)
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return 0
    except Exception as error:
        cause = _plain_cause(error)
        _log.error("twinbayes: error: %s", cause or "this is a bug:", exc_info=not cause)
        return 2
    finally:
        _log.removeHandler(handler)


def _plain_cause(error: BaseException | None) -> str | None:
    """One line, if the input or the machine is at fault. Libraries wrap such errors in theirs."""
    while error:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, MemoryError):
            return "there is not enough memory for this job"
        if isinstance(error, OSError):
            return (
                f"cannot use {error.filename or 'a file or the output'}: {error.strerror or error}"
            )
        error = error.__cause__ or error.__context__
    return None
