import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(10, 2, 90),
            "z": rng.lognormal(0, 1.5, 90),
            "g": rng.choice(["a", "b", "c"], 90, p=[0.5, 0.3, 0.2]),
            "flag": rng.random(90) < 0.4,
            "count": rng.integers(1, 4, 90),
            "school": rng.choice(list("pqrstu"), 90),
        }
    )
    school = table["school"].map(dict(zip("pqrstu", rng.normal(0, 0.3, 6), strict=True)))
    line = 0.05 * table["x"] * (1 + (table["g"] == "b")) + 0.1 * np.log(table["z"]) + school
    return table.assign(y=np.exp(1 + line + 0.2 * table["flag"] + rng.normal(0, 0.3, 90)))
