"""Pieces of a table in a temporary file, so that a text file is parsed only once."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pandas as pd

#: The disk is never filled beyond this many free bytes.
LEFT_FREE = 2**30


class Spill:
    """The file has no name, so nothing else can write to it, and it goes when the process does."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names, self.complete = frozenset(names), False
        self._starts: list[int] = []
        self._lock = threading.Lock()

    def record(self, pieces: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The same pieces. If the disk has no room for them, the spill stays incomplete."""
        with suppress(OSError):
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for piece in pieces:
                yield piece
                if shutil.disk_usage(tempfile.gettempdir()).free < LEFT_FREE:
                    self._file.close()
                    break
                self._starts.append(self._file.tell())
                pickle.dump(piece, self._file, pickle.HIGHEST_PROTOCOL)
            else:
                self.complete = True
        yield from pieces

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self._starts:
            with self._lock:
                self._file.seek(start)
                piece = pickle.load(self._file)
            yield piece
