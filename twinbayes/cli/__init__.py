"""The command line. Nothing heavy is imported until the arguments are known to be good."""

import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from twinbayes.cli.arguments import parser
from twinbayes.common.errors import DataWarning, InputError

SMALL_FILE_BYTES = 2**20


def run() -> int:
    """`main`, as a process of its own.

    A quarter of a small job would go on searching freshly imported libraries for garbage, while
    it runs and again as it exits. A small job makes too little garbage for that to matter.
    """
    options = vars(parser().parse_args())
    files = [Path(name) for key in ("file", "predict") if (name := options.get(key))]
    small = all(os.access(f, os.R_OK) and f.stat().st_size < SMALL_FILE_BYTES for f in files)
    if "file" in options and small:
        gc.disable()
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 a check did not pass, 2 bad input."""
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logger, handler = logging.getLogger("twinbayes"), logging.StreamHandler(sys.stderr)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        from twinbayes.cli import commands

        with warnings.catch_warnings():
            # The commands print each problem's notes themselves.
            warnings.simplefilter("ignore", DataWarning)
            return getattr(commands, options.command)(options)  # type: ignore[no-any-return]
    except InputError as error:
        print(f"twinbayes: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    finally:
        logger.removeHandler(handler)
