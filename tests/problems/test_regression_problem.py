"""What a regression means: units, weights, updating, the pass over the rows, and bad input."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import twinbayes as tb
from twinbayes.design.one_pass import summarise

D = np.arange(6.0), np.array([0.1, 1.3, 1.8, 3.4, 3.7, 5.2])
FREE_OF_UNITS = [
    tb.Broad(),
    tb.FullBayes(),
    tb.EmpiricalBayes(),
    tb.Flat(),
    tb.GPrior(9),
    tb.ZellnerSiow(),
]
GIVEN_NUMBERS = [
    tb.Gaussian(0.5, 2, 3),
    tb.NormalGamma(0, 2, tb.Gamma(2, 1)),
    tb.FullBayes(tb.Gamma(1, 1), tb.Gamma(2, 1)),
]
seeds, powers = st.integers(0, 10**6), st.integers(-12, 12)


def table(seed, rows=14):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, X @ [1, -1, 0] + rng.normal(size=rows), rng.normal(size=(4, 3))


def bounds(problem, new):
    return np.array(tb.solve(problem).predictive(new).interval(0.9))


@given(seeds, st.sampled_from(FREE_OF_UNITS), st.tuples(powers, powers, powers), powers)
def test_units_and_origins_change_no_prediction(seed, prior, x_powers, y_power):
    X, y, new = table(seed)
    x_unit, y_unit = -(10.0 ** np.array(x_powers)), 10.0**y_power
    moved = tb.Regression((X + 1000) * x_unit, (y - 50) * y_unit, prior)
    expected = bounds(tb.Regression(X, y, prior), new)
    assert bounds(moved, (new + 1000) * x_unit) / y_unit + 50 == pytest.approx(expected, abs=1e-7)


@given(
    seeds, st.sampled_from(FREE_OF_UNITS + GIVEN_NUMBERS), st.sampled_from([14, 100]), st.booleans()
)
def test_a_weight_counts_rows(seed, prior, rows, intercept):
    X, y, new = table(seed, rows)
    counts = np.arange(rows) % 4
    weighted = tb.Regression(X, y, prior, intercept=intercept, sample_weight=counts)
    repeated = tb.Regression(X.repeat(counts, 0), y.repeat(counts), prior, intercept=intercept)
    assert bounds(weighted, new) == pytest.approx(bounds(repeated, new), abs=1e-7)
    assert tb.solve(weighted).log_evidence == pytest.approx(tb.solve(repeated).log_evidence)


@given(seeds, st.sampled_from(GIVEN_NUMBERS), st.lists(st.integers(1, 14), min_size=1))
def test_updating_in_pieces_equals_one_fit(seed, prior, cuts):
    X, y, new = table(seed)
    pieces = zip(np.split(X, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    exact = tb.solve(tb.Regression(*next(pieces), prior))
    for piece in pieces:
        exact = exact.update(*piece)
    whole = tb.solve(tb.Regression(X, y, prior))
    assert exact.log_evidence == pytest.approx(whole.log_evidence, abs=1e-8)
    assert exact.predictive(new).ppf(0.9) == pytest.approx(whole.predictive(new).ppf(0.9), abs=1e-7)


@pytest.mark.parametrize("prior", [tb.Flat(), tb.GPrior(9), *GIVEN_NUMBERS], ids=repr)
def test_evidences_chain(prior):
    X, y, _ = table(0)
    exact = tb.solve(tb.Regression(X[:8], y[:8], prior))
    total = exact.log_evidence
    for row, target in zip(X[8:], y[8:], strict=True):
        total += exact.predictive(row).logpdf(target)[0]
        exact = exact.update(row, target)
    assert exact.log_evidence == pytest.approx(total, abs=1e-7)


def test_a_column_that_was_constant_is_learnt_once_it_varies():
    X, y, _ = table(0, 200)
    X[:20, 0] = 0
    first = tb.solve(tb.Regression(X[:20], y[:20]))
    assert first.weights[0] == 0
    assert "'x0'" in first.problem.notes[0]
    assert first.update(X[20:], y[20:]).weights[0] == pytest.approx(1, abs=0.3)


def test_the_intercepts_uncertainty_is_in_every_prediction():
    for shift in (0, 1000):
        exact = tb.solve(tb.Regression(D[0] + shift, D[1], tb.EmpiricalBayes()))
        expected = np.sqrt((1 + 1 / 6) / exact.noise_precision)
        assert exact.predictive(2.5 + shift).std() == pytest.approx(expected)


@pytest.mark.parametrize("prior", FREE_OF_UNITS, ids=repr)
@pytest.mark.parametrize("level", [3, 0])
def test_a_constant_target(prior, level):
    law = tb.solve(tb.Regression(D[0], np.full(6, level), prior)).predictive([2.0, 9.0])
    assert law.mean() == pytest.approx(level)
    assert ((law.std() > 0) & (law.std() < 1e-9)).all()


def test_nearly_noiseless_data_get_their_noise_level(reference):
    rows, published = reference.table("nist_pontius.csv"), reference.expected["nist"]["Pontius"]
    exact = tb.solve(tb.Regression(np.c_[rows["x"], rows["x"] ** 2.0], rows["y"]))
    noise = exact.marginal("noise_precision").median() ** -0.5
    assert noise == pytest.approx(float(published["published"]["residual_sd"]), rel=0.03)


INPUTS = {
    "about zero": lambda X: X,
    "far from zero": lambda X: X + 1e8,
    "Fortran order": np.asfortranarray,
    "strided": lambda X: X[:, ::2],
    "float32": lambda X: (X + 100).astype(np.float32),
    "integers": lambda X: (X * 1e9).astype(np.int64),
    "a constant column": lambda X: np.c_[X, np.full(len(X), 0.1)],
    "ill-conditioned": lambda X: np.c_[X, X[:, 0] + 1e-7 * X[::-1, 1]],
}


@pytest.mark.parametrize("kind", INPUTS)
def test_every_path_through_the_rows_matches_a_plain_qr(kind):
    rng = np.random.default_rng(0)
    X, y = INPUTS[kind](rng.normal(size=(30_000, 6))), rng.normal(size=30_000)
    whole = np.c_[X.astype(float), y]
    centred = whole - whole[0]
    expected = np.linalg.svd(centred - centred.mean(axis=0), compute_uv=False)
    for summary in (summarise(X, y), summarise(X[:40], y[:40]).merge(summarise(X[40:], y[40:]))):
        found = np.linalg.svd(summary.factor, compute_uv=False)
        assert found == pytest.approx(expected[: len(found)], rel=1e-8, abs=1e-12)
        assert summary.means == pytest.approx(whole.mean(axis=0), rel=1e-11, abs=1e-13)


def test_later_changes_to_the_arrays_never_give_a_wrong_answer():
    X, y, _ = table(0)
    small = tb.Regression(X, y)
    X[0, 0] = 99
    assert small.X[0, 0] != 99
    with pytest.raises(AttributeError, match="immutable"):
        small.prior = tb.Flat()
    X, y, _ = table(0, 100_000)
    large = tb.Regression(X, y)
    law = tb.solve(large).predictive(X)
    X[5, 0] = 99
    for use in (lambda: large.X, law.std):
        with pytest.raises(tb.InputError, match="changed since"):
            use()


def test_distributions_follow_scipys_conventions():
    exact = pickle.loads(pickle.dumps(tb.solve(tb.Regression(*D))))
    law = exact.predictive([0.0, 2.0, 7.0])
    assert (
        law.cdf(np.zeros((4, 1))).shape == law.rvs(size=(4, 3)).shape == law.rvs(4).shape == (4, 3)
    )
    assert law.ppf([[0], [1]]).tolist() == [[-np.inf] * 3, [np.inf] * 3]
    assert law.sf(1.0) == pytest.approx(1 - law.cdf(1.0))
    assert np.ndim(exact.marginal("intercept").ppf(0.3)) == 0
    assert stats.kstest(law.cdf(law.rvs(3000, random_state=0)).ravel(), "uniform").pvalue > 1e-3
    assert list(exact.summary(0.8).columns[3:5]) == ["eti80_lb", "eti80_ub"]


def spoilt(rows, value):
    X = table(0, rows)[0]
    X[7, 1] = value
    return X, np.arange(rows)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tb.Regression(*spoilt(14, np.nan)), "X has NaN at row 7, column 1"),
        (lambda: tb.Regression(*spoilt(999, np.inf)), "X has an infinite value at row 7, column 1"),
        (lambda: tb.Regression(*spoilt(999, 1e200)), "rescale"),
        (lambda: tb.Regression(D[0] * 1e-200, D[1]), "spread of 'x0'"),
        (lambda: tb.Regression([1, 2, 3], [1, np.nan, 2]), "y has NaN at row 1"),
        (lambda: tb.Regression([1, 2, 3], [1, 2]), "X has 3 rows, but y has 2"),
        (lambda: tb.Regression(np.empty((0, 2)), []), "no rows"),
        (lambda: tb.Regression(["a", "b"], [1, 2]), "X must be an array of numbers"),
        (lambda: tb.Regression([1], [1]), "at least 2 rows"),
        (lambda: tb.Regression(*D, "full"), "prior must be one of"),
        (lambda: tb.Regression(*D, tb.FullBayes), "prior must be one of"),
        (lambda: tb.Regression(*D, tb.Gaussian([0, 0], 1, 1)), "mean is for 2 weights"),
        (lambda: tb.Regression(*D, sample_weight=[1, 1, -1, 1, 1, 1]), "negative at row 2"),
        (lambda: tb.Regression(np.c_[D[0], 2 * D[0]], D[1], tb.Flat()), "combination of other"),
        (lambda: tb.Regression(np.broadcast_to(1.0, (10**5, 10**5)), np.ones(10**5)), "size limit"),
        (lambda: tb.Gaussian(0, [[1, 2], [2, 1]], 1), "positive definite"),
        (lambda: tb.Gaussian(0, 1, 0), "noise_precision must be a positive"),
        (lambda: tb.Gamma(-1, 1), "shape must be a positive"),
        (lambda: tb.FullBayes(weight_precision=2), "weight_precision must be a Gamma"),
        (lambda: tb.PowerExponential(0.5, 1, 1), "q must be at least 1"),
        (lambda: tb.solve(tb.Regression(*D)).marginal("slope"), "no variable 'slope'"),
        (lambda: tb.solve(tb.Regression(*D)).predictive([[1, 2]]), "2 columns, but the fit had 1"),
        (lambda: tb.solve(tb.Regression(*D)).predictive([np.nan]), "X has NaN"),
        (
            lambda: tb.solve(tb.Regression([1], [1], tb.FullBayes(*[tb.Gamma(1e-3, 1)] * 2))),
            "vague",
        ),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(tb.InputError, match=cause):
        make()
