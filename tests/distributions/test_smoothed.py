"""Distributions recovered from quadrature points, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from twinbayes.distributions.inverse_power import InversePower
from twinbayes.distributions.smoothed import Smoothed, Stacked

LEVELS = np.array([0.001, 0.05, 0.5, 0.95, 0.999])


def on_a_grid(exact, scale):
    if scale is None:
        values = np.tanh(np.arange(-9, 9, 0.1))
        return Smoothed(values, exact.pdf(values) * (1 - values**2), None, 1e-7)
    values = scale * np.sinh(np.arange(0.025, 9, 0.05))
    return Smoothed(values, exact.pdf(values) * np.hypot(values, scale), scale, 1e-7)


@pytest.mark.parametrize(
    ("exact", "scale"),
    [(stats.halfnorm(0, 2), 1.0), (stats.lognorm(0.4, 0, 9), 0.1), (stats.beta(5, 2, -1, 2), None)],
)
def test_the_verbs_match(exact, scale):
    law, x = on_a_grid(exact, scale), exact.ppf(LEVELS)
    assert law.cdf(x) == pytest.approx(LEVELS, abs=2e-6)
    assert law.cdf(law.ppf(LEVELS)) == pytest.approx(LEVELS, abs=1e-7)
    assert law.logpdf(x) == pytest.approx(exact.logpdf(x), abs=1e-3)
    assert law.ppf([0, 1]) == pytest.approx(exact.support())
    assert law.cdf([-2, np.inf]).tolist() == [0, 1]
    assert law.logpdf(-2) == -np.inf
    assert np.isnan([law.cdf(np.nan), law.ppf(2)]).all()


def test_precisions_and_arrays():
    sd, exact = on_a_grid(stats.lognorm(0.4), 0.1), stats.lognorm(0.8)
    both = Stacked([InversePower(sd, 2, exact.mean(), exact.var()), sd])
    x = np.column_stack([exact.ppf(LEVELS), stats.lognorm(0.4).ppf(LEVELS)])
    assert both.ppf(LEVELS[:, None]) == pytest.approx(x, rel=1e-3)
    assert both.cdf(x) - LEVELS[:, None] == pytest.approx(0, abs=2e-6)
    assert both.logpdf(x)[:, 0] == pytest.approx(exact.logpdf(x[:, 0]), abs=1e-3)
