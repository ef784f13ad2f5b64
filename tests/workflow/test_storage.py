"""A saved fit opens to the same predictions and updates, holds no rows, and runs no code."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import twinbayes as tb

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 5, 90),
        "z": RNG.normal(size=90),
        "kind": RNG.choice(["a", "b", "$array"], 90),
        "school": np.arange(90) // 9,
        "day": pd.date_range("2024-01-01", periods=90),
        "secret": [f"name {row}" for row in range(90)],
    }
).eval("y = exp(sin(x) + z / 4 + school / 9 + @RNG.normal(0, 0.2, 90))", engine="python")
FIRST, LATER = TABLE[:70], TABLE[70:]
COV = pd.DataFrame([[2, 0.1], [0.1, 1]], ["z", "x"], ["z", "x"])
REGRESSIONS = [
    ("log(y) ~ kind * poly(x, 2) + I(z**2) + day + offset(z)", None),
    ("y ~ spline(x, 5) + C(kind, Sum)", tb.FullBayes(noise_precision=tb.Gamma(1, 2))),
    ("y ~ x + z", tb.Gaussian({"z": 1, "x": 0}, COV, 2)),
    ("y ~ x + z", tb.NormalGamma(0, [1, 2], tb.Gamma(2, 1))),
    ("y ~ x + z - 1", tb.PowerExponential(1, 1, 2)),
    ("y ~ x + z", tb.EmpiricalBayes()),
    ("y ~ x + z", tb.GPrior(5)),
    ("y ~ 0", tb.Flat()),
    (
        "log(y) ~ s(x, k=6) + z + (1 | school)",
        {"z": tb.Gaussian(sd=1), "noise": tb.HalfCauchySd(1)},
    ),
    ("log(y) ~ x + (z | school)", None),
]


@pytest.fixture
def reopened(tmp_path):
    return lambda fit: tb.load(fit.save(tmp_path / "fit.tb"))


def assert_same(one, other, new):
    assert one.log_evidence == pytest.approx(other.log_evidence, abs=1e-8)
    assert one.predictive(new).ppf(0.9) == pytest.approx(other.predictive(new).ppf(0.9), rel=1e-8)


@pytest.mark.parametrize(("formula", "prior"), REGRESSIONS)
def test_regressions(formula, prior, reopened):
    fit = tb.solve(tb.Regression.from_formula(formula, FIRST, prior))
    loaded = reopened(fit)
    assert_same(loaded, fit, LATER[:4])
    assert str(loaded) == str(fit)
    updated = fit.update(LATER)
    assert_same(loaded.update(LATER), updated, LATER[:4])
    assert_same(reopened(updated), updated, LATER[:4])


def test_a_maximised_fit_stays_maximised(reopened):
    problem = tb.Regression.from_formula("y ~ x + (1 | school)", TABLE, tb.Flat()).empirical()
    fit = tb.solve(problem)
    assert reopened(fit).evidence_is_maximised
    assert_same(reopened(fit), fit, LATER[:4])


def test_a_wide_array_with_a_repeated_row(reopened):
    X = RNG.normal(size=(8, 20))[[0, *range(8)]]
    fit = tb.solve(tb.Regression(X, X[:, 0]))
    assert_same(reopened(fit), fit, X + 1)


def test_coins_and_categories(reopened):
    for prior in (tb.Beta(2, 3), tb.Fixed(0.4)):
        coin = tb.solve(tb.Coin(7, 3, prior, "negative_binomial"))
        assert reopened(coin).update(1, 2).log_evidence == coin.update(1, 2).log_evidence
    labels = [pd.Interval(0, 1), (1, "a"), pd.Timestamp("2024-02-03"), np.int64(4), None]
    prior = tb.Dirichlet(dict(zip(labels[::-1], range(1, 6), strict=True)))
    fit = tb.solve(tb.Categories(dict(zip(labels, range(5), strict=True)), prior))
    assert reopened(fit).problem.labels == tuple(labels)
    assert reopened(fit).log_evidence == fit.log_evidence


@pytest.mark.parametrize("kind", ["table", "frozen", "words"])
def test_naive_bayes(kind, reopened):
    X, y = TABLE[["x", "kind", "day"]].assign(band=pd.cut(TABLE.z, 3)), TABLE.y > 1.5
    X = sparse.csr_array(RNG.poisson(1, (90, 6))) if kind == "words" else X
    problem = tb.NaiveBayes(X[:70], y[:70])
    fit = tb.solve(problem.frozen() if kind == "frozen" else problem)
    for one, other in [
        (fit, reopened(fit)),
        [f.update(X[70:], y[70:]) for f in (fit, reopened(fit))],
    ]:
        assert one.predictive(X).probabilities == pytest.approx(other.predictive(X).probabilities)
        assert one.log_evidence == pytest.approx(other.log_evidence)


@pytest.fixture
def saved(tmp_path):
    fit = tb.solve(tb.Regression.from_formula("y ~ sqrt(x) + z", TABLE))
    return fit.save(tmp_path / "fit.tb")


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_the_file_holds_no_rows(saved):
    content = saved.read_bytes()
    assert b"name 1" not in content
    assert not any(value.tobytes() in content for value in TABLE.z.to_numpy())
    with pytest.raises(tb.InputError, match="only a summary"):
        tb.load(saved).predictive()


def test_code_in_a_stored_formula_is_not_run(saved, tmp_path):
    def plant(members):
        state = json.loads(members["fit.json"])
        value = state["problem"]["design"]["model"]["factors"][0]["value"]
        value["code"] = f"open({str(tmp_path / 'ran')!r}, 'w')"
        members["fit.json"] = json.dumps(state)

    rewrite(saved, plant)
    with pytest.raises(tb.InputError):
        tb.load(saved).predict(TABLE)
    assert not (tmp_path / "ran").exists()


def test_a_pickled_array_is_not_opened(saved):
    content = io.BytesIO()
    np.save(content, np.array([print], dtype=object))
    rewrite(saved, lambda members: members.update({"arrays/0.npy": content.getvalue()}))
    with pytest.raises(tb.InputError, match="damaged"):
        tb.load(saved)


def test_a_newer_format_is_named(saved):
    def raise_version(members):
        members["fit.json"] = json.dumps(json.loads(members["fit.json"]) | {"version": 2})

    rewrite(saved, raise_version)
    with pytest.raises(tb.InputError, match="newer twinbayes"):
        tb.load(saved)


def test_damage_anywhere_is_an_error_or_changes_nothing(saved):
    content, evidence = saved.read_bytes(), tb.load(saved).log_evidence
    for place in range(0, len(content), 23):
        flipped = content[:place] + bytes([content[place] ^ 0x14]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            saved.write_bytes(damaged)
            try:
                found = tb.load(saved).log_evidence
            except tb.InputError:
                continue
            assert found == evidence


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    fit, before = tb.load(saved), saved.read_bytes()

    def disk_is_full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", disk_is_full)
    with pytest.raises(tb.InputError, match="No space left"):
        fit.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]
    with pytest.raises(tb.InputError, match="a table's name"):
        fit.save(saved.with_name("data.csv"))
