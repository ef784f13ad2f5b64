"""Full Bayes against brute-force integration of dense normal densities."""

import numpy as np
import pytest
from dense_blocks import Dense, integrated, table

import twinbayes as tb

NEAR_ZERO, NOISE = (0, 12, 0.3), (0.2, 6, 0.05)
CASES = {
    "no ratio": ("y ~ x + z", {"x": tb.Gaussian(3, sd=0.5)}, [NOISE], [60]),
    "one factor": ("y ~ x + (1 | d)", None, [NEAR_ZERO, NOISE], [40, 50]),
    "heavy tails": (
        "y ~ x + (1 | d)",
        {".": tb.Flat(), "1|d": tb.HalfCauchySd(0.2), "noise": tb.HalfCauchySd(1)},
        [(0, 1e4, 0.1), NOISE],
        [90, 50],
    ),
    "gamma": (
        "y ~ x + (1 | b)",
        {"1|b": tb.Gamma(1, 0.01), "noise": tb.Gamma(2, 1)},
        [(0.01, 1e4, 0.001), NOISE],
        [120, 50],
    ),
    "smooth": ("y ~ s(z, k=7)", tb.Flat(), [(0, 400, 0.3), NOISE], [80, 50]),
    "known noise": ("y ~ x + (1 | b) + (1 | d)", tb.Gaussian(0, 1, 2), [NEAR_ZERO] * 2, [44, 44]),
    "relative": ("y ~ x + z + (1 | d)", tb.GPrior(5), [NEAR_ZERO, NOISE], [50, 50]),
    "nested": ("y ~ x + (1 | a) + (1 | b)", None, [NEAR_ZERO, NEAR_ZERO, NOISE], [26, 26, 40]),
}


@pytest.mark.parametrize("case", CASES)
def test_up_to_two_ratios_match_brute_force_to_a_millionth(case):
    formula, prior, ranges, counts = CASES[case]
    problem = tb.Regression.from_formula(formula, table(24), prior)
    fit = tb.solve(problem)
    evidence, points, mass = integrated(problem, ranges, counts)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-6)
    assert fit.quadrature_error < 1e-6
    for name, values in points.items():
        mean = mass @ values
        sd = np.sqrt(mass @ (values - mean) ** 2)
        assert fit.marginal(name).mean() == pytest.approx(mean, abs=1e-6 * sd + 1e-12)
        assert fit.marginal(name).std() == pytest.approx(sd, rel=1e-6, abs=1e-12)
    for k, name in enumerate(list(points)[: min(len(ranges), 1 + (len(ranges) < 3))]):
        cut = [*ranges[:k], (ranges[k][0], fit.marginal(name).ppf(0.2), ranges[k][2])]
        below = integrated(problem, cut + ranges[k + 1 :], counts)[0]
        assert np.exp(below - evidence) == pytest.approx(0.2, abs=1e-6)


def test_weights_effects_and_predictions_match_brute_force():
    from dense_blocks import all_columns
    from scipy import stats

    data = table(24)
    problem = tb.Regression.from_formula("y ~ x + (1 | d)", data)
    fit, dense = tb.solve(problem), Dense(problem)
    _, points, mass = integrated(problem, [NEAR_ZERO, NOISE], [60, 36])
    each = [dense.given({k: v[i] for k, v in points.items()})[1:] for i in range(len(mass))]
    means, covs = map(np.array, zip(*each, strict=True))
    new = data[:2].assign(d=[0, 99])
    A = all_columns(problem.design, problem.design.code(new))
    unseen = np.outer(points["1|d_sd"] ** 2, [0, 1]) + points["noise_sd"][:, None] ** 2
    unit = np.eye(means.shape[1])
    for law, rows, extra in [
        (fit.marginal("intercept"), unit[:1], 0),
        (fit.marginal("x"), unit[1:2], 0),
        (fit.marginal("1|d"), unit[2:], 0),
        (fit.predictive(new), A, unseen),
        (fit.predictive(new[["x"]], groups=False, noise=False), A * (np.arange(len(unit)) < 2), 0),
    ]:
        loc, variance = means @ rows.T, np.einsum("ij,njk,ik->ni", rows, covs, rows) + extra
        sd = np.sqrt(mass @ (variance + (loc - mass @ loc) ** 2))
        assert (law.mean() - mass @ loc) / sd == pytest.approx(0, abs=1e-6)
        assert law.std() / sd == pytest.approx(1, abs=1e-6)
        below = mass @ stats.norm.cdf(law.ppf(0.05), loc, np.sqrt(variance))
        assert below == pytest.approx(0.05, abs=1e-6)
    assert fit.covariance[0, 0] == pytest.approx(fit.marginal("x").var())
