"""Naive Bayes against scikit-learn: fit, then class probabilities of every row."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from timing import duration, heading, processor_seconds, ratio, row, seconds

import twinbayes as tb

ROWS, COLUMNS, LEVELS, CLASSES = 300_000, 10, 12, 3


def fit_and_predict(model, X, y):
    return model.fit(X, y).predict_proba(X)


def cases():
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=ROWS)
    codes = (rng.binomial(LEVELS, 0.4, (ROWS, COLUMNS)) + y[:, None]) % LEVELS
    words = np.array([f"level {level}" for level in range(LEVELS)], dtype=object)
    encoded = "OrdinalEncoder + CategoricalNB", make_pipeline(OrdinalEncoder(), CategoricalNB())
    ours = tb.NaiveBayesClassifier

    text = pd.DataFrame(words[codes]).add_prefix("x")
    yield f"{ROWS:,} × 10 strings", ours(), *encoded, text, y
    yield f"{ROWS:,} × 10 integer codes", ours(categorical=True), *encoded, codes, y
    numbers = rng.normal(y[:, None], 2, (ROWS, COLUMNS))
    yield f"{ROWS:,} × 10 numbers", ours(), "GaussianNB", GaussianNB(), numbers, y
    yield "150 × 10 numbers", ours(), "GaussianNB", GaussianNB(), numbers[:150], y[:150]
    for documents, size, classes in (100_000, 30_000, 3), (20_000, 50_000, 20), (500, 2000, 2):
        places = np.arange(documents).repeat(60), rng.zipf(1.2, 60 * documents) % size
        counts = sparse.csr_array((np.ones(60 * documents), places), (documents, size))
        case = f"{documents:,} documents, {classes} classes"
        labels = rng.integers(classes, size=documents)
        yield case, ours(), "MultinomialNB", MultinomialNB(), counts, labels


def naive_bayes():
    columns = "case", "twinbayes", "peer", "ratio", "ratio of processor time"
    heading("Naive Bayes, fitting and predicting", *columns)
    for case, ours, name, peer, X, y in cases():
        calls = [partial(fit_and_predict, each, X, y) for each in (ours, peer)]
        (own, theirs), (work, their_work) = seconds(*calls), processor_seconds(*calls)
        row(case, duration(own), name, ratio(theirs, own), ratio(their_work, work))


if __name__ == "__main__":
    naive_bayes()
