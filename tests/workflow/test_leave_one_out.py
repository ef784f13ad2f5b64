"""Leave-one-out against refitting, and the two verdicts that are built on it."""

import numpy as np
import pandas as pd
import pytest
from real_tables import tables

import twinbayes as tb
from twinbayes.analytic.one_block.leave_one_out import left_out_errors, scored_rows


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, :2] @ [2, -1] + rng.normal(size=rows)


@pytest.mark.parametrize("shape", [(15, 3), (8, 6), (8, 14)], ids=["tall", "one row spare", "wide"])
@pytest.mark.parametrize(
    "prior",
    [tb.FullBayes(tb.HalfCauchySd(1), tb.HalfNormalSd(2)), tb.EmpiricalBayes()],
    ids=["full", "empirical"],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_refitting_without_the_row(shape, prior, weighted):
    X, y = table(*shape)
    y[3] += 12
    counts = np.resize([1, 2.5, 0.5], len(y)) if weighted and shape == (15, 3) else np.ones(len(y))
    problem = tb.Regression(X, y, prior, standardize=False, sample_weight=counts)
    for row, error in enumerate(left_out_errors(tb.solve(problem), scored_rows(problem))):
        fewer = np.where(np.arange(len(y)) == row, np.maximum(counts - 1, 0), counts)
        refit = tb.solve(tb.Regression(X, y, prior, standardize=False, sample_weight=fewer))
        law = refit.predictive(X[row])
        assert error.mean() + y[row] == pytest.approx(law.mean()[0], abs=1e-6)
        # A fit with no noise and no free direction predicts with no spread at all.
        assert error.std() == pytest.approx(law.std()[0], rel=1e-6, abs=1e-12)
        if error.std() > 1e-12:
            assert error.logpdf(0) == pytest.approx(law.logpdf(y[row])[0], rel=1e-5)


def test_empirical_bayes_is_enough_with_many_rows_and_not_with_few():
    many, few = (tb.full_vs_empirical(tb.Regression(*table(rows, 6))) for rows in (2000, 10))
    assert (many.verdict, few.verdict) == ("enough", "not enough")
    assert (many.mass_held, many.width_ratio) == pytest.approx((0.9, 1), abs=0.005)
    assert few.mass_held < 0.85
    assert repr(few).startswith("Empirical Bayes is not enough here")


def test_weights_forced_to_zero_are_a_caution():
    X, y = table(500, 2)
    comparison = tb.full_vs_empirical(tb.Regression(X, y - X @ np.linalg.lstsq(X, y)[0]))
    assert (comparison.verdict, comparison.boundary) == (
        "enough for prediction",
        "weight_precision",
    )


def test_default_intervals_cover_on_real_tables():
    rng, covered = np.random.default_rng(0), []
    for _, X, y in tables():
        for _ in range(25):
            train, test = np.split(rng.permutation(len(y))[:30], [10])
            low, high = (
                tb.solve(tb.Regression(X[train], y[train])).predictive(X[test]).interval(0.9)
            )
            covered.append(np.mean((low < y[test]) & (y[test] < high)))
    assert 0.87 < np.mean(covered) < 0.93


@pytest.mark.parametrize(
    ("spoil", "concern"),
    [
        (lambda X, y: y + 2 * np.square(X[:, 0] - X[:, 1] / 2), "bend"),
        (lambda X, y: 2 * X[:, 0] + np.exp(X[:, 0]) * (y - X[:, :2] @ [2, -1]), "noise grows"),
        (lambda X, y: y + 9 * (np.arange(len(y)) == 2500), "Row 2501 is an outlier"),
    ],
)
def test_a_poor_fit_is_named(spoil, concern):
    X, y = table(3000, 3)
    assert not tb.check_fit(tb.Regression(X, y)).concerns
    assert concern in " ".join(tb.check_fit(tb.Regression(X, spoil(X, y))).concerns)


def test_rows_keep_their_numbers_when_others_are_dropped():
    X, y = table(30, 2)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    frame.loc[2, "a"], frame.loc[20, "y"] = np.nan, 40
    with pytest.warns(tb.DataWarning):
        problem = tb.Regression.from_formula("y ~ a + b", frame)
    assert tb.check_fit(problem).influential.index[0] == 21
