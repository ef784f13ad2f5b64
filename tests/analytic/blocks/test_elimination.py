"""Every shape of model at known sds, against one dense covariance matrix of the rows."""

from dataclasses import replace

import numpy as np
import pytest
from dense_blocks import Dense, all_columns, table
from scipy import sparse

import twinbayes as tb
from twinbayes.analytic.blocks import system
from twinbayes.analytic.linear.functions import LinearFunctions

MODELS = [
    ("y ~ x + (1 | a)", None),
    ("y ~ 0 + (1 | a)", None),
    ("y ~ 0 + x + (0 + x + z | b)", tb.Flat()),
    ("y ~ x + (x + z + w | b)", None),
    ("y ~ x + (x || a) + (1 | d)", tb.GPrior(9)),
    ("y ~ x + (x | a) + (z | b) + (x | c)", None),
    ("y ~ x + (1 | a) + (x | b) + (1 | c) + (z | d) + (1 | e)", tb.Flat()),
    ("y ~ x + (x | a) + (x || e) + (z | d) + s(z, k=6)", None),
    ("y ~ s(z, k=7) + s(x, k=5)", tb.FullBayes()),
    ("y ~ x + z + w + (1 | e)", {"x": tb.Gaussian(2, sd=0.3), "z": tb.Flat(), ".": tb.FullBayes()}),
    ("y ~ x + I(2 * x) + C(d) + (1 | d)", {".": tb.Gaussian(1, sd=2)}),
]


def at_random_sds(problem, rng):
    """The problem with numbers for its unknowns, and those numbers as variables."""
    values, columns, groups = {"noise_sd": 0.8}, [], []
    for block in problem.blocks.columns:
        unknown = f"{block.name}_sd" in problem.variables
        columns.append(replace(block, sd=rng.uniform(0.3, 2)) if unknown else block)
    for group in problem.blocks.groups:
        sds = rng.uniform(0.3, 2, len(group.sds))
        correlation = np.atleast_2d(np.corrcoef(rng.normal(size=(len(sds), 6))))
        groups.append(replace(group, sds=tuple(sds.tolist()), correlation=correlation))
        values |= group.reported(correlation * np.outer(sds, sds))
    known = replace(problem.blocks, columns=tuple(columns), groups=tuple(groups), noise=0.8**-2)
    return problem.with_prior(known), values


def flattened(design, draws):
    """Draws of every unknown, in the order of `all_columns`."""
    count = len(draws["weights"])
    parts = [draws.get("intercept", np.zeros(count))[:, None], draws["weights"]]
    parts += [draws[smooth.name] for smooth in design.smooths]
    for term in design.group_terms:
        parts.append(np.stack([draws[name] for name in term.names], -1).reshape(count, -1))
    return np.hstack(parts)


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize(("formula", "prior"), MODELS)
def test_known_sds_match_dense_algebra(formula, prior, rows, monkeypatch):
    if rows == 400:  # Crossed factors are now sparse; and nothing is stored for each pattern.
        monkeypatch.setattr(system, "STORED_CELLS", 2000)
    rng, data = np.random.default_rng(1), table(rows)
    problem, values = at_random_sds(tb.Regression.from_formula(formula, data, prior), rng)
    fit, design = tb.solve(problem), problem.design
    evidence, mean, cov = Dense(problem).given(values)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-8)
    ordinary = slice(1, 1 + design.ordinary_width)
    assert fit.weights == pytest.approx(mean[ordinary], abs=1e-9)
    assert fit.covariance == pytest.approx(cov[ordinary, ordinary], abs=1e-9)

    # Shuffled columns put classes in schools that are not theirs.
    new = data.apply(lambda column: rng.permutation(column.to_numpy()))[:30]
    A, law = all_columns(design, design.code(new)), fit.predictive(new)
    assert fit.predict(new) == pytest.approx(A @ mean, abs=1e-9)
    assert law.mean() == pytest.approx(A @ mean, abs=1e-9)
    assert law.var() == pytest.approx(np.diag(A @ cov @ A.T) + 0.64, abs=1e-9)
    left, total = data.y - fit.predict(), data.y - problem.intercept * data.y.mean()
    assert fit.r_squared == pytest.approx(1 - left @ left / (total @ total))

    loadings = rng.normal(size=(3, len(mean))) * (rng.random((3, len(mean))) < 0.4)
    sizes = [1, design.width, *(len(t.levels) * len(t.effects) for t in design.group_terms)]
    intercept, weights, *groups, _ = np.split(loadings, np.cumsum(sizes), axis=1)
    matrices = tuple(map(sparse.csr_array, groups))
    law = fit.law(LinearFunctions(np.full(3, 7.0), intercept[:, 0], weights, matrices))
    assert law.mean() == pytest.approx(7 + loadings @ mean, abs=1e-8)
    assert law.var() == pytest.approx(np.diag(loadings @ cov @ loadings.T), abs=1e-8)

    if rows == 60:
        spreads, vectors = np.linalg.eigh(cov)
        whitening = vectors[:, spreads > 1e-9] / np.sqrt(spreads[spreads > 1e-9])
        white = (flattened(design, fit.draw(4000, seed=0)) - mean) @ whitening
        assert np.abs(white.mean(axis=0)).max() < 5 / np.sqrt(4000)
        assert np.abs(np.cov(white.T) - np.eye(white.shape[1])).max() < 7 / np.sqrt(4000)


@pytest.mark.parametrize(("formula", "prior"), MODELS)
def test_a_batch_of_nodes_equals_each_node_alone(formula, prior):
    """The mixtures use batches, where the test above has one node."""
    from twinbayes.analytic.blocks import functions, laws
    from twinbayes.analytic.blocks.nodes import Components

    problem = tb.Regression.from_formula(formula, table(), prior)
    fit, rng = tb.solve(problem.empirical()), np.random.default_rng(2)
    points, variance = rng.uniform(0.2, 0.9, (70, fit.model.size)), rng.uniform(0.5, 2, (70, 2))
    nodes = Components(points, variance, np.full((70, 2), 1 / 140), None, 0.0)
    targets = functions.of_rows(problem.design, fit.coded(table(seed=1)[:5]), noise=True)
    together = np.array(laws.moments(fit.model, nodes, targets))
    for node in (0, 69):
        alone = np.array(laws.moments(fit.model, nodes.take([node]), targets))
        assert together[:, [node]] == pytest.approx(alone)
    mean = fit._mean_at(nodes)
    weights = fit.model.system.columns.weights(mean.dense[None])
    assert targets.values(*weights, mean.effects)[0] == pytest.approx(together[0].mean(axis=(0, 1)))
