import pickle
import subprocess
import sys
from functools import reduce

import formulaic
import numpy as np
import pandas as pd
import pytest
import pywt
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.utils.estimator_checks import check_estimator

import twinbayes as tb
from twinbayes.common.gauss_rule import GaussRule
from twinbayes.design.bases.ranks import Ranks

BASES = [
    tb.Polynomial(4),
    tb.Spline(7),
    tb.Radial(5),
    tb.Logistic(5),
    tb.Tanh(5),
    tb.Fourier(2),
    tb.Wavelet(3),
    tb.Wavelet(2, "db2"),
]
each_basis = pytest.mark.parametrize("basis", BASES, ids=repr)
rng = np.random.default_rng(0)
x = rng.uniform(-2, 5, 80)
y = np.sin(x) + rng.normal(0, 0.1, 80)


def test_polynomials_are_formulaics():
    expected = formulaic.model_matrix("0 + poly(x, 6)", pd.DataFrame({"x": x}))
    assert_allclose(tb.Polynomial(6).fit_transform(x), expected, atol=1e-12)


def test_polynomials_stay_orthonormal_up_to_the_number_of_points():
    values = tb.Polynomial(19, constant=True).fit_transform(np.linspace(1e6, 1e6 + 1, 20))
    assert_allclose(values.T @ values, np.eye(20), atol=1e-4)


def test_among_several_columns_one_with_few_values_gets_the_degrees_it_can():
    values = tb.Polynomial(2).fit_transform(np.c_[x, x > 0])
    assert_allclose(values.T[2:] @ values[:, 2:], np.diag([1, 0]), atol=1e-12)


def test_raw_powers():
    values = tb.Polynomial(2, raw=True, constant=True).fit_transform([2, 3])
    assert values.tolist() == [[1, 2, 4], [1, 3, 9]]


def test_splines_are_scikit_learns_inside_and_outside_the_range():
    peer = SplineTransformer(n_knots=5, extrapolation="linear").fit(x[:, None])
    new = np.linspace(-4, 8, 50)
    assert_allclose(tb.Spline(7).fit(x).transform(new), peer.transform(new[:, None]), atol=1e-12)


def test_local_bases_follow_their_formulas():
    distance = x[:, None] - np.array([0, 2, 4])
    found = (
        basis(3, domain=(0, 4)).fit_transform(x) for basis in (tb.Radial, tb.Logistic, tb.Tanh)
    )
    expected = np.exp(-(distance**2) / 8), 1 / (1 + np.exp(-distance)), np.tanh(distance / 2)
    assert_allclose(list(found), expected)


def test_fourier_follows_its_formula():
    expected = [wave(2 * np.pi * k * x / 3) for k in (1, 2) for wave in (np.sin, np.cos)]
    assert_allclose(tb.Fourier(2, period=3).fit_transform(x).T, expected, atol=1e-12)


def test_haar_weights_are_the_wavelet_transform():
    signal, grid = y[:8], (np.arange(8) + 0.5) / 8
    weights = tb.Wavelet(3, domain=(0, 1)).fit_transform(grid).T @ signal / np.sqrt(8)
    assert_allclose(weights, np.concatenate(pywt.wavedec(signal, "haar")[1:]))


def test_smooth_wavelets_are_orthonormal():
    values = tb.Wavelet(3, "sym4", domain=(0, 1)).fit_transform((np.arange(2048) + 0.5) / 2048)
    assert_allclose(values.T @ values / 2048, np.eye(7), atol=1e-9)


@each_basis
def test_state_is_remembered_and_free_of_units(basis):
    new = np.linspace(-5, 9, 29)
    fitted = pickle.loads(pickle.dumps(clone(basis).fit(x)))
    values = fitted.transform(new)
    assert np.isfinite(values).all()
    assert_allclose(fitted.transform(new[3:4]), values[3:4])
    assert_allclose(clone(basis).fit(1e-3 * x + 7).transform(1e-3 * new + 7), values, atol=1e-8)


@each_basis
def test_a_basis_in_a_formula_and_on_arrays_is_one_model(basis):
    arguments = ", ".join(f"{name}={value!r}" for name, value in basis.get_params().items())
    written = tb.Regression.from_formula(f"y ~ {basis.name}(x, {arguments})", {"x": x, "y": y})
    direct = tb.solve(tb.Regression(x, y, basis=basis))
    assert_allclose(tb.solve(written).predict({"x": [0.5, 6]}), direct.predict([0.5, 6]))
    assert np.std(direct.predict(x) - y) < 0.5 * np.std(y)
    assert not hasattr(basis, "states_")


@each_basis
def test_weights_count_rows(basis):
    counts = np.arange(80) % 4
    weighted, repeated = clone(basis).fit(x, None, counts), clone(basis).fit(np.repeat(x, counts))
    assert_allclose(weighted.transform(x), repeated.transform(x), atol=1e-10)


def test_in_a_grid_search_with_named_output():
    frame = pd.DataFrame({"dose": x}, index=np.arange(80) + 100)
    pipeline = make_pipeline(tb.Spline(), Ridge(1e-3)).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"spline__size": [2, 8]}, cv=KFold(3)).fit(frame, y)
    assert search.best_params_ == {"spline__size": 8}
    output = search.best_estimator_[:-1].transform(frame)
    assert output.columns[0] == "spline(dose)[1]"
    assert output.index.equals(frame.index)


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore:Skipping check")
@pytest.mark.parametrize("basis", [type(basis)() for basis in BASES[:-1]], ids=repr)
def test_scikit_learns_own_checks(basis):
    assert sum(result["status"] == "passed" for result in check_estimator(basis)) > 40


def test_a_pipeline_takes_a_vector_and_the_global_output_setting():
    with sklearn.config_context(transform_output="pandas"):
        pipeline = make_pipeline(tb.Spline(), Ridge(1e-3)).fit(x, y)
    assert pipeline[-1].feature_names_in_[0] == "spline(x0)[1]"


def test_chunks_merge_to_the_moments_of_the_whole():
    counts = np.arange(80) % 3 + 1.0
    merged = GaussRule.of(x[:2], counts[:2], 4).merge(GaussRule.of(x[2:], counts[2:], 4))
    for power in range(8):
        assert merged.weights @ merged.points**power == pytest.approx(counts @ x**power)


@pytest.mark.parametrize("seed", range(5))
def test_two_passes_give_exact_quantiles_from_few_values(seed):
    rng, levels = np.random.default_rng(seed), np.linspace(0, 1, 7)
    values = rng.lognormal(0, 3, (8, 2000)) * (rng.random((8, 2000)) > seed / 10)
    counts = rng.integers(1, 4, values.shape)
    first = reduce(Ranks.merge, map(Ranks.of, values, counts, [500] * 8))
    second = Ranks.of(first.brackets(levels).snap(values.ravel()), counts.ravel(), None)
    assert first.slack > 0
    assert len(second.points) < values.size / 3
    assert_allclose(second.quantiles(levels), np.quantile(values.repeat(counts.flat), levels))


@pytest.mark.parametrize(
    ("basis", "cause"),
    [
        (tb.Spline(1), "size"),
        (tb.Spline(10**9), "size limit"),
        (tb.Radial(3, width=0), "width"),
        (tb.Tanh(3, domain=(1, 0)), "domain"),
        (tb.Polynomial(2.5), "degree"),
        (tb.Polynomial(3), "4 distinct values"),
        (tb.Fourier(2, period=-1), "period"),
        (tb.Wavelet(2, "morl"), "family"),
        (tb.Wavelet(40), "levels"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(basis, cause):
    with pytest.raises(tb.InputError, match=cause):
        basis.fit([1, 2, 3, 3, 2])


def test_formulas_and_bases_load_no_heavy_library():
    script = """
import sys, twinbayes as tb
tb.Regression.from_formula("y ~ spline(x, 4)", {"x": range(6), "y": [1, 3, 2, 5, 4, 6]})
tb.Radial(3).fit_transform([1, 2])
print({"sklearn", "pymc", "matplotlib", "dask"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
