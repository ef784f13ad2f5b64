"""Plain data in a file: a zip archive of one JSON document and NumPy's .npy arrays.

Nothing is pickled or compressed, and the archive's checksums show any damage.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np

from twinbayes.common.errors import InputError
from twinbayes.common.files import FilePath, replacing

type State = dict[str, Any]

DOCUMENT = "fit.json"
#: In the document, {"$array": name} stands for that member of the archive.
ARRAY = "$array"


def write_archive(path: FilePath, state: State) -> None:
    """Write JSON's values and numeric arrays. A failure leaves what was there untouched."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def stand_in(value: np.ndarray | np.generic) -> Any:
            if not value.ndim:
                return value.item()
            name = f"arrays/{len(archive.namelist())}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {ARRAY: name}

        archive.writestr(DOCUMENT, json.dumps(state, default=stand_in, indent=1, allow_nan=False))


def read_archive(path: FilePath) -> Any:
    """What `write_archive` wrote. A damaged file raises one of zipfile's or NumPy's errors."""
    with zipfile.ZipFile(path) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise InputError("its members are compressed, which twinbayes never does")
        arrays: dict[str, np.ndarray] = {}

        def restore(entry: State) -> Any:
            if (name := entry.get(ARRAY)) is None or len(entry) > 1:
                return entry
            if name not in arrays:
                arrays[name] = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            return arrays[name]

        return json.loads(archive.read(DOCUMENT), object_hook=restore)
