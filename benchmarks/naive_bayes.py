"""Naive Bayes against scikit-learn: fit, then class probabilities of every row."""

import time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import twinbayes as tb

ROWS, COLUMNS, LEVELS, CLASSES = 1_000_000, 10, 12, 3


def best_seconds(model, X, y, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(X, y).predict_proba(X)
        times.append(time.perf_counter() - start)
    return min(times)


def cases():
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=ROWS)
    codes = (rng.binomial(LEVELS, 0.4, (ROWS, COLUMNS)) + y[:, None]) % LEVELS
    words = np.array([f"level {level}" for level in range(LEVELS)], dtype=object)
    encoded = "OrdinalEncoder + CategoricalNB", make_pipeline(OrdinalEncoder(), CategoricalNB())
    ours = tb.NaiveBayesClassifier

    text = pd.DataFrame(words[codes]).add_prefix("x")
    yield "1,000,000 × 10 strings", ours(), *encoded, text, y
    yield "1,000,000 × 10 integer codes", ours(categorical=True), *encoded, codes, y
    numbers = rng.normal(y[:, None], 2, (ROWS, COLUMNS))
    yield "1,000,000 × 10 numbers", ours(), "GaussianNB", GaussianNB(), numbers, y
    documents = 100_000
    places = np.arange(documents).repeat(60), rng.zipf(1.2, 60 * documents) % 30_000
    counts = sparse.csr_array((np.ones(60 * documents), places))
    yield "100,000 documents", ours(), "MultinomialNB", MultinomialNB(), counts, y[:documents]


def measure() -> list[dict]:
    return [
        {
            "case": f"naive Bayes, {case}",
            "ours_seconds": best_seconds(ours, X, y),
            "peer": name,
            "peer_seconds": best_seconds(peer, X, y),
        }
        for case, ours, name, peer, X, y in cases()
    ]


if __name__ == "__main__":
    print(pd.DataFrame(measure()).to_string(index=False))
