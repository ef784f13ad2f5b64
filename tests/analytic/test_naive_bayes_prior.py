"""The default numeric prior, and what a classifier keeps of its rows."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import softmax
from sklearn import datasets
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import twinbayes as tb
from twinbayes.problems.naive_bayes.numeric_prior import NumericPrior

ANIMALS = np.array([0.02, 4, 70, 4000])


def classes(means, sds, rows, seed=0):
    y = np.arange(len(means)).repeat(rows)
    return np.random.default_rng(seed).normal(np.take(means, y), np.take(sds, y))[:, None], y


@pytest.mark.parametrize(
    ("means", "sds", "rows"),
    [
        (ANIMALS, 0.15 * ANIMALS, [100, 80, 60, 40]),
        (ANIMALS, 0.15 * ANIMALS, 5),
        ([0, 4, 1e9], [1, 1, 1], [100, 100, 3]),
        ([0, 4, 1e6, 1e6 + 4], [1, 1, 1, 1], [500, 500, 30, 30]),
        ([0, 4, 1e4, 2e4, 3e4], [1, 1, 1e3, 1e3, 1e3], 60),
        ([0, 0], [1e-3, 1e3], 60),
        ([0, 100], [0, 100], 100),
        ([0, 0.01, 4000], [0, 0, 600], [8, 4, 50]),
    ],
)
def test_a_wide_or_distant_class_blurs_no_other(means, sds, rows):
    X, y = classes(means, sds, rows)
    new, truth = classes(means, sds, 500, seed=1)
    best = stats.norm(means, np.maximum(sds, 1e-9)).logpdf(new).argmax(axis=1)
    assert tb.NaiveBayesClassifier().fit(X, y).score(new, truth) > (best == truth).mean() - 0.01


def test_a_wide_class_leaves_the_spread_of_small_narrow_classes_alone():
    X, y = classes([0, 3, 1e5], [1, 1, 1e4], 5)
    alone, beside = (tb.NaiveBayes(X[:rows], y[:rows]).numeric.rate for rows in (10, 15))
    assert beside == pytest.approx(alone)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_level_with_gaussian_nb_on_many_rows_and_ahead_on_few(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    models = tb.NaiveBayesClassifier(), GaussianNB()
    ours, theirs = (cross_val_score(model, X, y).mean() for model in models)
    assert ours > theirs - 0.01
    few = pd.Series(y).groupby(y).cumcount().to_numpy() < 5
    logs = (model.fit(X[few], y[few]).predict_log_proba(X[~few]) for model in models)
    ours, theirs = (-log[np.arange(len(log)), y[~few]].mean() for log in logs)
    assert ours < theirs


@pytest.mark.parametrize("seed", range(3))
def test_any_pieces_in_any_order_equal_one_fit(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=150)
    rare = rng.poisson(0.1 * y)
    X = np.column_stack([ANIMALS[y] * rng.normal(1, 0.15, 150), rare, -rare, y * rng.random(150)])
    first, *others = np.split(rng.permutation(150), [1, 3, 3, 40])
    exact, whole = tb.solve(tb.NaiveBayes(X[first], y[first])), tb.solve(tb.NaiveBayes(X, y))
    for piece in others:
        exact = exact.update(X[piece], y[piece])
    np.testing.assert_allclose(exact.problem.numeric, whole.problem.numeric)
    assert exact.log_evidence == pytest.approx(whole.log_evidence)


def test_rounding_error_is_not_a_feature():
    X = pd.DataFrame({"x": [0.0, 1, 5, 6], "total": [0.1 + 0.2, 0.1 + 0.2, 0.3, 0.3]})
    assert "total" in tb.NaiveBayes(X, [0, 0, 1, 1]).notes[0]


def test_a_labelled_prior_is_matched_by_name():
    X, y = pd.DataFrame({"a": [0.0, 1, 5, 6], "b": [9.0, 7, 8, 3]}), [0, 0, 1, 1]
    prior = tb.NormalGamma(pd.Series({"b": 20, "a": 10}), 1, tb.Gamma(2, 2))
    assert tb.NaiveBayes(X, y, numeric_prior=prior).numeric.mean.tolist() == [10, 20]


@pytest.mark.parametrize("form", [lambda X: X, list, lambda X: {"a": X[:, 0], "b": X[:, 1]}])
@pytest.mark.parametrize("dtype", [int, float])
def test_masked_cells_are_missing(form, dtype):
    cells = np.array([[1, 2], [2, -999], [3, 1], [7, 8], [-999, 6], [9, 9], [5, 5]], dtype)
    masked, blank = form(np.ma.masked_equal(cells, -999)), np.where(cells < 0, np.nan, cells)
    y = np.ma.masked_equal([0, 0, 0, 1, 1, 1, -1], -1)
    expected = tb.solve(tb.NaiveBayes(blank[:6], y.data[:6])).predictive(blank).probabilities
    with pytest.warns(tb.DataWarning, match="Dropped 1 row"):
        exact = tb.solve(tb.NaiveBayes(masked, y))
    with pytest.warns(tb.DataWarning, match="Dropped 1 row"):
        classifier = tb.NaiveBayesClassifier().fit(masked, y)
    np.testing.assert_allclose(exact.predictive(masked).probabilities, expected)
    np.testing.assert_allclose(classifier.predict_proba(masked), expected)


@pytest.mark.parametrize("fit", [tb.NaiveBayes, tb.NaiveBayesClassifier().fit])
def test_masked_weights_and_shuffled_labels_are_refused(fit):
    X, y = pd.DataFrame({"x": [0.0, 1, 5, 6]}), pd.Series([0, 0, 1, 1])
    with pytest.raises(tb.InputError, match="masked"):
        fit(X, y, sample_weight=np.ma.masked_equal([1, 1, 9, 1], 9))
    with pytest.raises(tb.InputError, match="index of y"):
        fit(X, y[::-1])


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array])
def test_a_problem_keeps_its_own_copy_of_the_rows(form):
    X = form(np.array([[1.0, 2], [3, 1], [4, 4]]))
    problem = tb.NaiveBayes(X, [0, 0, 1])
    before = problem.observed()
    X[0, 0] = 9
    np.testing.assert_array_equal(problem.observed(), before)


def test_pickles_hold_no_rows():
    X, y = classes([0, 3], [1, 1], 2000)
    exact = tb.solve(tb.NaiveBayes(X, y))
    for fitted in (exact, tb.NaiveBayesClassifier().fit(X, y)):
        saved = pickle.dumps(fitted)
        assert len(saved) < 4000
        np.testing.assert_array_equal(pickle.loads(saved).predict(X), exact.predict(X))
    later = pickle.loads(pickle.dumps(exact)).update(X[:5], y[:5])
    assert later.log_evidence == exact.update(X[:5], y[:5]).log_evidence


def test_a_problem_is_rebuilt_from_its_tally_and_numbers_for_each_feature():
    X, y = classes([0, 3], [1, 2], 6)
    prior = NumericPrior(np.array([0]), *np.array([[1.0], [0.5], [2], [7]]))
    training = replace(tb.NaiveBayes(X, y).training, pieces=None)
    stated = tb.NaiveBayes(X, y, numeric_prior=tb.NormalGamma(1, 2, tb.Gamma(2, 7)))
    rebuilt = tb.solve(tb.NaiveBayes(training, numeric_prior=prior))
    assert rebuilt.log_evidence == tb.solve(stated).log_evidence


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("share", [50, 10_000], ids=["in threads", "whole"])
def test_documents_match_scipy_however_they_are_stored(size, share, monkeypatch):
    monkeypatch.setattr("twinbayes.problems.naive_bayes.words.SHARE_CELLS", share)
    rng = np.random.default_rng(0)
    words, y = rng.zipf(1.5, (80, 12)) % 9, np.arange(80) % size
    repeats = sparse.csr_array((np.ones(960), words.ravel(), np.arange(81) * 12), (80, 9))
    counts, weights = repeats.toarray(), rng.integers(1, 4, 80)
    exact = tb.solve(tb.NaiveBayes(repeats, y, sample_weight=weights))
    assert repeats.nnz == 960
    tables = 1 + np.array([weights[y == k] @ counts[y == k] for k in range(size)])
    logs = np.transpose([stats.dirichlet_multinomial(a, 12).logpmf(counts) for a in tables])
    expected = softmax(logs + np.log(1 + np.bincount(y, weights)), axis=1)
    np.testing.assert_allclose(exact.predictive(repeats).probabilities, expected)
    constant = weights @ stats.multinomial(12, np.full(9, 1 / 9)).logpmf(counts)
    assert exact.problem.tally.log_constant == pytest.approx(
        constant + 12 * weights.sum() * np.log(9)
    )
