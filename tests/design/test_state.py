import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twinbayes as tb
from twinbayes.design.inputs import design_and_rows
from twinbayes.design.sources import from_formula
from twinbayes.design.state import design_from_state

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": rng.uniform(1, 2, 80),
        "x": rng.uniform(1, 3, 80),
        "z": rng.normal(size=80),
        "g": rng.choice(list("abc"), 80),
        "id": rng.integers(0, 9, 80),
        "flag": rng.random(80) < 0.5,
        "day": pd.date_range("2020-01-01", periods=80, freq="5D"),
        "price": [f"{n},5 kg" for n in range(80)],
        "private remark": "not for the file",
    }
)
FORMULAS = [
    "y ~ 0",
    "y ~ x + z",
    "log(y) ~ g * x + C(id, Sum) + flag + day.dt.month + price + offset(log(x))",
    "y ~ x + x:z + C(g, Treatment('b')) + C(id > 4) + I(2 * poly(z, 2))",
    "y ~ scale(poly(x, 2)) + bs(z, knots=np.arange(-1, 2)) + cr(x, df=3, constraints='center')",
    "y ~ spline(x, 4, domain=(0, 4)) + radial(z, 3) + fourier(x, 1) + wavelet(z, 2) + cc(x, df=3)",
    "y ~ logistic(x, 2) + tanh(z, 2) + poly(z, 2, raw=True) + center(day)",
    "y ~ s(x) + s(z, by=g, k=5) + (x + flag | id) + (z || g:id)",
]


def through_json(state):
    def array(value):
        assert type(value) is np.ndarray
        assert value.dtype.kind == "f"
        return {"array": value.ravel().tolist(), "shape": value.shape}

    def restored(item):
        return np.reshape(item["array"], item["shape"]) if "array" in item else item

    return json.loads(json.dumps(state, default=array, allow_nan=False), object_hook=restored)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_design_survives_as_plain_data(formula):
    design, rows, _ = from_formula(formula, DATA)
    loaded = design_from_state(through_json(design.to_state()))
    for fact in ("names", "terms", "inputs", "smooths", "group_terms", "response_transform"):
        assert getattr(loaded, fact) == getattr(design, fact)
    means = rows.summarise().means[: design.ordinary_width]
    assert_array_equal(loaded.mixing(means), design.mixing(means))
    (found,), (expected,) = loaded.extended(DATA)[1].chunks(), rows.chunks()
    np.testing.assert_equal(found, expected)


def test_the_designs_of_arrays_and_frames_survive_too():
    X = DATA[["x", "z"]]
    for given, basis in ((X.to_numpy(), None), (X.to_numpy(), tb.Spline(4)), (X, None)):
        design, _ = design_and_rows(given, DATA.y, None, basis, True)
        loaded = design_from_state(through_json(design.to_state()))
        assert_allclose(loaded.matrix(given), design.matrix(given))


@pytest.mark.parametrize(
    "code",
    [
        "__import__('pathlib').Path(PATH).touch()",
        "open(PATH, 'w')",
        "np.save(PATH, _value0_)",
        "np.lib.npyio.save(PATH, _value0_)",
        "np.log.__class__",
        "_value0_.to_csv(PATH)",
        "_value0_.values.tofile(PATH)",
        "_value0_.apply('to_csv', args=(PATH,))",
        "_value0_.apply('to_csv', path_or_buf=PATH)",
        "_value0_.agg('to_csv', 0, PATH)",
        "_value0_.pipe(print)",
        "_value0_.transform('to_csv', 0, PATH)",
        "np.array(_value0_).dump(PATH)",
        "_value0_.map('{0.__class__}'.format)",
        "_value0_.map(lambda v: v)",
        "[v for v in _value0_]",
        "f'{_value0_.to_csv(PATH)}'",
        "list([np])[0]",
    ],
)
def test_code_in_a_stored_formula_is_not_run(tmp_path, code):
    state = from_formula("y ~ log(x)", DATA)[0].to_state()
    state["model"]["factors"][0]["value"]["code"] = code.replace("PATH", repr(f"{tmp_path}/ran"))
    with pytest.raises(tb.InputError):
        design_from_state(state).matrix(DATA)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "newer"), ({"model": {}}, "damaged"), ({"width": 9}, "damaged")],
)
def test_a_bad_state_is_refused(change, cause):
    with pytest.raises(tb.InputError, match=cause):
        design_from_state(from_formula("y ~ g", DATA)[0].to_state() | change)


@pytest.mark.parametrize("kept_cells", [0, 10**6])
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ g * x + s(z) + (1 | id)"])
def test_a_pickle_holds_no_unused_cells(monkeypatch, formula, kept_cells):
    monkeypatch.setattr("twinbayes.design.table_rows.KEPT_CELLS", kept_cells)
    data = DATA.set_axis([f"not for the file {row}" for row in range(80)])
    stored = pickle.dumps(from_formula(formula, data.assign(secret=1234.5678)))
    for unused in (b"not for the file", b"private remark", np.float64(1234.5678).tobytes()):
        assert unused not in stored


@pytest.mark.parametrize("rows", [4, 5, 40, 70])
def test_a_summary_of_more_rows_than_columns_is_triangular(rows):
    values = rng.normal(size=(rows, 4))
    design, first = design_and_rows(values[:2, :3], values[:2, 3], None, None, True)
    merged = first.summarise().merge(design.extended(values[2:, :3], values[2:, 3])[1].summarise())
    whole = design.extended(values[:, :3], values[:, 3])[1].summarise()
    for factor in (merged.factor, whole.factor):
        assert len(factor) <= 4
        assert not np.tril(factor, -1).any()
        assert_allclose(factor.T @ factor, np.cov(values.T) * (rows - 1))
