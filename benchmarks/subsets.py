"""The time that `compare_subsets` takes on 200 rows, under Zellner and Siow's prior."""

import time

import numpy as np

import twinbayes as tb


def main():
    rng = np.random.default_rng(0)
    tb.compare_subsets(tb.Regression([0, 1, 2], [1, 3, 2]))  # So that imports are not timed.
    print("terms  inclusion  coefficients  intervals for 20 rows  (CPU seconds)")
    for terms in (10, 15, 20, 22):
        X = rng.normal(size=(200, terms))
        problem = tb.Regression(X, 0.3 * X[:, :3].sum(axis=1) + rng.normal(size=200))
        marks = [time.process_time()]
        result = tb.compare_subsets(problem)
        _ = result.inclusion
        marks.append(time.process_time())
        _ = result.coefficients
        marks.append(time.process_time())
        result.predictive(X[:20]).interval(0.9)
        print(
            "{:5} {:10.2f} {:13.2f} {:22.2f}".format(terms, *np.diff([*marks, time.process_time()]))
        )


if __name__ == "__main__":
    main()
