"""Random formulas give formulaic's columns, under its names."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import twinbayes as tb
from twinbayes.design.sources import from_formula

FACTORS = [
    *("x", "z", "w", "g", "h", "flag", "C(k)", "C(g, Sum)", "C(h, Helmert)", "C(k, Poly)"),
    *("C(h, Diff)", "C(g, Treatment('b'))", "C(h, contr.SAS)", "C(x > 2)", "log(x)", "I(z**2)"),
    *("{x / w}", "scale(z)", "center(w)", "poly(w, 2)", "bs(x, df=4)", "cr(z, df=3)"),
    *("cc(w, df=3)", "bs(z, df=4, include_intercept=True)", "scale(poly(x, 2))", "`a b`"),
]


def random_terms(rng, factors, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(factors)
    left, right = (random_terms(rng, factors, depth - 1) for _ in range(2))
    forms = ["{} + {}", "{} + {}", "({}):({})", "({}) * ({})", "({}) / ({})", "{} - {}", "{}:{}"]
    return rng.choice([*forms, "({} + {})**2", "({}) %in% ({})", "{} * {}"]).format(left, right)


@pytest.mark.parametrize(("seed", "count"), [(0, 80)])
def test_random_formulas_give_formulaics_columns(seed, count):
    rng, compared = np.random.default_rng(seed), 0
    data = pd.DataFrame(rng.uniform(1, 3, (30, 5)), columns=["y", "x", "z", "w", "a b"])
    data = data.assign(g=list("abc") * 10, h=list("sst") * 5 + list("tuv") * 5)
    data = data.assign(k=rng.permutation(30) % 3 + 9, flag=rng.random(30) < 0.5)
    for _ in range(count):
        terms = random_terms(rng, rng.choice(FACTORS, 5, replace=False), rng.integers(1, 4))
        formula = "y ~ " + rng.choice(["{}", "{}", "0 + {}", "{} - 1"]).format(terms)
        try:
            design, _, intercept = from_formula(formula, data)
        except tb.InputError as error:
            assert "for arithmetic write" in str(error), formula  # noqa: PT017
            continue
        try:
            expected = formulaic.model_matrix(formula, data).rhs
        except TypeError:  # Formulaic fails on (x - x) / z.
            continue
        assert intercept == ("Intercept" in expected), formula
        expected = expected.drop(columns="Intercept", errors="ignore")
        assert design.names == tuple(expected.columns), formula
        assert_allclose(design.matrix(data), expected.to_numpy(float), atol=1e-10, err_msg=formula)
        compared += 1
    assert compared > count / 2
