"""What version 0.1.0 saved still opens, and predicts what it predicted then."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import twinbayes as tb

STORED = Path(__file__).parents[1] / "stored"
FLATS = pd.read_csv(STORED / "flats.csv")
EXPECTED = json.loads((STORED / "expected.json").read_text())
INPUTS = {
    "regressor_array": FLATS[["area", "rooms"]].to_numpy(),
    "regressor_frame": FLATS.drop(columns="price"),
    "pipeline": FLATS[["area"]].to_numpy(),
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("name", INPUTS)
def test_regressors(name, tmp_path):
    migrated = tb.migrate_pickle(STORED / f"{name}.pkl")
    (again := tmp_path / "again.pkl").write_bytes(pickle.dumps(migrated))
    for model in (migrated, pickle.loads(again.read_bytes()), tb.migrate_pickle(again)):
        mean, sd = model.predict(INPUTS[name][:3], return_std=True)
        assert mean == pytest.approx(EXPECTED[name]["mean"], rel=1e-9)
        assert sd == pytest.approx(EXPECTED[name]["sd"], rel=1e-9)


@pytest.mark.parametrize("name", ["regressor_array", "regressor_frame"])
def test_a_migrated_regressor_goes_on_learning(name):
    X, y = INPUTS[name], FLATS["price"].to_numpy()
    model = tb.migrate_pickle(STORED / f"{name}.pkl").partial_fit(X, y)
    assert model.coef_ == pytest.approx(clone(model).fit(X, y, sample_weight=2).coef_)


def test_the_classifier():
    model, X = tb.migrate_pickle(STORED / "classifier.pkl"), FLATS[["area", "rooms", "price"]]
    expected = np.array(EXPECTED["classifier"]["probabilities"])
    assert model.predict_proba(X[:3]) == pytest.approx(expected, rel=1e-9)
    assert model.partial_fit(X, FLATS["town"]).posterior_.problem.tally.classes.sum() == 2 * len(X)


def test_other_priors_and_bases_in_a_compressed_joblib_file():
    stored = tb.migrate_pickle(STORED / "more_estimators.joblib")
    assert stored.pop("unfitted")["estimator"].prior == tb.GPrior(3)
    rows = FLATS.assign(big=FLATS["area"] > 80)[:3]
    for name, entry in stored.items():
        model, X = entry["estimator"], rows[entry["columns"]]
        found = model.predict_proba(X) if "class" in name else model.predict(X, return_std=True)
        assert np.array(found) == pytest.approx(entry["expected"], rel=1e-8), name


@pytest.mark.parametrize(
    ("name", "cause"), [("flats.csv", "not a pickle"), ("gone", "cannot read")]
)
def test_other_files_are_refused(name, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.migrate_pickle(STORED / name)


def test_stored_draws_still_agree_with_the_closed_form():
    import arviz as az

    problem = tb.Regression.from_formula("price ~ area + rooms", FLATS, tb.FullBayes())
    assert tb.solve(problem).log_evidence == pytest.approx(EXPECTED["draws"]["log_evidence"])
    assert tb.validate(problem, draws=az.from_netcdf(STORED / "draws.nc"), seed=0).verdict != "fail"


def test_todays_json_has_every_key_of_the_stored_report():
    def keys(value, path=()):
        if isinstance(value, dict):
            for key, item in value.items():
                yield (*path, key)
                yield from keys(item, (*path, key))
        elif isinstance(value, list):
            for item in value:
                yield from keys(item, path)

    stored = json.loads((STORED / "analysis.json").read_text(encoding="utf-8"))
    problem = tb.Regression.from_formula("price ~ area + rooms", FLATS, tb.FullBayes())
    today = tb.analyze(problem, seed=0).to_dict()
    assert today["schema_version"] == stored["schema_version"]
    assert set(keys(stored)) - set(keys(today)) == set()
