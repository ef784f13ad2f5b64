"""A text file as runs of whole lines, in UTF-8 and with each line ended by a line feed."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa


def runs_of_lines(
    file: IO[bytes], encoding: str, skip: int, size: int, tail: int
) -> Iterator[tuple[bytes, bool]]:
    """Each run, and whether it is the last.

    Args:
        skip: How many lines to leave out at the start.
        size: About how many bytes a run has.
        tail: The last run has at least this many.
    """
    for text, last in _runs(file, encoding, size, tail):
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if skip:
            *skipped, text = text.split(b"\n", skip)
            skip -= len(skipped)
        yield b"" if skip else text, last


def _runs(file: IO[bytes], encoding: str, size: int, tail: int) -> Iterator[tuple[bytes, bool]]:
    stream = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf-8")
    held: list[bytes | memoryview] = []
    while chunk := stream.read(size + tail):
        end = max(len(chunk) - tail, 0)
        # A carriage return ends a line only if it is seen to have no line feed after it.
        cut = chunk.rfind(b"\n", 0, end) + 1 or chunk.rfind(b"\r", 0, max(end - 1, 0)) + 1
        if cut:
            yield b"".join([*held, memoryview(chunk)[:cut]]), False
            held = []
        held.append(chunk[cut:])
    yield b"".join(held), True
