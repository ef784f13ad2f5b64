import dataclasses
import json

import numpy as np
import pytest
from real_tables import tables

import twinbayes as tb


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, :2] @ [2, -1] + rng.normal(size=rows)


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


def test_a_default_problem_compares_the_two_precisions_integrated_and_maximised():
    problem = tb.Regression(*table(30, 3))
    comparison = tb.full_vs_empirical(problem)
    for fit, prior in [
        (comparison.full, tb.FullBayes()),
        (comparison.empirical, tb.EmpiricalBayes()),
    ]:
        assert fit.log_evidence == tb.solve(problem.with_prior(prior)).log_evidence
    assert "in place of the prior Broad()" in repr(comparison)
    found = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert (
        found["empirical_precisions"]["weight_precision"] == comparison.empirical.weight_precision
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        comparison.mass_held = 1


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


def test_a_row_whose_removal_leaves_a_constant_target_is_still_predicted():
    problem = tb.Regression([80, 75, 62], [37, 37, 28])
    assert np.isfinite(tb.full_vs_empirical(problem).mass_held)
