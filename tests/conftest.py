import json
import os
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """Outside data with published answers."""
    if "TWINBAYES_REFERENCE_DATA" not in os.environ:
        pytest.skip("TWINBAYES_REFERENCE_DATA does not name the folder of reference data")
    folder = Path(os.environ["TWINBAYES_REFERENCE_DATA"])
    return SimpleNamespace(
        expected=json.loads((folder / "expected.json").read_text()),
        table=lambda name: pd.read_csv(folder / name, engine="pyarrow"),
    )
