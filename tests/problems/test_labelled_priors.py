"""A prior's mean and covariance are matched to the columns by name wherever they have labels."""

import numpy as np
import pandas as pd
import pytest

import twinbayes as tb

X = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["a", "b", "c"])
Y = X.a + 0.1 * np.arange(6)
MEAN = pd.Series({"a": 1.0, "b": 2.0, "c": 3.0})
COV = pd.DataFrame([[1, 0.2, 0], [0.2, 2, 0.1], [0, 0.1, 0.3]], MEAN.index, MEAN.index)
OTHER = ["c", "a", "b"]


def weights(prior):
    return tb.solve(tb.Regression(X, Y, prior)).weights


@pytest.mark.parametrize(
    "make", [lambda m, c: tb.Gaussian(m, c, 2), lambda m, c: tb.NormalGamma(m, c, tb.Gamma(2, 1))]
)
def test_labels_in_any_order(make):
    expected = weights(make(MEAN.to_numpy(), COV.to_numpy()))
    assert weights(make(MEAN[OTHER], COV.loc[OTHER[::-1], OTHER])) == pytest.approx(expected)
    assert weights(make(dict(MEAN[OTHER]), COV)) == pytest.approx(expected)


def test_sds_and_the_lassos_mean_are_matched_too():
    expected = weights(tb.Gaussian(0, MEAN.to_numpy() ** 2, 2))
    assert weights(tb.Gaussian(sd=MEAN[OTHER], noise_precision=2)) == pytest.approx(expected)
    expected = weights(tb.PowerExponential(1, 1, 2, MEAN.to_numpy()))
    assert weights(tb.PowerExponential(1, 1, 2, MEAN[OTHER])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (tb.Gaussian(MEAN.rename({"c": "d"}), 1, 1), "label 'd'"),
        (tb.Gaussian(MEAN[:2], 1, 1), "no value for the column 'c'"),
        (tb.Gaussian(MEAN[OTHER], [1, 2, 3], 1), "label both"),
    ],
)
def test_labels_that_do_not_fit(prior, message):
    with pytest.raises(tb.InputError, match=message):
        weights(prior)
