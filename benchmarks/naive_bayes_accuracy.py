"""The default numeric prior against GaussianNB, on real tables.

    python benchmarks/naive_bayes_accuracy.py [tuning]

Accuracy is by 5-fold cross-validation, repeated 3 times. Log loss is after 5 rows of each class,
on up to 500 other rows, over 20 draws; probabilities are kept above 1e-15, which favours the peer.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from class_tables import FRESH, TUNING, load
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import heading, row

import twinbayes as tb

#: GaussianNB adds 1e-9 of the largest column's variance to every variance, which depends on units.
MODELS = tb.NaiveBayesClassifier(), GaussianNB(), make_pipeline(StandardScaler(), GaussianNB())


def accuracies(X, y):
    splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(X, y)
    scores = [[m.fit(X[a], y[a]).score(X[b], y[b]) for m in MODELS] for a, b in splits]
    return 100 * np.mean(scores, axis=0)


def log_losses(X, y, rng):
    losses = []
    for _ in range(20):
        order = rng.permutation(len(y))
        first = pd.Series(order).groupby(y[order]).cumcount().to_numpy() < 5
        train, test = order[first], order[~first][:500]
        chances = [m.fit(X[train], y[train]).predict_proba(X[test]) for m in MODELS[:2]]
        right = np.array(chances)[:, np.arange(len(test)), y[test]]
        losses.append(-np.log(np.maximum(right, 1e-15)).mean(axis=1))
    return np.mean(losses, axis=0)


def study(tables):
    scores = "accuracy, %", "GaussianNB", "on scaled columns", "log loss", "GaussianNB"
    heading("Naive Bayes' default prior", "table", "rows × columns", "classes", *scores)
    rng, gaps, ratios = np.random.default_rng(0), [], []
    for name, target in tables.items():
        X, y = load(name, target)
        accuracy, loss = accuracies(X, y), log_losses(X, y, rng)
        figures = [f"{value:.1f}" for value in accuracy] + [f"{value:.2f}" for value in loss]
        row(name, f"{len(X):,} × {X.shape[1]}", y.max() + 1, *figures)
        gaps.append(accuracy[0] - accuracy[1])
        ratios.append(loss[0] / loss[1])
    print(f"\nAccuracy less GaussianNB's: {min(gaps):+.1f} to {max(gaps):+.1f} points.")
    print(f"Log loss over GaussianNB's: {min(ratios):.2f} to {max(ratios):.2f}.")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    study(TUNING if "tuning" in sys.argv else FRESH)
