import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import twinbayes as tb


def table(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows)
    X = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue"])[(y + rng.binomial(1, 0.3, rows)) % 3],
            "height": rng.normal(y, 1),
            "ripe": rng.random(rows) < 0.2 + 0.3 * y,
            "size": rng.choice(["s", "m", "l"], rows),
            "weight": rng.normal(50 - 5 * y, 4),
        }
    )
    X.loc[[3, 9], "colour"], X.loc[[4, 9], "height"] = None, np.nan
    return X, np.array(["a", "b", "c"])[y]


def documents(rows=30):
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=rows)
    return sparse.csr_array(rng.poisson(rng.gamma(1, size=(2, 6))[y])), y


def chances(X, y, new, method="predictive", **options):
    return tb.solve(tb.NaiveBayes(X, y, **options)).predictive(new, method).probabilities


def test_evidence_is_a_product_of_scipy_densities():
    X, y = table()
    prior = tb.NormalGamma([1, 40], 3.0, tb.Gamma(2, 5))
    exact = tb.solve(tb.NaiveBayes(X, y, tb.Dirichlet(0.7), numeric_prior=prior))

    def urn(values, levels):
        seen = pd.Series(values).dropna()
        earlier = seen.groupby(seen).cumcount().to_numpy()
        return np.log((earlier + 0.7) / (np.arange(len(seen)) + 0.7 * levels)).sum()

    total = urn(y, 3)
    for _, part in X.groupby(y):
        total += urn(part.colour, 3) + urn(part.ripe, 2) + urn(part["size"], 3)
        for values, mean in [(part.height.dropna(), 1), (part.weight, 40)]:
            shape = 5 / 2 * (np.eye(len(values)) + 3)
            total += stats.multivariate_t(np.full(len(values), mean), shape, df=4).logpdf(values)
    assert exact.log_evidence == pytest.approx(total, abs=1e-10)


@pytest.mark.parametrize("data", [table, documents])
def test_predictive_is_a_ratio_of_evidences(data):
    X, y = data()
    exact = tb.solve(tb.NaiveBayes(X, y).frozen())
    for row in (0, 9):
        new = X[row : row + 1]
        evidences = [exact.update(new, [label]).log_evidence for label in exact.classes]
        np.testing.assert_allclose(exact.predictive(new).probabilities[0], softmax(evidences))


def test_map_and_ml_match_scikit_learn():
    rng, laplace = np.random.default_rng(2), {"prior": tb.Dirichlet(2)}
    laplace["class_prior"] = tb.Dirichlet(1)
    codes, numbers, y = rng.integers(4, size=(90, 3)), rng.normal(size=(90, 3)), np.arange(90) // 40
    for X, peer, method, options in [
        (codes, CategoricalNB(), "map", laplace | {"categorical": True}),
        (sparse.csr_array(codes), MultinomialNB(), "map", laplace),
        (numbers, GaussianNB(var_smoothing=0), "ml", {}),
    ]:
        expected = peer.fit(X, y).predict_proba(X)
        np.testing.assert_allclose(chances(X, y, X, method, **options), expected)
    ml = tb.solve(tb.NaiveBayes(numbers, y)).ml()
    np.testing.assert_allclose(1 / ml["precisions"], peer.var_)


def test_draws_follow_the_marginals():
    exact = tb.solve(tb.NaiveBayes(*table()))
    for name, draws in exact.draw(2000, seed=0).items():
        assert stats.kstest(exact.marginal(name).cdf(draws), "uniform").pvalue.min() > 1e-4
    assert exact.summary().loc["level_probabilities[a, colour=red]", "mean"] > 0.5
    assert "means[a, height]" in repr(exact)


@pytest.mark.parametrize("data", [table, documents])
def test_simulated_truths_are_calibrated(data):
    problem, rng, ranks = tb.NaiveBayes(*data()), np.random.default_rng(0), []
    for _ in range(200):
        truth, new = problem.simulate(rng)
        exact = tb.solve(new)
        ranks.append([exact.marginal(name).cdf(truth[name]).flat[-1] for name in truth])
    assert stats.kstest(np.array(ranks), "uniform").pvalue.min() > 0.001


@pytest.mark.parametrize("method", ["predictive", "map", "ml"])
def test_units_labels_and_column_order_change_nothing(method):
    X, y = table()
    other = X.assign(height=X.height * 1e-9, weight=1e6 - X.weight, colour=X.colour.str[::-1])
    shuffled = other.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_allclose(chances(other, y, shuffled, method), chances(X, y, X, method), 1e-7)


def test_every_kind_of_table_gives_the_same_answer():
    X, y = table()
    expected = chances(X, y, X)
    dated = X.assign(height=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.height, "D"))
    for other in [
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.astype({"colour": "category", "ripe": object, "height": object}),
        X.to_numpy(),
        X.to_numpy().tolist(),
        X.to_dict("list"),
        pl.from_pandas(X),
        pl.from_pandas(dated).with_columns(pl.col("colour").cast(pl.Categorical)),
        dated.assign(height=dated.height.dt.tz_localize("Asia/Tokyo")),
        X.assign(height=pd.to_timedelta(X.height, "D"), same=0.1, word="w", blank=np.nan),
    ]:
        np.testing.assert_allclose(chances(other, pl.Series(y), other), expected, rtol=1e-7)
    np.testing.assert_allclose(chances(pl.from_pandas(X), pd.Series(y), X), expected)


def test_weights_count_rows():
    (X, y), counts = table(), np.arange(40) % 4
    weighted = tb.solve(tb.NaiveBayes(X, y, sample_weight=counts))
    repeated = tb.solve(tb.NaiveBayes(X.loc[X.index.repeat(counts)], y.repeat(counts)))
    assert weighted.log_evidence == pytest.approx(repeated.log_evidence)
    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary())


@pytest.mark.parametrize("data", [table, documents])
def test_pieces_equal_one_fit(data):
    X, y = data()
    if data is table:
        X, y = X[9:], y[9:]  # The first row has two missing cells.
    whole, pieces = tb.NaiveBayesClassifier().fit(X, y), tb.NaiveBayesClassifier()
    exact = tb.solve(tb.NaiveBayes(X[:1], y[:1])).update(X[1:], y[1:])
    for row in range(len(y)):
        pieces.partial_fit(X[row : row + 1], y[row : row + 1])
    np.testing.assert_allclose(pieces.predict_proba(X), whole.predict_proba(X))
    assert pieces.posterior_.log_evidence == pytest.approx(exact.log_evidence)
    np.testing.assert_array_equal(exact.problem.observed(), tb.NaiveBayes(X, y).observed())


def test_unseen_level_and_missing_cell_leave_the_feature_out():
    for new in ([["c"]], [[None]], [[np.nan]]):
        np.testing.assert_allclose(chances([["a"], ["a"], ["b"]], [0, 0, 1], new), [[0.6, 0.4]])
    X, y = table()
    without = chances(X.drop(columns=["colour", "height"]), y, X)
    np.testing.assert_allclose(chances(X, y, X.assign(colour="pink", height=None)), without)


@pytest.mark.parametrize("form", [np.array, lambda X: np.array(X, bool)])
def test_no_smoothing_gives_no_nan(form):
    X, y = form([[1, 0], [1, 1], [0, 1]]), [0, 0, 1]
    np.testing.assert_array_equal(chances(X, y, form([[1, 1]]), "ml"), [[1, 0]])
    assert chances(X, y, form([[0, 0]]), "ml").sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["predictive", "map", "ml"])
def test_one_row_in_a_class_and_far_values(method):
    found = chances([[0], [4]], [0, 1], [[3.9], [1e130]], method)
    assert found[0, 1] > 0.5
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_rows_without_a_class_are_counted():
    with pytest.warns(tb.DataWarning, match="Dropped 1 row"):
        problem = tb.NaiveBayes(["u", "v", "w"], ["a", None, "b"])
    assert problem.dropped == 1
    assert problem.variables["level_probabilities"]["level"] == ("x0=u", "x0=w")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tb.NaiveBayes([[1], [2]], [0]), "2 rows"),
        (lambda: tb.NaiveBayes([[1], [np.inf]], [0, 1]), "infinite"),
        (lambda: tb.NaiveBayes([[1e-200], [3e-200]], [0, 1]), "rescale"),
        (lambda: tb.NaiveBayes([[1], [2]], [0.5, 1.5]), "continuous"),
        (lambda: tb.NaiveBayes([[1], [2]], ["a", 1]), "labels"),
        (lambda: tb.NaiveBayes(np.empty((0, 2)), []), "no rows"),
        (lambda: tb.NaiveBayes({"h": ["1.5", "2.5", "oops"]}, [0, 1, 1]), "'h'.*'oops'"),
        (lambda: tb.NaiveBayes(sparse.csr_array([[1, -1]]), [0]), "word counts"),
        (lambda: tb.NaiveBayes(*table(), tb.Dirichlet([1, 2, 3])), "class_prior"),
        (lambda: tb.NaiveBayes(*table(), categorical=["hieght"]), "did you mean"),
        (lambda: tb.NaiveBayes(np.arange(9000).astype(str), np.arange(9000)), "identifier"),
        (lambda: chances(*table(), table()[0].drop(columns="ripe")), "'ripe'"),
        (lambda: chances(*table(), table()[0].assign(height="tall")), "'height'"),
        (lambda: chances(*table(), table()[0].assign(ripe="True")), "'ripe'"),
        (lambda: chances(*table(), table()[0], "mean"), "method"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(tb.InputError, match=message):
        make()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", ["predictive", "map", "ml"])
def test_scikit_learn_conventions(method):
    check_estimator(tb.NaiveBayesClassifier(method=method))


def test_classifier_in_pipelines_searches_and_pickles():
    X, y = table(3000)
    assert cross_val_score(tb.NaiveBayesClassifier(), X, y).min() > 0.8
    grid = {"prior": [tb.Dirichlet(1), tb.Dirichlet(1e6)]}
    best = GridSearchCV(tb.NaiveBayesClassifier(), grid).fit(X, y).best_estimator_
    assert best.prior.concentration == 1
    assert list(best.feature_names_in_) == list(X)
    saved = pickle.dumps(best)
    assert len(saved) < 5000
    np.testing.assert_array_equal(pickle.loads(saved).predict(X.iloc[:, ::-1]), best.predict(X))

    text = make_pipeline(CountVectorizer(), tb.NaiveBayesClassifier())
    text.fit(["cheap pills now", "lunch at noon", "cheap cheap offer"], ["spam", "ham", "spam"])
    assert list(text.predict(["cheap unknown", "noon lunch"])) == ["spam", "ham"]
